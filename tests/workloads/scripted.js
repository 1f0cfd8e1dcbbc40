// scripted.js SECONDS CASE...: runs each case for that much processor time. A function's name gives
// its only caller: a$b is called by a, on a line that has the text "$b".
/* eslint-env node */
/* global Atomics, SharedArrayBuffer */
"use strict";

const fs = require("fs");
const vm = require("vm");
const threads = require("worker_threads");

const seconds = Number(process.argv[2]);
const LOOP = "for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + (i ^ (s >> 7))) | 0; return s;";
let sink = 1;

function timer() {
  const used = () => {
    const usage = process.cpuUsage();
    return (usage.user + usage.system) / 1e6;
  };
  const end = used() + seconds;
  return () => used() < end;
}

function tiers$a$1(s) {
  for (let i = 0; i < 300; i++) s = (Math.imul(s, 31) + (i ^ (s >> 7))) | 0;
  return s;
}
function tiers$a(s) {
  return tiers$a$1(s) ^ 1;
}
function tiers$b$1(s) {
  for (let i = 0; i < 100; i++) s = (Math.imul(s, 31) + (i ^ (s >> 7))) | 0;
  return s;
}
function tiers$b(s) {
  return tiers$b$1(s) ^ 1;
}
function tiers() {
  for (const goes = timer(); goes();) {
    for (let i = 0; i < 200; i++) {
      sink = tiers$a(sink);
      sink = tiers$b(sink);
    }
  }
}

// Most of the time goes to entering and leaving functions.
function calls$a$b$c(s, absent) { return absent ? 0 : s + 1; }
function calls$a$b(s) { return calls$a$b$c(s) ^ 1; }
function calls$a(s) { return calls$a$b(s, 1, 2) ^ 1; }
function calls() {
  for (const goes = timer(); goes();) {
    for (let i = 0; i < 5000; i++) sink = calls$a(sink);
  }
}

function deopts$add$x(item) {
  return item.x;
}
function deopts$add(items) {
  let sum = 0;
  for (const item of items) sum += deopts$add$x(item);
  return sum;
}
function deopts() {
  for (let round = 0, goes = timer(); goes(); round++) {
    const items = new Array(20000).fill({["k" + (round >> 4)]: 0, x: round & 32 ? 0.5 : 1});
    global.sum = deopts$add(items);
  }
}

function closures() {
  const kept = [];
  for (const goes = timer(); goes();) {
    for (let i = 0; i < 200; i++) {
      const closures$a = (n) => { const to = []; while (n--) to.push({i, n}); return to; };
      const closures$b = (n) => { const to = []; while (n--) to.push([i, n]); return to; };
      kept[i] = closures$a(100);
      kept[i] = closures$b(100);
    }
  }
}

// Each function is collected before the next is made. They need --expose-gc.
function phases() {
  for (let phase = 0; phase < 20; phase++) {
    const source = `(function phases$${phase}() { return phases$${phase}$spin(1e5, 1) + 1;` +
      `function phases$${phase}$spin(n, s) { ${LOOP} } })`;
    let phases$ = (0, eval)(source); // eslint-disable-line no-eval
    for (let round = 0; round < seconds * 500; round++) sink ^= phases$();
    phases$ = null;
    global.gc();
  }
}

class Shape {
  constructor(n) { this.sides = Array.from({length: n}); }
  classes$method(n, s) {
    for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + (i ^ (s >> 7))) | 0;
    return s;
  }
  static classes$static(n, s) {
    for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + (i ^ (s >> 7))) | 0;
    return s;
  }
}
function classes() {
  for (const goes = timer(); goes();) {
    sink = new Shape(3).classes$method(2e4, sink);
    sink = Shape.classes$static(2e4, sink);
  }
}

function* generators$next(s) {
  for (;;) {
    for (let i = 0; i < 2e4; i++) s = (Math.imul(s, 31) + (i ^ (s >> 7))) | 0;
    yield s;
  }
}
function generators() {
  const steps = generators$next(1);
  for (const goes = timer(); goes();) sink = steps.next().value; // $next
}

function awaits$spin(n, s) {
  for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + (i ^ (s >> 7))) | 0;
  return s;
}
async function awaits() {
  for (const goes = timer(); goes(); await null) sink = awaits$spin(2e4, sink);
}

function names$größe$計算$𠮷(n, s) {
  for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + (i ^ (s >> 7))) | 0;
  return s;
}
function names$größe$計算() { return names$größe$計算$𠮷(2e4, sink) ^ 1; }
function names$größe() { return names$größe$計算() ^ 1; }
function names() {
  for (const goes = timer(); goes();) sink = names$größe();
}

function callbacks$compare(a, b) {
  return a - b;
}
function callbacks$revive(key, value) {
  return value;
}
function callbacks() {
  const numbers = Array.from({length: 500}, (_, i) => i * 7919 % 503);
  for (const goes = timer(); goes();) {
    numbers.slice().sort(callbacks$compare);
    JSON.parse(JSON.stringify(numbers), callbacks$revive);
  }
}

function throws$a$b() {
  throw new Error("expected");
}
function throws$a() {
  return throws$a$b() + 1;
}
function throws() {
  for (const goes = timer(); goes();) {
    try { throws$a(); } catch (error) { sink++; }
  }
}

// Over 16 MiB, with characters that have a line feed's byte in them. Its last line is 200,001.
function bundle() {
  const padding = `// \u010a\u0a0a${"x".repeat(40)}\r\n`;
  const source = `${padding.repeat(200000)}(function bundle$spin(n, s) { ${LOOP} })`;
  const bundle$spin = vm.runInThisContext(source, "bundle.js");
  for (const goes = timer(); goes();) sink = bundle$spin(2e4, sink);
}

function patterns$match(text) {
  return /(a|b|ab)*c/.test(text);
}
function patterns() {
  for (const goes = timer(); goes();) sink ^= patterns$match("ab".repeat(10));
}

// The module's one function counts its argument down.
function wasm() {
  const bytes = "0061736d0100000001050160017f00030201000705010166" +
    "00000a10010e000340200041016b22000d000b0b";
  const {f} = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(bytes, "hex"))).exports;
  for (const goes = timer(); goes();) f(1e6);
}

async function modules() {
  fs.writeFileSync("a module.mjs", `\nexport function modules$spin(n, s) { ${LOOP} }`);
  // The linter cannot parse import().
  fs.writeFileSync("load.cjs", "module.exports = import('./a module.mjs');");
  const {modules$spin} = await require(`${process.cwd()}/load.cjs`);
  for (const goes = timer(); goes();) sink = modules$spin(2e4, sink);
}

function workers() {
  return Promise.all(["classes", "names"].map((name) => new Promise((resolve) => {
    new threads.Worker(__filename, {argv: [2 * seconds, name]}).on("exit", resolve);
  })));
}

function sleeps$wait() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000 * seconds);
}
function sleeps() {
  sleeps$wait();
}

function announces() {
  fs.writeSync(1, "ready\n");
}

async function main() {
  const cases = {tiers, calls, deopts, closures, phases, classes, generators, awaits, names,
    callbacks, throws, bundle, patterns, wasm, modules, workers, sleeps, announces};
  // A recorder under the sanitizers takes a while to load Node's symbols, and reads nothing else.
  if (process.env.TALLY_VARIANT === "sanitized") {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 800);
  }
  for (const name of process.argv.slice(3)) await cases[name]();
  // Frames are read from the living process.
  setTimeout(() => {}, 100);
}

main();
