// The slices of `tally why`, as html_tracks.c wrote them. Times are nanoseconds from the start.
// The slices of a bin share its start and end, and the first of them has the most time.
/* global unpacker */
/* exported STATES, RUNNING, BLOCKED, UNKNOWN, readTracks, eachSlice */
"use strict";

const STATES = ["running", "runnable", "blocked", "unknown"];
const [RUNNING, , BLOCKED, UNKNOWN] = STATES.keys();

function readSlices({ count, packed }) {
  const next = unpacker(packed);
  return Array.from({ length: count }, () => {
    const [thread, start, length, spare, stretches] = [next(), next(), next(), next(), next()];
    const [state, node, site, waitKind] = [next(), next(), next(), next()];
    const [wakerKind, waker, object] = [next(), next() - 1, next() - 1];
    return {
      thread, start, end: start + length, ns: length - spare, stretches,
      isBinned: spare > 0 || stretches > 1, state, node, site, waitKind, wakerKind, waker, object,
    };
  });
}

// The path's slices are also the samples of the flame graph and the table.
function readTracks({ tracks, threads }) {
  const processes = tracks.processes.map(([pid, command, label]) => ({ pid, command, label }));
  const uses = new Map();
  for (const { label } of processes) uses.set(label, (uses.get(label) || 0) + 1);
  for (const process of processes) {
    if (uses.get(process.label) > 1) process.label += ` [${process.pid}]`;
  }
  for (const thread of threads) {
    Object.assign(thread, { process: processes[thread.process], slices: [], path: [] });
    thread.process.size = (thread.process.size || 0) + 1;
  }
  for (const slice of readSlices(tracks.threads)) threads[slice.thread].slices.push(slice);
  const path = readSlices(tracks.path);
  for (const slice of path) threads[slice.thread].path.push(slice);
  const column = pick => Float64Array.from(path, pick);
  const samples = {
    count: path.length,
    end: tracks.elapsed,
    time: column(slice => slice.end),
    span: column(slice => slice.end - slice.start),
    period: column(slice => slice.ns),
    thread: column(slice => slice.thread),
    node: column(slice => slice.node),
  };
  return { path, samples };
}

// Calls back with each slice that overlaps the range, and its time there.
function eachSlice(slices, { from, to }, take) {
  let low = 0;
  for (let high = slices.length; low < high;) {
    const middle = (low + high) >> 1;
    if (slices[middle].end <= from) low = middle + 1;
    else high = middle;
  }
  for (let i = low; i < slices.length && slices[i].start < to; i++) {
    const { start, end, ns } = slices[i];
    take(slices[i], (Math.min(end, to) - Math.max(start, from)) * ns / (end - start));
  }
}
