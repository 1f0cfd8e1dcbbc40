"""What the parts of the benchmark share: timing commands, and showing figures beside goals."""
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

    def measure(self, rounds: int, *commands: Sequence[Word], cold: bool = False) -> list[Cost]:
        words = [word for command in commands for word in ("---", *command)][1:]
        lines = output(self.programs / "measure", rounds, "cold" if cold else "warm", *words)
        return [Cost(int(ns) / 1e6, int(kb) / 1024) for ns, kb in map(str.split, lines)]

    def show(self, what: str, value: float, unit: str, goal: Optional[float] = None) -> None:
        verdict = ""
        if goal is not None:
            verdict = f"goal {goal:g}: " + ("met" if value <= goal else "MISSED")
            if value > goal:
                self.missed.append(what)
        print(f"  {what:<52} {value:>10,.2f} {unit:<3} {verdict}".rstrip(), flush=True)

    def show_gain(self, what: str, gain: float, goal: float) -> None:
        """Shows a ratio for which higher is better."""
        if gain < goal:
            self.missed.append(what)
        print(f"  {what:<52} {gain:>10,.2f} x   goal {goal:g} or more: "
              + ("met" if gain >= goal else "MISSED"), flush=True)


def cpu_seconds(pid: int) -> float:
    """Covers all the threads of a process that has not been reaped, but no children."""
    return time.clock_gettime((~pid << 3) | 2)


def output(*argv: Word) -> list[str]:
    return subprocess.run([str(word) for word in argv], check=True, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout.splitlines()
