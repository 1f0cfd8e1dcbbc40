// The source lines that html_source.c wrote, and their costs in the selected samples.
/* global unpacker, eachSelected */
/* exported readSource, sumLines */
"use strict";

// These nodes are stacks of lines. Each is a part of the `node` that has the same functions.
function readSource({ files, reasons, count, packed }) {
  const next = unpacker(packed);
  const parent = new Int32Array(count);
  const [node, file, line] = [0, 0, 0].map(() => new Uint32Array(count));
  for (let i = 0; i < count; i++) {
    const distance = next();
    parent[i] = distance ? i - distance : -1;
    [node[i], file[i], line[i]] = [next(), next(), next()];
  }
  return {
    files: files.map(own => ({ ...own, lines: new Map(own.lines) })),
    reasons: new Map(reasons), count, parent, node, file, line,
  };
}

// Returns the files of a function, the costliest first, each with the costs of its lines. A stack
// counts once for a line, however often it passes through it.
function sumLines(profile, state, fn) {
  const { source, samples, nodes } = profile;
  const self = new Float64Array(source.count);
  eachSelected(profile, state, (i, period) => { self[samples.lineNode[i]] += period; });
  const isOwn = i => nodes.fn[source.node[i]] === fn.index && source.file[i] && source.line[i];
  const nearest = new Int32Array(source.count); // the innermost caller that is in this function
  const files = new Map();
  for (let i = 0; i < source.count; i++) {
    const parent = source.parent[i];
    nearest[i] = parent < 0 || isOwn(parent) ? parent : nearest[parent];
    for (let at = isOwn(i) ? i : nearest[i]; self[i] && at >= 0; at = nearest[at]) {
      const file = source.files[source.file[at] - 1];
      if (!files.has(file)) files.set(file, { file, costs: new Map(), most: 0 });
      const own = files.get(file);
      const cost = own.costs.get(source.line[at]) || { self: 0, total: 0, last: -1 };
      own.costs.set(source.line[at], cost);
      if (at === i) cost.self += self[i];
      if (cost.last !== i) cost.total += self[i];
      cost.last = i;
      own.most = Math.max(own.most, cost.total);
    }
  }
  return [...files.values()].sort((a, b) => b.most - a.most);
}
