// One event's samples by thread, and their sums over equal slices of time.
/* global eachSample */
/* exported LAYERS, makeLanes, sliceLane */
"use strict";

// The layers of a bar, bottom first. The kind of a sample's leaf chooses its layer.
const LAYERS = ["code", "kernel", "preempted", "waiting"];
const FIRST_OFF_CPU = LAYERS.indexOf("preempted");

function findLayers({ samples, nodes, functions }) {
  const ofFunction = Uint8Array.from(functions, fn => Math.max(0, LAYERS.indexOf(fn.kind)));
  const layers = new Uint8Array(samples.count);
  for (let i = 0; i < samples.count; i++) layers[i] = ofFunction[nodes.fn[samples.node[i]]];
  return layers;
}

// Returns a lane for all threads, and one for each thread with samples, sorted by on-CPU cost.
function makeLanes(profile, view) {
  const { samples } = profile;
  const layers = findLayers(profile);
  const lane = thread => ({ thread, layers, samples: [], total: 0, busy: 0, bars: null });
  const all = lane(null);
  const threads = profile.threads.map(lane);
  eachSample(profile, view, i => {
    const own = threads[samples.thread[i]];
    all.samples.push(i);
    all.total += samples.period[i];
    own.samples.push(i);
    own.total += samples.period[i];
    if (layers[i] < FIRST_OFF_CPU) own.busy += samples.period[i];
  });
  const order = (a, b) => b.busy - a.busy || b.total - a.total || a.thread.tid - b.thread.tid;
  return { all, threads: threads.filter(own => own.samples.length).sort(order) };
}

// Returns the period in each layer of `count` bars. A sample of a clock event is spread over the
// interval that it stands for.
function sliceLane(profile, view, lane, count) {
  if (lane.bars && lane.bars.length === count) return lane.bars;
  const { time, period, end } = profile.samples;
  const barTime = (end || 1) / count;
  const barOf = at => Math.min(count - 1, Math.floor(at / barTime));
  lane.bars = Array.from({ length: count }, () => new Float64Array(LAYERS.length));
  for (const i of lane.samples) {
    const layer = lane.layers[i];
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
