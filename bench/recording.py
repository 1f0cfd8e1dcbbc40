"""The cost of tally record."""
import json
import os
import subprocess
import tempfile

from harness import ROOT, Bench, Word, cpu_seconds, output


def own_cost(bench: Bench, data: str, *argv: Word) -> tuple[float, float]:
    """tally's own share of the CPU time, in percent, and its peak memory, over a recording."""
    # rusage would mix tally's peak with the workload's, so the workload's last act reads it.
    script = '"$@" >/dev/null; grep VmHWM /proc/$PPID/status; cat /proc/$$/stat'
    with subprocess.Popen([str(word) for word in (
            bench.tally, "record", "-q", "-o", data, *argv[:argv.index("--")],
            "sh", "-c", script, "-", *argv[argv.index("--") + 1:])],
            stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        peak, stat = process.stdout.read().splitlines()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        own = cpu_seconds(process.pid)
    workload = sum(map(int, stat.split()[13:17])) / os.sysconf("SC_CLK_TCK")
    return 100 * own / workload, int(peak.split()[1]) / 1024


def summary(bench: Bench, data: str) -> tuple[int, int, int]:
    """A recording's samples, complete stacks and losses."""
    doc = json.loads("".join(output(bench.tally, "report", "--format", "json", "-i", data)))
    return doc["events"][0]["samples"], doc["stacks"]["complete"], doc["lost"]


def record(bench: Bench) -> None:
    """record, with call stacks"""
    profiled = bench.workload.with_name("profiled")
    query: list[Word] = ["sqlite3", ":memory:", f".read {ROOT / 'bench/query.sql'}"]
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/perf.data"
        perf_record: list[Word] = ["perf", "record", "-q", "-N", "-o", data]
        ours, = bench.measure(41, [bench.tally, "record", "-o", data, "/bin/true"])
        perf, = bench.measure(3, [*perf_record, "-g", "/bin/true"])
        bench.show("record /bin/true: tally", ours.ms, "ms")
        bench.show("record /bin/true: perf", perf.ms, "ms")
        bench.show("record /bin/true: tally / perf", 100 * ours.ms / perf.ms, "%", 5)

        output(*perf_record, "-F", 999, "--call-graph", "dwarf", *query)
        bench.show("sqlite3: bytes a sample, perf with DWARF",
                   os.path.getsize(data) / summary(bench, data)[0], "")
        output(bench.tally, "record", "-q", "-o", data, *query)
        samples, complete, _ = summary(bench, data)
        bench.show("sqlite3: bytes a sample, tally", os.path.getsize(data) / samples, "", 300)
        bench.show("sqlite3: stacks not complete", 100 - 100 * complete / samples, "%", 1)

        peaks = []
        for times in (1, 10):
            cpu, peak = own_cost(bench, data, "--", "sh", "-c",
                                 f'for i in $(seq {times}); do "$@"; done', "-", *query)
            bench.show(f"sqlite3 x {times}: tally's CPU time / the workload's", cpu, "%",
                       1 if times > 1 else None)
            bench.show(f"sqlite3 x {times}: tally's peak memory", peak, "MB", 64)
            peaks.append(peak)
        bench.show("peak memory, ten times as long / once", peaks[1] / peaks[0], "x", 1.15)

        cpu, _ = own_cost(bench, data, "--", profiled, "split", 20000)
        bench.show("a 20 s loop: tally's CPU time / the workload's", cpu, "%", 1)

        every_core = f'for i in $(seq {os.cpu_count()}); do "$@" & done; wait'
        _, peak = own_cost(bench, data, "-F", 10000, "--", "sh", "-c", every_core, "-",
                           profiled, "split", 5000)
        bench.show("10 kHz on every core: samples lost", summary(bench, data)[2], "", 0)
        bench.show("10 kHz on every core: peak memory", peak, "MB", 64)
