// The view in the address, after the #. A field is left out while it has its first value, and one
// that this page cannot use is ignored.
/* exported Address */
"use strict";

// Gives each item a word: its name, with a number if an earlier item has that name too.
function wordsFor(items, nameOf) {
  const uses = new Map();
  const words = new Map();
  for (const item of items) {
    const name = String(nameOf(item));
    uses.set(name, (uses.get(name) || 0) + 1);
    words.set(item, uses.get(name) > 1 ? `${name}~${uses.get(name)}` : name);
  }
  const byWord = new Map([...words].map(([item, word]) => [word, item]));
  return { write: item => words.get(item) || "", read: word => byWord.get(word) };
}

function zoomField(functions) {
  return {
    write: ({ path, group }) =>
      [path.map(fn => fn.index.toString(36)).join("."), ...group || []].join("_"),
    read(text) {
      const [path, ...group] = text.split("_");
      return {
        path: path ? path.split(".").map(word => functions[parseInt(word, 36)]) : [],
        group: group.length === 2 ? group.map(Number) : null,
      };
    },
  };
}

function rangeField(end) {
  const seconds = ns => (ns / 1e9).toFixed(9).replace(/\.?0+$/, "");
  return {
    write: range => (range ? `${seconds(range.from)}-${seconds(range.to)}` : ""),
    read(text) {
      const [from, to] = text.split("-").map(part => Math.min(end, Math.round(part * 1e9)));
      return from <= to ? { from, to } : undefined;
    },
  };
}

function addressFields(profile, sortKeys) {
  const { views, functions, threads, samples, diff } = profile;
  const flag = { write: on => String(Number(on)), read: text => text === "1" };
  const code = functions.filter(fn => fn.kind !== "thread");
  const tids = wordsFor(threads, thread => thread.tid);
  return {
    view: { name: diff ? "side" : "event", ...wordsFor(views, view => view.side || view.name) },
    range: { name: "time", ...rangeField(samples.end) },
    threads: {
      write: chosen => [...chosen].map(index => tids.write(threads[index])).join("."),
      read: text => new Set(text.split(".").map(tids.read).filter(Boolean).map(own => own.index)),
    },
    inverted: flag,
    merged: diff ? { ...flag, read: () => false } : flag,
    query: { name: "search", write: String, read: String },
    picked: { name: "function", ...wordsFor(code, fn => fn.name) },
    zoom: zoomField(functions),
    sort: {
      write: ({ key, descending }) => `${descending ? "-" : ""}${key}`,
      read: text => (sortKeys.includes(text.replace(/^-/, "")) ?
        { key: text.replace(/^-/, ""), descending: text[0] === "-" } : undefined),
    },
    showsLanes: { name: "lanes", ...flag },
    showsTable: { name: "table", ...flag },
    showsAll: { name: "all", ...flag },
  };
}

class Address {
  constructor(profile, first, sortKeys) {
    this.first = first;
    this.fields = Object.entries(addressFields(profile, sortKeys))
      .map(([key, field]) => ({ key, name: key, ...field }));
  }

  // A field that has not changed keeps its value from `old`, so that nothing is computed again.
  read(old = this.first) {
    const given = new URLSearchParams(location.hash.slice(1));
    const state = { ...this.first };
    for (const { key, name, read, write } of this.fields) {
      const value = given.has(name) ? read(given.get(name)) : undefined;
      if (value !== undefined) state[key] = value;
      if (key !== "zoom" && write(state[key]) === write(old[key])) state[key] = old[key];
    }
    return state;
  }

  textOf(state) {
    return String(new URLSearchParams(this.fields
      .filter(({ key, write }) => write(state[key]) !== write(this.first[key]))
      .map(({ key, name, write }) => [name, write(state[key])])));
  }

  // Adds a step to the history. Steps in a row with the same `run`, such as typed letters, are one.
  write(state, run) {
    const text = this.textOf(state);
    if (text === location.hash.slice(1)) return;
    const method = run && history.state === run ? "replaceState" : "pushState";
    try {
      history[method](run || null, "", `${location.href.split("#")[0]}${text && "#"}${text}`);
    } catch (error) {
      // A sandboxed frame has no history of its own.
      if (error.name !== "SecurityError") throw error;
    }
  }
}
