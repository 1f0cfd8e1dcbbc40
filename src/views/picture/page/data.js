// The recording, as html.c wrote it, in typed arrays. A node is a stack: its parent, whose index is
// lower, and one more function. Node 0 is the top, and its children are the names of threads.
/* global readTracks, readDiff, readSource */
/* exported TOP, unpacker, readProfile, eachSample */
"use strict";

const TOP = 0;

// Returns a function that gives the text's next number.
function unpacker(text) {
  const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const values = new Uint8Array(128);
  [...LETTERS].forEach((letter, value) => { values[letter.charCodeAt(0)] = value; });
  let at = 0;
  return () => {
    let number = 0;
    for (let scale = 1; ; scale *= 32) {
      const value = values[text.charCodeAt(at++)];
      number += (value & 31) * scale;
      if (!(value & 32)) return number;
    }
  };
}

// Marks the nodes whose function is not among their callers, so that recursion counts once.
function findOutermost({ count, parent, fn, firstChild, sibling }, functionCount) {
  const outermost = new Uint8Array(count);
  const open = new Uint32Array(functionCount);
  let node = firstChild[TOP];
  while (node !== TOP) {
    outermost[node] = open[fn[node]]++ === 0 ? 1 : 0;
    let next = firstChild[node];
    for (; next === TOP && node !== TOP; node = parent[node]) {
      open[fn[node]]--;
      next = sibling[node];
    }
    node = next;
  }
  return outermost;
}

// TOP ends each list of children.
function readNodes(text, count, functionCount) {
  const next = unpacker(text);
  const [parent, fn, firstChild, sibling] = [0, 0, 0, 0].map(() => new Uint32Array(count));
  for (let node = 1; node < count; node++) {
    parent[node] = node - next();
    fn[node] = next();
    sibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }
  const nodes = { count, parent, fn, firstChild, sibling };
  return { ...nodes, outermost: findOutermost(nodes, functionCount) };
}

// Times are in nanoseconds from the recording's start.
function readSamples(text, count) {
  const next = unpacker(text);
  const [time, period] = [0, 0].map(() => new Float64Array(count));
  const [event, thread, node] = [0, 0, 0].map(() => new Uint32Array(count));
  let now = 0;
  let last = 0;
  for (let i = 0; i < count; i++) {
    now += next();
    time[i] = now;
    event[i] = next();
    thread[i] = next();
    node[i] = next();
    last = (next() || last + 1) - 1;
    period[i] = last;
  }
  return { count, time, period, event, thread, node, end: now };
}

// A thread that changes its name, as by exec, was written once for each name. It keeps the last.
function joinRenamed(threads, samples) {
  const byIds = new Map();
  const joined = threads.map(({ pid, tid }) => {
    const ids = `${pid} ${tid}`;
    if (!byIds.has(ids)) byIds.set(ids, { pid, tid, index: byIds.size, names: new Set() });
    return byIds.get(ids);
  });
  for (let i = 0; i < samples.count; i++) {
    const { name } = threads[samples.thread[i]];
    const thread = joined[samples.thread[i]];
    if (thread.name !== name) thread.names.add(name);
    thread.name = name;
    samples.thread[i] = thread.index;
  }
  return [...byIds.values()];
}

function readProfile(json) {
  const data = JSON.parse(json);
  const profile = {
    ...data,
    functions: data.functions.map(([name, file, kind], index) => ({ name, file, kind, index })),
    threads: (data.threads || []).map(
      ([name, pid, tid, process, entry], index) => ({ name, pid, tid, process, entry, index })),
    nodes: readNodes(data.nodes, data.nodeCount, data.functions.length),
  };
  if (data.tracks) return { ...profile, ...readTracks(profile) };
  if (data.diff) return readDiff(profile);
  const samples = readSamples(data.samples, data.sampleCount);
  const source = data.source && readSource(data.source);
  if (source) {
    samples.lineNode = samples.node;
    samples.node = samples.lineNode.map(node => source.node[node]);
  }
  return { ...profile, samples, source, threads: joinRenamed(profile.threads, samples) };
}

// Calls back with the index of each sample that the view includes.
function eachSample({ samples }, view, take) {
  for (let i = 0; i < samples.count; i++) {
    if (view.isWall || samples.event[i] === view.event) take(i);
  }
}
