"""How fast `tally why` answers from a recording."""
import json
import tempfile

from harness import Bench, Word, output

SWITCHES = 1_000_000


def why(bench: Bench) -> None:
    """why --input, on two processes that pass a byte back and forth"""
    with tempfile.TemporaryDirectory() as folder:
        commands: list[list[Word]] = []
        counts = []
        for switches in (SWITCHES // 4, SWITCHES):
            data = f"{folder}/{switches}.data"
            output(bench.tally, "record", "-q", "--wall", "-o", data,
                   bench.programs / "switches", "pingpong", switches // 2)
            commands.append([bench.tally, "why", "--input", data])
            # Each switch is one sample of time off the CPU, or two if it then queued for long.
            doc = json.loads("".join(output(bench.tally, "report", "--format", "json", "-i", data)))
            counts.append(sum(event["samples"] for event in doc["events"][1:]))
        quarter, whole = bench.measure(5, *commands)
        bench.show("switches", counts[1], "")
        bench.show("time for a million", whole.ms * SWITCHES / counts[1], "ms", 1000)
        bench.show("peak memory", whole.mb, "MB", 100)
        bench.show("time for each, all / a quarter",
                   whole.ms / counts[1] / (quarter.ms / counts[0]), "x", 1.2)
