// The timeline of `tally why`: each thread's states, and the critical path through them. It zooms
// to the selected range.
/* global byId, element, setPressed, tooltip, format, theme, Timeline, AXIS_HEIGHT, LANE_HEIGHT */
/* global STATES, RUNNING, BLOCKED, UNKNOWN, eachSlice, chooseRows */
/* global nameOfThread, nameOfSite, siteOf, describeSlice */
/* exported StateTimeline */
"use strict";

const STATE_HEIGHTS = [15, 8, 3, 15]; // so that no colour is needed to tell the states apart
const PATH_WIDTH = 3;
const STRIP_HEIGHT = 2 * LANE_HEIGHT - 4; // the path's threads, above its states
const LABEL_PIXELS = 10;
const LABEL_COLUMN = 6.1;
const MIN_LABEL_WIDTH = 30;

class StateTimeline extends Timeline {
  constructor(profile, change) {
    super(profile, change);
    byId("state-legend").hidden = false;
    byId("timeline-hint").textContent = "Point for the stack and the waker. Drag to zoom in.";
    byId("all-threads").addEventListener("click", () => change({ showsAll: !this.state.showsAll }));
  }

  get shown() {
    const { range } = this.state;
    return range && range.from < range.to ? range : super.shown;
  }

  listThreads(old) {
    const { range, showsAll } = this.state;
    if (old && old.range === range && old.showsAll === showsAll) return;
    this.layout = chooseRows(this.profile.threads, this.shown, showsAll);
    this.setButtons(this.layout.rows);
    byId("all-threads").hidden = !this.layout.isCrowded;
    setPressed(byId("all-threads"), showsAll);
    byId("thread-count").replaceChildren(element("strong", "", "Critical path"),
      element("span", "", `Time on it, for ${format.count(this.layout.count, "thread")}:`));
  }

  describe(costs) {
    return `${format.percent(costs.whole, this.end)} of the path`;
  }

  // The slice with the most time in the range.
  static mainSlice(slices, range) {
    let best = null;
    let most = 0;
    eachSlice(slices, range, (slice, ns) => {
      if (ns > most) [best, most] = [slice, ns];
    });
    return best;
  }

  hover(surface, event) {
    const { profile } = this;
    const { x, y } = surface.pointOf(event);
    const row = surface === this.surface && this.layout.rows[Math.floor(y / LANE_HEIGHT)];
    if (row && row.process) {
      tooltip.show(event, `Process ${row.process.pid}`, [row.process.command]);
      return;
    }
    const slices = row && row.thread ? row.thread.slices : profile.path;
    const [from, to] = [this.timeAt(x - 0.5), this.timeAt(x + 0.5)];
    const slice = StateTimeline.mainSlice(slices, { from, to });
    if (!slice || (row && !row.threads.includes(slice.thread))) {
      tooltip.hide();
      return;
    }
    const thread = profile.threads[slice.thread];
    const part = { from: Math.max(from, slice.start), to: Math.min(to, slice.end) };
    tooltip.show(event, nameOfThread(thread), [
      StateTimeline.mainSlice(thread.path, part) && "On the critical path",
      ...describeSlice(profile, slices, slice),
      `Process ${thread.process.pid}: ${format.fit(thread.process.command, 300)}`]);
  }

  draw() {
    if (!this.state || !this.end) return;
    this.drawStrip(this.overview.begin(AXIS_HEIGHT + STRIP_HEIGHT));
    const { surface, layout: { rows }, state: { threads } } = this;
    const context = surface.begin(rows.length * LANE_HEIGHT);
    const first = Math.floor(surface.top / LANE_HEIGHT);
    rows.slice(first, Math.ceil(surface.bottom / LANE_HEIGHT)).forEach((row, at) => {
      const bottom = (first + at + 1) * LANE_HEIGHT - PATH_WIDTH - 1;
      const isDimmed = threads.size && !row.threads.some(index => threads.has(index));
      context.globalAlpha = isDimmed ? 0.3 : 1;
      if (row.process) {
        this.drawLabel(context, 0, surface.width, bottom - 6, "card",
          columns => format.fit(`process ${row.process.pid}: ${row.process.command}`, columns));
        return;
      }
      const path = row.thread ? row.thread.path :
        this.profile.path.filter(slice => this.layout.rowOf.get(slice.thread) === first + at);
      this.drawStates(context, row.thread ? row.thread.slices : path, bottom);
      this.drawPathLine(context, path, bottom);
    });
    context.globalAlpha = 1;
    this.drawHandovers(context);
    this.drawRange(context, surface.top, surface.bottom - surface.top, this.dragged);
  }

  drawStrip(context) {
    const { path, threads } = this.profile;
    const TOP_HEIGHT = STRIP_HEIGHT - LANE_HEIGHT;
    this.drawAxis(context, 0);
    this.eachRun(path, slice => slice.thread, (left, right, { thread }) => {
      context.fillStyle = theme.colour("thread");
      context.fillRect(left, AXIS_HEIGHT, right - left - 1, TOP_HEIGHT - 1);
      this.drawLabel(context, left, right, AXIS_HEIGHT + TOP_HEIGHT / 2, "thread",
        columns => format.fit(nameOfThread(threads[thread]), columns));
    });
    const bottom = AXIS_HEIGHT + STRIP_HEIGHT - PATH_WIDTH - 1;
    this.drawStates(context, path, bottom);
    this.drawPathLine(context, path, bottom);
    this.drawRange(context, AXIS_HEIGHT, STRIP_HEIGHT, this.dragged);
  }

