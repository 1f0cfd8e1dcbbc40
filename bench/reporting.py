"""The cost of reading a recording that perf made."""
import collections
import os
import pathlib
import re
import tempfile

import forest
from harness import Bench, Word, output

SAMPLES = 480_000
PERIOD_NS = 25_000
# The two tools write addresses differently, and perf 6.1 takes some PLT stubs for _init.
NO_FUNCTION = re.compile(r"0x|\[unknown\]|@plt$|^_init$")


def record_forest(program: pathlib.Path, samples: int) -> pathlib.Path:
    data = program.with_name(f"{samples}.data")
    cpus = os.cpu_count() or 1
    # The system's perf writes it, so that both perfs can read it.
    output("perf", "record", "-q", "-N", "-g", "-e", "cpu-clock", "-c", PERIOD_NS, "-m", 1024,
           "-o", data, "sh", "-c", f'for i in $(seq {cpus}); do "$@" & done; wait', "-",
           program, f"{samples * PERIOD_NS / 1e9 / cpus}")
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
    with tempfile.TemporaryDirectory() as folder:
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
            bench.show(f"{what}: tally's peak memory", cost.mb, "MB", 50)
            bench.show(f"{what}: perf's peak memory", perf.mb, "MB")

        more = record_forest(program, 10 * SAMPLES)
        once, tenfold = bench.measure(
            5, *([bench.tally, *tree, "-i", path] for path in (data, more)))
        bench.show("call tree, ten times the samples: time", tenfold.ms / once.ms, "x", 10)
        bench.show("call tree, ten times the samples: memory", tenfold.mb / once.mb, "x", 1.5)
