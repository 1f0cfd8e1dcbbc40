"""perf's defaults through a link named perf, and the flags that perf's clients pass to record."""
import os
import re
import signal
import subprocess

import pytest

from naming import FAULTS
from profiles import parse_folded
from support import (GETPPID, TALLY, WORKLOAD, needs_no_pmu, needs_root, program, run, strict_json,
                     tally, wait_until)

PROFILED = program("tests/profiled")
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
TOUCH = (WORKLOAD, "faults", 100)


class Recorder:
    def __init__(self, path, scratch):
        self.path, self.scratch, self.data = path, scratch, scratch / "data"

    def __call__(self, *argv, status=0):
        result = run(self.path, "record", "-o", self.data, *argv, cwd=self.scratch)
        assert result.status == status, result.err
        return result

    def perf(self, *argv):
        """The real perf's view of the recording."""
        result = run("perf", *argv, "-f", "-i", self.data, env={"HOME": str(self.scratch)})
        assert result.status == 0, result.err
        return result.out

    @property
    def events(self):
        return self.perf("evlist", "-v").splitlines()

    def stacks(self, *argv):
        result = tally("report", "-i", self.data, "--format", "folded", *argv)
        assert result.status == 0, result.err
        return parse_folded(result.out)


@pytest.fixture
def as_perf(scratch):
    (scratch / "perf").symlink_to(TALLY)
    return Recorder(scratch / "perf", scratch)


@pytest.fixture
def as_tally(scratch):
    return Recorder(TALLY, scratch)


def test_each_name_has_its_rate_and_its_stacks(as_perf, as_tally):
    as_perf("true")
    assert "}: 4000," in as_perf.events[0] and "CALLCHAIN" not in as_perf.events[0]
    as_tally("true")
    assert "}: 999," in as_tally.events[0] and "CALLCHAIN" in as_tally.events[0]
    assert (as_tally.scratch / "data.old").exists()


@pytest.mark.parametrize("options, method", [
    ("", "none"), ("-g", "fp"), ("--call-graph dwarf,16384 -g", "dwarf"),
    ("-g --call-graph dwarf", "dwarf"), ("--wall", "dwarf"), ("-g --off-cpu", "dwarf"),
    ("--call-graph fp --wall", "fp"), ("-e cpu-clock/call-graph=dwarf/", "dwarf")])
def test_perfs_g_means_frame_pointers(as_perf, options, method):
    err = as_perf("-v", *options.split(), "true").err
    assert f"call graph {method}," in err and "\nperf record has started\n" in err


def test_perfs_closing_lines(as_perf):
    *_, woken, captured = as_perf(*FAULTS, *TOUCH).err.splitlines()
    assert re.fullmatch(r"\[ perf record: Woken up \d+ times to write data \]", woken)
    megabytes = as_perf.data.stat().st_size / (1 << 20)
    assert captured == (f"[ perf record: Captured and wrote {megabytes:.3f} MB {as_perf.data} "
                        f"({len(as_perf.perf('script').splitlines())} samples) ]")
    assert as_perf("-q", "true").err == ""


def test_perf_writes_to_a_pipe_without_being_told(as_perf, scratch):
    line = "./perf record -e page-faults -c 1 true | perf script -i - -F comm"
    assert set(run("sh", "-c", line, cwd=scratch).out.split()) == {"true"}
    assert not (scratch / "perf.data").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_perf_finishes_its_file_and_dies_of_the_signal(as_perf, background, number):
    process = background(as_perf.path, "record", "-q", "-o", as_perf.data, PROFILED, "prompted", 1,
                         **PIPES)
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGUSR2)
    process.send_signal(number)
    assert process.wait() == -number
    report = tally("report", "-i", as_perf.data, "--format", "json")
    assert not strict_json(report.out)["incomplete"]


def test_perfs_top_has_no_stacks_without_g(as_perf):
    def table(*options):
        return run(as_perf.path, "top", "--stdio", "-E", 100, *FAULTS, *options, *TOUCH).out

    def share_under_main(*options):
        return sum(map(float, re.findall(r"(\S+)% +\d+ .* main$", table(*options), re.M)))

    assert share_under_main() < 10 and share_under_main("--call-graph", "dwarf") > 30


