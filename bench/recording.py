"""The cost of tally record."""
import json
import os
import subprocess
import tempfile

from harness import ROOT, Bench, Word, cpu_seconds, output

# Each is a new file and three processes: as many as ten a second make in an hour.
PROGRAMS = 12_000
CHURN = 'cd "$0"; for i in $(seq $1); do cp /bin/true p$i; ./p$i; rm p$i; done'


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
        perf_record: list[Word] = ["record", "-q", "-N", "-o", data]
        names = ("auto", "bpf", "perf", "pause")
        start: list[Word] = [bench.tally, "record", "-o", data, "--sampler"]
        ours = bench.measure(41, *([*start, name, "/bin/true"] for name in names))
        for name, cost in zip(names, ours):
            bench.show(f"record /bin/true: --sampler {name}", cost.ms, "ms", 10)
        perf = bench.faster_perf("record /bin/true", bench.measure(
            3, *bench.perf_commands(*perf_record, "-g", "/bin/true")))
        bench.show_gain("record /bin/true: perf / tally", perf.ms / ours[0].ms, 20)

        output(*bench.perf_commands(*perf_record, "-F", 999, "--call-graph", "dwarf", *query)[0])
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
                       0.5 if times > 1 else 2)
            bench.show(f"sqlite3 x {times}: tally's peak memory", peak, "MB", 64)
            peaks.append(peak)
        bench.show("peak memory, ten times as long / once", peaks[1] / peaks[0], "x", 1.15)

        cpu, _ = own_cost(bench, data, "--", profiled, "split", 20000)
        bench.show("a 20 s loop: tally's CPU time / the workload's", cpu, "%", 0.5)

        peaks = [own_cost(bench, data, "--", "sh", "-c", CHURN, folder, count)[1]
                 for count in (PROGRAMS // 2, PROGRAMS)]
        bench.show(f"{PROGRAMS:,} new programs: tally's peak memory", peaks[1], "MB", 64)
        bench.show("peak memory, all of them / half", peaks[1] / peaks[0], "x", 1.15)

        every_core = f'for i in $(seq {os.cpu_count()}); do "$@" & done; wait'
        _, peak = own_cost(bench, data, "-F", 10000, "--", "sh", "-c", every_core, "-",
                           profiled, "split", 5000)
        bench.show("10 kHz on every core: samples lost", summary(bench, data)[2], "", 0)
        bench.show("10 kHz on every core: peak memory", peak, "MB", 64)
