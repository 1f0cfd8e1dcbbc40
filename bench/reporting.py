"""The cost of reading a recording that perf made."""
import collections
import os
import pathlib
import re
import tempfile
import unittest.mock

import forest
from harness import Bench, Word, output

SAMPLES = 480_000
PERIOD_NS = 25_000
TRIAL_SECONDS = 0.5
CACHE = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
# The two tools write addresses differently, and perf 6.1 takes some PLT stubs for _init.
NO_FUNCTION = re.compile(r"0x|\[unknown\]|@plt$|^_init$")


def record_forest(program: pathlib.Path, samples: int) -> pathlib.Path:
    """The kernel may drop some of the samples, so a short trial finds how long to run."""
    data = program.with_name(f"{samples}.data")
    cpus = os.cpu_count() or 1

    def record(seconds: float) -> None:
        # The system's perf writes it, so that both perfs can read it.
        output("perf", "record", "-q", "-g", "-e", "cpu-clock", "-c", PERIOD_NS, "-m", 1024,
               "-o", data, "sh", "-c", f'for i in $(seq {cpus}); do "$@" & done; wait', "-",
               program, f"{seconds}")

    record(TRIAL_SECONDS)
    taken = len(output("perf", "script", "-G", "-F", "tid", "-i", data))
    record(TRIAL_SECONDS * samples / taken)
    return data


def samples_by_function(*report: Word) -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    for line in output(*report, "--stdio", "--no-children", "-g", "none", "-n", "--sort", "sym"):
        words = line.split()
        if len(words) > 3 and words[0] != "#" and not NO_FUNCTION.search(words[3]):
            counts[words[3].split("@")[0]] += int(words[1])
    return counts


def report(bench: Bench) -> None:
    """report and script, on about 480,000 samples with call chains over 2,000 functions"""
    # perf keeps a copy of the kernel's names in its cache, which all three tools then read.
    with (tempfile.TemporaryDirectory() as folder,
          unittest.mock.patch.dict(os.environ, HOME=folder, XDG_CACHE_HOME=CACHE)):
        program = pathlib.Path(folder, "forest")
        program.with_suffix(".c").write_text(forest.source())
        output("cc", "-O0", "-fno-omit-frame-pointer", "-o", program, program.with_suffix(".c"))
        data = record_forest(program, SAMPLES)

        ours = samples_by_function(bench.tally, "report", "-i", data)
        theirs = samples_by_function(*bench.perf_commands("report", "-i", data)[0])
        bench.show("samples with a name", sum(theirs.values()), "")
        bench.show("functions whose samples differ from perf's",
                   sum(ours[name] != theirs[name] for name in ours | theirs), "", 0)

        tree: list[Word] = ["report", "--stdio"]
        flat: list[Word] = [*tree, "--no-children", "-g", "none"]
        script: list[Word] = ["script"]
        for what, words, rounds, goal in (("call tree", tree, 5, 50), ("flat", flat, 21, 5),
                                          ("script", script, 7, 5)):
            cost, *perfs = bench.measure(rounds, [bench.tally, *words, "-i", data],
                                         *bench.perf_commands(*words, "-i", data))
            bench.show(f"{what}: tally", cost.ms, "ms")
            perf = bench.faster_perf(what, perfs)
            bench.show_gain(f"{what}: perf / tally", perf.ms / cost.ms, goal)
            if words is script:
                bench.show_gain("script: newest perf / tally", perfs[0].ms / cost.ms, 25)
            bench.show(f"{what}: tally's peak memory", cost.mb, "MB", 50)
            bench.show(f"{what}: perf's peak memory", perf.mb, "MB")

        one_cpu: list[Word] = ["taskset", "-c", min(os.sched_getaffinity(0))]
        of_flat, of_script = ([bench.tally, *words, "-i", data] for words in (flat, script))
        read, *costs = bench.measure(21, ["cat", data], of_flat, one_cpu + of_flat,
                                     of_script, one_cpu + of_script)
        bench.show("reading the file with cat", read.ms, "ms")
        bench.show("flat: tally / reading the file", costs[0].ms / read.ms, "x", 3.5)
        bench.show_gain("flat: one CPU / all", costs[1].ms / costs[0].ms, None)
        bench.show_gain("script: one CPU / all", costs[3].ms / costs[2].ms, None)

        more = record_forest(program, 10 * SAMPLES)
        once, tenfold = bench.measure(
            5, *([bench.tally, *tree, "-i", path] for path in (data, more)))
        bench.show("call tree, ten times the samples: time", tenfold.ms / once.ms, "x", 10)
        bench.show("call tree, ten times the samples: memory", tenfold.mb / once.mb, "x", 1.5)
