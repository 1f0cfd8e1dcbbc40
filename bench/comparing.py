"""The cost of tally compare, and how often its verdicts are false."""
import contextlib
import json
import os
import random
import subprocess
import threading
from typing import Iterator

from harness import Bench, Word, output

RUNS = 1000
TRIALS = 200


@contextlib.contextmanager
def drifting_load(bench: Bench) -> Iterator[None]:
    """From no busy process to two for each CPU, in a random walk with steps of 5 to 100 ms."""
    stop = threading.Event()

    def wander() -> None:
        chance = random.Random(1)
        most = 2 * (os.cpu_count() or 1)
        busy: list[subprocess.Popen[bytes]] = []
        while not stop.wait(chance.uniform(0.005, 0.1)) or busy:
            if not stop.is_set() and chance.random() < 0.5 and len(busy) < most:
                busy.append(subprocess.Popen([bench.workload, "busy"], stdout=subprocess.DEVNULL))
            elif busy:
                with busy.pop() as process:
                    process.kill()

    thread = threading.Thread(target=wander)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def verdicts(bench: Bench, first: int, later: int, *options: Word) -> dict[str, str]:
    """Compares two commands that each touch the given number of pages."""
    lines = output(bench.tally, "compare", "--format", "json", *options,
                   *(f"'{bench.workload}' faults {pages}" for pages in (first, later)))
    return {entry["event"].split(":")[0]: entry["verdict"]
            for entry in json.loads("\n".join(lines))["comparisons"]}


def show_false_verdicts(bench: Bench, load: str) -> None:
    for options in (("-r", "10"), ("--budget", "0.2", "--precision", "5%")):
        false = sum(set(verdicts(bench, 200, 200, *options).values()) != {"no-difference"}
                    for _ in range(TRIALS))
        bench.show(f"any false verdict, {load}, {' '.join(options[:2])}",
                   100 * false / TRIALS, "%", 5)


def compare(bench: Bench) -> None:
    """compare: its cost on /bin/true, and 200 trials of a command against itself"""
    ours, peer = bench.measure(
        7, [bench.tally, "compare", "-w", 0, "-r", RUNS, "/bin/true"],
        ["hyperfine", "-N", "--style", "none", "-r", RUNS, "/bin/true"])
    bench.show("a run: tally", 1000 * ours.ms / RUNS, "us")
    bench.show("a run: hyperfine -N", 1000 * peer.ms / RUNS, "us")
    bench.show("a run: tally / hyperfine", ours.ms / peer.ms, "x", 1.25)
    missed = sum(verdicts(bench, 1000, 1021, "-r", 5)["page-faults"] != "higher" for _ in range(50))
    bench.show("2% more page faults missed in 50 trials, -r 5", missed, "", 0)
    show_false_verdicts(bench, "no added load")
    with drifting_load(bench):
        show_false_verdicts(bench, "drifting load")
