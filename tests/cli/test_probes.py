"""uprobe:, uretprobe: and mem:. Kernel probes are in guest/test_pmus.py."""
import os
import re
import shutil
import signal
import subprocess

import pytest

from machines.sysfs import DEVICES, document
from support import CPUS, TALLY, WORKLOAD, needs_root, run, stat, tally, wait_until

ENTRY = f"uprobe:{WORKLOAD}:probed_function"
RETURN = f"uretprobe:{WORKLOAD}:probed_function"
needs_uprobes = pytest.mark.skipif(
    os.geteuid() != 0 or not os.path.exists(f"/sys/{DEVICES}/uprobe"),
    reason="needs root and a kernel with uprobes")

needs_exact_uprobes = pytest.mark.skipif(
    [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]] < [6, 12],
    reason="before Linux 6.12 an inherited uprobe can miss calls")


def definitions(pid):
    """The probes that a tally process has defined, read through a mount that nobody else sees."""
    result = run("unshare", "--mount", "sh", "-c",
                 "mount -t tracefs tracefs /mnt && cat /mnt/uprobe_events")
    assert result.status == 0, result.err
    return [line for line in result.out.splitlines() if f":tally_{pid}/" in line]


def address_of(symbol):
    (line,) = [line for line in run("nm", WORKLOAD).out.splitlines() if line.endswith(f" {symbol}")]
    return f"0x{line.split()[0]}"


@pytest.fixture
def session(background):
    """A stat with two probes, whose command ends when its stdin does."""
    process = background(TALLY, "stat", "-q", "-e", f"{ENTRY},{RETURN}", WORKLOAD, "phases", 1,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    assert process.stdout.readline() == b"ready\n"
    assert len(definitions(process.pid)) == 2
    return process


@needs_uprobes
@needs_exact_uprobes
@pytest.mark.parametrize("options, calls", [((), 4000), (("-i",), 1000)])
def test_calls_and_returns_are_exact_through_forks(options, calls):
    result = stat(*options, "-e", f"{ENTRY},{RETURN}", WORKLOAD, "function", 1000, 3)
    assert (result.status, result.values) == (0, {ENTRY: calls, RETURN: calls})


@needs_uprobes
@needs_exact_uprobes
def test_no_call_is_lost_when_a_sibling_on_the_same_cpu_exits():
    """By default the kernel swaps the siblings' events, so one's exit removes another's probe."""
    for _ in range(3):
        result = stat("-e", ENTRY, "taskset", "-c", CPUS[0], WORKLOAD, "function", 20000, 3)
        assert result.values == {ENTRY: 80000}


@needs_uprobes
@needs_exact_uprobes
def test_no_recorded_call_is_lost_when_a_sibling_exits(scratch):
    data = scratch / "perf.data"
    for _ in range(3):
        result = tally("record", "-o", data, "-e", ENTRY, "--call-graph", "none", "-m", "8M",
                       "taskset", "-c", CPUS[0], WORKLOAD, "function", 20000, 3)
        assert "record: 80000 samples; 0 lost" in result.err


@needs_uprobes
@needs_exact_uprobes
def test_no_recorded_call_is_lost_in_an_attached_process(scratch, background):
    go, done = scratch / "go", scratch / "done"
    os.mkfifo(go)
    os.mkfifo(done)
    target = background("taskset", "-c", CPUS[0], "sh", "-c",
                        f"read x <{go}; {WORKLOAD} function 20000 3; echo >{done}")
    result = tally("record", "-o", scratch / "perf.data", "-e", ENTRY, "--call-graph", "none",
                   "-m", "8M", "-p", target.pid, "sh", "-c", f"echo >{go}; cat {done}")
    assert "record: 80000 samples; 0 lost" in result.err


@needs_uprobes
def test_a_probe_survives_exec_and_counts_only_the_command(background):
    background("sh", "-c", f"exec {WORKLOAD} function 1000000000 0")
    line = f"{WORKLOAD} function 10 1; {WORKLOAD} function 5 0"
    assert stat("-e", ENTRY, "sh", "-c", line).values == {ENTRY: 25}


@needs_uprobes
def test_a_library_is_found_by_name():
    event = "uprobe:libc.so.6:syscall"
    assert stat("-e", event, WORKLOAD, "processes", 3, 100).values == {event: 600}


@needs_uprobes
def test_a_path_with_a_space_and_a_comma(scratch):
    copy = shutil.copy(WORKLOAD, scratch / "a b,c")
    event = f"uprobe:{copy}:probed_function"
    assert stat("-e", event, copy, "function", 7, 1).values == {event: 14}


@needs_uprobes
def test_explain_gives_the_offset_that_the_library_needs():
    plan = document(tally("explain", "--format", "json", "-e", ENTRY, "true"))
    event = f"uprobe:{WORKLOAD}:{plan['events'][0]['opens'][0]['config2']}"
    assert stat("-e", event, WORKLOAD, "function", 9, 0).values == {event: 9}


@needs_uprobes
def test_nothing_is_left_after_an_exit(session):
    session.stdin.close()
    assert session.wait() == 0
    assert not definitions(session.pid)


@needs_uprobes
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_after_a_kill(session, kill, number):
    kill(session.pid, number)
    session.wait()
    wait_until(lambda: not definitions(session.pid), "the probes are removed")


@needs_uprobes
def test_one_session_leaves_anothers_probes_alone(session):
    assert stat("-e", ENTRY, WORKLOAD, "function", 3, 0).values == {ENTRY: 3}
    assert len(definitions(session.pid)) == 2


@needs_uprobes
def test_an_ordinary_user_is_told_to_be_root():
    counters = stat("-e", f"{ENTRY},task-clock", "true", nobody=True).counters
    assert counters[ENTRY]["state"] == "not-permitted" and "root" in counters[ENTRY]["reason"]
    assert counters["task-clock"]["state"] == "counted"


@pytest.mark.parametrize("event, words", [
    (f"uprobe:{WORKLOAD}:probed_functoin", "did you mean 'probed_function'?"),
    (f"uprobe:{WORKLOAD}:fork", "probe the library that defines it"),
    (f"uprobe:{WORKLOAD}:watched_word", "has no function"),
    (f"uprobe:{WORKLOAD}", "a file and a function"),
    ("uprobe:/no/such/file:main", "No such file"),
    ("uprobe:/etc/passwd:main", "not an ELF"),
    ("uprobe:/tmp:main", "not a file"),
    ("uprobe:libc.so.6:memchr", "indirect function"),
    ("mem:0x1000/9", "1 to 8 bytes"),
    ("mem:0x1000:wx", "not both"),
    ("mem:here", "not ADDRESS"),
], ids=lambda value: value.replace(WORKLOAD, "workload"))
def test_a_mistake_is_explained(event, words):
    result = tally("stat", "-e", event, "true")
    assert result.status == 125 and words in result.err


@pytest.mark.parametrize("symbol, suffix",
                         [("watched_word", "/8:w:u"), ("probed_function", ":x:u")])
def test_a_breakpoint_is_exact_through_forks(symbol, suffix):
    event = f"mem:{address_of(symbol)}{suffix}"
    assert stat("-e", event, WORKLOAD, "function", 100, 2, nobody=True).values == {event: 300}


@needs_root
def test_more_breakpoints_than_registers():
    events = ",".join(f"mem:{0x1000 + 8 * number:#x}:w" for number in range(17))
    counters = stat("-e", events, "true").doc["counters"]
    assert counters[0]["value"] == 0 and "debug registers" in counters[-1]["reason"]
