"""The pause sampler: true shares, whole stacks, and a workload that cannot tell."""
import contextlib
import errno
import functools
import os
import pathlib
import platform
import re
import shutil
import signal
import subprocess
import time

import pytest

from profiles import parse_folded, parse_perf_script, share
from screens import Screen, children, is_gone
from support import (CPUS, NOBODY, ROOT, TALLY, WORKLOAD, needs_root, program, run, tally,
                     wait_until)

PAUSED = program("tests/paused")
RECORD = [TALLY, "record", "--sampler", "pause"]
MS = 10 ** 6


def folded(folder):
    return parse_folded(tally("report", "--format", "folded", cwd=folder).out)


def record(folder, *argv, prefix=(), **options):
    """The workload's own figures, the stacks with their time in ns, and the run's result."""
    result = run(*prefix, *RECORD, *argv, cwd=folder, **options)
    if result.status:
        pytest.fail(f"status {result.status}: {result.err}")
    figures = {name: int(value) for name, value in map(str.split, result.out.splitlines())}
    return figures, folded(folder), result


def of_shares(test):
    """Gives a test of shares three tries, since a busy machine can hold the sampler up for 100 ms.

    A bias fails all three. A failed run or a hang is no AssertionError, and fails at once.
    """
    @functools.wraps(test)
    def tries(**arguments):
        for _ in range(2):
            with contextlib.suppress(AssertionError):
                return test(**arguments)
        return test(**arguments)

    return tries


def time_in(stacks, frame):
    return sum(weight for stack, weight in stacks.items() if frame in stack)


def assert_true_times(figures, stacks, error=0.15):
    for name, used in figures.items():
        assert time_in(stacks, name) == pytest.approx(used, rel=error, abs=25 * MS), name


def state(pid):
    return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def cpu_ns(pid):
    return int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def wait_for_work(pid, ms):
    start = cpu_ns(pid)
    wait_until(lambda: cpu_ns(pid) > start + ms * MS, "the workload has run")


def attach(background, folder, *argv):
    """Starts a recording, and returns once it samples."""
    (folder / "perf.data").unlink(missing_ok=True)
    recorder = background(*RECORD, *argv, cwd=folder, stderr=subprocess.PIPE, text=True,
                          process_group=0)
    wait_until(lambda: (folder / "perf.data").exists() and
               caught(recorder.pid, signal.SIGTSTP), "the recording has begun")
    return recorder


def caught(pid, number):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (number - 1) & 1


def finish(recorder):
    recorder.send_signal(signal.SIGINT)
    return recorder.communicate(timeout=60)[1]


