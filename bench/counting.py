"""The cost of tally stat and of the library."""
import subprocess

from harness import ROOT, Bench, Cost, Word, output

EVENTS = "task-clock,page-faults,cs,migrations"


def figures(lines: list[str]) -> dict[str, float]:
    return {name: float(value) for name, value in map(str.split, lines)}


def startup(bench: Bench) -> None:
    """stat of /bin/true with four software events"""
    least: list[Word] = [bench.programs / "least", "/bin/true"]
    stat: list[Word] = ["stat", "-e", EVENTS, "/bin/true"]
    # perf is timed apart: it leaves the caches cold for whichever command follows it.
    alone, floor, ours = bench.measure(1001, ["/bin/true"], least, [bench.tally, *stat])
    perfs = bench.measure(101, *bench.perf_commands(*stat))
    bench.show("/bin/true alone", alone.ms, "ms")
    bench.show("the least C program", floor.ms, "ms")
    bench.show("tally", ours.ms, "ms")
    perf = bench.faster_perf("peer", perfs)
    bench.show("tally / least", ours.ms / floor.ms, "x", 1.5)
    bench.show("perf / tally", perf.ms / ours.ms, "x")
    _, floor, static = bench.measure(1001, ["/bin/true"], least, [f"{bench.tally}-static", *stat])
    bench.show("tally-static / least", static.ms / floor.ms, "x", 1.15)
    bench.show("tally's peak memory", ours.mb, "MB", 3)
    bench.show("perf's peak memory", perf.mb, "MB")
    cold = bench.measure(3, least, [bench.tally, *stat], *bench.perf_commands(*stat), cold=True)
    for name, cost in zip(("the least C program", "tally", *bench.perfs), cold):
        bench.show(f"{name}, first event on an idle system", cost.ms, "ms")


def attach_cost(bench: Bench, threads: int) -> list[Cost]:
    with subprocess.Popen([bench.workload, "parked", str(threads), "0"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout and target.stdout.readline()
        stat: list[Word] = ["stat", "--per-thread", "-e", EVENTS, "-p", target.pid, "/bin/true"]
        return bench.measure(11, [bench.tally, *stat], *bench.perf_commands(*stat))


def threads(bench: Bench) -> None:
    """--per-thread with four software events, from 200 to 2,000 threads"""
    attached, launched = {}, {}
    for count in (200, 2000):
        attached[count], *perfs = attach_cost(bench, count)
        bench.show(f"attach to {count:,}: tally", attached[count].ms, "ms")
        bench.faster_perf(f"attach to {count:,}", perfs)
    for count in (200, 2000):
        command: list[Word] = [bench.workload, "parked", count, 0]
        alone, launched[count] = bench.measure(
            11, command, [bench.tally, "stat", "--per-thread", "-e", EVENTS, *command])
        bench.show(f"launch {count:,}: the program alone", alone.ms, "ms")
        bench.show(f"launch {count:,}: under tally", launched[count].ms, "ms")
    # Linear growth is 1; the margin is for caches that 2,000 threads outgrow.
    for name, costs in (("attach", attached), ("launch", launched)):
        bench.show(f"{name}: time a thread at 2,000 / at 200",
                   costs[2000].ms / costs[200].ms / 10, "x", 1.5)


def library(bench: Bench) -> None:
    """libtally beside PAPI and the bare system call, with three software events"""
    ns = figures(output(bench.programs / "bench-library"))
    for peer, name in (("bare", "bare"), ("papi", "PAPI"), ("tally", "tally")):
        bench.show(f"init, open and start: {name}", ns[f"open_{peer}"] / 1000, "us",
                   200 if peer == "tally" else None)
    for key, what, goal in (("read", "read", 1.05), ("region", "region begin + end", 1.10)):
        bare = ns[f"{key}_bare"]
        bench.show(f"{what}: bare", bare, "ns")
        bench.show(f"{what}: PAPI / bare", ns[f"{key}_papi"] / bare, "x")
        bench.show(f"{what}: tally / bare", ns[f"{key}_tally"] / bare, "x", goal)


def papi(bench: Bench) -> None:
    """A PAPI program with three software events, on tally's libpapi and on PAPI's own"""
    ours = bench.build / "packaging/papi/libpapi.so"
    theirs = output("cc", "-print-file-name=libpapi.so")[0]
    ns = figures(output(bench.programs / "bench-papi", theirs, ours))
    for key, what, unit, goal in (("start", "load, init, add and start", "us", 5),
                                  ("read", "PAPI_read", "ns", 1),
                                  ("restart", "PAPI_stop + PAPI_start", "ns", None)):
        for side, name in ("papi", "PAPI"), ("tally", "tally"):
            bench.show(f"{what}: {name}", ns[f"{key}_{side}"] / (1000 if unit == "us" else 1), unit)
        bench.show_gain(f"{what}: PAPI / tally", ns[f"{key}_papi"] / ns[f"{key}_tally"], goal)


def guest(bench: Bench) -> None:
    """instructions for one tally_counters_read of one event, in the arm64 guest"""
    count = figures(output(
        ROOT / "tests/guest/guest-run", "--icount", "--cpus", 1,
        "--add", bench.build / "arm64/tests/library/user-read-cost", "--", "sh", "-c",
        "echo 1 >/proc/sys/kernel/perf_user_access && user-read-cost"))
    bench.show("in user space", count["user_read_instructions"], "", 80)
    bench.show("through read()", count["kernel_read_instructions"], "")
