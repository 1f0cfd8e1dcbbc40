"""What `tally trace -s` costs, beside strace and perf."""
from harness import Bench, Word

CALLS = 200_000


def trace(bench: Bench) -> None:
    """trace -s, on a program that only makes calls"""
    for name, calls in (("getppid", CALLS), ("no calls", 0)):
        work: list[Word] = [bench.workload.with_name("calling"), "only", calls]
        summary: list[Word] = ["trace", "-s", "-o", "/dev/null"]
        alone, tally, without_bpf, strace, *perfs = bench.measure(
            3, work, [bench.tally, *summary, *work],
            [bench.tally, *summary, "--sampler", "perf", *work],
            ["strace", "-f", "-c", "-o", "/dev/null", *work],
            *bench.perf_commands(*summary, *work))
        bench.show(f"{name}: alone", alone.ms, "ms")
        bench.show(f"{name}: tally", tally.ms, "ms")
        bench.show(f"{name}: tally without BPF", without_bpf.ms, "ms")
        bench.show(f"{name}: strace -c", strace.ms, "ms")
        perf = bench.faster_perf(name, perfs)
        bench.show_gain(f"{name}: strace / tally", strace.ms / tally.ms, 10 if calls else None)
        bench.show_gain(f"{name}: perf / tally", perf.ms / tally.ms, 1)
