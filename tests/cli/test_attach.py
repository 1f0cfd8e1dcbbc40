"""Attaching to processes that have descendants, or that start tasks meanwhile."""
import os
import subprocess
import sys

import pytest

from support import GETPPID, TALLY, needs_root, program, run, stat, strict_json, tally

CHAINS = program("tests/chains")
MISSED = "may be missed"


def start(background, *argv):
    target = background(CHAINS, *argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"
    return target


def count(background, target, *argv, **options):
    """Lets the target make its calls once tally is counting, and returns the document."""
    command, to_tally = os.pipe()
    from_tally, reply = os.pipe()
    with open(to_tally, "wb", 0) as commands, open(from_tally, "rb", 0) as replies:
        counting = background(TALLY, "stat", "--format", "json", "--control",
                              f"fd:{command},{reply}", "-e", GETPPID, "-p", target.pid, *argv,
                              pass_fds=(command, reply), stderr=subprocess.PIPE, **options)
        os.close(command)
        os.close(reply)
        commands.write(b"enable\n" if "-D" in argv else b"ping\n")
        assert replies.read(5) == b"ack\n\0", counting.stderr.read()
        target.communicate(timeout=60)
        _, text = counting.communicate(timeout=60)
    assert counting.returncode == 0, text
    return strict_json(text)


def is_exact(doc, calls):
    """Every row must be exact, or else labelled and not too high."""
    if any(MISSED in note for note in doc["notes"]):
        assert all(row["state"] == "estimated" and row["value"] <= calls for row in doc["counters"])
        return False
    assert {(row["state"], row["value"]) for row in doc["counters"]} == {("counted", calls)}
    return True


@needs_root
def test_the_tree_has_children_and_grandchildren(background):
    doc = count(background, start(background, "server", 3, 7), "--tree", "--per-process")
    assert sorted((row["comm"], row["value"]) for row in doc["counters"]) == (
        [("chains", 0)] + [("helper", 7)] * 3 + [("worker", 7)] * 3)
    assert "with its 6 descendants" in doc["target"] and doc["notes"] == [
        "the elapsed time is the time during which counting was on"]


@needs_root
def test_without_the_flag_a_note_names_it(background):
    target = start(background, "server", 3, 7)
    doc = count(background, target)
    assert doc["counters"][0]["value"] == 0
    assert (f"process {target.pid} has 6 running descendants, which are left out; "
            "--tree adds them") in doc["notes"]


@needs_root
def test_a_descendant_that_is_named_too_counts_once(background):
    target = start(background, "server", 1, 7)
    worker = run("pgrep", "-P", target.pid).out
    assert count(background, target, "--tree", "-p", worker)["counters"][0]["value"] == 14


def test_tally_is_no_descendant_of_the_shell_that_it_measures():
    for flag in "", "--tree":
        result = run("sh", "-c", f'"$0" stat --format json -e faults:u -p $$ {flag} true; :', TALLY)
        assert "descendant" not in result.doc["target"] + result.notes


@needs_root
def test_serve_counts_the_tree(background, serve):
    target = start(background, "server", 2, 5)
    whole = serve("-e", GETPPID, "-p", target.pid, "--tree")
    master = serve("-e", GETPPID, "-p", target.pid)
    target.communicate(timeout=60)
    assert (whole.scrape().value(), master.scrape().value()) == (20, 0)
    assert "--tree" in master.err and "--tree" not in whole.err


@needs_root
def test_record_samples_the_tree(background, scratch):
    target = start(background, "server", 2, 5)
    recorder = background(TALLY, "record", "-e", GETPPID, "-c", 1, "-p", target.pid, "--tree", "--",
                          "sh", "-c", "echo; read line; :", cwd=scratch, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE)
    recorder.stdout.readline()
    target.communicate(timeout=60)
    recorder.communicate(timeout=60)
    lines = tally("report", "--format", "folded", cwd=scratch).out.splitlines()
    assert all(";main;" in line for line in lines)
    assert sum(int(line.split()[-1]) for line in lines) == 20


# A child and a grandchild burn before the attach and end after it. Then another child burns.
FAMILY = """
import os, signal, sys, time

def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(1000))

if os.fork() == 0:
    grandchild = os.fork()
    if not grandchild:
        burn(0.3)
        print(flush=True)
    sys.stdin.read(1) if not grandchild else os.wait()
    burn(0.1)
    os._exit(0)
if sys.argv[1] == "ignored":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
try:
    os.wait()
except ChildProcessError:
    pass
if os.fork() == 0:
    burn(0.2)
    print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("children, seconds", [("waited for", 0.4), ("ignored", 0.2)])
def test_cpu_times_of_a_tree_leave_out_the_past(background, children, seconds):
    target = background(sys.executable, "-c", FAMILY, children, stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE)
    target.stdout.readline()
    ends = target.stdin.fileno(), target.stdout.fileno()
    result = stat("-e", "user_time,system_time", "-p", target.pid, "--tree", "sh", "-c",
                  "printf x >/dev/fd/%d; read line </dev/fd/%d" % ends, pass_fds=ends)
    target.communicate(timeout=60)
    assert {row["state"] for row in result.doc["counters"]} == {"estimated"}
    assert sum(result.values.values()) / 1e9 == pytest.approx(seconds, abs=0.09)


def test_cpu_times_of_a_tree_that_has_gone_are_absent():
    script = 'sleep 60 & "$0" stat --format json -e user_time -p $! --tree sh -c "$1" $! & wait'
    result = run("sh", "-c", script, TALLY, "kill $0; while [ -e /proc/$0 ]; do sleep 0.01; done")
    doc = strict_json(result.err[result.err.index("{"):result.err.rindex("}") + 1])
    assert doc["counters"][0]["state"] == "not-supported" and "is gone" in str(doc["notes"])


@pytest.mark.parametrize("argv", [("true",), ("-t", os.getpid(), "true")], ids=["command", "-t"])
def test_the_flag_needs_a_process(argv):
    result = tally("stat", "--tree", *argv)
    assert result.status == 125 and "--tree needs -p" in result.err


@needs_root
@pytest.mark.serial
@pytest.mark.slow
@pytest.mark.parametrize("kind, chains, argv", [
    ("threads", 8, ()), ("threads", 2, ("-e", f"{{{GETPPID},{GETPPID}}},{GETPPID}")),
    ("threads", 8, ("-D", -1)), ("processes", 4, ("--tree",))],
    ids=["threads", "groups", "enabled later", "processes"])
def test_chains_of_tasks_are_exact_or_labelled(background, kind, chains, argv):
    exact = [is_exact(count(background, start(background, kind, chains, 1000), *argv), 1000)
             for _ in range(4 if argv else 16)]
    # A chain with a CPU to itself may always be too quick to catch.
    assert any(exact) or len(os.sched_getaffinity(0)) >= chains


@needs_root
def test_chains_without_markers_are_exact_or_labelled(background, scratch):
    """The kernel refuses a marker on a CPU that does not exist."""
    (scratch / "devices/system/cpu").mkdir(parents=True)
    (scratch / "devices/system/cpu/online").write_text("0,4000\n")
    for _ in range(2):
        is_exact(count(background, start(background, "threads", 2, 1000),
                       env={**os.environ, "SYSFS_PATH": str(scratch)}), 1000)


@needs_root
def test_a_cgroup_whose_parent_enables_no_controller(cgroups):
    cgroups.make("a/b")
    result = stat("-e", GETPPID, "-G", f"{cgroups.name}/a/b", "sh", "-c",
                  'echo 0 >"$0"/cgroup.procs && exec "$1" calls 9', cgroups.path / "a/b",
                  program("tests/workload"))
    assert result.values == {GETPPID: 9} and "controller" not in result.notes
