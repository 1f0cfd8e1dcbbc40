// The rows of the timeline of `tally why`: threads under their processes, in order of their start.
/* global element, format, RUNNING, eachSlice, nameOfThread */
/* exported chooseRows */
"use strict";

// With more threads than this, only the main ones have a row at first.
const MAX_ROWS = 14;

function pathTime(thread, range) {
  let sum = 0;
  eachSlice(thread.path, range, (slice, ns) => { sum += ns; });
  return sum;
}

// Those with the most time on the path, and then those that ran the most.
function mainThreads(threads, range, times) {
  return threads.map(thread => {
    let running = 0;
    eachSlice(thread.slices, range, (slice, ns) => { if (slice.state === RUNNING) running += ns; });
    return { thread, running, onPath: times.get(thread) };
  }).filter(({ running, onPath }) => running || onPath)
    .sort((a, b) => b.onPath - a.onPath || b.running - a.running)
    .slice(0, MAX_ROWS - 2).map(({ thread }) => thread);
}

function livesIn({ slices }, { from, to }) {
  return slices.length && slices[0].start < to && slices[slices.length - 1].end > from;
}

function makeRow(className, name, title, threads, times) {
  const time = threads.reduce((sum, thread) => sum + times.get(thread), 0);
  const button = element("button", className, element("span", "", name),
    element("span", "faint", time ? format.duration(time, 3) : ""));
  button.title = `${title}\n${time ? format.duration(time) : "No time"} on the critical path`;
  return { button, threads: threads.map(thread => thread.index) };
}

// A process with one thread is one row.
function rowsOfProcess(process, members, times) {
  const title = `Process ${process.pid}: ${process.command}`;
  const head = makeRow("process", process.label, title, members, times);
  if (process.size === 1) return [{ ...head, thread: members[0] }];
  return [{ ...head, process }, ...members.map(thread => {
    const name = nameOfThread(thread);
    return { ...makeRow("member", name, `Thread ${name}`, [thread], times), thread };
  })];
}

// A row has a `thread`, or is the heading of a `process`, or stands for the threads left out.
// `rowOf` gives the row of each thread that lives in the range.
function chooseRows(threads, range, showsAll) {
  const alive = threads.filter(thread => livesIn(thread, range));
  const times = new Map(alive.map(thread => [thread, pathTime(thread, range)]));
  const isCrowded = alive.length > MAX_ROWS;
  const chosen = new Set(showsAll || !isCrowded ? alive : mainThreads(alive, range, times));
  const groups = new Map();
  for (const thread of [...chosen].sort((a, b) => a.slices[0].start - b.slices[0].start ||
                                                  a.index - b.index)) {
    if (!groups.has(thread.process)) groups.set(thread.process, []);
    groups.get(thread.process).push(thread);
  }
  const rows = [...groups].flatMap(([process, members]) => rowsOfProcess(process, members, times));
  const others = alive.filter(thread => !chosen.has(thread));
  if (others.length) {
    const name = format.count(others.length, "other thread");
    const row = makeRow("faint", name, "Only their time on the path is drawn", others, times);
    rows.push({ ...row, others });
  }
  const rowOf = new Map();
  rows.forEach((row, at) => row.threads.forEach(index => rowOf.set(index, at)));
  return { rows, rowOf, isCrowded, count: alive.length };
}
