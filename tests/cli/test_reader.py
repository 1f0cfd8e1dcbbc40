"""Reading what other recorders write."""
import json
import struct
import subprocess

import pytest

from profiles import parse_folded, split_shares
from support import CORPUS, TALLY, needs_corpus, run, strict_json, tally
from synthetic import PROGRAM, START, Synthetic

EXPECTED = json.loads((CORPUS / "expected.json").read_text()) if CORPUS.is_dir() else {}


def folded(path, *options):
    result = tally("report", "--format", "folded", "-i", path, *options)
    assert result.status == 0, result.err
    return parse_folded(result.out)


def document(path):
    return strict_json(tally("report", "--format", "json", "-i", path).out)


@needs_corpus
@pytest.mark.parametrize("name", EXPECTED or ["none"])
def test_the_corpus_gives_its_totals(name):
    doc, wanted = document(CORPUS / name), EXPECTED[name]["events"]
    # Where perf could not read the name, the totals go by the event's position.
    got = {f"attr {index}" if f"attr {index}" in wanted else event["event"]:
           {"period": event["period"], "samples": event["samples"]}
           for index, event in enumerate(doc["events"]) if event["samples"]}
    assert got == wanted and not doc["incomplete"]
    for event, profile in zip(doc["events"], doc["profiles"]):
        assert sum(function["self"] for function in profile["functions"]) == event["period"]


@needs_corpus
@pytest.mark.parametrize("options", [(), ("--stdio", "--header"), ("--format", "folded")])
def test_the_corpus_has_every_text_view(options):
    assert not [name for name in EXPECTED if tally("report", "-i", CORPUS / name, *options).status]


@pytest.mark.parametrize("attr_size", [64, 72, 96, 136, 400])
def test_attrs_of_every_age(scratch, attr_size):
    made = Synthetic(attr_size=attr_size).process().samples("main;work", 3)
    (scratch / "pipe").write_bytes(made.pipe())
    for path in (made.write(scratch / "file"), scratch / "pipe"):
        assert folded(path) == {("app", "main", "work"): 3000}


def test_both_forms_come_through_a_pipe(scratch):
    made = Synthetic().process().samples("main;work", 3)
    for data in (made.pipe(), made.write(scratch / "file").read_bytes()):
        result = tally("report", "--format", "folded", "-i", "-", input=data)
        assert result.out == "app;main;work 3000\n"


def test_unknown_records_are_passed_over(scratch):
    made = Synthetic().process().samples("work").raw(55, bytes(64)).raw(200, bytes(8))
    result = tally("report", "--format", "folded", "-i", made.samples("work").write(scratch / "f"))
    assert result.out == "app;work 2000\n" and "warning" not in result.err


@pytest.mark.parametrize("rounds", [False, True])
def test_records_are_taken_in_the_order_of_time(scratch, rounds):
    made = Synthetic().samples("work", time=START + 30).samples("fifth", time=START + 50)
    if rounds:
        made.raw(68)
    made.name(b"first", 10, time=START + 10).map(10, time=START + 20)
    made.name(b"second", 10, time=START + 40)
    assert folded(made.write(scratch / "f")) == {("first", "work"): 1000, ("second", "fifth"): 1000}


def test_records_of_one_time_keep_their_order(scratch):
    made = Synthetic().process()
    for comm in (b"a", b"b", b"c"):
        made.name(comm, 10, time=2 * START).samples("work", time=2 * START)
    assert folded(made.write(scratch / "f")) == {(comm, "work"): 1000 for comm in "abc"}


def test_a_sampled_group_gives_each_member_its_growth(scratch):
    made = Synthetic(("cpu-clock", "page-faults"), group=True).process()
    made.samples("work", counts=(1000, 5)).samples("fifth", counts=(2000, 5))
    path = made.samples("half", counts=(3000, 12)).write(scratch / "f")
    assert folded(path, "-e", "page-faults") == {("app", "work"): 5, ("app", "half"): 7}
    assert [event["period"] for event in document(path)["events"]] == [3000, 12]


def test_loss_is_counted(scratch):
    made = Synthetic().process().samples("work")
    made.sideband(2, struct.pack("<QQ", 1, 41), 10, 10, None)
    assert document(made.write(scratch / "f"))["lost"] == 41


@pytest.mark.parametrize("options", [("-z",), ("-o", "-"), ("-z", "-o", "-")], ids=" ".join)
@pytest.mark.slow
def test_perfs_compressed_and_piped_recordings(scratch, options):
    with open(scratch / "out", "wb") as out:
        subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "999",
                        "--call-graph", "dwarf", *options, PROGRAM, "split", "1500"],
                       stdout=out, cwd=scratch, check=True, stdin=subprocess.DEVNULL)
    stacks = folded(scratch / ("out" if "-" in options else "perf.data"))
    assert split_shares(stacks) == pytest.approx([50, 30, 20], abs=5)


def test_a_slow_input_shows_progress_on_a_terminal_only(scratch):
    made = Synthetic().process().samples("work", 3000).pipe()
    (scratch / "head").write_bytes(made[:1000])
    (scratch / "tail").write_bytes(made[1000:])
    line = f"(cat head; sleep 1.2; cat tail) | {TALLY} report -i - -o out"
    assert "MB of standard input" in run("script", "-qec", line, "/dev/null", cwd=scratch).out
    assert run("sh", "-c", line, cwd=scratch).err == ""
