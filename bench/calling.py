"""What `tally latency` costs the function that it times."""
import os
import statistics

from harness import Bench, Word, output

ROUNDS = 5


def latency(bench: Bench) -> None:
    """tally latency beside a bare entry and return probe, and its memory"""
    if os.geteuid() != 0:
        bench.skip("latency", "probes need root")
        return
    calls = bench.programs / "calls"
    timed: list[Word] = [bench.tally, "latency", "-o", "/dev/null", f"{calls}:handle", "--"]
    bare: list[Word] = [bench.tally, "record", "-q", "--call-graph", "none", "-o", "/dev/null",
                        "-e", f"uprobe:{calls}:handle,uretprobe:{calls}:handle", "--"]
    ways: list[list[Word]] = [[], bare, timed]
    for what, count, steps in ("an empty call", 50000, 0), ("a call of 40,000 steps", 10000, 40000):
        rounds = [[float(output(*words, calls, count, steps)[0]) for words in ways]
                  for _ in range(ROUNDS)]
        for name, ns in zip(("alone", "a bare pair of probes", "tally latency"), zip(*rounds)):
            bench.show(f"{what}: {name}", statistics.median(ns) / 1000, "us")
        bench.show(f"{what}: tally latency / bare pair",
                   statistics.median(ours / pair for _, pair, ours in rounds), "x", 1.2)
    few, many = bench.measure(1, [*timed, calls, 100000, 0], [*timed, calls, 1000000, 0])
    bench.show("memory for 100,000 calls", few.mb, "MB")
    bench.show("memory for 1,000,000 calls / 100,000", many.mb / few.mb, "x", 1.2)
