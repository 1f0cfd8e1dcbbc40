// The cost of each node and function in the selected samples, and the matches of a search.
/* global TOP, eachSample */
/* exported sumCosts, findMatches */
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

// A null range selects the whole time, and an empty set selects every thread.
function sumCosts(profile, { view, range, threads }) {
  const { nodes, samples: all } = profile;
  const self = new Float64Array(nodes.count);
  const selfSamples = new Uint32Array(nodes.count);
  eachSample(profile, view, i => {
    if (threads.size && !threads.has(all.thread[i])) return;
    const period = range ? periodInRange(all, i, view.isWall, range) : all.period[i];
    if (period === null) return;
    self[all.node[i]] += period;
    selfSamples[all.node[i]]++;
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
function searchTest(query) {
  const text = query.toLowerCase();
  const hasText = fn => fn.name.toLowerCase().includes(text);
  const slashed = /^\/(.+)\/$/.exec(query);
  if (!slashed) return hasText;
  try {
    const pattern = new RegExp(slashed[1]);
    return fn => pattern.test(fn.name) || hasText(fn);
  } catch (error) {
    return hasText;
  }
}

// Returns null if nothing is searched for or picked. `found` marks the functions that match the
// query. `highlighted` marks the picked function, or else those. A stack counts once in `period`,
// however many matches it has.
function findMatches({ nodes, functions }, costs, { query, picked }) {
  if (!query && !picked) return null;
  const found = query ? Uint8Array.from(functions, searchTest(query)) : null;
  const highlighted = picked ? Uint8Array.from(functions, fn => fn === picked) : found;
  const covered = new Uint8Array(nodes.count);
  let period = 0;
  for (let node = 1; node < nodes.count; node++) {
    covered[node] = covered[nodes.parent[node]] | highlighted[nodes.fn[node]];
    if (covered[node]) period += costs.self[node];
  }
  return { found, highlighted, period };
}
