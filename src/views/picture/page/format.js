// Formats numbers and names for display.
/* exported format */
"use strict";

const format = {
  kinds: {
    code: "user code",
    kernel: "kernel",
    unnamed: "unnamed",
    thread: "thread",
    cut: "cut stack",
    waiting: "waiting",
    preempted: "preempted",
  },

  number(value) {
    return Math.round(value).toLocaleString("en-US");
  },

  count(value, noun) {
    return `${format.number(value)} ${noun}${value === 1 ? "" : "s"}`;
  },

  percent(part, whole) {
    const value = whole ? 100 * part / whole : 0;
    return value > 0 && value < 0.005 ? "<0.01%" : `${value.toFixed(2)}%`;
  },

  duration(nanoseconds, digits = 4) {
    const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
    const [size, unit] = units.find(([least]) => nanoseconds >= least) || [1, "ns"];
    return `${Number((nanoseconds / size).toPrecision(digits))} ${unit}`;
  },

  bytes(count) {
    const units = [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"]];
    const [size, unit] = units.find(([least]) => count >= least) || [1, "B"];
    return `${Number((count / size).toPrecision(3))} ${unit}`;
  },

  // Formats a period of the view's event.
  amount(view, period) {
    if (view.isBytes) {
      return format.bytes(period);
    }
    return view.isTime ? format.duration(period) : `${format.number(period)} ${view.name}`;
  },

  // The same without the event's name, and with a sign if it is negative.
  figure(view, period) {
    const size = Math.abs(period);
    if (view.isBytes) {
      return `${period < 0 ? "-" : ""}${format.bytes(size)}`;
    }
    const text = view.isTime && size ? format.duration(size, 3) : size.toLocaleString("en-US",
      size < 1e6 ? {} : { notation: "compact", maximumSignificantDigits: 3 });
    return `${period < 0 ? "-" : ""}${text}`;
  },

  share(costs, period) {
    return `${format.percent(period, costs.whole)}, ${format.amount(costs.view, period)}`;
  },

  // A path is made of stretches of time, and not of samples.
  cost(costs, period, samples) {
    const count = costs.view.isPath ? "" : `, ${format.count(samples, "sample")}`;
    return `${format.share(costs, period)}${count}`;
  },

  place({ file, kind }) {
    return [file && `in ${file}`, kind !== "code" && format.kinds[kind]].filter(Boolean).join(", ");
  },

  // The end of a qualified name tells functions apart, so its packages and classes go first. A dot
  // before a compiler's suffix, or in a file's name, is no qualifier.
  fitFunction({ name, kind }, columns) {
    const QUALIFIER = /^[\w$]+(\.(?!\d|isra|part\b|cold\b|constprop|llvm|lto_priv)|::)(?=\w)/;
    let rest = name;
    while (kind === "code" && rest.length + (rest !== name) > columns && QUALIFIER.test(rest)) {
      rest = rest.replace(QUALIFIER, "");
    }
    return rest === name ? format.fit(name, columns) : `…${format.fit(rest, columns - 1)}`;
  },

  // Shortens a name. It drops template arguments, innermost first, and then cuts the end.
  fit(name, columns) {
    const INNERMOST = /<[^<>]*>/g;
    const FOLDED = "\0";
    const unfold = text => text.split(FOLDED).join("<…>");
    let folded = name.slice(0, 4096);
    while (unfold(folded).length > columns && folded.match(INNERMOST)) {
      folded = folded.replace(INNERMOST, FOLDED);
    }
    const text = unfold(folded);
    return text.length <= columns ? text : `${text.slice(0, columns - 1)}…`;
  },
};
