// What was recorded and how far to trust it.
/* global byId, element, format */
/* exported showOrigin, showEvent */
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

function showOrigin({ origin, damage, notes, header, tracks, answer }) {
  document.title = `${origin} – tally ${tracks ? "why" : "report"}`;
  if (tracks) showAnswer(answer);
  byId("origin").textContent = origin;
  byId("damage").textContent = damage;
  byId("damage").hidden = !damage;
  for (const note of notes) byId("notes").append(element("li", "", note));
  byId("notes").hidden = !notes.length;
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