@pytest.fixture(scope="module")
def paused32(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("needs x86-64")
    path = tmp_path_factory.mktemp("i386") / "paused"
    built = run("cc", "-m32", "-O2", "-static", "-w", "-pthread",
                "-idirafter", "/usr/include/x86_64-linux-gnu", ROOT / "tests/workloads/paused.c",
                "-o", path)
    assert built.status == 0, built.err
    return path


@pytest.mark.parametrize("code", [errno.EPERM, errno.EACCES, errno.ENOSYS, errno.ENODEV])
def test_it_is_the_default_where_perf_events_are_refused(code, scratch):
    result = run(WORKLOAD, "deny", code, TALLY, "record", PAUSED, "split", 100, cwd=scratch,
                 nobody=True)
    assert result.status == 0 and "sampled by pausing" in result.err and "PMU" not in result.err
    assert share(folded(scratch), "main", "run_split") > 70
    report = tally("report", "--stdio", cwd=scratch).out
    assert "pause sampler" in report and "no kernel frames" in report


@pytest.mark.serial
@pytest.mark.parametrize("argv", [["split", 500], ["kernel", 500], ["fitful", 300],
                                  ["crowd", 6, 30], ["sleepers", 1000, 300]], ids=lambda a: a[0])
@of_shares
def test_each_part_gets_its_cpu_time(argv, scratch):
    figures, stacks, _ = record(scratch, PAUSED, *argv)
    assert_true_times(figures, stacks)
    if argv[0] == "fitful":
        assert time_in(stacks, "first") > 0.8 * figures["fitful"]


@pytest.mark.serial
@pytest.mark.parametrize("argv", [["fitful", 200], ["crowd", 4, 40]], ids=lambda a: a[0])
@of_shares
def test_shares_are_true_on_one_cpu(argv, scratch):
    figures, stacks, _ = record(scratch, PAUSED, *argv, prefix=["taskset", "-c", CPUS[0]])
    assert_true_times(figures, stacks)
    assert time_in(stacks, "burn") > 0.8 * sum(figures.values())


@pytest.mark.serial
@pytest.mark.parametrize("rate, period", [(["-F", 200], 5 * MS), (["-c", 2 * MS], 2 * MS),
                                          (["-F", 20], 50 * MS)])
@of_shares
def test_the_rate_is_as_asked(rate, period, scratch):
    figures, stacks, result = record(scratch, *rate, PAUSED, "split", 400)
    used = sum(figures.values())
    assert sum(stacks.values()) == pytest.approx(used, abs=2 * period + 20 * MS)
    samples = int(re.search(r"(\d+) samples", result.err)[1])
    assert 0.5 * used / period <= samples <= (used + 20 * MS) / period + 2


def test_deep_stacks_are_whole(scratch):
    _, stacks, _ = record(scratch, PAUSED, "deep", 400, 100)
    deep = [stack for stack in stacks if "burn" in stack]
    assert {stack.count("descend") for stack in deep} == {101}
    assert all("main" in stack or "start_thread" in stack for stack in deep)
    assert any("deep_thread" in stack for stack in deep)


def test_call_graph_options(scratch):
    _, stacks, _ = record(scratch, "--call-graph", "dwarf,8192", PAUSED, "deep", 100, 50)
    assert max(stack.count("descend") for stack in stacks) <= 3
    _, stacks, _ = record(scratch, "--call-graph", "none", PAUSED, "split", 100)
    assert ("paused", "burn") in stacks and max(map(len, stacks)) == 2
    run("cc", "-O1", "-fno-omit-frame-pointer", "-pthread", ROOT / "tests/workloads/paused.c", "-o",
        scratch / "framed")
    _, stacks, _ = record(scratch, "--call-graph", "fp", scratch / "framed", "split", 100)
    assert share(stacks, "main", "run_split", "first", "burn") > 20


def test_perf_reads_the_file(scratch):
    record(scratch, "sh", "-c", f"{PAUSED} split 100; true")
    script = run("perf", "script", "-F", "comm,ip,sym", "--no-inline", cwd=scratch)
    assert share(parse_perf_script(script.out), "run_split", "first", "burn") > 30


@pytest.mark.serial
@of_shares
def test_short_children_and_orphans_are_followed(scratch):
    line = (f"for i in $(seq 30); do {PAUSED} crowd 1 10; done >/dev/null; "
            f"({PAUSED} split 200 &) | cat")
    figures, stacks, _ = record(scratch, "sh", "-c", line)
    assert_true_times({**figures, "busy_thread": 300 * MS}, stacks, error=0.25)


def test_without_inheritance_only_the_first_thread_is_sampled(scratch):
    _, stacks, _ = record(scratch, "-i", PAUSED, "fitful", 60)
    assert time_in(stacks, "second") and not time_in(stacks, "fitful_thread")


@of_shares
def test_a_leader_that_exits_and_a_thread_that_calls_exec(scratch):
    _, stacks, _ = record(scratch, PAUSED, "leaderless", 100, PAUSED, "split", 100)
    assert time_in(stacks, "survivor_thread") > 30 * MS and time_in(stacks, "run_split") > 30 * MS
    assert run(*RECORD, PAUSED, "leaderless", 30, cwd=scratch).status == 7


def test_an_exec_may_end_threads_that_are_paused(scratch):
    _, stacks, result = record(scratch, "-F", 10000, PAUSED, "relay", 60)
    assert time_in(stacks, "first") > 30 * MS and "may not trace" not in result.err


@of_shares
def test_a_library_that_replaces_another_gets_its_own_names(scratch):
    for name in "apple", "berry":
        source = (f"void {name}(void) {{ for (volatile int i = 0; i < 100000; i++); }}"
                  f"void work(void) {{ {name}(); }}")
        run("cc", "-shared", "-fPIC", "-xc", "-", "-o", scratch / name, input=source.encode())
    _, stacks, _ = record(scratch, PAUSED, "plugins", 150, scratch / "apple", scratch / "berry")
    assert share(stacks, "work", "apple") > 25 and share(stacks, "work", "berry") > 25


@pytest.mark.serial
@of_shares
def test_wall_time_goes_to_each_wait(scratch):
    figures, stacks, _ = record(scratch, "--wall", PAUSED, "waits", 200)
    assert len(figures) == 6 and all(ns > 195 * MS for ns in figures.values())
    assert_true_times(figures, stacks)


@pytest.mark.serial
@of_shares
def test_wall_time_adds_up_for_each_thread(scratch):
    start = time.monotonic_ns()
    _, stacks, _ = record(scratch, "--wall", PAUSED, "sleepers", 200, 200)
    elapsed = time.monotonic_ns() - start
    assert 100 * MS < time_in(stacks, "nap") < elapsed - 200 * MS
    assert 200 * 250 * MS < time_in(stacks, "sleeper_thread") < 200 * elapsed


@pytest.mark.parametrize("wall", [[], ["--wall"]], ids=["cpu", "wall"])
@pytest.mark.parametrize("argv", [["edges", 600], ["ignored", 300], ["signals", 5000],
                                  ["transfers", 80], ["allocate", 32]], ids=lambda a: a[0])
def test_calls_and_signals_are_as_without_it(argv, wall, scratch):
    figures, stacks, _ = record(scratch, *wall, "-F", 10000, PAUSED, *argv)
    assert figures == {"wrong": 0} and stacks


def test_a_32_bit_process(paused32, scratch):
    _, stacks, _ = record(scratch, paused32, "split", 100)
    assert share(stacks, "main", "run_split", "first", "burn") > 30
    for argv in ["edges", 400], ["transfers", 40]:
        assert record(scratch, "-F", 10000, paused32, *argv)[0] == {"wrong": 0}


@pytest.mark.parametrize("line, status", [("exit 42", 42), ("kill -SEGV $$", 139)])
def test_the_exit_status_is_the_workloads(line, status, scratch):
    busy = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; ulimit -c 0; "
    assert run(*RECORD, "-F", 10000, "sh", "-c", busy + line, cwd=scratch).status == status


def test_a_command_that_ends_before_sampling_begins_is_not_missed(scratch):
    slowed = ["strace", "-o", "/dev/null", "-e", "inject=rt_sigaction:delay_enter=50000"]
    assert run("timeout", "-sKILL", 30, *slowed, *RECORD, "sh", "-c", "exit 42", cwd=scratch,
               env={"ASAN_OPTIONS": "detect_leaks=0"}).status == 42


@needs_root
@pytest.mark.unsanitized
def test_a_setuid_program_keeps_its_privilege(scratch):
    if os.statvfs(scratch).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    copy = pathlib.Path(shutil.copy(PAUSED, scratch))
    os.chown(copy, NOBODY - 1, NOBODY)
    copy.chmod(0o4750)
    if run(PAUSED, "setuid", 1, copy, nobody=True).out != "wrong 0\n":
        pytest.skip("set-ID programs gain nothing here")
    figures, _, result = record(scratch, "-F", 10000, PAUSED, "setuid", 40, copy, nobody=True)
    assert figures == {"wrong": 0} and "did not gain" not in result.err


def test_job_control_works(background, scratch):
    workload = background(PAUSED, "split", "100000")
    recorder = attach(background, scratch, "-F", 10000, "-p", workload.pid)
    for _ in range(20):
        workload.send_signal(signal.SIGSTOP)
        assert os.WSTOPSIG(os.waitpid(workload.pid, os.WUNTRACED)[1]) == signal.SIGSTOP
        wait_until(lambda: state(workload.pid) == "T", "it is stopped")
        workload.send_signal(signal.SIGCONT)
        wait_for_work(workload.pid, 2)
    finish(recorder)
    assert share(folded(scratch), "run_split") > 90


def test_the_workload_runs_while_tally_is_suspended_and_after_it_is_killed(background, scratch):
    workload = background(PAUSED, "split", "100000")
    for _ in range(4):
        recorder = attach(background, scratch, "-F", 10000, "-p", workload.pid)
        for _ in range(5):
            wait_for_work(workload.pid, 2)
            recorder.send_signal(signal.SIGTSTP)
            assert os.WIFSTOPPED(os.waitpid(recorder.pid, os.WUNTRACED)[1])
            wait_for_work(workload.pid, 2)
            recorder.send_signal(signal.SIGCONT)
        wait_for_work(workload.pid, 2)
        recorder.kill()
        recorder.wait()
        wait_for_work(workload.pid, 2)


def test_attaching_to_threads_and_trees(background, scratch):
    shell = background("sh", "-c", f"{PAUSED} fitful 100000 & echo $!; wait",
                       stdout=subprocess.PIPE)
    pid = int(shell.stdout.readline())
    try:
        wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) == 2, "its thread has started")
        for argv, expected in ((["-p", shell.pid, "--tree"], True), (["-t", pid], False)):
            recorder = attach(background, scratch, *argv)
            wait_for_work(pid, 200)
            finish(recorder)
            stacks = folded(scratch)
            assert time_in(stacks, "second") and bool(time_in(stacks, "fitful_thread")) == expected
    finally:
        os.kill(pid, signal.SIGKILL)


