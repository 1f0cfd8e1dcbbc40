// What was recorded and how far to trust it.
/* global byId, element, format */
/* exported showOrigin, showEvent, showNothing */
"use strict";

function showAnswer(lines) {
  document.body.classList.add("why");
  byId("answer-text").textContent = lines.join("\n");
  byId("answer").hidden = false;
  Object.assign(format.kinds,
    { waiting: "blocked", preempted: "runnable", cut: "cut stack, or not recorded" });
  byId("flame-title").textContent = "Flame graph of the path";
  byId("table-title").textContent = "Functions on the path";
}

// Returns the two sides' descriptions as that of one recording.
function showSides({ views, diff, gates }) {
  document.body.classList.add("diff");
  byId("table-title").textContent = `Change in ${diff.inclusive ? "total" : "self"} cost`;
  byId("summary").textContent = `${views[0].name}: ${diff.describe(diff.whole)}`;
  byId("trust").textContent =
    "Noise is that of sampling; one run a side cannot show how much runs vary.";
  byId("gates").append(
    ...gates.map(({ text, isTripped }) => element("p", isTripped ? "warning" : "", text)));
  const labelled = lines => views.flatMap(view => lines(view).map(line => `${view.side}: ${line}`));
  byId("sides").append(...labelled(view => [`${view.summary}; ${view.trust}`])
    .map(line => element("p", "", line)));
  const shared = views[0].notes.filter(note => views[1].notes.includes(note));
  return {
    origin: `${views[0].input} → ${views[1].input}`,
    damage: labelled(view => (view.damage ? [view.damage] : [])).join("; "),
    notes: [...shared, ...labelled(view => view.notes.filter(note => !shared.includes(note)))],
    header: labelled(view => [`recording : ${view.origin}`, ...view.header]),
  };
}

function showSourceMark({ files }) {
  const paths = [...new Set(files.filter(file => file.lines.size).map(file => file.path))];
  byId("has-source").hidden = !paths.length;
  byId("has-source").textContent =
    `Contains source code from ${format.count(paths.length, "file")}`;
  byId("has-source").title = paths.join("\n");
}

function showOrigin(profile, hasRoom) {
  const { tracks, diff, source, filters } = profile;
  const { origin, damage, notes, header } = diff ? showSides(profile) : profile;
  document.title = `${origin} – tally ${(tracks && "why") || (diff && "diff") || "report"}`;
  if (tracks) showAnswer(profile.answer);
  if (source) showSourceMark(source);
  byId("origin").textContent = byId("origin").title = origin;
  byId("filters").textContent = filters ? `Only ${filters}` : "";
  byId("damage").textContent = damage;
  byId("damage").hidden = !damage;
  for (const note of notes) byId("notes").append(element("li", "", note));
  byId("note-count").textContent = format.count(notes.length, "note");
  byId("first-note").textContent = `: ${notes[0]}`;
  Object.assign(byId("note-list"), { hidden: !notes.length, open: hasRoom });
  for (const line of header) {
    const [key, ...value] = line.split(" : ");
    byId("header").append(element("dt", "", key), element("dd", "", value.join(" : ")));
  }
  byId("about").hidden = !header.length;
}

function showEvent({ summary, trust }) {
  byId("summary").textContent = summary;
  byId("trust").textContent = trust;
}

function showNothing({ filters, filtered }) {
  byId("filters").textContent = "";
  byId("summary").textContent = filtered ?
    `${filters} leaves none of the recording's ${format.count(filtered, "sample")}.` :
    "The recording has no samples.";
}
