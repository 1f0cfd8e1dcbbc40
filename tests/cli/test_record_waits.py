"""What `record --wall` stores about each wait: who ended it, on what, and what is missing."""
import os
import signal
import subprocess
import sys
import time

import pytest

from profiles import parse_folded, share
from support import TALLY, needs_bpf, needs_root, program, run, tally, wait_until
from wall_file import (BY_INTERRUPT, BY_TASK, GOES_ON, HAS_EVERY_TASK, HAS_WAKEUPS, UNSEEN,
                       WallFile)

WOKEN = program("tests/woken")
RECORDED = program("tests/recorded")
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
ROUNDS = 40
USERS = pytest.mark.parametrize("nobody", [False, True], ids=["as is", "ordinary user"])


@pytest.fixture
def record(scratch):
    def make(*argv, before=(), **options):
        result = run(*before, TALLY, "record", "--wall", *argv, cwd=scratch, **options)
        assert result.status == 0, result.err
        file = WallFile(scratch / "perf.data")
        file.result = result
        return file

    return make


def stacks_in(scratch):
    return parse_folded(tally("report", "--format", "folded", cwd=scratch).out)


def length(waits, tid):
    return sum(wait.end - wait.start for wait in waits if wait.tid == tid)


def assert_waker_ends_the_waits(file):
    assert file.flags == HAS_WAKEUPS
    wakers = [wait.waker for wait in file.waits_of("waiter") if wait.ending == BY_TASK]
    assert wakers.count(file.tid("waker")) >= ROUNDS * 0.9
    # Its own sleeps end by a timer, whichever thread the interrupt lands on.
    naps = [wait.ending for wait in file.waits_of("waker") if wait.argument == 0]
    assert len(naps) >= ROUNDS / 2 and naps.count(BY_TASK) <= 2


@needs_root
@pytest.mark.parametrize("way", ["pipe", "semaphore", "tcp", "udp"])
def test_a_wait_names_the_thread_that_ended_it(record, way):
    file = record(WOKEN, way, ROUNDS)
    assert_waker_ends_the_waits(file)
    assert file.command == file.tid("waker") and file.event_count == 3 and not file.gaps


@needs_root
@pytest.mark.parametrize("options", [("--sampler", "perf"), ("--call-graph", "fp"),
                                     ("--call-graph", "none"), ("--all-user",)], ids=" ".join)
def test_wakers_and_arguments_do_not_depend_on_how_stacks_are_taken(record, options):
    file = record(*options, WOKEN, "pipe", ROUNDS)
    assert_waker_ends_the_waits(file)
    assert [wait.argument for wait in file.waits_of("waiter")].count(3) >= ROUNDS * 0.9


@needs_root
def test_wakers_in_a_pid_namespace(record):
    file = record(WOKEN, "pipe", ROUNDS, before=("unshare", "--pid", "--fork", "--mount-proc"))
    assert_waker_ends_the_waits(file)
    assert file.tid("waker") < 10


@needs_root
def test_the_run_queue_is_not_waiting(record):
    file = record(WOKEN, "starved", 100)
    napper = file.tid("napper")
    waits = file.waits_of("napper")
    assert BY_INTERRUPT in [wait.ending for wait in waits]
    runnable = length(file.preemptions, napper) + sum(wait.queued for wait in waits)
    # A wake-up is unseen if it lands on a task of another test.
    unseen = length([wait for wait in waits if wait.ending in (UNSEEN, GOES_ON)], napper)
    kernels = int(file.result.out)
    assert runnable + unseen >= 0.8 * kernels and max(wait.queued for wait in waits) < 100000
    assert not file.flags & HAS_EVERY_TASK


@USERS
def test_a_new_thread_is_runnable_until_it_first_runs(record, nobody):
    file = record(WOKEN, "pipe", 1, nobody=nobody)
    tid = file.tid("waiter")
    first = min((wait for wait in file.preemptions if wait.tid == tid), key=lambda wait: wait.start)
    assert first.start == pytest.approx(file.forks[tid], abs=1e6)
    assert not first.chain and "have no stack" not in file.result.err


