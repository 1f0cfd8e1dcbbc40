// What was recorded and how far to trust it.
/* global byId, element */
/* exported showOrigin, showEvent */
"use strict";

function showOrigin({ origin, damage, notes, header }) {
  document.title = `${origin} – tally report`;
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
