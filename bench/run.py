"""make bench: each speed goal as a ratio to its peer, measured in one run."""
import functools
import os
import pathlib
import platform
import sys
from typing import Callable

import allocating
import annotating
import calling
import comparing
import counting
import damage
import explaining
import merging
import recording
import reporting
import runtimes
import sampling
import serving
import tracing
import waiting
from harness import Bench
from languages import LANGUAGES

PARTS: dict[str, Callable[[Bench], None]] = {part.__name__: part for part in (
    counting.startup,
    counting.threads,
    counting.library,
    counting.papi,
    counting.guest,
    comparing.compare,
    recording.record,
    sampling.samplers,
    runtimes.runtimes,
    waiting.wall,
    explaining.why,
    allocating.alloc,
    tracing.trace,
    calling.latency,
    reporting.report,
    annotating.annotate,
    damage.damage,
    merging.merge,
    serving.serve,
    serving.profiles,
)}
CHOICES = PARTS | {f"runtimes:{name}": functools.partial(runtimes.measure_each, names=[name])
                   for name in LANGUAGES}


def main() -> None:
    chosen = sys.argv[2:] or list(PARTS)
    if len(sys.argv) < 2 or not set(chosen) <= set(CHOICES):
        sys.exit(f"usage: run.py BUILD_DIR [{'|'.join(CHOICES)}]...")
    bench = Bench(pathlib.Path(sys.argv[1]).resolve())
    if os.geteuid() != 0:
        print("Not root: the peers need kernel.perf_event_paranoid 1 or lower.")
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs")
    for name in chosen:
        print(f"\n{PARTS[name.split(':')[0]].__doc__}")
        CHOICES[name](bench)
    if bench.skipped:
        print("\nSkipped: " + "; ".join(bench.skipped))
    print("\n" + ("Missed: " + "; ".join(bench.missed) if bench.missed else "Every goal is met."))


if __name__ == "__main__":
    main()
