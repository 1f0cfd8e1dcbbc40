"""The threaded code under ThreadSanitizer, in the build of `make threaded`."""
import pytest

from long_recording import DAMAGED, FORMS
from naming import must
from profiles import parse_folded, share
from support import BUILD, WORKLOAD, needs_root, program, run, strict_json

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]
THREADED = BUILD / "threaded"
PROFILED = program("tests/profiled")


def under_tsan(path, *argv, **options):
    """run() fails on any sanitizer report. GCC 12's TSan needs address randomization off."""
    if not (THREADED / path).exists():
        pytest.skip("needs `make threaded`")
    result = run("setarch", "-R", THREADED / path, *argv, **options)
    assert result.status == 0, result.err
    return result


def test_the_sanitizer_is_in_the_build():
    under_tsan("tally", "--version")
    assert "__tsan_write8" in must("nm", THREADED / "tally")


@pytest.mark.parametrize("flags", [("-F", 5000), ("--wall",), ("-z", "-m", 16),
                                   ("--sampler", "pause", "--wall")])
def test_record(scratch, flags):
    line = f"{PROFILED} split 300 & {PROFILED} staircase 50 & {WORKLOAD} processes 40 1; wait"
    under_tsan("tally", "record", *flags, "sh", "-c", line, cwd=scratch)
    folded = under_tsan("tally", "report", "--format", "folded", cwd=scratch).out
    assert share(parse_folded(folded), "main", "split") > 0


def test_top():
    assert "work" in under_tsan("tally", "top", "-b", "-d", 0.1, PROFILED, "split", 500).out


@needs_root
def test_report_reads_the_kernels_names_in_a_thread(scratch):
    must("perf", "record", "-q", "-N", "-g", "-e", "cpu-clock", "-F", 10000, "-o", "perf.data",
         WORKLOAD, "calls", 1000000, cwd=scratch)
    traced = under_tsan("tally", "report", "--stdio", "--no-children", "-g", "none", cwd=scratch)
    assert "getppid" in traced.out and "syscall" in traced.out


@pytest.mark.parametrize("make", [FORMS["file"], FORMS["compressed"], FORMS["described midway"],
                                  DAMAGED["no size"][0]])
def test_reading_ahead_and_writing_behind(scratch, make):
    (scratch / "perf.data").write_bytes(make())
    for command in (["script"], ["report", "--stdio"]):
        assert "fifth" in under_tsan("tally", *command, cwd=scratch).out


def test_regions_from_many_threads_while_they_are_reported(scratch):
    script = ("spawn [ repeat=20 [ report=early yield ] ] repeat=3 [ threads=16 [ repeat=200 "
              "[ begin=a begin=b end=b end=a ] ] ] join")
    result = under_tsan("tests/library/steps", *script.split(), cwd=scratch,
                        env={"TALLY_OUTPUT": "out", "TALLY_EVENTS": "page-faults"})
    regions = strict_json((scratch / "out").read_text())["regions"]
    assert result.out == "" and [region["calls"] for region in regions] == [9600, 9600]


@pytest.mark.parametrize("target", [0, 1])
def test_one_set_of_counters_read_from_many_threads(target):
    script = f"target={target} open=faults,cs threads=8 [ repeat=200 [ touch=1 rising ] ] close"
    assert under_tsan("tests/library/steps", *script.split()).out == ""
