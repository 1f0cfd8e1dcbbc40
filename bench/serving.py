"""`tally serve` on cgroups that the benchmark makes."""
import contextlib
import http.client
import os
import pathlib
import statistics
import subprocess
import tempfile
import time
from typing import Iterator

from harness import Bench, cpu_seconds, output

CGROUPS = 200
SCRAPES = 10_000


class Exporter:
    def __init__(self, pid: int, port: int) -> None:
        self.pid = pid
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def scrape(self) -> bytes:
        self.connection.request("GET", "/metrics")
        return self.connection.getresponse().read()

    def usage(self) -> tuple[float, int]:
        """Kilobytes of its own memory, and descriptors, between two requests."""
        self.scrape()
        time.sleep(0.05)
        status = pathlib.Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]), len(os.listdir(f"/proc/{self.pid}/fd"))


@contextlib.contextmanager
def exporting(bench: Bench, root: str) -> Iterator[tuple[Exporter, pathlib.Path]]:
    top = pathlib.Path(tempfile.mkdtemp(prefix="tally-bench-", dir=root))
    argv = [str(bench.tally), "serve", "--listen", ":0", "-e", "cpu-clock,cs,migrations,faults",
            "-G", f"{top.name}/*"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stderr or () if "serving" in line)
            yield Exporter(process.pid, int(line.split(":")[-1].split("/")[0])), top
        finally:
            process.terminate()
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
    mounts = [line.split() for line in output("cat", "/proc/self/mounts")]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]]
    roots += [m[1] for m in mounts if m[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK):
        print("  skipped: it needs a cgroup hierarchy that it may write to")
        return
    with exporting(bench, roots[0]) as (exporter, top):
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
