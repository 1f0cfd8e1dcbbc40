// One event's samples by thread, and their sums over equal slices of time.
/* global eachSample */
/* exported LAYERS, makeLanes, sliceLane */
"use strict";

// What a bar is stacked from, bottom first, by the kind of the running function.
const LAYERS = ["code", "kernel", "preempted", "waiting"];

function layerOf({ samples, nodes, functions }, i) {
  return Math.max(0, LAYERS.indexOf(functions[nodes.fn[samples.node[i]]].kind));
}

// A lane for all threads, and one for each that has samples, the busiest on a CPU first.
function makeLanes(profile, view) {
  const { samples } = profile;
  const lane = thread => ({ thread, samples: [], total: 0, busy: 0, bars: null });
  const all = lane(null);
  const threads = profile.threads.map(lane);
  eachSample(profile, view, i => {
    const own = threads[samples.thread[i]];
    all.samples.push(i);
    all.total += samples.period[i];
    own.samples.push(i);
    own.total += samples.period[i];
    if (layerOf(profile, i) < LAYERS.indexOf("preempted")) own.busy += samples.period[i];
  });
  const order = (a, b) => b.busy - a.busy || b.total - a.total || a.thread.tid - b.thread.tid;
  return { all, threads: threads.filter(own => own.samples.length).sort(order) };
}

// The period in each layer of each of `count` bars. A sample of time is spread over the time that
// it stands for.
function sliceLane(profile, view, lane, count) {
  if (lane.bars && lane.bars.length === count) return lane.bars;
  const { time, period, end } = profile.samples;
  const barTime = (end || 1) / count;
  const barOf = at => Math.min(count - 1, Math.floor(at / barTime));
  lane.bars = Array.from({ length: count }, () => LAYERS.map(() => 0));
  for (const i of lane.samples) {
    const layer = layerOf(profile, i);
    const last = barOf(time[i]);
    if (!view.isTime || !end) {
      lane.bars[last][layer] += period[i];
      continue;
    }
    const from = Math.max(0, time[i] - period[i]);
    for (let bar = barOf(from); bar <= last; bar++) {
      const overlap = Math.min(time[i], (bar + 1) * barTime) - Math.max(from, bar * barTime);
      lane.bars[bar][layer] += Math.max(0, overlap);
    }
  }
  return lane.bars;
}
