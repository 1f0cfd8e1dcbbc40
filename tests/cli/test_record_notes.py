"""What a recording says of waiting, of its losses, and of its own cost."""
import os
import pathlib
import re
import signal
import subprocess

import pytest

from profiles import parse_folded, share
from support import WORKLOAD, needs_root, program, strict_json, tally, wait_until

PROFILED = program("tests/profiled")
RECORDED = program("tests/recorded")
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
DISTURBED = r"its (\d+) samples took an estimated (\d+)% of the CPU time"


@pytest.fixture
def record(scratch):
    def make(*argv):
        result = tally("record", *argv, cwd=scratch)
        assert result.status == 0, result.err
        return result.err

    return make


@pytest.fixture
def sleeper(background):
    process = background(PROFILED, "prompted", 1, **PIPES)
    process.stdout.readline()
    state = pathlib.Path(f"/proc/{process.pid}/status")
    wait_until(lambda: "State:\tS" in state.read_text(), "it sleeps")
    return process.pid


@pytest.fixture
def master(background):
    """A shell that only waits for its busy child."""
    process = background("sh", "-c", f"{WORKLOAD} busy <&3 & wait", **PIPES, start_new_session=True,
                         close_fds=False, preexec_fn=lambda: os.dup2(0, 3))
    process.stdout.readline()
    yield process.pid
    os.killpg(process.pid, signal.SIGKILL)


@needs_root
def test_lost_stacks_are_not_blamed_on_threads_that_slept_at_the_start(record):
    notes = record("--sampler", "perf", "--wall", "-m", 16, RECORDED, "sleepers", 200)
    assert "have no stack: the samples that had those stacks were lost" in notes
    assert "asleep" not in notes and "sample less often" not in notes


def test_a_recording_of_one_long_wait_lasts_as_long_as_the_wait(record, scratch, sleeper):
    record("--wall", "-p", sleeper, "sleep", 1)
    text = tally("report", cwd=scratch).out
    waited, lasted = re.search(r"# ([\d.]+) s of threads.*\), ([\d.]+) s\n", text, re.S).groups()
    assert float(lasted) >= 1 and lasted == waited and "unchecked" not in text


@needs_root
def test_wall_time_in_user_mode_has_no_kernel_frames(record, scratch):
    record("--wall", "--all-user", RECORDED, "sleepers", 2)
    doc = strict_json(tally("report", "--format", "json", cwd=scratch).out)
    assert [row["name"] for row in doc["profiles"][0]["functions"] if row["kernel"]] == []
    stacks = parse_folded(tally("report", "--format", "folded", cwd=scratch).out)
    assert share(stacks, "nap") > 30


@pytest.mark.parametrize("flag, kind", [("-p", "process"), ("-t", "thread")])
def test_an_attached_task_that_waits_gets_the_hint_of_wall(record, sleeper, flag, kind):
    notes = record(flag, sleeper, "sleep", 0.2)
    assert f"{kind} {sleeper} spent 100% of its time off the CPU" in notes and "--wall" in notes


@pytest.mark.serial
def test_an_attached_task_that_computes_gets_no_hint(record, background):
    process = background(WORKLOAD, "busy", **PIPES)
    process.stdout.readline()
    assert "--wall" not in record("-p", process.pid, "sleep", 0.3)


def test_a_note_names_tree_which_records_the_children_that_exist(record, scratch, master):
    def names():
        stacks = parse_folded(tally("report", "--format", "folded", cwd=scratch).out)
        return {stack[0] for stack in stacks}

    assert "--tree adds" in record("-p", master, "sleep", 0.1) and "workload" not in names()
    assert "--tree" not in record("-p", master, "--tree", "sleep", 0.5) and "workload" in names()


def test_a_note_names_tree_which_shows_the_children_in_top(master):
    def top(*options):
        return tally("top", "--stdio", "-s", "comm", "--refreshes", 1, "-p", master, *options)

    alone, whole = top("-d", 0.2), top("--tree")
    assert "--tree adds" in alone.err and "workload" not in alone.out
    assert f"process {master} and descendants" in whole.out and "workload" in whole.out


def test_top_takes_the_long_options_of_a_selection():
    assert "kernel not sampled" in tally("top", "--stdio", "--all-user", PROFILED, "split", 100).out
    assert tally("top", "--stdio", "--events-dir", "/no/such", "true").status == 125


@needs_root
def test_a_hot_uprobe_is_said_to_disturb(record):
    notes = record("-e", f"uprobe:{RECORDED}:probed", RECORDED, "calls", 100000)
    samples, percent = map(int, re.search(DISTURBED, notes).groups())
    assert samples == pytest.approx(100000, rel=0.01) and percent > 50 and "traps" in notes


@needs_root
def test_wall_time_of_many_switches_is_said_to_disturb(record):
    notes = record("--wall", RECORDED, "pingpong", 20000)
    assert re.search(DISTURBED.replace("samples", "switches"), notes) and "brief waits" in notes


@pytest.mark.parametrize("options", [(), ("--wall",)])
def test_ordinary_sampling_is_not_said_to_disturb(record, options):
    assert "disturbed" not in record(*options, PROFILED, "split", 200)


def test_a_report_hints_at_inlined_functions(record, scratch):
    record(RECORDED, "inlined", 1000)
    hint = "most samples of inlined are in code that was inlined into it, such as hash; --inline"
    assert hint in tally("report", cwd=scratch).out
    for option in ("--inline", "--no-inline"):
        assert hint not in tally("report", option, cwd=scratch).out
    record(RECORDED, "plain", 500)
    assert "--inline" not in tally("report", cwd=scratch).out
