// The timeline of a report: each thread's samples, as bars.
/* global byId, element, tooltip, format, theme, TOP, LAYERS, makeLanes, sliceLane */
/* global Timeline, AXIS_HEIGHT, LANE_HEIGHT */
/* exported SampleTimeline */
"use strict";

const OVERVIEW_HEIGHT = 30;
const BAR_WIDTH = 3;

function barTotal(bar) {
  return bar.reduce((sum, period) => sum + period);
}

class SampleTimeline extends Timeline {
  listThreads(old) {
    const { view } = this.state;
    if (old && old.view === view) return;
    this.lanes = makeLanes(this.profile, view);
    this.setButtons(this.lanes.threads.map(lane => {
      const { name, names, pid, tid, index } = lane.thread;
      const share = format.percent(lane.total, this.lanes.all.total);
      const button =
        element("button", "", element("span", "", name), element("span", "faint", tid));
      button.title = `${[...names].join(", then ")}, thread ${tid} of process ${pid}: ${share}`;
      return { button, threads: [index] };
    }));
    byId("thread-count").textContent = format.count(this.lanes.threads.length, "thread");
  }

  describe(costs) {
    return `${format.count(costs.samples[TOP], "sample")}, ` +
      `${format.percent(costs.whole, this.lanes.all.total)} of the recording`;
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
    this.drawAxis(context, OVERVIEW_HEIGHT);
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
}