@pytest.mark.parametrize("argv, frequency, level", [
    (["-e", "cpu-clock", "-F 99", "-g"], 99, None),
    (["-F", "997", "--call-graph", "dwarf,16384", "-g", "-z=3"], 997, 3),
    (["--call-graph", "dwarf", "--aio", "--compression-level=5", "--sample-cpu", "--mmap-pages",
      "65536B", "--switch-events"], 4000, 5),
    (["--freq", "1000", "--event", "cycles"], 1000, None), (["-zq"], 4000, 1), (["-z7"], 4000, 7),
    (["--compress", "--threads=cpu", "--aio=2", "--affinity", "cpu"], 4000, 1)],
    ids=["0x", "cargo-flamegraph", "hotspot", "JMH", "letters", "number", "plumbing"])
def test_a_clients_command_line(as_perf, argv, frequency, level):
    as_perf(*argv, PROFILED, "split", 100)
    assert f"}}: {frequency}," in as_perf.events[0] and " work" in as_perf.perf("script")
    assert re.findall(r"Zstd, level = (\d+)", as_perf.perf("report", "--header-only")) == (
        [str(level)] if level else [])


@needs_no_pmu
@pytest.mark.parametrize("event, names", [
    ("cycles", "cpu-clock"), ("cycles:u", "cpu-clock:u"), ("cycles:up", "cpu-clock:u"),
    pytest.param("cycles:k", "cpu-clock:k", marks=needs_root), ("cpu-cycles:uP", "cpu-clock:u"),
    ("cycles/name=mine,period=200000/u,faults:u", "mine faults:u")])
def test_the_clock_stands_in_for_cycles(as_tally, event, names):
    assert "sampling the CPU clock, not cycles" in as_tally("-e", event, "true").err
    assert [re.sub(":u$", "", name) for name in as_tally.perf("evlist").split()] == [
        re.sub(":u$", "", name) for name in names.split()]
    first = as_tally.events[0]
    assert "type: 1," in first and "precise" not in first and ("200000" in first) == ("=" in event)
    assert ("exclude_user" in first) == event.endswith("k")
    assert "exclude_kernel" in first or not re.search("[:/]u", event)


def test_the_header_has_the_times_of_the_first_and_last_sample_and_the_groups(as_tally):
    as_tally("-e", "{page-faults:u,minor-faults:u},major-faults:u", "-c", 1, *TOUCH)
    times = as_tally.perf("script", "-G", "-F", "time").replace(":", "").split()
    header = as_tally.perf("report", "--header-only")
    assert re.findall(r"time of \w+ sample : (\S+)", header) == [times[0], times[-1]]
    assert "# group: {page-faults:u,minor-faults:u}" in header and "# reference time" in header


@needs_root
def test_stat_gives_each_threads_count(as_tally):
    as_tally("-s", "-e", GETPPID, "-c", 10, WORKLOAD, "threads", 3, 50)
    table = as_tally.perf("report", "-T", "--stdio").split("TID")[1].splitlines()[1:]
    assert sorted(int(row.split()[2]) for row in table if row.strip())[-3:] == [50, 100, 150]


def test_switch_events_has_each_sleep_once(as_tally):
    as_tally("--switch-events", "-e", "cpu-clock,page-faults", WORKLOAD, "sleeps", 30)
    lines = as_tally.perf("script", "--show-switch-events", "-G", "-F", "comm")
    ways = re.findall(r"PERF_RECORD_SWITCH (IN|OUT)", lines)
    assert ways.count("OUT") >= 20 and all(a != b for a, b in zip(ways, ways[1:]))


def test_per_thread_leaves_out_the_commands_children(as_tally):
    as_tally("--per-thread", *FAULTS, "sh", "-c", f"{WORKLOAD} faults 10; true")
    assert {stack[0] for stack in as_tally.stacks()} == {"sh"}


def test_terms_choose_each_events_stacks(as_tally):
    as_tally("-e", "page-faults/max-stack=2,name=two/u,minor-faults/call-graph=no,name=none/u,"
             "faults/name=all/u", "-c", 1, "-m", "4M", "--call-graph", "dwarf,2048", *TOUCH)
    found = {name: [stack[1:] for stack, count in as_tally.stacks("-e", name).items()
                    if count >= 100] for name in ("two", "none", "all")}
    assert found["two"] == [("[cut]", "main", "run_faults")] and found["none"] == [("run_faults",)]
    assert found["all"][0][0] == "_start"


