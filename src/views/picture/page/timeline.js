// The timeline, which selects a range of time and a set of threads.
/* global byId, element, setPressed, ItemList, ScrollCanvas, tooltip, format, theme */
/* global TOP, LAYERS, makeLanes, sliceLane */
/* exported Timeline */
"use strict";

const AXIS_HEIGHT = 16;
const OVERVIEW_HEIGHT = 30;
const LANE_HEIGHT = 20; // the height of a thread's button in page.css
const BAR_WIDTH = 3;

function barTotal(bar) {
  return bar.reduce((sum, period) => sum + period);
}

class Timeline {
  constructor(profile, change) {
    Object.assign(this, { profile, change, end: profile.samples.end, state: null, dragged: null });
    this.names = new ItemList(byId("thread-names"));
    const overview = byId("overview");
    this.overview = new ScrollCanvas(overview, overview.parentNode, () => this.draw());
    this.surface = new ScrollCanvas(byId("lanes"), byId("lanes-scroller"), () => this.draw());
    byId("select-all").addEventListener("click", () => change({ range: null, threads: new Set() }));
    for (const id of ["from", "to"]) byId(id).addEventListener("change", () => this.readRange(id));
    byId("range").hidden = !this.end;
    if (this.end) [this.overview, this.surface].forEach(surface => this.listen(surface));
  }

  show(state, costs) {
    if (!this.state || state.view !== this.state.view) this.listThreads(state.view);
    this.state = state;
    const { range, threads } = state;
    const { from, to } = range || { from: 0, to: this.end };
    const digits = to - from < 1e8 ? 6 : 4;
    byId("from").value = Number((from / 1e9).toFixed(digits));
    byId("to").value = Number((to / 1e9).toFixed(digits));
    byId("select-all").disabled = !range && !threads.size;
    const parts = [];
    if (range) parts.push(format.duration(to - from));
    if (threads.size) parts.push(format.count(threads.size, "thread"));
    byId("selection").textContent = !parts.length ? "" :
      `Selected ${parts.join(" of ")}: ${format.count(costs.samples[TOP], "sample")}, ` +
      `${format.percent(costs.whole, this.lanes.all.total)} of the recording`;
    for (const lane of this.lanes.threads) setPressed(lane.button, threads.has(lane.thread.index));
    this.draw();
  }

  listThreads(view) {
    this.lanes = makeLanes(this.profile, view);
    for (const lane of this.lanes.threads) {
      const { name, pid, tid, index } = lane.thread;
      const share = format.percent(lane.total, this.lanes.all.total);
      lane.button = element("button", "", element("span", "", name), element("span", "faint", tid));
      lane.button.title = `${name}, thread ${tid} of process ${pid}: ${share}`;
      lane.button.addEventListener("click", () => {
        const threads = new Set(this.state.threads);
        if (!threads.delete(index)) threads.add(index);
        this.change({ threads });
      });
    }
    this.names.fill(this.lanes.threads.map(lane => lane.button));
    byId("thread-count").textContent = format.count(this.lanes.threads.length, "thread");
  }

