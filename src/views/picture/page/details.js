// The function that is open: its cost, its source, its callers and its callees.
/* global byId, element, activate, ItemList, format, TOP, sumLines, shareCell */
/* exported FunctionDetails */
"use strict";

const MAX_NEIGHBOURS = 100;
const CONTEXT_LINES = 5; // as many as html_source.c writes

// Sums the cost of each direct caller and callee. A stack counts once for each, even in recursion.
function sumNeighbours({ nodes, functions }, costs, fn) {
  const sides = { callers: new Map(), callees: new Map() };
  const open = { callers: new Map(), callees: new Map() }; // the node that counted, while inside it
  const visit = (node, isEntering) => {
    const [caller, callee] = [nodes.fn[nodes.parent[node]], nodes.fn[node]];
    for (const [side, own, other] of [["callers", callee, caller], ["callees", caller, callee]]) {
      if (own !== fn.index || functions[other].kind === "thread") continue;
      if (!isEntering) {
        if (open[side].get(other) === node) open[side].delete(other);
      } else if (!open[side].has(other) && costs.total[node]) {
        open[side].set(other, node);
        const sum = sides[side].get(functions[other]) || 0;
        sides[side].set(functions[other], sum + costs.total[node]);
      }
    }
  };
  const touches = node => nodes.fn[node] === fn.index || nodes.fn[nodes.parent[node]] === fn.index;
  for (let node = nodes.firstChild[TOP]; node !== TOP;) {
    if (touches(node)) visit(node, true);
    let next = nodes.firstChild[node];
    for (; next === TOP && node !== TOP; node = nodes.parent[node]) {
      if (touches(node)) visit(node, false);
      next = nodes.sibling[node];
    }
    node = next;
  }
  return sides;
}

class FunctionDetails {
  constructor(profile, change) {
    Object.assign(this, { profile, change });
    this.lists = { callers: new ItemList(byId("callers")), callees: new ItemList(byId("callees")) };
    byId("close").addEventListener("click", () => change({ picked: null }));
  }

  show(state, costs) {
    const fn = state.picked;
    byId("details").hidden = !fn;
    if (fn === this.fn && costs === this.costs) return;
    Object.assign(this, { fn, costs });
    if (!fn) return;
    const { diff } = this.profile;
    byId("details-name").textContent = fn.name;
    byId("details-cost").textContent = [...diff ? diff.describeFunction(fn) : this.describe(fn),
      format.place(fn)].filter(Boolean).join(" · ");
    const sums = (diff ? diff.costs : [costs]).map(own => sumNeighbours(this.profile, own, fn));
    for (const side of ["callers", "callees"]) this.list(side, sums.map(sum => sum[side]));
    byId("details-scroller").scrollTop = 0;
    byId("source-part").hidden = Boolean(diff);
    if (!diff) this.showSource(state, fn);
  }

  describe(fn) {
    const { costs } = this;
    const row = costs.rows.find(other => other.fn === fn);
    if (!row) return ["No samples in this selection"];
    return [`Total ${format.share(costs, row.total)}`, `Self ${format.share(costs, row.self)}`];
  }

  // `sums` has a map from functions to periods, or one for each side of a diff.
  list(side, sums) {
    const { costs } = this;
    const rows = [...new Set(sums.flatMap(sum => [...sum.keys()]))]
      .map(fn => ({ fn, periods: sums.map(sum => sum.get(fn) || 0) }))
      .sort((a, b) => Math.max(...b.periods) - Math.max(...a.periods));
    const cell = period => (sums.length === 1 ? shareCell(costs, period) :
      element("td", "number", format.figure(costs.view, period)));
    this.lists[side].fill(rows.slice(0, MAX_NEIGHBOURS).map(({ fn, periods }) => {
      const line = element("tr", "", ...periods.map(cell), element("td", "code", fn.name));
      line.title = fn.name;
      activate(line, () => {
        this.change({ picked: fn });
        byId("details-name").focus({ preventScroll: true });
      });
      return line;
    }));
    const count = rows.length > MAX_NEIGHBOURS ?
      `first ${MAX_NEIGHBOURS} of ${format.number(rows.length)}` : rows.length || "none";
    byId(`${side}-count`).textContent =
      `${count}${sums.length > 1 && rows.length ? ", before and after" : ""}`;
  }

  showSource(state, fn) {
    const { source } = this.profile;
    const files = source ? sumLines(this.profile, state, fn) : [];
    byId("source").replaceChildren(...files.map(file => this.listing(file)));
    const missing = source ?
      ["No source lines", source.reasons.get(fn.index)].filter(Boolean).join(": ") :
      "This page has no source. tally report --format html --source adds it.";
    byId("no-source").textContent = files.length ? "" : missing;
    const hottest = byId("source").querySelector(".hottest");
    if (!hottest) return;
    const box = hottest.closest(".listing");
    box.scrollTop = hottest.offsetTop - box.clientHeight / 2;
  }

  listing({ file, costs, most }) {
    const numbers = new Set();
    for (const line of costs.keys()) {
      for (let near = line - CONTEXT_LINES; near <= line + CONTEXT_LINES; near++) {
        if (near === line || file.lines.has(near)) numbers.add(near);
      }
    }
    const body = element("tbody");
    for (const number of [...numbers].sort((a, b) => a - b)) {
      const { self = 0, total = 0 } = costs.get(number) || {};
      const cell = period => (period ? shareCell(this.costs, period) : element("td", "number"));
      const line = element("tr", "", cell(self), cell(total), element("td", "line faint", number),
        element("td", total ? "code" : "code faint", file.lines.get(number) || ""));
      line.classList.toggle("hottest", total === most);
      line.classList.toggle("after-gap", body.hasChildNodes() && !numbers.has(number - 1));
      body.append(line);
    }
    const head = element("tr", "faint", element("th", "number", "Self"),
      element("th", "number", "Total"), element("th"), element("th"));
    const box = element("div", "listing", element("table", "", element("thead", "", head), body));
    box.tabIndex = 0;
    return element("div", "", element("p", "path faint", file.path),
      file.note && element("p", "warning", file.note), box);
  }
}
