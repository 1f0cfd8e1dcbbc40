"""--switch-output, --max-size and --overwrite: each file stands alone, and no sample is lost."""
import collections
import pathlib
import re
import signal
import subprocess
import sys

import pytest

from naming import FAULTS, Named, build
from profiles import parse_folded, parse_perf_script
from support import (ROOT, TALLY, WORKLOAD, needs_bpf, program, run, strict_json, tally,
                     wait_until)

PROFILED = program("tests/profiled")
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
PAGES = 3000
# Rings that hold every sample, however late tally comes to them.
TOUCH = (*FAULTS, "-d", "-m", "4M", "--call-graph", "dwarf,1024", WORKLOAD, "faults", PAGES)


def record(scratch, *argv, status=0):
    result = tally("record", *argv, cwd=scratch)
    assert result.status == status, result.err
    return result


def finished(scratch):
    return sorted(path for path in scratch.iterdir() if re.fullmatch(r"perf\.data\.\d{16}",
                                                                     path.name))


def read(*argv):
    result = tally(*argv)
    assert result.status == 0 and "incomplete" not in result.err, result.err
    return result.out


def document(path):
    doc = strict_json(read("report", "-i", path, "--format", "json"))
    assert not doc["incomplete"]
    return doc


def perf(path, *argv):
    result = run("perf", *argv, "-f", "-i", path, env={"HOME": str(path.parent)})
    assert result.status == 0, result.err
    return result.out


def touched(path):
    """The pages that the workload's loop touched, in order."""
    rows = [line.split() for line in read("script", "-i", path, "-G", "-F", "addr,ip,sym")
            .splitlines()]
    return [int(row[0], 16) >> 12 for row in rows if row[-1] == "run_faults"]


def in_a_row(pages):
    return pages == list(range(pages[0], pages[0] + len(pages)))


class Prompted:
    """A recording of a program that says "ready" and waits for a byte, again and again."""

    def __init__(self, background, scratch, *argv):
        self.scratch, self.said = scratch, []
        self.process = background(TALLY, "record", "-q", *argv, cwd=scratch, **PIPES)
        self.wait()

    def wait(self):
        while (line := self.process.stdout.readline()) not in (b"ready\n", b"done\n"):
            assert line
            self.said.append(line.decode().strip())

    def step(self):
        self.process.stdin.write(b"x")
        self.wait()

    def switch(self):
        before = finished(self.scratch)
        self.process.send_signal(signal.SIGUSR2)
        wait_until(lambda: finished(self.scratch)[-1:] != before[-1:], "a file has been finished")

    def end(self):
        self.process.stdin.close()
        assert self.process.wait() == 0
        for path in self.said:
            if path.startswith("/tmp/perf-"):
                pathlib.Path(path).unlink(missing_ok=True)
        return finished(self.scratch)


@pytest.mark.parametrize("options", [("--switch-output=60K",), ("-z", "--switch-output=8K")],
                         ids=["plain", "compressed"])
def test_each_sample_is_in_one_file_that_both_tools_read_alone(scratch, options):
    result = record(scratch, *options, *TOUCH)
    files = finished(scratch)
    assert len(files) > 2 and not (scratch / "perf.data").exists()
    assert f"to {len(files)} files, the last {files[-1].name} ]" in result.err
    pages = [touched(path) for path in files]
    assert len(sum(pages, [])) == PAGES and in_a_row(sum(pages, []))
    for number, (path, own) in enumerate(zip(files, pages), 1):
        assert f"this is file {number} of" in "\n".join(document(path)["notes"])
        theirs = parse_perf_script(perf(path, "script", "--no-inline", "-F", "comm,ip,sym"))
        assert sum(count for stack, count in theirs.items() if stack[0] == "workload"
                   and stack[-2:] == ("main", "run_faults")) == len(own)


def test_a_later_file_has_the_mappings_of_data(scratch, background):
    recording = Prompted(background, scratch, "--switch-output", "-d", PROFILED, "prompted", 1)
    recording.switch()
    recording.switch()  # they are read from /proc, so the program must outlive the file's start
    assert "[stack]" in perf(recording.end()[1], "script", "--show-mmap-events")


