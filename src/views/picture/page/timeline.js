// What both timelines share: the axis, and selecting a range of time and a set of threads.
// A subclass has listThreads(), describe(), hover() and draw().
/* global byId, setPressed, ItemList, ScrollCanvas, tooltip, format, theme */
/* exported Timeline, LANE_HEIGHT */
"use strict";

const AXIS_HEIGHT = 16;
const LANE_HEIGHT = 20; // the height of a thread's button in page.css

class Timeline {
  constructor(profile, change) {
    Object.assign(this, { profile, change, end: profile.samples.end, state: null, dragged: null });
    this.names = new ItemList(byId("thread-names"));
    const overview = byId("overview");
    this.overview = new ScrollCanvas(overview, overview.parentNode, () => this.draw());
    this.surface = new ScrollCanvas(byId("lanes"), byId("lanes-scroller"), () => this.draw());
    byId("select-all").addEventListener("click", () => change({ range: null, threads: new Set() }));
    for (const id of ["from", "to"]) byId(id).addEventListener("change", () => this.readRange(id));
    byId("show-lanes").addEventListener("click",
      () => change({ showsLanes: !this.state.showsLanes }));
    byId("range").hidden = !this.end;
    if (this.end) [this.overview, this.surface].forEach(surface => this.listen(surface));
  }

  show(state, costs) {
    const old = this.state;
    this.state = state;
    setPressed(byId("show-lanes"), state.showsLanes);
    byId("timeline").classList.toggle("folded", !state.showsLanes);
    this.listThreads(old);
    const { range, threads } = state;
    const { from, to } = range || { from: 0, to: this.end };
    const digits = to - from < 1e8 ? 6 : 4;
    byId("from").value = Number((from / 1e9).toFixed(digits));
    byId("to").value = Number((to / 1e9).toFixed(digits));
    byId("select-all").disabled = !range && !threads.size;
    const parts = [];
    if (range) parts.push(format.duration(to - from));
    if (threads.size) parts.push(format.count(threads.size, "thread"));
    byId("selection").textContent = byId("selection").title =
      parts.length ? `Selected ${parts.join(" of ")}: ${this.describe(costs)}` : "";
    for (const { button, threads: own } of this.buttons) {
      setPressed(button, own.every(index => threads.has(index)));
    }
    this.draw();
  }

  // The part of the time that spans the canvases.
  get shown() {
    return { from: 0, to: this.end };
  }

  timeAt(x) {
    const { from, to } = this.shown;
    return from + x / this.overview.width * (to - from);
  }

  // Returns a function from a time to its pixel. Asking for the width each time would be slow.
  scale() {
    const { from, to } = this.shown;
    const { width } = this.overview;
    return time => (time - from) / (to - from) * width;
  }

  // Each entry has a button, and the indices of the threads that it selects.
  setButtons(entries) {
    this.buttons = entries;
    for (const { button, threads: own } of entries) {
      button.addEventListener("click", () => {
        const threads = new Set(this.state.threads);
        const wasPicked = own.every(index => threads.has(index));
        for (const index of own) threads[wasPicked ? "delete" : "add"](index);
        this.change({ threads });
      });
    }
    this.names.fill(entries.map(entry => entry.button));
  }

  // Only the field that changed is read, since the other shows a rounded time. If the two
  // cross, the other goes to its end of the recording, so that the typed time stays where it is.
  readRange(id) {
    const whole = { from: 0, to: this.end };
    const typed = byId(id).valueAsNumber * 1e9;
    const range = { ...(this.state.range || whole), [id]: Number.isNaN(typed) ? whole[id] : typed };
    const other = id === "from" ? "to" : "from";
    if (range.from >= range.to) range[other] = whole[other];
    this.change({ range: this.rangeOf(range.from, range.to) });
  }

  rangeOf(...times) {
    const clamp = time => Math.round(Math.max(0, Math.min(this.end, time)));
    const [from, to] = times.map(clamp).sort((a, b) => a - b);
    return from === 0 && to === this.end ? null : { from, to };
  }

  // A drag selects, and a click clears.
  listen(surface) {
    const MIN_DRAG = 3;
    const { canvas } = surface;
    let anchor = null;
    const finish = () => {
      anchor = null;
      this.dragged = null;
      this.draw();
    };
    canvas.addEventListener("pointerdown", event => {
      if (event.button) return;
      anchor = surface.pointOf(event).x;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", event => {
      const { x } = surface.pointOf(event);
      if (anchor === null) {
        this.hover(surface, event);
      } else if (this.dragged || Math.abs(x - anchor) >= MIN_DRAG) {
        this.dragged =
          this.rangeOf(this.timeAt(anchor), this.timeAt(x)) || { from: 0, to: this.end };
        tooltip.show(event, format.duration(this.dragged.to - this.dragged.from), []);
        this.draw();
      }
    });
    canvas.addEventListener("pointerup", () => {
      if (anchor === null) return;
      this.change({ range: this.dragged && this.rangeOf(this.dragged.from, this.dragged.to) });
      tooltip.hide();
      finish();
    });
    canvas.addEventListener("pointercancel", finish);
    canvas.addEventListener("pointerleave", tooltip.hide);
  }

  drawAxis(context, height) {
    const LABEL_WIDTH = 80;
    const { width } = this.overview;
    const { from, to } = this.shown;
    if (from === to || !width) return;
    const least = Math.max(1, (to - from) * LABEL_WIDTH / width);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map(times => times * power).find(size => size >= least);
    context.font = theme.font(10);
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
      const x = Math.round(this.scale()(time));
      const label = time ? format.duration(time, Math.ceil(Math.log10(to / power)) + 1) : "0";
      context.fillStyle = theme.colour("line");
      context.fillRect(x, 2, 1, AXIS_HEIGHT + height);
      context.fillStyle = theme.colour("faint");
      const fits = x + 4 + context.measureText(label).width < width;
      if (fits) context.fillText(label, x + 4, AXIS_HEIGHT / 2);
    }
  }

  drawRange(context, top, height, range = this.dragged || this.state.range) {
    if (!range) return;
    const { width } = this.overview;
    const [left, right] =
      [range.from, range.to].map(this.scale()).map(x => Math.min(width - 1, Math.round(x)));
    context.fillStyle = theme.colour("veil");
    context.fillRect(0, top, left, height);
    context.fillRect(right, top, width - right, height);
    context.fillStyle = theme.colour("accent");
    context.fillRect(left, top, 1, height);
    context.fillRect(right, top, 1, height);
  }
}
