"""What the parts of the benchmark share: timing commands, and showing figures beside goals."""
import functools
import pathlib
import subprocess
import time
from typing import NamedTuple, Optional, Sequence, Union

ROOT = pathlib.Path(__file__).resolve().parent.parent

Word = Union[str, int, pathlib.Path]


class Cost(NamedTuple):
    ms: float
    mb: float


class Bench:
    def __init__(self, build: pathlib.Path) -> None:
        self.build = build
        self.tally = build / "tally"
        self.programs = build / "bench" / "bench"
        self.workload = build / "test" / "tests" / "workload"
        self.missed: list[str] = []
        self.skipped: list[str] = []

    @functools.cached_property
    def perfs(self) -> dict[str, str]:
        """By version, the newest first. The peer in a benchmark is whichever is faster at it."""
        return {"perf " + output(path, "--version")[0].split()[2]: path
                for path in (output(ROOT / "scripts/newest-perf")[0], "perf")}

    def measure(self, rounds: int, *commands: Sequence[Word], cold: bool = False) -> list[Cost]:
        words = [word for command in commands for word in ("---", *command)][1:]
        lines = output(self.programs / "measure", rounds, "cold" if cold else "warm", *words)
        return [Cost(int(ns) / 1e6, int(kb) / 1024) for ns, kb in map(str.split, lines)]

    def perf_commands(self, *words: Word) -> list[list[Word]]:
        return [[path, *words] for path in self.perfs.values()]

    def faster_perf(self, what: str, costs: Sequence[Cost]) -> Cost:
        """Shows the times of perf_commands(), and returns the lower cost."""
        for name, cost in zip(self.perfs, costs):
            self.show(f"{what}: {name}", cost.ms, "ms")
        return min(costs)

    def show(self, what: str, value: float, unit: str, goal: Optional[float] = None) -> None:
        verdict = ""
        if goal is not None:
            verdict = f"goal {goal:g}: " + ("met" if value <= goal else "MISSED")
            if value > goal:
                self.missed.append(what)
        print_row(what, value, unit, verdict)

    def show_gain(self, what: str, gain: float, goal: Optional[float], unit: str = "x") -> None:
        """Shows a figure for which higher is better."""
        verdict = ""
        if goal is not None:
            verdict = f"goal {goal:g} or more: " + ("met" if gain >= goal else "MISSED")
            if gain < goal:
                self.missed.append(what)
        print_row(what, gain, unit, verdict)

    def skip(self, what: str, reason: str) -> None:
        self.skipped.append(what)
        print(f"  {what}: SKIPPED, {reason}", flush=True)


def print_row(what: str, value: float, unit: str, verdict: str) -> None:
    print(f"  {what:<52} {value:>10,.2f} {unit:<3} {verdict}".rstrip(), flush=True)


def cpu_seconds(pid: int) -> float:
    """Covers all the threads of a process that has not been reaped, but no children."""
    return time.clock_gettime((~pid << 3) | 2)


def output(*argv: Word) -> list[str]:
    return subprocess.run([str(word) for word in argv], check=True, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout.splitlines()