def test_an_ordinary_user_gets_the_kernels_sum_of_time_on_run_queues(record):
    file = record(WOKEN, "starved", 100, nobody=True)
    if file.flags & HAS_WAKEUPS:
        pytest.skip("this user may see wake-ups")
    assert {wait.ending for wait in file.waits} <= {UNSEEN, GOES_ON}
    readings = file.queued[file.tid("napper")]
    assert readings == sorted(readings) and readings[-1][1] >= int(file.result.out) > 0
    assert "wake" not in file.result.err


@USERS
@pytest.mark.parametrize("sampler", ["auto", "pause"])
def test_each_program_has_its_own_arguments(record, nobody, sampler):
    script = "sleep 0.3 0.1; exec sleep 0.2 0.2"
    file = record("--sampler", sampler, "sh", "-c", script, nobody=nobody)
    rows = sorted((pid != file.command, at, argv) for pid, at, argv in file.arguments)
    programs = [(is_child, argv) for is_child, _, argv in rows]
    expected = [(False, ["sh", "-c", script]), (False, ["sleep", "0.2", "0.2"]),
                (True, ["sleep", "0.3", "0.1"])]
    # The pause sampler may first look at the shell after it has gone.
    assert programs == expected or (sampler == "pause" and programs == expected[1:])


def test_arguments_are_never_those_of_a_later_program(record):
    file = record("sh", "-c", "exec " + "env " * 30 + "sleep 0.3")
    argvs = [argv for _, _, argv in sorted(file.arguments, key=lambda row: row[1])]
    lengths = [len(argv) for argv in argvs[1:]]
    assert lengths == sorted(set(lengths), reverse=True) and argvs[-1] == ["sleep", "0.3"]


def test_long_arguments_are_cut(record):
    (_, _, argv), = record("true", "x" * 100000).arguments
    assert argv == ["true", "x" * (16384 - len("true") - 2)]


@needs_root
@pytest.mark.parametrize("way, names", [("semaphore", ["global_semaphore"]), ("heap", [])])
def test_a_variable_that_is_waited_on_is_named_once(record, way, names):
    file = record(WOKEN, way, ROUNDS)
    address = max(waits := [wait.argument for wait in file.waits_of("waiter")], key=waits.count)
    assert [name for pid, at, name in file.objects if (pid, at) == (file.command, address)] == names


@pytest.fixture
def asleep(background):
    process = background(WOKEN, "asleep", **PIPES)
    process.stdout.readline()
    return process.pid


@pytest.mark.parametrize("delay", [(), ("-D", 50)], ids=["at once", "delayed"])
def test_a_thread_that_sleeps_already_has_its_stack(record, scratch, asleep, delay):
    file = record(*delay, "-p", asleep, "sleep", 0.7)
    assert (asleep, 0, [WOKEN, "asleep"]) in file.arguments and file.command == 0
    assert {wait.ending for wait in file.waits_of("waiter")} == {GOES_ON}
    assert file.tid("waiter") in file.queued
    if "have no stack" in file.result.err and os.geteuid():
        pytest.skip("this user may not inspect the process")
    stacks = {stack: weight for stack, weight in stacks_in(scratch).items() if stack[0] == "waiter"}
    assert share(stacks, "waiter", "await_turn") == 100
    assert "global_semaphore" in [name for _, _, name in file.objects]


def test_an_ordinary_users_long_wait_has_its_stack(record, scratch):
    record("sh", "-c", f"sleep 1.5 | {WOKEN} asleep", nobody=True)
    stacks = {stack: weight for stack, weight in stacks_in(scratch).items() if stack[0] == "waiter"}
    assert share(stacks, "await_turn") > 50


def test_the_time_before_a_delayed_start_is_a_gap(record):
    file = record("-D", 100, "sleep", 1)
    (start, end, is_loss), = file.gaps
    assert end - start >= 0.09e9 and not is_loss
    assert min(wait.start for wait in file.waits + file.preemptions) >= end


