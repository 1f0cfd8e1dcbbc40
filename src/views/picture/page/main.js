// The page's state, the controls that change it, and the views that follow.
/* global byId, setPressed, tooltip, format, theme, readProfile, sumCosts, findMatches */
/* global pathToMatch, CallTree, Address, FlameGraph, SampleTimeline, StateTimeline */
/* global FunctionTable, COST_TABLE, FunctionDetails, showOrigin, showEvent, showNothing */
"use strict";

// With more thread names than this, threads start merged, or their frames would be too narrow.
const MAX_THREAD_NAMES = 24;
const NO_ZOOM = { path: [], group: null };

// In such a window the page does not scroll, and whatever is unfolded takes rows from the graph.
const IS_LOW = window.matchMedia("(min-width: 900px) and (max-height: 799px)").matches;

function firstState({ threads, diff }, view) {
  return {
    view,
    range: null,
    threads: new Set(),
    inverted: false,
    merged: new Set(threads.map(thread => thread.name)).size > MAX_THREAD_NAMES,
    query: "",
    picked: null,
    zoom: NO_ZOOM,
    // With --wall the leaves are mostly marks, so total cost is the more useful order.
    sort: { key: (diff && "rank") || (view.isWall ? "total" : "self"), descending: true },
    showsLanes: !IS_LOW,
    showsTable: true,
    showsAll: false,
  };
}

class Report {
  constructor(profile, view) {
    const change = changes => this.change(changes);
    const { diff, tracks } = profile;
    const layout = diff ? diff.table : COST_TABLE;
    Object.assign(this, { profile, state: {} });
    this.timeline = diff ? null : new (tracks ? StateTimeline : SampleTimeline)(profile, change);
    this.flame = new FlameGraph(diff, change);
    this.table = new FunctionTable(layout, profile.percentLimit || 0, change);
    this.details = new FunctionDetails(profile, change);
    this.address =
      new Address(profile, firstState(profile, view), layout.columns.map(column => column.key));
    this.listen();
    this.show(this.address.read());
  }

  // Takes one step, which Back undoes.
  change(changes, run) {
    const old = this.state;
    const changed = (...keys) => keys.some(key => key in changes && changes[key] !== old[key]);
    const state = { ...old, ...changes };
    // The zoom outlasts a change of selection, but not one of the tree's shape.
    if (changed("inverted", "merged")) state.zoom = NO_ZOOM;
    if (changed("view", "range", "threads")) state.zoom = { ...state.zoom, group: null };
    if (changed("picked") && state.picked) state.showsTable = true;
    this.show(state);
    if (changed("query", "picked", "inverted", "merged")) this.zoomToMatch();
    this.address.write(this.state, run);
  }

  // If no match is drawn, zooms out, and if they are all too narrow, zooms in on the largest.
  zoomToMatch() {
    if (!this.matches || !this.matches.period || this.flame.hasMatch) return;
    const path = pathToMatch(this.profile, this.matches, this.state);
    for (const tried of [[], path.slice(0, -1), path]) {
      if (!this.flame.hasMatch) this.show({ ...this.state, zoom: { path: tried, group: null } });
    }
    this.flame.revealMatch();
  }

  // Recomputes only what depends on the changes.
  show(state) {
    const { profile, state: old } = this;
    const changed = (...keys) => keys.some(key => state[key] !== old[key]);
    this.state = state;
    tooltip.hide();
    if (changed("view", "range", "threads")) this.costs = sumCosts(profile, state);
    if (changed("view", "range", "threads", "inverted", "merged")) {
      this.tree = new CallTree(profile, this.costs, state);
    }
    if (changed("view", "range", "threads", "query", "picked")) {
      this.matches = findMatches(profile, this.costs, state);
    }
    this.showControls();
    if (this.timeline) this.timeline.show(state, this.costs);
    this.details.show(state, this.costs);
    this.table.show(state, this.costs, this.matches);
    this.flame.show(this.tree, this.matches, state.zoom);
  }

  showControls() {
    const { state, matches } = this;
    if (!this.profile.diff) showEvent(state.view);
    byId("event").value = state.view.event;
    if (byId("search").value !== state.query) byId("search").value = state.query;
    setPressed(byId("before"), state.view.side === "before");
    setPressed(byId("after"), state.view.side === "after");
    setPressed(byId("invert"), state.inverted);
    setPressed(byId("merge"), state.merged);
    setPressed(byId("show-table"), state.showsTable);
    byId("views").classList.toggle("no-table", !state.showsTable);
    byId("views").classList.toggle("with-source", Boolean(state.picked && this.profile.source));
    byId("matched").textContent = byId("matched").title = !matches ? "" :
      `Matched ${format.percent(matches.period, this.costs.whole)}${matches.remark}`;
  }

  listen() {
    const { views } = this.profile;
    const on = (id, type, changes, run) =>
      byId(id).addEventListener(type, () => this.change(changes(), run));
    on("event", "change", () => ({ view: views[byId("event").selectedIndex], threads: new Set() }));
    on("search", "input", () => ({ query: byId("search").value, picked: null }), "search");
    on("invert", "click", () => ({ inverted: !this.state.inverted }));
    on("merge", "click", () => ({ merged: !this.state.merged }));
    on("show-table", "click", () => ({ showsTable: !this.state.showsTable }));
    on("before", "click", () => ({ view: views[0] }));
    on("after", "click", () => ({ view: views[1] }));
    document.addEventListener("keydown", event => this.press(event));
    window.addEventListener("popstate", () => this.show(this.address.read(this.state)));
    document.addEventListener("scroll", tooltip.hide, true);
  }

  press(event) {
    const isTyping = event.target.matches("input, select");
    const action = {
      "/": () => byId("search").select(),
      "i": () => byId("invert").click(),
      "m": () => this.profile.diff || byId("merge").click(),
      "f": () => byId("show-table").click(),
      "o": () => this.flame.open(),
      "b": () => this.profile.diff && byId(this.state.view.event ? "before" : "after").click(),
      "Escape": () => this.back(isTyping && event.target),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    if (isTyping && event.key !== "Escape") return;
    event.preventDefault();
    action();
  }

  // Undoes one thing: the open function, the search, the zoom, and last the selection. In a field
  // it leaves the field, and clears at most the search.
  back(field) {
    const { picked, query } = this.state;
    if (field) {
      field.blur();
      if (field === byId("search")) this.change({ query: "" });
    } else if (picked) {
      this.change({ picked: null });
    } else if (query) {
      this.change({ query: "" });
    } else if (this.flame.isZoomed) {
      this.change({ zoom: NO_ZOOM });
    } else {
      byId("select-all").click();
    }
  }

  redraw() {
    if (this.timeline) this.timeline.draw();
    this.flame.draw();
  }
}

function main() {
  let report = null;
  theme.start(() => report && report.redraw());
  const profile = readProfile(byId("profile").textContent);
  byId("profile").remove();
  showOrigin(profile, !IS_LOW && window.innerWidth >= 900);
  const { views } = profile;
  const opened = views.find(view => view.event === profile.opened) || views[0];
  if (!opened) {
    showNothing(profile);
    byId("note-list").open = true;
    return;
  }
  for (const view of views) byId("event").add(new Option(view.name, view.event));
  byId("event-choice").hidden = views.length < 2 || Boolean(profile.diff);
  byId("views").hidden = false;
  report = new Report(profile, opened);
}

main();
