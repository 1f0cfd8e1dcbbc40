"""make bench: each speed goal as a ratio to its peer, measured in one run.

usage: run.py BUILD_DIR [startup|threads|library|guest|record]...
"""
import json
import os
import pathlib
import platform
import subprocess
import sys
import tempfile
import time
from typing import Callable, NamedTuple, Optional, Sequence, Union

ROOT = pathlib.Path(__file__).resolve().parent.parent
EVENTS = "task-clock,page-faults,cs,migrations"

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

    def startup(self) -> None:
        """stat of /bin/true with four software events"""
        least: list[Word] = [self.programs / "least", "/bin/true"]
        stat: list[Word] = ["stat", "-e", EVENTS, "/bin/true"]
        # perf is timed apart: it leaves the caches cold for whichever command follows it.
        alone, floor, ours = self.measure(1001, ["/bin/true"], least, [self.tally, *stat])
        perf, = self.measure(101, ["perf", *stat])
        self.show("/bin/true alone", alone.ms, "ms")
        self.show("the least C program", floor.ms, "ms")
        self.show("tally", ours.ms, "ms")
        self.show("perf", perf.ms, "ms")
        self.show("tally / least", ours.ms / floor.ms, "x", 1.25)
        self.show("perf / tally", perf.ms / ours.ms, "x")
        self.show("tally's peak memory", ours.mb, "MB", 3)
        self.show("perf's peak memory", perf.mb, "MB")
        cold = self.measure(3, least, [self.tally, *stat], ["perf", *stat], cold=True)
        for name, cost in zip(("the least C program", "tally", "perf"), cold):
            self.show(f"{name}, first event on an idle system", cost.ms, "ms")

    def attach_cost(self, threads: int) -> list[Cost]:
        with subprocess.Popen([self.workload, "parked", str(threads), "0"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
            assert target.stdout and target.stdout.readline()
            stat: list[Word] = ["stat", "--per-thread", "-e", EVENTS, "-p", target.pid, "/bin/true"]
            return self.measure(11, [self.tally, *stat], ["perf", *stat])

    def threads(self) -> None:
        """--per-thread with four software events, from 200 to 2,000 threads"""
        attached, launched = {}, {}
        for count in (200, 2000):
            attached[count], perf = self.attach_cost(count)
            self.show(f"attach to {count:,}: tally", attached[count].ms, "ms")
            self.show(f"attach to {count:,}: perf", perf.ms, "ms")
        for count in (200, 2000):
            command: list[Word] = [self.workload, "parked", count, 0]
            alone, launched[count] = self.measure(
                11, command, [self.tally, "stat", "--per-thread", "-e", EVENTS, *command])
            self.show(f"launch {count:,}: the program alone", alone.ms, "ms")
            self.show(f"launch {count:,}: under tally", launched[count].ms, "ms")
        # Linear growth is 1; the margin is for caches that 2,000 threads outgrow.
        for name, costs in (("attach", attached), ("launch", launched)):
            self.show(f"{name}: time a thread at 2,000 / at 200",
                      costs[2000].ms / costs[200].ms / 10, "x", 1.5)

    def library(self) -> None:
        """libtally beside PAPI and the bare system call, with three software events"""
        ns = figures(output(self.programs / "bench-library"))
        for peer, name in (("bare", "bare"), ("papi", "PAPI"), ("tally", "tally")):
            self.show(f"init, open and start: {name}", ns[f"open_{peer}"] / 1000, "us",
                      200 if peer == "tally" else None)
        for key, what, goal in (("read", "read", 1.05), ("region", "region begin + end", 1.10)):
            bare = ns[f"{key}_bare"]
            self.show(f"{what}: bare", bare, "ns")
            self.show(f"{what}: PAPI / bare", ns[f"{key}_papi"] / bare, "x")
            self.show(f"{what}: tally / bare", ns[f"{key}_tally"] / bare, "x", goal)

    def guest(self) -> None:
        """instructions for one tally_counters_read of one event, in the arm64 guest"""
        count = figures(output(
            ROOT / "tests/guest/guest-run", "--icount", "--cpus", 1,
            "--add", self.build / "arm64/tests/library/user-read-cost", "--", "sh", "-c",
            "echo 1 >/proc/sys/kernel/perf_user_access && user-read-cost"))
        self.show("in user space", count["user_read_instructions"], "", 80)
        self.show("through read()", count["kernel_read_instructions"], "")

    def own_cost(self, data: str, *argv: Word) -> tuple[float, float]:
        """tally's own share of the CPU time, in percent, and its peak memory, over a recording."""
        # rusage would mix tally's peak with the workload's, so the workload's last act reads it.
        script = '"$@" >/dev/null; grep VmHWM /proc/$PPID/status; cat /proc/$$/stat'
        with subprocess.Popen([str(word) for word in (
                self.tally, "record", "-q", "-o", data, *argv[:argv.index("--")],
                "sh", "-c", script, "-", *argv[argv.index("--") + 1:])],
                stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            peak, stat = process.stdout.read().splitlines()
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            own = cpu_seconds(process.pid)
        workload = sum(map(int, stat.split()[13:17])) / os.sysconf("SC_CLK_TCK")
        return 100 * own / workload, int(peak.split()[1]) / 1024

    def summary(self, data: str) -> tuple[int, int, int]:
        """A recording's samples, complete stacks and losses."""
        doc = json.loads("".join(output(self.tally, "report", "--format", "json", "-i", data)))
        return doc["events"][0]["samples"], doc["stacks"]["complete"], doc["lost"]

    def record(self) -> None:
        """record, with call stacks"""
        profiled = self.workload.with_name("profiled")
        query: list[Word] = ["sqlite3", ":memory:", f".read {ROOT / 'bench/query.sql'}"]
        with tempfile.TemporaryDirectory() as folder:
            data = f"{folder}/perf.data"
            perf_record: list[Word] = ["perf", "record", "-q", "-N", "-o", data]
            ours, = self.measure(41, [self.tally, "record", "-o", data, "/bin/true"])
            perf, = self.measure(3, [*perf_record, "-g", "/bin/true"])
            self.show("record /bin/true: tally", ours.ms, "ms")
            self.show("record /bin/true: perf", perf.ms, "ms")
            self.show("record /bin/true: tally / perf", 100 * ours.ms / perf.ms, "%", 5)

            output(*perf_record, "-F", 999, "--call-graph", "dwarf", *query)
            self.show("sqlite3: bytes a sample, perf with DWARF",
                      os.path.getsize(data) / self.summary(data)[0], "")
            output(self.tally, "record", "-q", "-o", data, *query)
            samples, complete, _ = self.summary(data)
            self.show("sqlite3: bytes a sample, tally", os.path.getsize(data) / samples, "", 300)
            self.show("sqlite3: stacks not complete", 100 - 100 * complete / samples, "%", 1)

            peaks = []
            for times in (1, 10):
                cpu, peak = self.own_cost(data, "--", "sh", "-c",
                                          f'for i in $(seq {times}); do "$@"; done', "-", *query)
                self.show(f"sqlite3 x {times}: tally's CPU time / the workload's", cpu, "%",
                          1 if times > 1 else None)
                self.show(f"sqlite3 x {times}: tally's peak memory", peak, "MB", 64)
                peaks.append(peak)
            self.show("peak memory, ten times as long / once", peaks[1] / peaks[0], "x", 1.15)

            cpu, _ = self.own_cost(data, "--", profiled, "split", 20000)
            self.show("a 20 s loop: tally's CPU time / the workload's", cpu, "%", 1)

            every_core = f'for i in $(seq {os.cpu_count()}); do "$@" & done; wait'
            _, peak = self.own_cost(data, "-F", 10000, "--", "sh", "-c", every_core, "-",
                                    profiled, "split", 5000)
            self.show("10 kHz on every core: samples lost", self.summary(data)[2], "", 0)
            self.show("10 kHz on every core: peak memory", peak, "MB", 64)


def cpu_seconds(pid: int) -> float:
    """Of all the threads of a process that has not been waited for, without its children."""
    return time.clock_gettime((~pid << 3) | 2)


def output(*argv: Word) -> list[str]:
    return subprocess.run([str(word) for word in argv], check=True, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout.splitlines()


def figures(lines: list[str]) -> dict[str, float]:
    return {name: float(value) for name, value in map(str.split, lines)}


def main() -> None:
    bench = Bench(pathlib.Path(sys.argv[1]).resolve())
    parts: dict[str, Callable[[], None]] = {
        part.__name__: part
        for part in (bench.startup, bench.threads, bench.library, bench.guest, bench.record)}
    chosen = sys.argv[2:] or list(parts)
    if not set(chosen) <= set(parts):
        sys.exit(__doc__)
    if os.geteuid() != 0:
        print("Not root: the peers need kernel.perf_event_paranoid 1 or lower.")
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs, {output('perf', '--version')[0]}")
    for name in chosen:
        print(f"\n{parts[name].__doc__}")
        parts[name]()
    print("\n" + ("Missed: " + "; ".join(bench.missed) if bench.missed else "Every goal is met."))


if __name__ == "__main__":
    main()
