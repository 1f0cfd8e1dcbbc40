"""The fallbacks for Linux 5.4, with the injector refusing what is newer."""
import platform
import re
import unittest.mock

import pytest

from injection import assert_no_leaks, injected
from scenarios import scenarios
from support import GETPPID, TALLY, WORKLOAD, needs_root, program, strict_json

PERF_EVENT_OPEN = {"x86_64": "298", "aarch64": "241"}[platform.machine()]
PIDFD_OPEN = "434"
# Whole words, since a recording may hold the name of the kernel's do_pte_missing().
CAVEAT = re.compile(r"\b(missing|cannot|not.permitted|not.supported|no name|left out|not listed|"
                    r"unreadable)s?\b")


def caveats(run):
    """How often the output says that it lacks something."""
    texts = [run.out, run.err, *(data.decode("latin-1") for data in run.files.values() if data)]
    return len(CAVEAT.findall("\n".join(texts)))


def on_old_kernel(*argv):
    run = injected(["-o"], (TALLY, *argv))
    assert run.status == 0 and "orphan" not in run.log, run.err
    return run


@pytest.mark.parametrize("name", list(scenarios(unittest.mock.MagicMock())))
def test_each_command_gives_a_true_and_whole_result(inputs, name):
    scenario = scenarios(inputs)[name]
    run, clean = scenario.attempt(["-o"]), scenario.attempt([])
    assert_no_leaks(run, clean)
    if name == "record bpf":
        assert run.status == 125 and "use Linux 6.4" in run.err
        return
    assert run.status == 0, run.err
    if name == "trace":  # its counts stay exact without BPF
        assert scenario.accepts(run, clean) and "paths and files have no names" in run.out
    elif name not in ("list", "doctor"):  # these report what this kernel lacks
        assert scenario.accepts(run, clean) and caveats(run) <= caveats(clean), run.err
    if name.startswith(("record", "top")) and name not in ("record pause", "record --alloc"):
        assert PERF_EVENT_OPEN in run.log["refused"]


def test_a_newer_event_is_absent_with_a_reason():
    run = on_old_kernel("stat", "--format", "json", "-e", "cgroup-switches,faults", "true")
    newer, older = strict_json(run.err)["counters"]
    assert newer["state"] == "not-supported" and newer["reason"] and older["value"] > 0


def test_the_end_of_a_process_is_seen_without_a_pidfd(background):
    sleeper = background("sh", "-c", "read line", stdin=-1)

    def end_it(process, work):
        interval = process.stderr.readline()
        sleeper.stdin.close()
        return b"", interval

    run = injected(["-o"], (TALLY, "stat", "-I", 10, "-p", sleeper.pid), meanwhile=end_it)
    assert run.status == 0 and PIDFD_OPEN in run.log["refused"] and "hung" not in run.log


@needs_root
@pytest.mark.parametrize("flags", [(), ("--per-thread",)])
def test_tracepoints_and_uprobes_stay_exact(flags):
    def total(event, *workload):
        run = on_old_kernel("stat", "--format", "json", *flags, "-e", event, WORKLOAD, *workload)
        return sum(row["value"] for row in strict_json(run.err)["counters"])

    assert total(GETPPID, "threads", 3, 100) == 600
    assert total(f"uprobe:{WORKLOAD}:probed_function", "function", 100, 0) == 100


def test_wall_time_and_names_without_build_ids_in_mappings():
    run = on_old_kernel("record", "--wall", "-o", "data", program("tests/profiled"), "split", 200)
    assert b"three_tenths" in run.files["data"]