def test_a_later_file_has_the_names_of_a_program_that_is_gone(scratch):
    copy = scratch / "copy"
    copy.write_bytes(pathlib.Path(WORKLOAD).read_bytes())
    copy.chmod(0o755)
    record(scratch, "--switch-output=60K", *(copy if word == WORKLOAD else word for word in TOUCH))
    copy.unlink()
    assert sum(len(touched(path)) for path in finished(scratch)) == PAGES


def test_only_the_latest_files_are_kept(scratch):
    (scratch / "perf.data.2001010100000000").write_text("another run's")
    record(scratch, "--switch-output=40K", "--switch-max-files", 2, *TOUCH)
    other, *files = finished(scratch)
    assert other.read_text() == "another run's" and len(files) == 2
    numbers = [int(re.search(r"this is file (\d+)", str(document(path)["notes"]))[1])
               for path in files]
    assert numbers[0] > 2 and numbers[1] == numbers[0] + 1


def test_a_switch_leaves_another_runs_file_of_the_same_name(scratch, background):
    recording = Prompted(background, scratch, "--switch-output", "--switch-max-files", 1, PROFILED,
                         "prompted", 1)
    wait_until((scratch / "perf.data").exists, "the file has its name")
    record(scratch, "true")
    others = (scratch / "perf.data").read_bytes()
    recording.switch()
    assert "this is file 1" in str(document(finished(scratch)[0])["notes"])
    assert len(recording.end()) == 1 and (scratch / "perf.data.old").read_bytes() == others


@pytest.fixture(scope="module")
def generating(tmp_path_factory):
    return build(tmp_path_factory.mktemp("generating") / "app", "-pthread",
                 source=ROOT / "tests/workloads/generating.c")


@pytest.mark.parametrize("options", [(), ("--overwrite",)], ids=["plain", "overwrite"])
def test_a_signal_cuts_at_its_moment_and_generated_code_keeps_its_names(
        scratch, background, generating, options):
    recording = Prompted(background, scratch, "--switch-output", *options, *FAULTS, generating,
                         "map", "10000000 100 parent's\n", "run", 0, 3, "prompt", "run", 0, 5,
                         "fork", "map", "10000100 100 child's\n", "run", 1, 1, "prompt",
                         "run", 0, 7, "run", 1, 2)
    recording.switch()
    recording.step()
    recording.switch()
    counts = [Named(path).samples for path in recording.end()]
    assert [(one.get("parent's"), one.get("child's")) for one in counts] == [
        (3, None), (5, 1), (7, 2)]


BUSY_PYTHON = """
import sys, time
def crunch():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        sum(range(1000))
print("ready", flush=True)
while sys.stdin.read(1):
    crunch()
    print("done", flush=True)
"""


@pytest.mark.parametrize("options", [
    pytest.param(("--sampler", "bpf"), marks=needs_bpf), ("--sampler", "pause"),
    pytest.param(("--overwrite", "--max-size", "8K"), marks=needs_bpf)], ids=" ".join)
def test_every_file_has_the_runtimes_frames(scratch, background, options):
    recording = Prompted(background, scratch, "--switch-output", *options, sys.executable, "-c",
                         BUSY_PYTHON)
    recording.step()
    recording.switch()
    recording.step()
    recording.switch()
    for path in recording.end()[:2]:
        assert any("crunch" in frame for stack in
                   parse_folded(read("report", "-i", path, "--format", "folded"))
                   for frame in stack)


@pytest.mark.parametrize("options, words", [
    ("--sampler perf", "Python's frames must be read at the instant"),
    ("--sampler pause --wall", "last piece before a switch is in the next file")])
def test_an_early_file_says_what_it_lacks(scratch, background, options, words):
    recording = Prompted(background, scratch, "--switch-output", *options.split(), sys.executable,
                         "-c", BUSY_PYTHON)
    recording.step()
    recording.switch()
    assert words in " ".join(document(recording.end()[0])["notes"])


def test_a_timer_ends_files_while_nothing_runs(scratch, background):
    recording = Prompted(background, scratch, "--switch-output=1s,signal", PROFILED, "prompted", 1)
    wait_until(lambda: finished(scratch), "the first second is over")
    assert "from 0.000 s to 1.000 s" in str(document(recording.end()[0])["notes"])


