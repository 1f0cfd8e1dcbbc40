// What the timeline of `tally why` says about a slice, in its labels and its tooltip.
/* global TOP, format, STATES, RUNNING, BLOCKED, eachSlice */
/* exported nameOfThread, nameOfSite, siteOf, describeSlice */
"use strict";

const MAX_TIP_FRAMES = 12;

function nameOfThread({ name, tid, process, entry }) {
  return process.size === 1 ? process.label : `${name} ${tid}${entry && ` (${entry})`}`;
}

// The functions of a stack, innermost first, without the thread's name.
function framesOf({ nodes, functions }, node) {
  const frames = [];
  for (let at = node; nodes.parent[at] !== TOP; at = nodes.parent[at]) {
    frames.push(functions[nodes.fn[at]]);
  }
  return frames;
}

// The program's innermost function, after its caller if both fit.
function nameOfSite(profile, site, columns) {
  const [own, caller] = framesOf(profile, site);
  if (!own) return "";
  const hasCaller = caller && caller.kind === "code" && caller.file === own.file &&
    caller.name.length + own.name.length + 3 <= columns;
  return hasCaller ? `${caller.name} › ${own.name}` : format.fit(own.name, columns);
}

// Of the kernel's frames it has only the innermost. A stack that is not running ends with a mark.
function describeStack(profile, { node, state }) {
  const frames = framesOf(profile, node).slice(state === RUNNING ? 0 : 1)
    .filter((fn, at) => fn.kind !== "kernel" || !at);
  const more = frames.length - MAX_TIP_FRAMES;
  return [...frames.slice(0, MAX_TIP_FRAMES).map(fn => `    ${format.fit(fn.name, 70)}`),
    more > 0 && `    and ${format.count(more, "caller")}`];
}

// A bin has the stack of only one of its stretches, so it gets no function's name.
function siteOf({ site, isBinned }) {
  return isBinned ? TOP : site;
}

// "blocked in flush_table", or only "blocked": what took over half of the range, if anything did.
function mainActivity(profile, thread, range) {
  const majority = keyOf => {
    const sums = new Map();
    eachSlice(thread.slices, range, (slice, ns) => {
      sums.set(keyOf(slice), (sums.get(keyOf(slice)) || 0) + ns);
    });
    return [...sums.keys()].find(key => sums.get(key) > (range.to - range.from) / 2);
  };
  const state = majority(slice => slice.state);
  if (state === undefined) return "";
  const site = majority(slice => (slice.state === state ? siteOf(slice) : TOP)) || TOP;
  const name = nameOfSite(profile, site, 70);
  return `${STATES[state]}${name && ` in ${name}`}`;
}

function describeWaker(profile, slice) {
  const { waitKinds, wakerKinds, objects } = profile.tracks;
  const waker = profile.threads[slice.waker];
  const [before, after] = wakerKinds[slice.wakerKind];
  const object = objects[slice.object];
  const doing = waker && !slice.isBinned &&
    mainActivity(profile, waker, { from: slice.start, to: slice.end });
  return [`Kind of wait: ${waitKinds[slice.waitKind]}${object ? `, on ${object}` : ""}`,
    `${before}${waker ? nameOfThread(waker) : ""}${after}`,
    doing && `Meanwhile that thread was mostly ${doing}`];
}

// Returns the lines of a tooltip. `slices` is the track that has the slice.
function describeSlice(profile, slices, slice) {
  const { start, end, state } = slice;
  const lines = [];
  if (slice.isBinned) {
    const sums = STATES.map(() => 0);
    let count = 0;
    eachSlice(slices, { from: start, to: end }, (part, ns) => {
      sums[part.state] += ns;
      count += part.stretches;
    });
    lines.push(`${format.number(count)} short stretches in ${format.duration(end - start)}:`,
      sums.map((ns, at) => ns && `${format.duration(ns)} ${STATES[at]}`).filter(Boolean).join(", "),
      `The longest that was ${STATES[state]} here:`);
  } else {
    lines.push(`${STATES[state]} for ${format.duration(end - start)}, ` +
      `from ${format.duration(start)}`);
  }
  if (state === BLOCKED) lines.push(...describeWaker(profile, slice));
  const stack = describeStack(profile, slice).filter(Boolean);
  if (stack.length) lines.push(state === RUNNING ? "Sampled stack:" : "Stack:", ...stack);
  return lines;
}
