// Light or dark, and the style sheet's colours for the canvases.
/* global byId, setPressed */
/* exported theme */
"use strict";

const theme = {
  colours: new Map(),

  // Follows the system until the button is used.
  start(changed) {
    const system = window.matchMedia("(prefers-color-scheme: dark)");
    let chosen = null;
    const isDark = () => (chosen === null ? system.matches : chosen);
    const apply = () => {
      document.documentElement.dataset.theme = isDark() ? "dark" : "light";
      setPressed(byId("theme"), isDark());
      theme.colours.clear();
    };
    system.addEventListener("change", () => {
      apply();
      changed();
    });
    byId("theme").addEventListener("click", () => {
      chosen = !isDark();
      apply();
      changed();
    });
    apply();
  },

  colour(name) {
    if (!theme.colours.has(name)) {
      theme.colours.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`).trim());
    }
    return theme.colours.get(name);
  },

  font(pixels) {
    return `${pixels}px ${theme.colour("mono")}`;
  },

  // `part` goes from 0, for the colour with this name, to 1 for its second colour.
  blend(name, part) {
    const from = theme.colour(name);
    const to = theme.colour(`${name}-to`) || from;
    const channel = (colour, at) => parseInt(colour.slice(at, at + 2), 16);
    const mixed = [1, 3, 5].map(at => channel(from, at) * (1 - part) + channel(to, at) * part);
    return `rgb(${mixed.map(Math.round)})`;
  },

  // A function's name chooses its shade, so that it is the same in every report.
  shade(fn) {
    if (!theme.colours.has(fn)) {
      let hash = 0;
      for (const letter of fn.name) hash = Math.imul(hash ^ letter.codePointAt(0), 0x9e3779b1);
      theme.colours.set(fn, theme.blend(fn.kind, (hash >>> 24) / 255));
    }
    return theme.colours.get(fn);
  },
};
