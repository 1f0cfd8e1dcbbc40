"""Reading recordings: a kept one of each format version, and damaged ones."""
import json
import random

import pytest

from support import ROOT, tally

KEPT = ROOT / "tests/formats/recording-1.data"


def test_a_recording_of_version_1_reads_as_it_did():
    result = tally("report", "--format", "folded", "-i", KEPT)
    assert result.out == KEPT.with_suffix(".folded").read_text()
    assert json.loads(tally("report", "--format", "json", "-i", KEPT).out)["stacks"]["complete"] > 0


def test_every_prefix_reads_or_says_why(scratch):
    whole, samples = KEPT.read_bytes(), 0
    for size in range(0, len(whole), 97):
        (scratch / "cut").write_bytes(whole[:size])
        result = tally("report", "--format", "json", "-i", scratch / "cut")
        if size < 1000 and result.status == 125:
            assert "cut is " in result.err
            continue
        now = sum(event["samples"] for event in json.loads(result.out)["events"])
        assert result.status == 0 and now >= samples
        samples = now
    assert samples > 0


def test_damage_never_crashes(scratch):
    rng = random.Random(1)
    for _ in range(150):
        data = bytearray(KEPT.read_bytes())
        for _ in range(rng.randint(1, 20)):
            data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
        (scratch / "bad").write_bytes(data)
        form = rng.choice(["text", "json", "folded"])
        assert tally("report", "--format", form, "-i", scratch / "bad").status in (0, 125)


@pytest.mark.parametrize("argv, words", [
    (("-i", "/no/such"), "tally record"), (("-i", "/dev/null"), "is empty"),
    (("-i", "/etc/passwd"), "not a perf.data file"), (("-i", "/"), "Is a directory"),
    (("-i", KEPT, "--format", "xml"), "text, json, folded"),
    (("-i", KEPT, "-o", "/dev/full"), "No space left")])
def test_errors(argv, words):
    result = tally("report", *argv)
    assert result.status == 125 and words in result.err


def test_another_users_recording_says_whose_it_is(scratch):
    (scratch / "data").touch(0)
    result = tally("report", "-i", scratch / "data", nobody=True)
    assert result.status == 125 and "chown" in result.err
