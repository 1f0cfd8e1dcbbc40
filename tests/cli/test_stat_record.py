"""`stat record` and `stat report`, with each other and with perf."""
import random
import re
import subprocess

import pytest

from machines.sysfs import Sysfs
from support import (CPUS, GETPPID, ROOT, TALLY, WORKLOAD, needs_no_pmu, needs_paranoid_2,
                     needs_root, needs_two_cpus, run, tally)

PERF = "/usr/bin/perf"
KEPT = ROOT / "tests/formats/counts-1.data"
FAULTS = (WORKLOAD, "faults", 1000)


def faults_in(text):
    """The sum of the table's rows of page faults."""
    return sum(map(int, re.findall(r"(\d+) +page-faults", text)))


@pytest.mark.parametrize("form", ["-x,", "-j"])
@pytest.mark.parametrize("options", [
    [], ["-I", 20, "--summary"], ["-A"], ["-A", "-I", 20], ["--per-core"], ["--per-cache"],
    ["--per-thread"], ["--per-process", "-A"], ["-D", 60000], ["--all-user", "-dd"],
], ids=lambda options: " ".join(map(str, options)))
def test_the_report_is_what_the_count_showed(scratch, form, options):
    events = "task-clock,page-faults,cycles,duration_time,user_time"
    live = tally("stat", form, "-o", "live", "record", "-e", events, *options, "sh", "-c",
                 f"{WORKLOAD} faults 1000; sleep 0.05", cwd=scratch)
    again = tally("stat", "report", form, "-o", "again", *{"--summary"} & {*options}, cwd=scratch)
    assert (live.status, again.status) == (0, 0)
    assert "page-faults" in (scratch / "live").read_text()
    assert (scratch / "again").read_text() == (scratch / "live").read_text()
    assert again.err == live.err


@needs_paranoid_2
def test_a_fallback_is_still_labelled(scratch):
    live = tally("stat", "record", "-e", "faults,cs,migrations", *FAULTS, cwd=scratch, nobody=True)
    again = tally("stat", "report", cwd=scratch)
    assert "faults:u" in again.err and "(from rusage)" in again.err
    assert "<not permitted>" in again.err
    assert set(again.err.splitlines()) <= set(live.err.splitlines())


@needs_root
@pytest.mark.parametrize("output", ["perf.data", "-"])
@pytest.mark.parametrize("writer, reader", [(TALLY, PERF), (PERF, TALLY)], ids=["ours", "perf's"])
def test_each_reads_what_the_other_wrote(scratch, writer, reader, output):
    argv = [writer, "stat", "record", "-e", "page-faults,task-clock", "-o", output, *FAULTS]
    stream = subprocess.run([*map(str, argv)], cwd=scratch, capture_output=True, check=True).stdout
    shown, own = (run(program, "stat", "report", "-i", output, input=stream, cwd=scratch)
                  for program in (reader, writer))
    assert 1000 <= faults_in(shown.err) == faults_in(own.err) < 1200
    assert len({re.search(r"[\d.]+ msec task-clock", text.err)[0] for text in (shown, own)}) == 1
    raw, theirs = (run(program, "script", "-i", output, input=stream, cwd=scratch).out
                   for program in (TALLY, PERF))
    assert raw == theirs and "page-faults" in raw


@needs_root
def test_perf_reads_a_tracepoint_s_count_and_each_cpu_s(scratch):
    tally("stat", "record", "-A", "-e", f"page-faults,{GETPPID}", *FAULTS, cwd=scratch)
    ours, theirs = (run(program, "stat", "report", cwd=scratch) for program in (TALLY, PERF))
    assert GETPPID in theirs.err and re.search(f"^CPU{CPUS[0]} ", theirs.err, re.M)
    assert 1000 <= faults_in(theirs.err) == faults_in(ours.err)


