// Two recordings, as html_diff.c wrote them. The graph shows one side, coloured by each change.
/* global unpacker, element, format, theme, sumCosts, CallTree, NAME_COLUMN */
/* exported readDiff */
"use strict";

const CHANGE_MEANINGS =
  { new: "new", more: "more", same: "within noise", less: "less", gone: "gone" };

class Diff {
  constructor(profile, { inclusive, deviations, changes }) {
    Object.assign(this, { profile, inclusive, deviations, meanings: CHANGE_MEANINGS });
    this.costs = profile.views.map(
      view => sumCosts(profile, { view, range: null, threads: new Set() }));
    [this.whole, ...this.rows] = changes.map(([index, before, after, noise]) => {
      const fn = profile.functions[index];
      const change = after - before;
      const isReal = Math.abs(change) > noise;
      // Changes beyond the noise rank above all others.
      const rank = isReal ? Math.abs(change) : -1 / (1 + Math.abs(change));
      return { fn, name: fn.name, before, after, noise, change, isReal, rank };
    });
    this.partners = new WeakMap();
  }

  // The same bound as noise_bound() in noise.h.
  between(before, after) {
    const [old, young] = this.profile.views;
    const share = (before + after) / Math.max(this.whole.before + this.whole.after, 1);
    const noise = this.deviations * Math.sqrt(before * young.perEvent * (1 - share * young.steady) +
      after * old.perEvent * (1 - share * old.steady));
    const change = after - before;
    return { before, after, noise, change, isReal: Math.abs(change) > noise };
  }

  // Returns the branch with the same path in the other side's tree, or null.
  partnerOf(tree, branch) {
    if (!this.partners.has(tree.top)) {
      const other = new CallTree(this.profile, this.costs[1 - tree.costs.view.event], tree);
      this.partners.set(tree, other).set(tree.top, other.top);
    }
    const unpaired = [];
    for (let at = branch; !this.partners.has(at); at = at.parent) unpaired.push(at.parent);
    for (const parent of unpaired.reverse()) {
      const partner = this.partners.get(parent);
      const others = new Map((partner ? this.partners.get(tree).children(partner) : [])
        .map(child => [child.fn, child]));
      for (const child of tree.children(parent)) this.partners.set(child, others.get(child.fn));
    }
    return this.partners.get(branch);
  }

  changeOf(tree, branch) {
    if (!branch.parent) return this.whole;
    const { total = 0 } = this.partnerOf(tree, branch) || {};
    return tree.costs.view.event ? this.between(total, branch.total) :
      this.between(branch.total, total);
  }

  static kindOf({ before, after, isReal }) {
    if (!isReal) return "same";
    if (!before || !after) return after ? "new" : "gone";
    return after > before ? "more" : "less";
  }

  colourOf(tree, branch) {
    const own = this.changeOf(tree, branch);
    return theme.blend(Diff.kindOf(own), Math.abs(own.change) / Math.max(own.before, own.after, 1));
  }

  static relative({ before, after, change }) {
    if (!before || !after) return change ? (after ? "new" : "gone") : "0%";
    return `${change > 0 ? "+" : ""}${(100 * change / before).toFixed(1)}%`;
  }

  describe(own) {
    const [view] = this.profile.views;
    return `${format.amount(view, own.before)} → ${format.amount(view, own.after)}, ` +
      `${Diff.relative(own)}${own.isReal ? "" : ", within noise"}`;
  }

  describeNoise(own) {
    return `Sampling alone explains ±${format.amount(this.profile.views[0], own.noise)}`;
  }

  // The table's own figure comes from `tally diff`, and the other from the stacks.
  describeFunction(fn) {
    const rows = this.costs.map(costs => costs.rows.find(row => row.fn === fn) || {});
    const summed = key => this.between(...rows.map(row => row[key] || 0));
    const listed = this.rows.find(row => row.fn === fn);
    return [`Total ${this.describe((this.inclusive && listed) || summed("total"))}`,
      `Self ${this.describe((!this.inclusive && listed) || summed("self"))}`];
  }

  get table() {
    const [view] = this.profile.views;
    const what = this.inclusive ? "While it was on the stack" : "While it was running";
    const amount = (key, label) => ({ key, label, title: what, isNumber: true,
      cell: row => element("td", "number", format.figure(view, row[key])) });
    const marked = (row, text) => element("td", `number ${Diff.kindOf(row)}`, text);
    return {
      columns: [amount("before", "Before"), amount("after", "After"), {
        key: "rank", label: "Change", isNumber: true,
        title: "The largest first, up or down. Grey is within noise",
        cell: row => marked(row, `${row.change > 0 ? "+" : ""}${format.figure(view, row.change)}`),
      }, NAME_COLUMN],
      rowsOf: () => this.rows,
      tip: row => [...this.describeFunction(row.fn), this.describeNoise(row), format.place(row.fn)],
      ties: (a, b) => b.rank - a.rank,
    };
  }
}

// Each distinct stack of a side is one entry of the samples.
function readDiff(profile) {
  const { count, packed } = profile.diff;
  const next = unpacker(packed);
  const [event, node, period, weight] = [0, 0, 0, 0].map(() => new Float64Array(count));
  for (let i = 0; i < count; i++) {
    [event[i], node[i], period[i], weight[i]] = [next(), next(), next(), next()];
  }
  const views = profile.views.map(view => ({ ...view, side: view.event ? "after" : "before" }));
  const samples = { count, event, node, period, weight, end: 0 };
  const sides = { ...profile, views, opened: 1, samples };
  return { ...sides, diff: new Diff(sides, profile.diff) };
}