def test_control_turns_sampling_on_and_off(background, scratch):
    workload = background(PAUSED, "split", "100000")
    for name in "ctl", "ack":
        os.mkfifo(scratch / name)
    recorder = attach(background, scratch, "-D", -1, "--control", "fifo:ctl,ack",
                      "-p", workload.pid)

    def order(command):
        (scratch / "ctl").write_text(command)
        with open(scratch / "ack", "rb", buffering=0) as ack:
            assert ack.read(5) == b"ack\n\0"

    wait_for_work(workload.pid, 100)
    start = cpu_ns(workload.pid)
    order("enable\n")
    wait_for_work(workload.pid, 400)
    order("disable\n")
    most = cpu_ns(workload.pid) - start + 20 * MS
    wait_for_work(workload.pid, 100)
    finish(recorder)
    assert 40 * MS < sum(folded(scratch).values()) < most


@pytest.mark.parametrize("argv, cause", [(["-a"], "whole system"), (["-C", 0], "CPUs"),
                                         (["-e", "page-faults"], "only time"),
                                         (["-e", "cpu-clock:k"], "into the kernel"),
                                         (["-e", "cpu-clock,task-clock"], "only one clock"),
                                         (["-d"], "addresses"), (["-p", 4194000], "no process")])
def test_what_it_cannot_do_is_refused(argv, cause, scratch):
    result = run(*RECORD, *argv, "touch", "ran", cwd=scratch)
    assert result.status == 125 and cause in result.err and not os.listdir(scratch)


