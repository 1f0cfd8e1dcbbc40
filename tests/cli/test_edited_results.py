"""Results that someone has edited give the clean file's figures, or a message."""
import json

import pytest

from support import ROOT, strict_json, tally

RELEASED = ROOT / "tests/formats/0.1.0"


def edited(scratch, name, old, new):
    text = (RELEASED / name).read_text()
    assert old in text
    (scratch / name).write_text(text.replace(old, new))
    return scratch / name


def merge(second):
    result = tally("merge", "--format", "json", RELEASED / "stat-0.json", second)
    doc = strict_json(result.out)
    return result.err, json.dumps([doc[key] for key in ("hosts", "counters", "metrics", "regions")])


@pytest.mark.parametrize("old, new", [
    ('"task"', '"TASK"'), ('"task"', '" task "'), ('"counted"', '"Counted"'), ('"msec"', '"MSEC"'),
    ('"page-faults:u"', '" page-faults:u"'), ('"7"', '"7 "'), ('"twice"', '"twice "'),
])
def test_merge_reads_another_spelling(scratch, old, new):
    assert merge(edited(scratch, "stat-1.json", old, new)) == merge(RELEASED / "stat-1.json")


def test_an_estimate_stays_one_in_any_case(scratch):
    upper = merge(edited(scratch, "stat-1.json", '"counted"', '"ESTIMATED"'))
    assert upper == merge(edited(scratch, "stat-1.json", '"counted"', '"estimated"'))
    assert "estimated" in upper[1]


@pytest.mark.parametrize("old, new, message", [
    ('"task"', '"thread"', '"scope" has the unknown value "thread"'),
    ('"counted"', '"guessed"', '"state" has the unknown value "guessed"'),
    ('"scope"', '"Scope"', 'the key "Scope" should be "scope"'),
    ('"rank": 1', '"rank": "1"', '"rank" is not a whole number'),
    ('"exit_status": 0', '"exit_status": 1.0', '"exit_status" is not a whole number'),
    ('"rank": 1', '"rank": 0, "rank": 1', "duplicate object key"),
    ('"task-clock"', '"Task-Clock"', "has another name than task-clock"),
    ('"msec"', '"usec"', "has another unit than task-clock"),
    ('"task"', '"cpu"', "has another scope than task-clock"),
    ('"levels": "user"', '"levels": "all"', 'page-faults:u has the levels "all"'),
    ('"value": ', '"value": -', "the value of page-faults:u is not a count"),
    ('"counted"', '"not-permitted"', "the value of page-faults:u is not a count"),
    ('"solve"', '"Solve"', "has another region than"),
])
def test_merge_says_what_it_cannot_take(scratch, old, new, message):
    assert message in merge(edited(scratch, "stat-1.json", old, new))[0]


def compare(baseline):
    return tally("compare", "-r", 2, "-w", 0, "--baseline", baseline, "--fail-above",
                 "wall-time=1000%", "true")


def test_a_baseline_in_another_spelling(scratch):
    assert compare(edited(scratch, "baseline.json", '"wall-time"', '" Wall-Time "')).status == 0
    result = compare(edited(scratch, "baseline.json", '"counted"', '"ESTIMATED"'))
    assert "wall-time is an estimate in the baseline" in result.out


@pytest.mark.parametrize("old, new, message", [
    ('"counted"', '"guessed"', "unknown value"), ('"unit"', '"Unit"', 'should be "unit"')])
def test_a_baseline_that_would_be_misread_is_refused(scratch, old, new, message):
    result = compare(edited(scratch, "baseline.json", old, new))
    assert result.status == 125 and message in result.err
