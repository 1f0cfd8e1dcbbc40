// The cost of each node and function in the selected samples, and the matches of a search.
/* global TOP, eachSample */
/* exported eachSelected, sumCosts, findMatches, pathToMatch */
"use strict";

// With --wall a sample is an interval that ends at its time, and only the part in range counts.
// On a path, it may take only a part of the `span` that it lies in.
function periodInRange({ time, period, span = period }, i, isInterval, { from, to }) {
  if (!isInterval) return time[i] >= from && time[i] <= to ? period[i] : null;
  const overlap = Math.min(time[i], to) - Math.max(time[i] - span[i], from);
  return overlap > 0 ? overlap * (period[i] / span[i]) : null;
}

function sumFunctions({ nodes, functions }, self, total, samples) {
  const rows = functions.map(
    fn => ({ fn, name: fn.name, file: fn.file, self: 0, total: 0, samples: 0 }));
  for (let node = 1; node < nodes.count; node++) {
    if (!samples[node]) continue;
    const row = rows[nodes.fn[node]];
    row.self += self[node];
    if (nodes.outermost[node]) {
      row.total += total[node];
      row.samples += samples[node];
    }
  }
  return rows.filter(row => row.samples && row.fn.kind !== "thread");
}

// Calls back with each selected sample and its period. A null range selects the whole time, and an
// empty set selects every thread.
function eachSelected(profile, { view, range, threads }, take) {
  const { samples } = profile;
  eachSample(profile, view, i => {
    if (threads.size && !threads.has(samples.thread[i])) return;
    const period = range ? periodInRange(samples, i, view.isWall, range) : samples.period[i];
    if (period !== null) take(i, period);
  });
}

function sumCosts(profile, selection) {
  const { nodes, samples: all } = profile;
  const { view } = selection;
  const self = new Float64Array(nodes.count);
  const selfSamples = new Uint32Array(nodes.count);
  eachSelected(profile, selection, (i, period) => {
    self[all.node[i]] += period;
    selfSamples[all.node[i]] += all.weight ? all.weight[i] : 1;
  });
  const total = self.slice();
  const samples = selfSamples.slice();
  for (let node = nodes.count - 1; node > TOP; node--) {
    total[nodes.parent[node]] += total[node];
    samples[nodes.parent[node]] += samples[node];
  }
  const rows = sumFunctions(profile, self, total, samples);
  return { view, self, selfSamples, total, samples, rows, whole: total[TOP] };
}

// A query always matches as plain text too, since C++ names are full of regex operators.
function parseQuery(query) {
  const has = text => name => name.toLowerCase().includes(text.toLowerCase());
  const [, inner, flags] = /^\/(.+)\/([gimsu]*)$/.exec(query) || [];
  if (!inner) return { test: has(query), remark: "" };
  try {
    const pattern = new RegExp(inner, flags.replace("g", ""));
    return { test: name => pattern.test(name) || has(query)(name), remark: "" };
  } catch (error) {
    return { test: has(inner), remark: " as text: not a valid regular expression" };
  }
}

// Returns null if nothing is searched for or picked. `found` marks the functions that match the
// query. `highlighted` marks the picked function, or else those. A stack counts once in `period`,
// however many matches it has; `largest` is the costliest such stack.
function findMatches({ nodes, functions }, costs, { query, picked }) {
  const search = query.trim() && parseQuery(query.trim());
  if (!search && !picked) return null;
  const found = search ?
    Uint8Array.from(functions, fn => fn.kind !== "thread" && search.test(fn.name)) : null;
  const highlighted = picked ? Uint8Array.from(functions, fn => fn === picked) : found;
  const covered = new Uint8Array(nodes.count);
  let period = 0;
  let largest = TOP;
  for (let node = 1; node < nodes.count; node++) {
    covered[node] = covered[nodes.parent[node]] | highlighted[nodes.fn[node]];
    if (!covered[node]) continue;
    period += costs.self[node];
    if (largest === TOP || costs.self[node] > costs.self[largest]) largest = node;
  }
  return { found, highlighted, period, largest, remark: picked ? "" : search.remark };
}

// The functions from the top of the graph down to the first match in the largest stack.
function pathToMatch({ nodes, functions }, { highlighted, largest }, { inverted, merged }) {
  const path = [];
  for (let node = largest; node !== TOP; node = nodes.parent[node]) {
    if (!merged || nodes.parent[node] !== TOP) path.push(functions[nodes.fn[node]]);
  }
  if (!inverted) path.reverse();
  return path.slice(0, path.findIndex(fn => highlighted[fn.index]) + 1);
}
