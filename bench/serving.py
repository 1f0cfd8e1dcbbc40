"""`tally serve` on cgroups and processes that the benchmark makes."""
import contextlib
import http.client
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Iterator, Optional

from harness import ROOT, Bench, Word, cpu_seconds, output

CGROUPS = 200
SCRAPES = 10_000
PROFILES = 3
WORKER_SECONDS = 300  # after which a new process pays for a first profile again
PROFILE_SECONDS = 10  # Parca's default, and the shortest of the clients'


class Exporter:
    def __init__(self, pid: int, port: int) -> None:
        self.pid = pid
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def scrape(self, path: str = "/metrics") -> bytes:
        self.connection.request("GET", path)
        reply = self.connection.getresponse()
        body = reply.read()
        assert reply.status == 200, body
        return body

    def health(self, name: str) -> float:
        return float(self.scrape().decode().split(f"\n{name} ")[1].split()[0])

    def usage(self) -> tuple[float, int]:
        """Kilobytes of its own memory, and descriptors, between two requests."""
        self.scrape()
        time.sleep(0.05)
        status = pathlib.Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]), len(os.listdir(f"/proc/{self.pid}/fd"))


@contextlib.contextmanager
def exporting(bench: Bench, *options: Word) -> Iterator[Exporter]:
    argv = [str(bench.tally), "serve", "--listen", ":0", "-e", "cpu-clock,cs,migrations,faults",
            *map(str, options)]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr or () if "serving" in line)
            yield Exporter(process.pid, int(line.split(":")[-1].split("/")[0]))
        finally:
            process.terminate()


def hierarchy() -> Optional[str]:
    mounts = [line.split() for line in output("cat", "/proc/self/mounts")]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]]
    roots += [m[1] for m in mounts if m[2] == "cgroup2"]
    return roots[0] if roots and os.access(roots[0], os.W_OK) else None


@contextlib.contextmanager
def own_cgroup(root: str) -> Iterator[pathlib.Path]:
    top = pathlib.Path(tempfile.mkdtemp(prefix="tally-bench-", dir=root))
    try:
        yield top
    finally:
        for folder, _, _ in os.walk(top, topdown=False):
            os.rmdir(folder)


def churn(bench: Bench, exporter: Exporter, top: pathlib.Path) -> None:
    """One cgroup goes and another comes at every fifth scrape."""
    times = []
    warm = SCRAPES // 5
    for number in range(warm + SCRAPES):
        if number == warm:
            memory, descriptors = exporter.usage()
        if number % 5 == 0:
            (top / f"{number // 5:06}").rmdir()
            (top / f"{number // 5 + CGROUPS:06}").mkdir()
        start = time.perf_counter()
        page = exporter.scrape()
        times.append(1e3 * (time.perf_counter() - start))
        assert page.count(b"\ntally_events_total") >= 4 * CGROUPS
    later = exporter.usage()
    bench.show("a scrape, median", statistics.median(times), "ms", 20)
    bench.show("a scrape, 99th percentile", statistics.quantiles(times, n=100)[-1], "ms")
    bench.show(f"memory after {SCRAPES:,} scrapes / before", later[0] / memory, "x", 1.05)
    bench.show("descriptors gained", later[1] - descriptors, "", 0)


def serve(bench: Bench) -> None:
    """Serving 200 cgroups x 4 events"""
    root = hierarchy()
    if not root:
        print("  skipped: it needs a cgroup hierarchy that it may write to")
        return
    with own_cgroup(root) as top, exporting(bench, "-G", f"{top.name}/*") as exporter:
        empty = exporter.usage()
        for number in range(CGROUPS):
            (top / f"{number:06}").mkdir()
        full = exporter.usage()
        bench.show("memory for each cgroup", (full[0] - empty[0]) / CGROUPS, "kB")
        bench.show("descriptors for each cgroup", (full[1] - empty[1]) / CGROUPS, "")
        bench.show("the page", len(exporter.scrape()) / 1e3, "kB")
        before = cpu_seconds(exporter.pid)
        time.sleep(3)
        bench.show("idle, share of a core", (cpu_seconds(exporter.pid) - before) / 0.03, "%", 0.1)
        churn(bench, exporter, top)


