"""What each sampler costs the workload, and how many of a compiler's stacks it gets whole."""
import statistics
import tempfile

from harness import ROOT, Bench, Word, output
from recording import summary

# Well above the scheduler's tick, whose interruptions are then a minority.
HZ = 4000
SPIN_MS = 200
ROUNDS = 9
LIMIT = "the address alone"


def sample_costs(bench: Bench, data: str, kb: int) -> dict[str, float]:
    """In microseconds: the median over runs in turn."""
    ours: list[Word] = [bench.tally, "record", "--sampler"]
    recorders: dict[str, list[Word]] = {
        LIMIT: [*ours, "perf", "--call-graph", "none"],
        **{f"--sampler {name}": [*ours, name] for name in ("bpf", "perf", "pause")},
        **{f"{name}, 8 KB copied": [path, "record", "-N", "--no-bpf-event", "-B",
                                    "--call-graph", "dwarf"]
           for name, path in bench.perfs.items()}}
    costs: dict[str, list[int]] = {name: [] for name in recorders}
    for _ in range(ROUNDS):
        for name, words in recorders.items():
            costs[name].append(int(output(
                *words, "-q", "-o", data, "-e", "cpu-clock", "-F", HZ,
                bench.programs / "gaps", kb, SPIN_MS, HZ * SPIN_MS // 1000)[0]))
    return {name: statistics.median(ns) / 1000 for name, ns in costs.items()}


def samplers(bench: Bench) -> None:
    """the time for which one sample holds the workload up, by the depth of its stack"""
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/perf.data"
        for kb in (1, 33, 256):
            costs = sample_costs(bench, data, kb)
            for name, us in costs.items():
                is_goal = kb == 1 and name == "--sampler pause"
                bench.show(f"{kb} KB: {name}", us, "us", 50 if is_goal else None)
            bench.show(f"{kb} KB: bpf / {LIMIT}", costs["--sampler bpf"] / costs[LIMIT], "x",
                       1.15 if kb == 1 else None)

        for name in ("bpf", "perf", "pause"):
            output(bench.tally, "record", "-q", "--sampler", name, "-o", data,
                   "clang++", "-O2", "-c", "-o", "/dev/null", ROOT / "bench/templates.cpp")
            samples, complete, _ = summary(bench, data)
            bench.show(f"clang++, {samples} stacks: not whole with {name}",
                       100 - 100 * complete / samples, "%", 0.5 if name == "bpf" else None)
