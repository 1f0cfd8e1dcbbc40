"""The cost of tally merge."""
import json
import pathlib
import random
import tempfile

from harness import Bench, Word, output

EVENTS = "task-clock,page-faults,cs,migrations,minor-faults,major-faults,duration_time,user_time"


def write_job(template: str, folder: pathlib.Path, ranks: int) -> list[Word]:
    dice = random.Random(1)
    folder.mkdir()
    for rank in range(ranks):
        doc = json.loads(template)
        doc.update(rank=rank, ranks=ranks, host=f"node{rank // 64}")
        for counter in doc["counters"]:
            counter["value"] = counter["raw"] = dice.randrange(10**9, 2 * 10**9)
        (folder / f"{rank}.json").write_text(json.dumps(doc, indent=2))
    return [*folder.iterdir()]


def merge(bench: Bench) -> None:
    """merge of rank files with eight events each"""
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        output(bench.tally, "stat", "--format", "json", "-o", folder / "one", "-e", EVENTS, "true")
        template = (folder / "one").read_text()
        command: list[Word] = [bench.tally, "merge"]
        few, many = bench.measure(5, *(command + write_job(template, folder / str(ranks), ranks)
                                       for ranks in (1000, 10000)))
        bench.show("1,000 files", few.ms, "ms")
        bench.show("10,000 files", many.ms, "ms", 2000)
        bench.show("10,000 files: peak memory", many.mb, "MB")
        # Linear growth is 1; the margin is for caches that 10,000 files outgrow.
        bench.show("time a file at 10,000 / at 1,000", many.ms / few.ms / 10, "x", 1.25)