@contextlib.contextmanager
def running(*argv: Word, cgroup: Optional[pathlib.Path] = None) -> Iterator[int]:
    with subprocess.Popen([str(word) for word in argv]) as process:
        try:
            if cgroup:
                cgroup.mkdir()
                (cgroup / "cgroup.procs").write_text(str(process.pid))
            yield process.pid
        finally:
            process.terminate()
    while cgroup and (cgroup / "cgroup.procs").read_text():
        time.sleep(0.01)


def tasks_started() -> int:
    """A target of cgroups or CPUs pays for every new process on the machine."""
    return int(pathlib.Path("/proc/stat").read_text().split("\nprocesses ")[1].split()[0])


def pull_profiles(bench: Bench, what: str, *target: Word) -> None:
    """The cost is that of the server and of the processes that take its profiles."""
    with exporting(bench, "--profile", "-F", 20, *target) as exporter:
        def spent() -> float:
            return exporter.health("tally_profile_cpu_seconds_total") + cpu_seconds(exporter.pid)

        def pull(seconds: int) -> tuple[int, float]:
            size = len(exporter.scrape(f"/debug/pprof/profile?seconds={seconds}"))
            return size, (exporter.health("tally_profile_peak_memory_bytes")
                          + exporter.health("tally_resident_memory_bytes"))

        before = spent()
        pull(1)
        first = spent() - before
        bench.show(f"{what}: CPU time for a first profile, of 1 s", 1e3 * first, "ms")
        before, start, started = spent(), time.perf_counter(), tasks_started()
        sizes, peaks = zip(*(pull(PROFILE_SECONDS) for _ in range(PROFILES)))
        elapsed, started = time.perf_counter() - start, tasks_started() - started
        bench.show(f"{what}: share of a core",
                   100 * ((spent() - before) / elapsed + first / WORKER_SECONDS), "%", 1)
        bench.show(f"{what}: the machine's new tasks", started / elapsed, "/s")
        bench.show(f"{what}: memory", max(peaks) / 1e6, "MB", 100)
        bench.show(f"{what}: a reply's delay", 1e3 * (elapsed / PROFILES - PROFILE_SECONDS), "ms")
        bench.show(f"{what}: a profile", statistics.mean(sizes) / 1e3, "kB")


def cost_of_a_sample(bench: Bench, pid: int) -> None:
    """At a rate so high that the samples outweigh the rest."""
    with exporting(bench, "--profile", "-F", 2000, "-p", pid) as exporter:
        readings = []
        for seconds in 1, 5:
            exporter.scrape(f"/debug/pprof/profile?seconds={seconds}")
            readings.append((exporter.health("tally_profile_cpu_seconds_total"), cpu_seconds(pid)))
        spent, sampled = (after - before for before, after in zip(*readings))
        bench.show("a process: CPU time for a sample", 1e6 * spent / (2000 * sampled), "us")


def profiles(bench: Bench) -> None:
    """Serving profiles of 10 s at 20 Hz, back to back"""
    native = bench.workload.with_name("profiled"), "split", 10**9
    python = sys.executable, ROOT / "tests/workloads/shares.py", 10**9
    with running(*native) as pid:
        pull_profiles(bench, "a process", "-p", pid)
        cost_of_a_sample(bench, pid)
    with running("node", ROOT / "tests/workloads/shares.js", 10**9) as pid:
        pull_profiles(bench, "Node", "-p", pid)
    root = hierarchy()
    if not root:
        bench.skip("two cgroups", "it needs a cgroup hierarchy that it may write to")
        return
    with own_cgroup(root) as top, running(*native, cgroup=top / "native"), \
            running(*python, cgroup=top / "python"):
        pull_profiles(bench, "two cgroups", "-G", f"{top.name}/*")
        with running("sh", "-c", "while sleep 0.02; do :; done", cgroup=top / "churn"):
            pull_profiles(bench, "with churn", "-G", f"{top.name}/*")