@needs_root
@needs_no_pmu
def test_perf_s_intervals_are_changes_and_its_absent_events_stay_absent(scratch):
    live = run(PERF, "stat", "record", "-o", "perf.data", "-I", 20, "-e", "page-faults,cycles",
               "sh", "-c", f"{WORKLOAD} faults 1000; sleep 0.1", cwd=scratch)
    rows = tally("stat", "report", "-x,", cwd=scratch).rows()
    assert sum(int(row[1]) for row in rows if row[3] == "page-faults") == faults_in(live.err)
    assert {row[1] for row in rows if row[3] == "cycles"} == {"<not supported>"}


@needs_two_cpus
def test_the_topology_is_the_recording_s(scratch):
    sysfs = Sysfs(scratch / "sys")
    sysfs.write(f"devices/system/cpu/cpu{CPUS[1]}/topology/physical_package_id", 7)
    sysfs.tally("stat", "record", "-A", "-e", "faults:u", "taskset", "-c", CPUS[1], *FAULTS,
                cwd=scratch)
    rows = tally("stat", "report", "--per-socket", "-x,", cwd=scratch).rows()
    assert [row[0] for row in rows] == ["S0", "S7"] and int(rows[1][2]) >= 1000


def test_version_1_is_read():
    rows = tally("stat", "report", "-i", KEPT, "--summary", "--per-socket", "-x,").rows()
    assert [row[3:6:2] for row in rows if row[0].strip() == "summary"] == [
        ["1049", "page-faults:u"], ["4.39", "task-clock"], ["<not supported>", "cycles"]]


def test_a_cut_recording_says_so_and_shows_only_whole_rounds(scratch):
    stream = subprocess.run([TALLY, "stat", "record", "-I", "20", "-e", "faults:u", "-o", "-",
                             "sleep", "0.1"], capture_output=True, check=True).stdout
    last_round = stream.rindex(bytes([77, 0, 0, 0, 0, 0, 24, 0]))
    whole, cut = (tally("stat", "report", "-x,", "-i", "-", input=part)
                  for part in (stream, stream[:last_round]))
    assert cut.rows() == whole.rows()[:-1]
    assert "is incomplete" in cut.err and "is incomplete" not in whole.err


@pytest.mark.parametrize("argv, words", [
    (["record", "-r", 2, "true"], "of one run"),
    (["record", "-I", 10, "--per-thread", "true"], "cannot store their intervals"),
    (["record", "no-such-program"], "not found"),
    (["record", "-o", "absent/x", "true"], "No such file"),
    (["report", "-A"], "does not have the counts of each CPU"),
    (["report", "-i", ROOT / "tests/formats/recording-1.data"], "has samples"),
    (["report", "-i", "/dev/null"], "is empty"),
    (["-e", "cs", "report"], "unknown option '-e'"),
    (["report", "perf.data"], "takes no argument"),
    (["--", "report"], "cannot run 'report'"),
])
def test_a_refusal_leaves_the_recording(scratch, argv, words):
    tally("stat", "record", "-e", "faults:u", "true", cwd=scratch)
    before = (scratch / "perf.data").read_bytes()
    result = tally("stat", *argv, cwd=scratch)
    assert result.status in (125, 127) and words in result.err
    assert [path.read_bytes() for path in scratch.iterdir()] == [before]


def test_damage_gives_counts_or_an_error():
    chance = random.Random(1)
    statuses = set()
    for _ in range(150):
        data = bytearray(KEPT.read_bytes())
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 27, 128, 255])
        result = tally("stat", "report", "-i", "-", "--summary",
                       *chance.choice([[], ["--per-core"], ["-j"]]), input=bytes(data))
        assert "\033" not in result.err
        statuses.add(result.status)
    assert statuses == {0, 125}


@pytest.mark.parametrize("name", ["record", "report"])
def test_a_program_of_that_name_is_still_counted(tmp_path, name):
    (tmp_path / name).symlink_to(WORKLOAD)
    result = tally("stat", "-e", "page-faults", name, *FAULTS[1:], cwd=tmp_path,
                   env={"PATH": str(tmp_path)})
    assert result.status == 0 and faults_in(result.err) > 1000, result.err
    assert not (tmp_path / "perf.data").exists()
