"""Recordings that end early say so, and why."""
import os
import pathlib
import resource
import signal
import struct
import subprocess

import pytest

from support import ROOT, TALLY, WORKLOAD, needs_root, program, run, strict_json, tally, wait_until

PROFILED = program("tests/profiled")
FAULTS = ("-e", "page-faults:u", "-c", 1)
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def report(path, **options):
    result = tally("report", "-i", path, "--format", "json", **options)
    assert result.status == 0, result.err
    return strict_json(result.out), result.err


def assert_incomplete(path, cause, **options):
    doc, warning = report(path, **options)
    assert doc["incomplete"] and "is incomplete" in warning and cause in warning, warning
    return doc


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("options", ["", "-z", "-o - >perf.data"])
def test_a_limit_on_the_files_size_is_named_as_the_cause(scratch, options):
    line = f"{TALLY} record -e cpu-clock -F 4000 {options} {PROFILED} split 600"
    result = run("sh", "-c", line, cwd=scratch, preexec_fn=limit_files(4000))
    assert result.status == 125 and "File too large" in result.err and "-F" not in result.err
    assert_incomplete(scratch / "perf.data", "File too large")
    assert "File too large" in tally("script", cwd=scratch).err
    assert "hostname" in tally("report", "--header-only", cwd=scratch).out


@needs_root
def test_a_full_disk_is_named_as_the_cause(scratch):
    (scratch / "disk").mkdir()
    script = (f"mount -t tmpfs -o size=16k none disk && {TALLY} record -e cpu-clock -F 4000 "
              f"-o disk/data {PROFILED} split 600; echo $?; cp disk/data .")
    result = run("unshare", "-m", "sh", "-c", script, cwd=scratch)
    assert result.out == "125\n" and "No space left" in result.err and "-F" not in result.err
    assert_incomplete(scratch / "data", "No space left")


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_a_killed_recorder_leaves_an_incomplete_file(background, scratch, options):
    process = background(TALLY, "record", "-q", *options, PROFILED, "prompted", 1, cwd=scratch,
                         **PIPES)
    wait_until((scratch / "perf.data").exists, "the file has its name")
    process.kill()
    process.wait()
    assert_incomplete(scratch / "perf.data", "killed")


def test_a_pipe_that_ends_after_any_record_is_incomplete(scratch):
    run("sh", "-c", f"{TALLY} record -e page-faults:u -c 20 -o - true >whole", cwd=scratch)
    whole = (scratch / "whole").read_bytes()
    doc, warning = report("-", input=whole)
    assert not doc["incomplete"] and not warning
    ends = [16]
    while ends[-1] < len(whole):
        ends.append(ends[-1] + struct.unpack_from("<H", whole, ends[-1] + 6)[0])
    # The first record describes the event, and the last only ends the round.
    for end in ends[2:-2:3] + [ends[-3]]:
        assert_incomplete("-", "a pipe closes early", input=whole[:end])


def test_a_closed_pipe_is_not_said_to_be_readable(scratch):
    line = f"{TALLY} record -o - sh -c 'until [ -e gone ]; do sleep 0.01; done'"
    result = run("sh", "-c", line + " | (head -c 1 >/dev/null; exec <&-; touch gone)", cwd=scratch)
    assert "Broken pipe" in result.err and "can be read" not in result.err


def test_the_stored_example_of_a_failed_write_names_its_cause():
    assert_incomplete(ROOT / "tests/formats/recording-1-failed.data", "File too large")


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_a_finished_recording_is_whole(scratch, options):
    assert tally("record", *FAULTS, *options, WORKLOAD, "faults", 10, cwd=scratch).status == 0
    doc, warning = report(scratch / "perf.data")
    assert not doc["incomplete"] and not warning


@pytest.mark.parametrize("command", [("record",), ("record", "-D", 1), ("top", "--stdio")], ids=str)
def test_an_interrupt_during_the_start_runs_nothing_and_leaves_nothing(scratch, command):
    def interrupt():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        os.kill(os.getpid(), signal.SIGINT)

    (scratch / "perf.data").write_text("earlier")
    result = tally(*command, "touch", "ran", cwd=scratch, preexec_fn=interrupt)
    assert (result.status, result.out, result.err) == (130, "", "")
    assert {path.name: path.read_text() for path in scratch.iterdir()} == {"perf.data": "earlier"}


def test_an_interrupt_ends_the_wait_for_a_fifos_reader(background, scratch):
    os.mkfifo(scratch / "fifo")
    process = background(TALLY, "record", "-o", "fifo", "true", cwd=scratch,
                         preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    state = pathlib.Path(f"/proc/{process.pid}/status")
    wait_until(lambda: "State:\tS" in state.read_text(), "it waits")
    process.send_signal(signal.SIGINT)
    assert process.wait(30) in (130, -signal.SIGINT)