def test_a_wait_is_divided_at_the_cut(scratch, background):
    recording = Prompted(background, scratch, "--switch-output", "--wall", PROFILED, "prompted", 1)
    recording.switch()
    recording.switch()
    middle = recording.end()[1]
    since, until = map(float, re.search(r"from (\S+) s to (\S+) s",
                                        str(document(middle)["notes"])).groups())
    periods = read("script", "-i", middle, "-G", "-F", "period").split()
    assert sum(map(int, periods)) / 1e9 == pytest.approx(until - since, abs=0.02)
    answer = strict_json(read("why", "--input", middle, "--format", "json"))
    thread, = answer["threads"]
    assert thread["comm"] == "profiled"
    assert thread["blocked_ns"] + thread["runnable_ns"] > 0.9 * answer["elapsed_ns"] > 0


@pytest.mark.parametrize("options", [(), ("-z",), ("-o", "-")], ids=["plain", "-z", "pipe"])
def test_overwrite_keeps_the_last_samples_and_says_so(scratch, options):
    line = " ".join(map(str, (TALLY, "record", "--overwrite", "--max-size=64K", *options, *TOUCH)))
    result = run("sh", "-c", line + (" >perf.data" if "-" in options else ""), cwd=scratch)
    assert result.status == 0, result.err
    path = scratch / "perf.data"
    pages, doc = touched(path), document(path)
    assert 300 < len(pages) < PAGES / 3 and in_a_row(pages)
    assert path.stat().st_size < (64 + 16) << 10
    note, = [note for note in doc["notes"] if "holds only the last" in note]
    assert note in result.err and f"record: {doc['events'][0]['samples']} samples" in result.err
    # The program's start takes some hundred faults more.
    assert 0 < int(re.search(r"(\d+) earlier samples", note)[1]) + len(pages) - PAGES < 500
    assert collections.Counter(perf(path, "script", "-G", "-F", "comm,ip,sym").split())[
        "run_faults"] == len(pages)


def test_overwrite_claims_no_loss_where_all_fits(scratch):
    assert "holds only" not in record(scratch, "--overwrite", *TOUCH).err
    assert len(touched(scratch / "perf.data")) == PAGES


@pytest.mark.parametrize("options", [FAULTS, ("--wall",), ("--alloc", "-c", 1)], ids=str)
def test_max_size_ends_the_recording_and_its_command(scratch, options):
    result = record(scratch, "--max-size", "40K", *options, "sh", "-c",
                    "while :; do ls / >/dev/null; done", status=128 + signal.SIGTERM)
    assert "sh was sent SIGTERM" in result.err
    path = scratch / "perf.data"
    assert "reached --max-size" in result.err and "--max-size" in str(document(path)["notes"])
    assert 40 << 10 <= path.stat().st_size < 80 << 10


def test_a_switch_that_fails_keeps_the_file_and_lets_the_command_finish(scratch, background):
    folder = scratch / "out"
    folder.mkdir()
    process = background(TALLY, "record", "--switch-output", "-o", folder / "data", PROFILED,
                         "prompted", 1, stderr=subprocess.PIPE, **PIPES)
    process.stdout.readline()
    wait_until((folder / "data").exists, "the file has its name")
    moved = folder.rename(scratch / "moved") / "data"
    process.send_signal(signal.SIGUSR2)
    wait_until(lambda: b"this is file 1" in moved.read_bytes(), "the file has ended")
    out, err = process.communicate(b"x")
    assert (process.returncode, out) == (125, b"done\n") and b"No such file" in err
    assert document(moved)


def test_timestamp_filename_renames_the_one_file(scratch):
    result = record(scratch, "--timestamp-filename", "true")
    path, = scratch.iterdir()
    assert [path] == finished(scratch) and path.name in result.err and document(path)


@pytest.mark.parametrize("options, words", [
    ("--switch-output=5", "a size in B, K, M or G"), ("--switch-output=0s", "not '0s'"),
    ("--switch-output=99999999999m", "up to a year"), ("--max-size 10", "such as 100M"),
    ("--max-size 99999999999999999999G", "such as 100M"),
    ("--switch-max-files 2", "needs --switch-output"), ("--switch-output -o -", "is a pipe"),
    ("--switch-output --alloc", "cannot be combined with --switch-output"),
    ("--overwrite --alloc", "cannot be combined with --overwrite"),
    ("--overwrite --switch-output=1M", "by signal or by time")])
def test_what_cannot_work_is_refused_before_the_command_runs(scratch, options, words):
    assert words in record(scratch, *options.split(), "touch", "ran", status=125).err
    assert not list(scratch.iterdir())
