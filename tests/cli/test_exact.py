"""Counts that must be exact, for every kind of task target."""
import os
import resource
import subprocess

import pytest

from support import (CPUS, GETPPID, TALLY, WORKLOAD, needs_root, needs_two_cpus, stat, strict_json,
                     tally, times)

pytestmark = needs_root
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def calls_of(children, calls):
    return [calls * (1 + child % 7) for child in range(children)]


def by_name(result):
    counters = [row for row in result.doc["counters"] if row["event"] == GETPPID]
    total, = [row["value"] for row in result.doc["totals"] if row["event"] == GETPPID]
    assert sum(row["value"] for row in counters) == total
    assert len({row["comm"] for row in counters}) == len(counters)
    return {row["comm"]: row["value"] for row in counters}


class Attached:
    """`tally stat` on a running target, from the moment at which it is counting."""

    def __init__(self, background, *argv, **options):
        command, self.command = os.pipe()
        self.reply, reply = os.pipe()
        self.process = background(
            TALLY, "stat", "--format", "json", "--control", f"fd:{command},{reply}", *argv,
            pass_fds=(command, reply), stderr=subprocess.PIPE, text=True, **options)
        os.close(command)
        os.close(reply)
        os.write(self.command, b"ping\n")
        assert os.read(self.reply, 5) == b"ack\n\0", self.process.stderr.read()

    def finish(self):
        _, text = self.process.communicate(timeout=60)
        os.close(self.command)
        os.close(self.reply)
        assert self.process.returncode == 0, text
        return strict_json(text)


def ready(background, *argv):
    target = background(WORKLOAD, *argv, **PIPES)
    assert target.stdout.readline() == "ready\n"
    return target


def test_a_command():
    counter = stat("-e", GETPPID, WORKLOAD, "calls", 12345).counters[GETPPID]
    assert (counter["value"], counter["raw"], counter["state"]) == (12345, 12345, "counted")
    assert counter["scope"] == "task"


def test_500_children():
    result = stat("-e", GETPPID, WORKLOAD, "processes", 500, 10)
    assert result.values[GETPPID] == sum(calls_of(500, 10))


def test_a_group_through_500_children():
    result = stat("-e", "{%s,syscalls:sys_exit_getppid,cs}" % GETPPID,
                  WORKLOAD, "processes", 500, 10)
    assert result.values[GETPPID] == result.values["syscalls:sys_exit_getppid"]
    assert result.values[GETPPID] == sum(calls_of(500, 10))


def test_a_busy_neighbour_is_not_counted(background):
    neighbour = ready(background, "busy")
    os.sched_setaffinity(neighbour.pid, CPUS[:1])
    result = stat("-e", GETPPID, "taskset", "-c", CPUS[0], WORKLOAD, "calls", 300000)
    assert result.values[GETPPID] == 300000


@pytest.mark.parametrize("workload", [("processes", 20, 10), ("threads", 4, 10)])
def test_no_inherit_leaves_out_what_the_command_starts(workload):
    result = stat("--no-inherit", "-e", f"{GETPPID},syscalls:sys_enter_exit_group",
                  WORKLOAD, *workload)
    assert result.values == {GETPPID: 0, "syscalls:sys_enter_exit_group": 1}


@pytest.mark.parametrize("options", [(), ("--control", "fd:0")], ids=["at exec", "switchable"])
def test_each_of_four_threads_on_one_cpu(options):
    result = stat("--per-thread", *options, "-e", f"cs,{GETPPID},faults",
                  WORKLOAD, "threads", 4, 1000)
    assert by_name(result) == {"workload": 0, **{f"worker{i}": i * 1000 for i in range(1, 5)}}


def test_each_of_2000_processes():
    result = stat("--per-process", "-e", f"task-clock,{GETPPID}", WORKLOAD, "processes", 2000, 3)
    assert by_name(result) == {"workload": 0,
                               **{f"p{i}": n for i, n in enumerate(calls_of(2000, 3))}}


def test_2000_threads_that_exit_together():
    result = stat("--per-thread", "-e", GETPPID, WORKLOAD, "parked", 2000, 5)
    assert sorted(row["value"] for row in result.doc["counters"]) == [0] + [5] * 2000


def test_a_process_row_holds_its_threads():
    result = stat("--per-process", "-e", GETPPID, WORKLOAD, "threads", 4, 1000)
    assert by_name(result) == {"workload": 10000}


@needs_two_cpus
def test_counts_follow_a_thread_from_cpu_to_cpu():
    first, second = CPUS[:2]
    rows = tally("stat", "--per-thread", "-A", "-x,", "-e", GETPPID,
                 WORKLOAD, "hop", first, second).rows()
    assert len({row[0] for row in rows}) == 1 and rows[0][0].startswith("workload-")
    assert {row[1]: int(row[2]) for row in rows if row[2] != "0"} == {
        f"CPU{first}": 1000, f"CPU{second}": 3000}
    assert {row[6] for row in rows} == {"100.00"}


