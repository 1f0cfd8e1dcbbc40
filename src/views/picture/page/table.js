// The table of functions. A search filters it, and a click opens a function.
/* global byId, element, activate, ItemList, tooltip, format */
/* exported FunctionTable, COST_TABLE, shareCell */
"use strict";

const FIRST_ROWS = 200;

function shareCell(costs, period) {
  const cell = element("td", "number", format.percent(period, costs.whole));
  cell.classList.toggle("faint", !period);
  cell.style.setProperty("--share", `${100 * period / (costs.whole || 1)}%`);
  return cell;
}

const NAME_COLUMN =
  { key: "name", label: "Function", cell: row => element("td", "code", row.name) };

const COST_TABLE = {
  columns: [
    ...[["self", "Self", "While it was running"], ["total", "Total", "While it was on the stack"]]
      .map(([key, label, title]) =>
        ({ key, label, title, isNumber: true, cell: (row, costs) => shareCell(costs, row[key]) })),
    NAME_COLUMN,
    { key: "file", label: "File", cell: row => element("td", "file faint", row.file) },
  ],
  rowsOf: costs => costs.rows,
  tip: (row, costs) => [`Total ${format.cost(costs, row.total, row.samples)}`,
    `Self ${format.share(costs, row.self)}`, format.place(row.fn)],
  ties: (a, b) => b.self - a.self || b.total - a.total,
};

class FunctionTable {
  // `layout` is like COST_TABLE. Only a search lists a function with under `percentLimit` in total.
  constructor(layout, percentLimit, change) {
    Object.assign(this, { layout, percentLimit, change, state: {} });
    this.body = new ItemList(byId("functions"));
    this.headings = layout.columns.map(({ key, label, title = "", isNumber = false }) => {
      const heading = element("th", isNumber ? "number" : key, element("button", "", label));
      heading.dataset.key = key;
      heading.title = title;
      heading.addEventListener("click", () => {
        const { sort } = this.state;
        change({ sort: { key, descending: key === sort.key ? !sort.descending : isNumber } });
      });
      return heading;
    });
    byId("columns").replaceChildren(...this.headings);
    byId("more").addEventListener("click", () => this.list(this.lines.size * 5));
  }

  show(state, costs, matches) {
    const old = this.state;
    const isNew = costs !== this.costs || state.query !== old.query || state.sort !== old.sort;
    Object.assign(this, { state, costs, found: matches && matches.found });
    if (isNew) {
      const isLarge =
        row => !this.percentLimit || 100 * row.total >= this.percentLimit * costs.whole;
      this.rows = this.layout.rowsOf(costs)
        .filter(this.found ? row => this.found[row.fn.index] : isLarge);
      this.sort();
    }
    this.markPicked();
    const line = this.lines.get(state.picked);
    if (line && (isNew || state.picked !== old.picked)) this.reveal(line);
  }

  // Scrolls only the table, where scrollIntoView() would move the page too.
  reveal(line) {
    const scroller = byId("table-scroller");
    const highest = line.offsetTop - byId("columns").offsetHeight;
    const lowest = line.offsetTop + line.offsetHeight - scroller.clientHeight;
    scroller.scrollTop = Math.min(highest, Math.max(scroller.scrollTop, lowest));
  }

  sort() {
    const { key, descending } = this.state.sort;
    const compare = (a, b) => (a > b) - (a < b);
    this.rows.sort((a, b) => compare(a[key], b[key]) * (descending ? -1 : 1) ||
      this.layout.ties(a, b) || compare(a.name, b.name));
    const order = descending ? "descending" : "ascending";
    for (const heading of this.headings) {
      if (heading.dataset.key === key) heading.setAttribute("aria-sort", order);
      else heading.removeAttribute("aria-sort");
    }
    this.list(FIRST_ROWS);
    byId("table-scroller").scrollTop = 0;
  }

  list(most) {
    this.lines = new Map(this.rows.slice(0, most).map(row => [row.fn, this.lineOf(row)]));
    this.body.fill(this.lines.values());
    const isWhole = this.lines.size === this.rows.length;
    byId("more").hidden = isWhole;
    const limit = this.percentLimit ? ` with ${this.percentLimit}% or more` : "";
    byId("function-count").textContent =
      (isWhole ? "" : `first ${format.number(this.lines.size)} of `) +
      format.number(this.rows.length) + (this.found ? " found" : limit);
    this.markPicked();
  }

  markPicked() {
    this.lines.forEach((line, fn) => line.setAttribute("aria-current", fn === this.state.picked));
  }

  lineOf(row) {
    const { costs, layout } = this;
    const line = element("tr", "", ...layout.columns.map(column => column.cell(row, costs)));
    activate(line, () => this.change({ picked: row.fn === this.state.picked ? null : row.fn }));
    line.addEventListener("pointermove",
      event => tooltip.show(event, row.name, layout.tip(row, costs)));
    line.addEventListener("pointerleave", tooltip.hide);
    return line;
  }
}
