// shares.js ROUNDS: handle() spends 75% of its time in parse() > hot_a(), and 25% in
// render() > hot_b(). A round takes about a millisecond. Prints the seconds that the rounds took.
/* eslint-env node */
"use strict";

const STEPS = 125000;

function hot_a(steps, state) {
  for (let i = 0; i < steps; i++) {
    state = (Math.imul(state, 31) + (i ^ (state >> 7))) | 0;
  }
  return state;
}

function hot_b(steps, state) {
  for (let i = 0; i < steps; i++) {
    state = (Math.imul(state, 31) + (i ^ (state >> 7))) | 0;
  }
  return state;
}

function parse(state) {
  return hot_a(3 * STEPS, state) ^ 1;
}

function render(state) {
  return hot_b(STEPS, state) ^ 1;
}

function handle(state) {
  return render(parse(state)) ^ 1;
}

function main() {
  const rounds = Number(process.argv[2]);
  const start = process.hrtime.bigint();
  let state = 1;
  for (let round = 0; round < rounds; round++) {
    state = handle(state);
  }
  global.sink = state;
  console.log(Number(process.hrtime.bigint() - start) / 1e9);
}

main();