def test_no_wait_reaches_into_the_time_when_sampling_was_off(scratch, background):
    commands, to_tally = os.pipe()
    from_tally, acks = os.pipe()
    recorder = background(TALLY, "record", "-q", "--wall", "--control", f"fd:{commands},{acks}",
                          WOKEN, "pipe", 1000000, cwd=scratch, pass_fds=(commands, acks))
    for command in "ping", "disable", "enable", "disable", "stop":
        os.write(to_tally, command.encode() + b"\n")
        os.read(from_tally, 16)
        time.sleep(0.1)
    recorder.wait(60)
    for fd in commands, to_tally, from_tally, acks:
        os.close(fd)
    file = WallFile(scratch / "perf.data")
    assert [is_loss for _, _, is_loss in file.gaps] == [0, 0]
    waits = sorted(file.waits + file.preemptions, key=lambda wait: (wait.tid, wait.start))
    assert waits and not any(wait.start < end and wait.end > start
                             for wait in waits for start, end, _ in file.gaps)
    assert all(a.end <= b.start for a, b in zip(waits, waits[1:]) if a.tid == b.tid)


@needs_root
def test_a_wait_that_spans_lost_records_has_no_waker(scratch, background):
    """While tally is stopped, its rings fill up."""
    script = f"echo; read line; {WOKEN} places 20000; echo; read line"
    recorder = background(TALLY, "record", "-q", "--wall", "--call-graph", "none", "-m", 16, "sh",
                          "-c", script, cwd=scratch, **PIPES)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in open(f"/proc/{recorder.pid}/stat").read(), "it stops")
    recorder.stdin.write(b"\n")
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    recorder.stdin.write(b"\n")
    assert recorder.wait(60) == 0
    file = WallFile(scratch / "perf.data")
    assert file.lost and file.gaps and all(is_loss for _, _, is_loss in file.gaps)
    assert not [wait for wait in file.waits for start, end, _ in file.gaps
                if wait.start < end and wait.end > start and wait.ending == BY_TASK]


@needs_root
def test_a_timer_in_a_softirq_is_no_threads_doing(record):
    """A socket's time limit is a timer of the kernel's wheel, which runs at an interrupt's exit."""
    script = """if True:
        import os, socket, struct
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        if not os.fork():
            parent = os.getppid()
            while os.getppid() == parent:
                pass
            os._exit(0)
        reader, writer = socket.socketpair()
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 5000))
        os.dup2(reader.fileno(), 77)
        for _ in range(40):
            try:
                os.read(77, 1)
            except BlockingIOError:
                pass"""
    endings = [wait.ending for wait in record(sys.executable, "-c", script).waits
               if wait.argument == 77]
    assert BY_INTERRUPT in endings and BY_TASK not in endings


@needs_root
@pytest.mark.parametrize("sampler", ["auto", "perf"])
def test_quick_waits_in_like_places_each_keep_their_own_stack(record, scratch, sampler):
    file = record("--sampler", sampler, "-m", 8192, WOKEN, "places", 500)
    text = tally("script", "-F", "comm,event,ip,sym", cwd=scratch).out
    places = [place for sample in text.split("\n\n") if "off-cpu-waiting" in sample
              for place in ("often", "sometimes", "seldom") if f" {place}\n" in sample]
    # It does not wait if its turn has come already, as when it was preempted.
    skipped = sum(wait.tid == file.tid("waiter") for wait in file.preemptions) + 1
    for place, count in ("often", 300), ("sometimes", 150), ("seldom", 50):
        assert count - skipped <= places.count(place) <= count + skipped
    assert "have no stack" not in file.result.err


@needs_bpf
@pytest.mark.serial
def test_two_thousand_sleeping_threads_lose_nothing(record):
    """The rings are large, so that no stall of a busy machine fills them."""
    file = record("-m", 8192, RECORDED, "sleepers", 2000)
    assert not file.lost and not file.gaps and "have no stack" not in file.result.err
    assert len({wait.tid for wait in file.waits if wait.chain}) >= 2000


@needs_bpf
def test_the_kernel_accepts_the_program_for_switches(record):
    """If it did not, --wall would only be slower. tally maps the program's log."""
    file = record("sh", "-c", "cat /proc/$PPID/maps")
    assert "bpf-map" in file.result.out