@needs_root
def test_targets_that_may_not_be_traced_are_named(background, scratch):
    result = run(*RECORD, "-p", background("sleep", "100").pid, cwd=scratch, nobody=True)
    assert result.status == 125 and "another user" in result.err
    result = run(*RECORD, PAUSED, "hidden", 200, cwd=scratch, nobody=True)
    assert "paused has no samples while this user may not trace it" in result.err
    assert re.search(r"(9\d|100)% of the CPU time .* has no sample", result.err)


def test_a_workload_may_trace_its_own_children(scratch):
    _, _, result = record(scratch, "strace", "-o", "/dev/null", PAUSED, "split", 100)
    assert "paused has no samples while another program traces it" in result.err


def test_top_shows_it(scratch):
    result = run(WORKLOAD, "deny", errno.EPERM, TALLY, "top", "--stdio", PAUSED, "split", 200)
    assert result.status == 0 and "burn" in result.out and "sampled by pausing" in result.err


def test_tops_browser_is_live_and_survives_ctrl_z(scratch):
    screen = Screen(scratch)
    try:
        screen.start(TALLY, "top", "--sampler", "pause", "-d", 0.1, PAUSED, "split", 100000)
        screen.wait("first", "second")
        workload, = children(screen.program())
        screen.press("C-z")
        screen.wait("Stopped", "ready>")
        screen.type("fg")
        screen.wait("first", "second", without="ready>")
        wait_for_work(workload, 20)
        screen.press("q")
        assert screen.status() == 0 and is_gone(workload)
    finally:
        screen.close()
