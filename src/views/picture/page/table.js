// The table of functions. A search filters it, and a picked row is highlighted in the graph.
/* global byId, element, ItemList, tooltip, format */
/* exported FunctionTable */
"use strict";

const FIRST_ROWS = 200;

class FunctionTable {
  // With --wall the leaves are mostly marks, so total cost is the more useful order.
  constructor(view, change) {
    Object.assign(this, { change, key: view.isWall ? "total" : "self", descending: true });
    this.body = new ItemList(byId("functions"));
    this.headings = [...byId("columns").querySelectorAll("th")];
    for (const heading of this.headings) {
      heading.addEventListener("click", () => this.sortBy(heading.dataset.key));
    }
    byId("more").addEventListener("click", () => this.list(this.lines.size * 5));
  }

  show(costs, matches, { query, picked }) {
    const isNew = costs !== this.costs || query !== this.query;
    Object.assign(this, { costs, query, picked });
    if (isNew) {
      this.rows = costs.rows.filter(row => !query || matches.found[row.fn.index]);
      this.sort();
    }
    this.markPicked();
  }

  sortBy(key) {
    this.descending = key === this.key ? !this.descending : key === "self" || key === "total";
    this.key = key;
    this.sort();
  }

  sort() {
    const { key, descending } = this;
    const compare = (a, b) => (a > b) - (a < b);
    this.rows.sort((a, b) => compare(a[key], b[key]) * (descending ? -1 : 1) ||
      b.self - a.self || b.total - a.total || compare(a.name, b.name));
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
    byId("function-count").textContent =
      (isWhole ? "" : `first ${format.number(this.lines.size)} of `) +
      format.number(this.rows.length) + (this.query ? " found" : "");
    this.markPicked();
  }

  markPicked() {
    this.lines.forEach((line, fn) => line.setAttribute("aria-current", fn === this.picked));
  }

  lineOf(row) {
    const { costs } = this;
    const figure = period => {
      const cell = element("td", "number", format.percent(period, costs.whole));
      cell.classList.toggle("faint", !period);
      cell.style.setProperty("--share", `${100 * period / (costs.whole || 1)}%`);
      return cell;
    };
    const line = element("tr", "", figure(row.self), figure(row.total),
      element("td", "code", row.name), element("td", "file faint", row.file));
    const pick = () => this.change({ picked: row.fn === this.picked ? null : row.fn });
    line.addEventListener("click", pick);
    line.addEventListener("keydown", event => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      pick();
    });
    line.addEventListener("pointermove", event => tooltip.show(event, row.name, [
      format.total(costs, row.total, row.samples),
      `Self ${format.share(costs, row.self)}`,
      format.place(row.fn),
    ]));
    line.addEventListener("pointerleave", tooltip.hide);
    return line;
  }
}