def test_max_stack_alone_asks_for_stacks(as_perf):
    as_perf("-e", "page-faults/max-stack=2/u,minor-faults:u", "true")
    assert ["CALLCHAIN" in event for event in as_perf.events] == [True, False]


@pytest.mark.parametrize("options, words", [
    ("-e faults/max-stack=1/u -c 1", "deeper than max-stack"),
    ("-e faults/max-stack=60000/u --call-graph fp", "raise kernel.perf_event_max_stack"),
    ("-s --per-thread", "--stat stores no counts"),
    ("-s -D 1", "no counts for the command's first thread")])
def test_a_note_says_where_an_option_falls_short(as_tally, options, words):
    assert words in as_tally(*options.split(), *TOUCH).err


@needs_root
@pytest.mark.parametrize("side, user, kernel", [("user", True, False), ("kernel", False, True)])
def test_the_frames_of_one_side(as_tally, side, user, kernel):
    as_tally(f"--{side}-callchains", "-e", "cs", "-c", 1, WORKLOAD, "sleeps", 5)
    frames = {frame.removesuffix("_[k]") for stack in as_tally.stacks() for frame in stack}
    assert ("main" in frames, "do_nanosleep" in frames) == (user, kernel)


@pytest.mark.parametrize("what, has_name, has_code", [
    ("no", False, False), ("task,cgroup", True, False), ("mmap", True, True)])
def test_synth_chooses_what_is_said_of_a_running_process(as_tally, background, what, has_name,
                                                         has_code):
    process = background(PROFILED, "prompted", 1, **PIPES)
    process.stdout.readline()
    as_tally("--synth", what, "-p", process.pid, "true")
    lines = as_tally.perf("script", "--show-task-events", "--show-mmap-events")
    assert ("COMM: profiled" in lines, "r-xp" in lines) == (has_name, has_code)


def has_process(uid):
    return run("pgrep", "-u", uid).status == 0


@needs_root
def test_uid_takes_that_users_processes(as_tally, background):
    uid = next(uid for uid in range(40000 + os.getpid() % 10000, 60000) if not has_process(uid))
    assert "has no running process" in as_tally("--uid", uid, "true", status=125).err
    *theirs, other = [background(WORKLOAD, "phases", 10, user=user, **PIPES)
                      for user in (uid, uid, 0)]
    for process in (*theirs, other):
        process.stdout.readline()
    recorder = background(TALLY, "record", "-q", "-u", uid, "-e", GETPPID, "-o", as_tally.data)
    wait_until(as_tally.data.exists, "the recording has begun")
    for process in (other, *theirs):
        process.communicate(b"x")
    assert recorder.wait() == 0
    assert sorted(map(int, as_tally.perf("script", "-G", "-F", "pid").split())) == sorted(
        10 * [process.pid for process in theirs])


def test_dry_run_does_nothing(as_tally):
    as_tally("--dry-run", "touch", "ran")
    assert not list(as_tally.scratch.iterdir())
    assert "unknown event" in as_tally("--dry-run", "-e", "cylces", status=125).err
    assert "needs --switch" in as_tally("--dry-run", "--switch-max-files", 2, status=125).err


@pytest.mark.parametrize("options, words", [
    ("-z=23", "from 0 to 22"), ("-m 1,2", "-m takes"), ("--synth some", "not 'some'"),
    ("--uid no-such-user", "has no user 'no-such-user'"), ("--uid 1 -a", "two targets"),
    ("-e cs/max-stack=0/", "from 1 to"), ("-e cs/call-graph=up/", "dwarf, fp, lbr or no"),
    ("-e cs/call-graph=fp/,faults/call-graph=dwarf/", "in the same way"),
    ("--strict-freq -F 2000000 -e cpu-clock", "cannot be sampled more than"),
    ("--sampler pause --switch-events", "pausing cannot serve --switch-events"),
    ("--alloc -s", "--stat cannot work")])
def test_what_cannot_work_is_refused(as_tally, options, words):
    assert words in as_tally(*options.split(), "touch", "ran", status=125).err
    assert not (as_tally.scratch / "ran").exists()


def test_only_sampling_takes_the_terms_for_stacks():
    assert "only record and top" in tally("stat", "-e", "cs/max-stack=2/", "true").err
