"""Intervals, repeats, control, signals, and what the workload must not notice."""
import os
import resource
import select
import signal
import subprocess

import pytest

from support import (GETPPID, TALLY, WORKLOAD, needs_root, run, stat, strict_json, tally,
                     wait_until)

MODES = pytest.mark.parametrize(
    "mode", [(), ("--no-inherit",), ("--per-thread", "-D", "1")], ids=["direct", "held", "relayed"])


@MODES
@pytest.mark.parametrize("command, status", [
    (("true",), 0), (("sh", "-c", "exit 7"), 7), (("sh", "-c", "kill -SEGV $$"), 139),
    (("no-such-program",), 127), (("/etc/passwd",), 126), (("/",), 126)])
def test_the_exit_status_is_the_workloads(mode, command, status):
    assert tally("stat", *mode, *command).status == status


def test_a_fatal_signal_is_named():
    result = stat("sh", "-c", "kill -SEGV $$")
    assert result.doc["exit_status"] == 139 and "Segmentation fault" in result.notes


def test_the_status_survives_intervals():
    assert tally("stat", "-I", 10, "sh", "-c", "sleep 0.05; exit 7").status == 7


def test_the_status_of_very_short_runs_is_never_lost():
    assert {tally("stat", "-e", "cs", "false").status for _ in range(100)} == {1}