  // For each state, the share of each column of pixels that the slices spend in it.
  sumColumns(slices) {
    const { width } = this.overview;
    const xOf = this.scale();
    const shares = STATES.map(() => new Float32Array(width));
    eachSlice(slices, this.shown, ({ start, end, ns, state }) => {
      const left = Math.max(0, xOf(start));
      const right = Math.min(width, xOf(end));
      for (let x = Math.floor(left); x < right; x++) {
        shares[state][x] += (Math.min(right, x + 1) - Math.max(left, x)) * ns / (end - start);
      }
    });
    return shares;
  }

  // A column with several states stacks them, each in proportion to its time.
  drawStates(context, slices, bottom) {
    const tops = new Float32Array(this.overview.width).fill(bottom);
    this.sumColumns(slices).forEach((shares, state) => {
      context.fillStyle = theme.colour(STATES[state]);
      shares.forEach((share, x) => {
        if (!share || (state === UNKNOWN && x % 4 > 1)) return;
        const height = share * STATE_HEIGHTS[state];
        tops[x] -= height;
        context.fillRect(x, tops[x], 1, height);
      });
    });
    const keyOf = slice => siteOf(slice) * STATES.length + slice.state;
    this.eachRun(slices, keyOf, (left, right, slice) => {
      const { state } = slice;
      const name = columns => nameOfSite(this.profile, siteOf(slice), columns);
      if (state === RUNNING) this.drawLabel(context, left, right, bottom - 7, "running", name);
      if (state !== BLOCKED) return;
      this.drawLabel(context, left, right, bottom - 9, "card", columns =>
        (columns < 30 || !name(columns) ? name(columns) : `blocked in ${name(columns - 11)}`));
    });
  }

  // Where the path spends only a part of a column in these slices, the line is thinner.
  drawPathLine(context, slices, top) {
    const shares = this.sumColumns(slices);
    context.fillStyle = theme.colour("text");
    shares[RUNNING].forEach((_, x) => {
      const share = shares.reduce((sum, ofState) => sum + ofState[x], 0);
      if (share) context.fillRect(x, top, 1, Math.max(0.3, share * PATH_WIDTH));
    });
  }

  // Joins the rows where the path moves between them. Many joins are fainter, to hide no state.
  drawHandovers(context) {
    const xOf = this.scale();
    const spans = new Map();
    let last = null;
    eachSlice(this.profile.path, this.shown, slice => {
      const row = this.layout.rowOf.get(slice.thread);
      if (last !== null && row !== last) {
        const x = Math.floor(xOf(slice.start));
        const [low, high] = spans.get(x) || [row, row];
        spans.set(x, [Math.min(low, row, last), Math.max(high, row, last)]);
      }
      last = row;
    });
    context.fillStyle = theme.colour("text");
    context.globalAlpha = Math.max(0.12, Math.min(0.9, 20 / spans.size));
    for (const [x, [low, high]] of spans) {
      context.fillRect(x, (low + 1) * LANE_HEIGHT - 2, 1, (high - low) * LANE_HEIGHT);
    }
    context.globalAlpha = 1;
  }

  // Calls back with each wide run of slices that mostly have one key. It passes over brief others.
  eachRun(slices, keyOf, take) {
    const MAX_BREAK = 8;
    const MIN_SHARE = 0.8;
    const { width } = this.overview;
    const xOf = this.scale();
    const runs = new Map();
    const found = [];
    eachSlice(slices, this.shown, slice => {
      const left = Math.max(0, xOf(slice.start));
      const right = Math.min(width, xOf(slice.end));
      let run = runs.get(keyOf(slice));
      if (!run || left - run.right > MAX_BREAK) {
        run = { left, slice, own: 0 };
        runs.set(keyOf(slice), run);
        found.push(run);
      }
      run.right = right;
      run.own += (right - left) * slice.ns / (slice.end - slice.start);
    });
    let free = 0;
    for (const { left, right, own, slice } of found) {
      const from = Math.max(left, free);
      if (right - from < MAX_BREAK || own < MIN_SHARE * (right - left)) continue;
      take(from, right, slice);
      free = right;
    }
  }

  // An outline in the colour of its `ground` keeps it readable over brief other states.
  drawLabel(context, left, right, y, ground, textFor) {
    if (right - left < MIN_LABEL_WIDTH) return;
    context.font = theme.font(LABEL_PIXELS);
    const room = right - left - 6;
    const text = textFor(Math.floor(room / LABEL_COLUMN));
    Object.assign(context, { strokeStyle: theme.colour(ground), lineWidth: 3, lineJoin: "round" });
    context.strokeText(text, left + 3, y, room);
    context.fillStyle = theme.colour(ground === "card" ? "faint" : "text");
    context.fillText(text, left + 3, y, room);
  }
}