  // Only the field that changed is read, since the other shows a rounded time.
  readRange(id) {
    const whole = { from: 0, to: this.end };
    const typed = byId(id).valueAsNumber * 1e9;
    const range = { ...(this.state.range || whole), [id]: Number.isNaN(typed) ? whole[id] : typed };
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
    const timeAt = x => x / surface.width * this.end;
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
        this.dragged = this.rangeOf(timeAt(anchor), timeAt(x)) || { from: 0, to: this.end };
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

  get barCount() {
    return this.end ? Math.max(1, Math.floor(this.overview.width / BAR_WIDTH)) : 1;
  }

  barsOf(lane) {
    return sliceLane(this.profile, this.state.view, lane, this.barCount);
  }

  hover(surface, event) {
    const { x, y } = surface.pointOf(event);
    const { all, threads } = this.lanes;
    const lane = surface === this.overview ? all : threads[Math.floor(y / LANE_HEIGHT)];
    const bar = lane && this.barsOf(lane)[Math.floor(x / surface.width * this.barCount)];
    if (!bar) return;
    const parts = LAYERS.map((kind, layer) =>
      bar[layer] >= 1 && `${format.amount(this.state.view, bar[layer])}: ${format.kinds[kind]}`);
    const name = lane.thread ? lane.thread.name : "all threads";
    tooltip.show(event, `${name} at ${format.duration(x / surface.width * this.end)}`, parts);
  }

  draw() {
    if (!this.state) return;
    const { view, threads } = this.state;
    const barTime = this.end / this.barCount;
    const most = Math.max(...this.barsOf(this.lanes.all).map(barTotal));
    let context = this.overview.begin(AXIS_HEIGHT + OVERVIEW_HEIGHT);
    this.drawAxis(context);
    this.drawLane(context, this.lanes.all, this.overview.bottom, OVERVIEW_HEIGHT - 2, most);
    this.drawRange(context, AXIS_HEIGHT, OVERVIEW_HEIGHT);

    const { surface } = this;
    context = surface.begin(this.lanes.threads.length * LANE_HEIGHT);
    const first = Math.floor(surface.top / LANE_HEIGHT);
    const end = Math.ceil(surface.bottom / LANE_HEIGHT);
    this.lanes.threads.slice(first, end).forEach((lane, row) => {
      const bottom = (first + row + 1) * LANE_HEIGHT - 1;
      context.globalAlpha = threads.size && !threads.has(lane.thread.index) ? 0.3 : 1;
      context.fillStyle = theme.colour("wash");
      context.fillRect(0, bottom, surface.width, 3 - LANE_HEIGHT);
      this.drawLane(context, lane, bottom, LANE_HEIGHT - 3, (view.isTime && barTime) || most);
    });
    context.globalAlpha = 1;
    this.drawRange(context, surface.top, surface.bottom - surface.top);
    byId("timeline-hint").textContent = (this.end ?
      `Each bar adds up ${format.duration(barTime)}. Drag to select a range.` :
      "The samples have no times to tell them apart.") + " Click threads' names to pick them.";
  }

  drawAxis(context) {
    const LABEL_WIDTH = 80;
    const { width } = this.overview;
    if (!this.end || !width) return;
    const least = this.end * LABEL_WIDTH / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map(times => times * power).find(size => size >= least);
    context.font = theme.font(10);
    for (let time = 0; time < this.end; time += step) {
      const x = Math.round(time / this.end * width);
      const label = time ? format.duration(time) : "0";
      context.fillStyle = theme.colour("line");
      context.fillRect(x, 2, 1, AXIS_HEIGHT + OVERVIEW_HEIGHT);
      context.fillStyle = theme.colour("faint");
      const fits = x + 4 + context.measureText(label).width < width;
      if (fits) context.fillText(label, x + 4, AXIS_HEIGHT / 2);
    }
  }

  // `full` is the period that fills the height. Even the smallest sample is visible.
  drawLane(context, lane, bottom, height, full) {
    const step = this.overview.width / this.barCount;
    this.barsOf(lane).forEach((bar, index) => {
      const total = barTotal(bar);
      const scale = Math.max(2, height * Math.min(1, total / full)) / total;
      const x = Math.round(index * step);
      let y = bottom;
      LAYERS.forEach((kind, layer) => {
        if (!bar[layer]) return;
        y -= bar[layer] * scale;
        context.fillStyle = theme.colour(kind);
        context.fillRect(x, y, Math.round((index + 1) * step) - x, bar[layer] * scale);
      });
    });
  }

  drawRange(context, top, height) {
    const range = this.dragged || this.state.range;
    if (!range) return;
    const { width } = this.overview;
    const xOf = time => Math.round(time / this.end * (width - 1));
    const [left, right] = [range.from, range.to].map(xOf);
    context.fillStyle = theme.colour("veil");
    context.fillRect(0, top, left, height);
    context.fillRect(right, top, width - right, height);
    context.fillStyle = theme.colour("accent");
    context.fillRect(left, top, 1, height);
    context.fillRect(right, top, 1, height);
  }
}