def unusual_process():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    resource.setrlimit(resource.RLIMIT_NOFILE, (77, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


@MODES
@pytest.mark.parametrize("setup", [None, unusual_process])
@pytest.mark.parametrize("probe", [
    ("grep", "-E", "^Sig(Blk|Ign)|^Umask|^Cpus_allowed:", "/proc/self/status"),
    ("cat", "/proc/self/limits"), ("env",), ("ls", "/proc/self/fd"), ("cat",)],
    ids=["signals", "limits", "environment", "descriptors", "stdin"])
def test_the_workload_gets_what_it_would_have_had(mode, setup, probe, scratch):
    # ASan turns off core dumps for itself.
    options = dict(preexec_fn=setup, input=b"typed\n",
                   env={"ASAN_OPTIONS": "exitcode=99:disable_coredump=0"})
    counted = tally("stat", "-o", scratch / "out", *mode, *probe, **options)
    assert (counted.status, counted.out) == (0, run(*probe, **options).out)


def numbered_runs(scratch, script):
    """A command that runs the script with $n at 1, 2, 3..."""
    return "sh", "-c", f"echo >>{scratch}/runs; n=$(wc -l <{scratch}/runs); {script}"


def test_a_failing_first_run_is_reported(scratch):
    result = stat("-r", 3, *numbered_runs(scratch, "[ $n -gt 1 ] || exit 3"))
    assert result.status == 3 and result.doc["runs"] == 3
    assert "1 of 3 runs failed, starting with run 1 (status 3)" in result.notes


def test_repeats_give_the_true_mean_time(scratch):
    doc = stat("-r", 3, "-e", "duration_time",
               *numbered_runs(scratch, "[ $n = 3 ] && sleep 0.7 || sleep 0.1")).doc
    runs = doc["run_elapsed_ns"]
    assert runs[0] >= 1e8 and runs[1] >= 1e8 and runs[2] >= 7e8
    assert doc["elapsed_ns"] == pytest.approx(sum(runs) / 3, abs=1)
    assert doc["counters"][0]["min"] < doc["counters"][0]["value"] < doc["counters"][0]["max"]


@needs_root
def test_repeats_give_mean_and_spread(scratch):
    command = numbered_runs(scratch, f"exec {WORKLOAD} calls $((n == 3 ? 699 : 99))")
    counter = stat("-r", 3, "-e", GETPPID, *command).counters[GETPPID]
    shell = counter["min"] - 99  # the shell's own calls
    assert (counter["value"], counter["max"]) == (299 + shell, 699 + shell)
    assert counter["stddev"] == pytest.approx(346.41, abs=0.01)
    assert counter["spread_percent"] == pytest.approx(100 * 200 / (299 + shell), abs=0.01)


@needs_root
def test_pre_and_post_run_around_each_run_and_are_not_counted():
    result = stat("-r", 2, "-e", "syscalls:sys_enter_write", "--pre", "echo pre",
                  "--post", "echo post", "echo", "run")
    assert result.out.split() == ["pre", "run", "post"] * 2
    assert result.values["syscalls:sys_enter_write"] == 1


def test_a_failing_pre_stops_the_run():
    result = tally("stat", "--pre", "exit 4", "echo", "ran")
    assert (result.status, result.out) == (125, "") and "status 4" in result.err


@needs_root
def test_intervals_add_up_to_the_summary():
    rows = tally("stat", "-I", 5, "--summary", "-x,", "-e", "{%s,cs}" % GETPPID,
                 WORKLOAD, "processes", 700, 100).rows()
    *intervals, summary = [row for row in rows if row[3] == GETPPID]
    assert summary[0].strip() == "summary" and len(intervals) > 1
    assert sum(int(row[1]) for row in intervals) == int(summary[1]) == 280000


def test_an_idle_interval_is_zero():
    rows = tally("stat", "-I", 50, "-x,", "-e", "faults", "sleep", 0.5).rows()
    assert "0" in [row[1] for row in rows] and all(row[1].isdigit() for row in rows)


def test_the_last_interval_has_its_real_length():
    doc = stat("-I", 400, "-e", "task-clock", "timeout", 0.5, WORKLOAD, "busy").doc
    before, last = doc["intervals"][-2:]
    assert last["elapsed_ns"] == last["time_ns"] - before["time_ns"]
    assert last["metrics"][0]["value"] == pytest.approx(
        last["counters"][0]["raw"] / last["elapsed_ns"], rel=1e-4)


def test_interval_count_ends_the_command():
    result = tally("stat", "-I", 20, "--interval-count", 3, "-x,", "-e", "cs", "sleep", 600)
    assert result.status == 0 and len(result.rows()) == 3


def test_timeout_ends_the_command():
    result = stat("--timeout", 100, "sleep", 600)
    assert (result.status, result.doc["ended_by"]) == (0, "timeout")
    assert 1e8 <= result.doc["elapsed_ns"] < 6e10


@needs_root
@MODES
def test_a_delay_leaves_out_the_start(mode):
    script = "echo early; sleep 1.5; echo late; echo late"
    doc = stat(*mode, "-D", 700, "-e", "syscalls:sys_enter_write", "sh", "-c", script).doc
    assert sum(row["value"] for row in doc["counters"]) == 2


def test_counting_that_never_starts_is_not_a_zero():
    counter = stat("-D", 60000, "-e", "faults", "true").counters["faults"]
    assert (counter["state"], counter["value"]) == ("never-scheduled", None)


class Controlled:
    """The workload `phases`, under a `stat` that starts disabled."""

    def __init__(self, background, scratch, *options):
        for name in ("ctl", "ack"):
            os.mkfifo(scratch / name)
        self.output = scratch / "out.json"
        self.process = background(
            TALLY, "stat", "--format", "json", "-o", self.output, "-D", -1, *options,
            "--control", f"fifo:{scratch}/ctl,{scratch}/ack", WORKLOAD, "phases", 100,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
        assert self.process.stdout.readline() == b"ready\n"
        self.scratch = scratch

    def send(self, text, replies=1):
        with open(self.scratch / "ack", "rb", 0) as ack:
            (self.scratch / "ctl").write_bytes(text)
            answers = []
            for _ in range(replies):
                assert select.select([ack], [], [], 30)[0], "no reply"
                answers.append(ack.read(5))
            return b"".join(answers)

    def phase(self):
        self.process.stdin.write(b"x")
        assert self.process.stdout.readline() == b"done\n"

    def finish(self):
        _, self.messages = self.process.communicate(timeout=30)
        assert self.process.returncode == 0
        return strict_json(self.output.read_text())["counters"]


@needs_root
@pytest.mark.parametrize("options", [(), ("--per-thread",), ("-A",)])
def test_control_counts_only_the_enabled_phases(background, scratch, options):
    controlled = Controlled(background, scratch, "-e", GETPPID, *options)
    for command in (b"ping\n", b"enable\n", b"disable", b"enable\n", b"disable\n"):
        assert controlled.send(command) == b"ack\n\0"
        controlled.phase()
    assert sum(row["value"] for row in controlled.finish()) == 200
    assert controlled.messages.count(b"Events enabled\n") == 2


@needs_root
def test_control_of_one_event(background, scratch):
    controlled = Controlled(background, scratch, "-e", f"{GETPPID},syscalls:sys_exit_getppid")
    controlled.send(f"enable {GETPPID}\n".encode())
    controlled.phase()
    controlled.send(b"enable\n")
    controlled.phase()
    assert [row["value"] for row in controlled.finish()] == [200, 100]


def test_control_always_replies(background, scratch):
    controlled = Controlled(background, scratch, "-e", "faults")
    assert controlled.send(b"bogus\n") == b"nak\n\0"
    assert controlled.send(b"enable nosuch\nsnapshot\n", 2) == b"ack\n\0" * 2
    assert controlled.send(b"x" * 1500 + b"\n") == b"nak\n\0"
    controlled.finish()


def start_counting(background, *argv, **options):
    process = background(TALLY, "stat", "--format", "json", "-e", "faults", *argv, text=True,
                         stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
    return process, process.stdout.readline()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_workload_and_the_counts_are_printed(background, number):
    process, _ = start_counting(background, WORKLOAD, "busy",
                                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    process.send_signal(number)
    doc = strict_json(process.communicate(timeout=30)[1])
    assert process.returncode == 128 + number and doc["counters"][0]["value"] > 0


def test_a_workload_that_handles_the_signal_keeps_its_status(background):
    process, _ = start_counting(background, "sh", "-c",
                                "trap 'exit 5' TERM; echo; while :; do sleep 0.01; done")
    process.terminate()
    assert strict_json(process.communicate(timeout=30)[1])["exit_status"] == 5
    assert process.returncode == 5


def test_sigint_ends_a_scripts_background_job(background):
    process, _ = start_counting(background, WORKLOAD, "busy",
                                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    process.send_signal(signal.SIGINT)
    assert strict_json(process.communicate(timeout=30)[1])["ended_by"] == "signal"


def test_a_workload_that_ignores_the_signal_is_left_running(background):
    process, pid = start_counting(background, "sh", "-c",
                                  "trap '' TERM; echo $$; exec sleep 600 >&- 2>&-")
    process.terminate()
    doc = strict_json(process.communicate(timeout=30)[1])
    os.kill(int(pid), signal.SIGKILL)
    assert process.returncode == 143 and "still running" in doc["notes"][0]


def test_sigint_ends_an_attached_count(background, scratch):
    target = background("sleep", 600)
    process = background(TALLY, "stat", "-I", 10, "--summary", "-x,", "-e", "faults",
                         "-o", scratch / "out", "-p", target.pid)
    wait_until(lambda: (scratch / "out").exists() and (scratch / "out").read_text(), "it counts")
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130 and target.poll() is None
    assert "summary" in (scratch / "out").read_text()


def test_a_closed_pipe_ends_endless_intervals(background):
    target = background("sleep", 600)
    result = run("sh", "-c", f"{TALLY} stat -I 10 -x, -e cs,faults --log-fd 1 -p {target.pid}"
                             " | head -1")
    assert len(result.out.splitlines()) == 1 and "Broken pipe" in result.err


def test_ctrl_c_reaches_a_command_that_has_left_the_foreground(background):
    master, terminal = os.openpty()
    process = background("setsid", "-c", TALLY, "stat", "--format", "json", "-e", "faults",
                         "setsid", WORKLOAD, "busy", stdin=terminal, text=True,
                         stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                         preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    process.stdout.readline()
    os.write(master, b"\x03")
    assert strict_json(process.communicate(timeout=30)[1])["exit_status"] == 130
    os.close(master)
    os.close(terminal)


def test_a_run_that_a_signal_cuts_short_is_left_out_of_the_mean(background, scratch):
    process, _ = start_counting(background, "-r", 0, *numbered_runs(
        scratch, "[ $n -lt 3 ] || { echo; exec sleep 600; }"))
    process.terminate()
    doc = strict_json(process.communicate(timeout=30)[1])
    assert (doc["runs"], process.returncode) == (2, 143) and "left out" in doc["notes"][-1]


def test_a_signal_during_pre_ends_it_and_nothing_runs(background):
    process, _ = start_counting(background, "--pre", "echo; exec sleep 600", "echo", "ran")
    process.terminate()
    assert process.communicate(timeout=30) == ("", "") and process.returncode == 143


def test_a_failing_post_is_in_the_document():
    result = stat("-o", "/dev/stdout", "--post", "false", "true")
    assert result.status == 125 and "--post command failed" in strict_json(result.out)["notes"][-1]


def test_tasks_that_start_during_a_delay_have_their_names():
    doc = stat("-D", 300, "--per-process", "-e", "task-clock", "sh", "-c", "sleep 1; true").doc
    assert {row["comm"] for row in doc["counters"]} == {"sh", "sleep"}
