// The page's state, the controls that change it, and the views that follow.
/* global byId, setPressed, format, theme, readProfile, sumCosts, findMatches, CallTree */
/* global FlameGraph, SampleTimeline, StateTimeline, FunctionTable, showOrigin, showEvent */
"use strict";

// With more thread names than this, threads start merged, or their frames would be too narrow.
const MAX_THREAD_NAMES = 24;

class Report {
  constructor(profile, view) {
    const change = changes => this.change(changes);
    Object.assign(this, { profile, state: {} });
    this.timeline = new (profile.tracks ? StateTimeline : SampleTimeline)(profile, change);
    this.flame = new FlameGraph();
    this.table = new FunctionTable(view, change);
    this.listen();
    change({
      view,
      range: null,
      threads: new Set(),
      inverted: false,
      merged: new Set(profile.threads.map(thread => thread.name)).size > MAX_THREAD_NAMES,
      query: "",
      picked: null,
    });
  }

  // Recomputes only what depends on the changes.
  change(changes) {
    const { profile, state: old } = this;
    const state = { ...old, ...changes };
    const changed = (...keys) => keys.some(key => state[key] !== old[key]);
    this.state = state;
    if (changed("view", "range", "threads")) this.costs = sumCosts(profile, state);
    if (changed("view", "range", "threads", "inverted", "merged")) {
      this.tree = new CallTree(profile, this.costs, state);
    }
    const matches = findMatches(profile, this.costs, state);
    showEvent(state.view);
    setPressed(byId("invert"), state.inverted);
    setPressed(byId("merge"), state.merged);
    byId("matched").textContent =
      matches ? `Matched ${format.percent(matches.period, this.costs.whole)}` : "";
    this.timeline.show(state, this.costs);
    this.flame.show(this.tree, matches);
    this.table.show(this.costs, matches, state);
  }

  listen() {
    const { views } = this.profile;
    const on = (id, type, changes) => byId(id).addEventListener(type, () => this.change(changes()));
    on("event", "change", () => ({ view: views[byId("event").selectedIndex], threads: new Set() }));
    on("search", "input", () => ({ query: byId("search").value, picked: null }));
    on("invert", "click", () => ({ inverted: !this.state.inverted }));
    on("merge", "click", () => ({ merged: !this.state.merged }));
    document.addEventListener("keydown", event => this.press(event));
  }

  press(event) {
    const isTyping = event.target.matches("input, select");
    const action = {
      "/": () => byId("search").select(),
      "i": () => byId("invert").click(),
      "m": () => byId("merge").click(),
      "Escape": () => this.back(),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    if (isTyping && event.key !== "Escape") return;
    event.preventDefault();
    action();
  }

  // Undoes one thing: the picked row, the search, the zoom, and last the selection.
  back() {
    if (this.state.picked) {
      this.change({ picked: null });
    } else if (this.state.query) {
      byId("search").value = "";
      byId("search").blur();
      this.change({ query: "" });
    } else if (this.flame.isZoomed) {
      this.flame.unzoom();
    } else {
      byId("select-all").click();
    }
  }

  redraw() {
    this.timeline.draw();
    this.flame.draw();
  }
}

function main() {
  let report = null;
  theme.start(() => report && report.redraw());
  const profile = readProfile(byId("profile").textContent);
  byId("profile").remove();
  showOrigin(profile);
  const { views } = profile;
  const opened = views.find(view => view.event === profile.opened) || views[0];
  if (!opened) {
    showEvent({ summary: "The recording has no samples.", trust: "" });
    return;
  }
  for (const view of views) byId("event").add(new Option(view.name, view.event));
  byId("event").value = opened.event;
  byId("event-choice").hidden = views.length < 2;
  byId("views").hidden = false;
  report = new Report(profile, opened);
}

main();