@needs_two_cpus
def test_the_matrix_has_a_column_for_each_cpu():
    text = tally("stat", "--per-thread", "-A", "-e", GETPPID, "taskset", "-c", CPUS[0],
                 WORKLOAD, "hop", *CPUS[:2]).err
    lines = [line.split() for line in text.splitlines()]
    titles, = [line for line in lines if line[:1] == [GETPPID]]
    total, = [dict(zip(titles, line)) for line in lines if line[:1] == ["total"]]
    assert [total[f"CPU{CPUS[0]}"], total[f"CPU{CPUS[1]}"], total["total"]] == [
        "1000", "3000", "4000"]


@needs_two_cpus
def test_a_command_by_cpu():
    result = stat("-A", "-e", GETPPID, WORKLOAD, "hop", *CPUS[:2])
    assert {row["cpu"]: row["value"] for row in result.doc["counters"] if row["value"]} == {
        CPUS[0]: 1000, CPUS[1]: 3000}


@pytest.mark.parametrize("orphans", [1, 3])
def test_tasks_that_outlive_the_command_keep_the_sum_whole(orphans):
    reader, writer = os.pipe()
    result = stat("--per-process", "-e", GETPPID, WORKLOAD, "orphans", orphans, 7, stdin=reader)
    os.close(reader)
    os.close(writer)
    each = {"workload": 0, **{f"orphan{i}": 7 for i in range(orphans)}}
    together = {"workload": 0, "(still running)": 21}
    assert by_name(result) == (together if "still running" in result.notes else each)


def test_2000_attached_threads_under_a_low_soft_limit(background):
    target = ready(background, "parked", 2000, 7)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    counting = Attached(background, "--per-thread", "-e", GETPPID, "-p", target.pid,
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)))
    target.communicate("x")
    assert sorted(row["value"] for row in counting.finish()["counters"]) == [0] + [7] * 2000


def test_a_low_hard_limit_says_how_many_descriptors_are_needed(background):
    target = ready(background, "parked", 2000, 7)

    def attach(limit):
        return tally("stat", "-e", "cs,faults", "-p", target.pid, "true", preexec_fn=lambda:
                     resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))

    refused = attach(256)
    assert refused.status == 125 and "4002 of them for events" in refused.err
    assert attach(int(refused.err.split("ulimit -n ")[1].split("'")[0])).status == 0


@pytest.mark.parametrize("attempt", range(5))
def test_attaching_while_threads_start_and_exit(background, attempt):
    target = ready(background, "churn", 1500, 1)
    counting = Attached(background, "-e", GETPPID, "-p", target.pid)
    target.communicate("x")
    doc = counting.finish()
    if any("may be missed" in note for note in doc["notes"]):
        assert 0 < doc["counters"][0]["value"] <= 1500
    else:
        assert doc["counters"][0]["value"] == 1500


@pytest.mark.parametrize("attempt", range(5))
def test_a_group_is_whole_while_threads_start_and_exit(background, attempt):
    target = ready(background, "turnover")
    result = stat("-e", "{" + times(150, "faults") + "}", "-p", target.pid, "--timeout", 20)
    assert [row["state"] for row in result.doc["counters"]] == ["counted"] * 150, result.notes


def test_one_thread_of_a_process(background):
    target = ready(background, "parked", 3, 11)
    tid = max(int(tid) for tid in os.listdir(f"/proc/{target.pid}/task") if int(tid) != target.pid)
    counting = Attached(background, "-e", GETPPID, "-t", tid)
    target.communicate("x")
    assert counting.finish()["counters"][0]["value"] == 11


def test_two_processes_and_one_named_twice(background):
    targets = [ready(background, "parked", 2, calls) for calls in (5, 50)]
    pids = [target.pid for target in targets]
    counting = Attached(background, "--per-process", "-e", GETPPID,
                        "-p", f"{pids[0]},{pids[1]},{pids[0]}")
    for target in targets:
        target.communicate("x")
    assert {row["pid"]: row["value"] for row in counting.finish()["counters"]} == {
        pids[0]: 10, pids[1]: 100}


def test_with_a_target_the_command_only_sets_the_duration(background):
    target = ready(background, "parked", 1, 1)
    result = stat("-e", GETPPID, "-p", target.pid, WORKLOAD, "calls", 999)
    assert result.values[GETPPID] == 0 and result.counters[GETPPID]["state"] == "counted"
    assert "TracerPid:\t0" in open(f"/proc/{target.pid}/status").read()


def test_a_filter():
    result = stat("-e", "syscalls:sys_enter_write", "--filter", "fd == 1 && count == 7",
                  "dd", "if=/dev/zero", "of=/dev/null", "bs=7", "count=33", "status=none")
    assert result.values["syscalls:sys_enter_write"] == 33


def test_a_glob_gives_a_row_for_each_match():
    result = stat("-e", "SysCalls:sys_*_getppi?", WORKLOAD, "calls", 5)
    assert result.values == {GETPPID: 5, "syscalls:sys_exit_getppid": 5}


def test_tracefs_need_not_be_mounted():
    script = ('umount -a -l -t tracefs,debugfs; grep -c tracefs /proc/mounts; '
              '"$@"; grep -c tracefs /proc/mounts')
    result = subprocess.run(["unshare", "-m", "sh", "-c", script, "-", TALLY, "stat", "-x,",
                             "-e", GETPPID, WORKLOAD, "calls", "9"], capture_output=True, text=True)
    assert result.stderr.startswith(f"9,,{GETPPID},") and result.stdout == "0\n0\n"
