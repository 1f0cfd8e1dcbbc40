"""What `record --wall` costs workloads that switch a lot."""
import os
import re
import socket
import statistics
import subprocess
import tempfile
import time
from typing import Callable, Sequence

from harness import Bench, Word, output

ROUNDS = 7
TALLY = "tally record --wall"
REQUESTS = 100000


def recorders(bench: Bench, data: str) -> dict[str, list[Word]]:
    """perf's output is thrown away, or the disk would set its pace."""
    name, path = next(iter(bench.perfs.items()))
    records: list[Word] = [path, "record", "-q", "-N", "-B", "--no-bpf-event", "-o", "/dev/null",
                           "--switch-events", "-e", "sched:sched_waking/call-graph=no/"]
    return {TALLY: [bench.tally, "record", "-q", "--wall", "-o", data],
            "only the records of switches and wake-ups": records,
            f"{name}, with stacks": [*records, "-e", "cpu-clock/freq=999/,cs/period=1/",
                                     "--call-graph", "dwarf"]}


def show_slowdowns(bench: Bench, what: str, data: str, goal: float,
                   seconds: Callable[[Sequence[Word]], float]) -> None:
    """Each is the median of the ratios to a plain run just before."""
    for name, words in recorders(bench, data).items():
        ratios = [1 / seconds([]) * seconds(words) for _ in range(ROUNDS)]
        bench.show(f"{what}: {name}", statistics.median(ratios), "x",
                   goal if name == TALLY else None)


def redis_seconds(recorder: Sequence[Word], folder: str) -> float:
    """The time for a fixed load from 50 clients. Only the server is recorded."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    address: list[Word] = ["-h", "127.0.0.1", "-p", port]
    server = [*recorder, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
              "--dir", folder]
    with subprocess.Popen([str(word) for word in server], stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not is_listening(port):
                time.sleep(0.02)
            row = output("redis-benchmark", *address, "-n", REQUESTS, "-t", "set", "--csv")[-1]
            output("redis-cli", *address, "shutdown")
        except BaseException:
            process.terminate()
            raise
    return REQUESTS / float(row.split(",")[1].strip('"'))


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wall(bench: Bench) -> None:
    """how much --wall slows a workload, by the workload's own clock"""
    switches = bench.programs / "switches"
    one_cpu: list[Word] = ["taskset", "-c", max(os.sched_getaffinity(0))]
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/perf.data"
        places: dict[str, list[Word]] = {"pingpong": [], "pingpong, one CPU": one_cpu}
        for what, place in places.items():
            show_slowdowns(bench, what, data, 1.75, lambda recorder: int(
                output(*recorder, *place, switches, "pingpong", 50000)[0]) / 1e9)
        show_slowdowns(bench, "redis", data, 1.10, lambda recorder: redis_seconds(recorder, folder))

        said = subprocess.run([bench.tally, "record", "--wall", "-o", data, switches, "sleepers",
                               "2000"], check=True, text=True, capture_output=True).stderr
        bench.show("2,000 sleeping threads: records lost",
                   int(re.findall(r"(\d+) lost", said)[-1]), "", 0)
