"""stat and list through a link named perf, read as perf's clients read them."""
import os
import re

import pytest

from machines.sysfs import SOFTWARE, Sysfs
from support import (CPUS, TALLY, WORKLOAD, needs_no_pmu, needs_paranoid_2, needs_root,
                     needs_two_cpus, run, strict_json, tally)

FAULTS = (WORKLOAD, "faults", 1000)


@pytest.fixture
def perf(scratch):
    (scratch / "perf").symlink_to(TALLY)
    return lambda *argv, **options: run(scratch / "perf", *argv, cwd=scratch, **options)


def shape(text):
    """The lines, without their figures, their rates' prefixes, their spreads and their spacing."""
    return [" ".join(re.sub(r"\( \+-.*|[\d.]+|[KMG](?=/sec)", "", line).split())
            for line in text.strip().splitlines()]


@needs_root
@needs_no_pmu
@pytest.mark.parametrize("options", [[], ["-x,"], ["-r", 2], ["-I", 60000], ["-dd"]], ids=str)
def test_the_lines_are_perf_s(perf, options):
    events = ["-e", "task-clock,faults,cycles"] if "-r" in options else []
    ours, theirs = (shape(start("stat", *events, *options, *FAULTS).err)
                    for start in (perf, lambda *argv: run("/usr/bin/perf", *argv)))
    assert ours == theirs


def test_jmh_s_perfnorm_gets_each_interval_and_nothing_else(perf):
    result = perf("stat", "--log-fd", 2, "--field-separator", ",", "--event",
                  "cycles,instructions,page-faults", "-I", 100, *FAULTS)
    rows = [line.split(",") for line in result.err.splitlines()]
    assert result.status == 0 and all(len(row) == 8 and float(row[0]) for row in rows)
    assert 1000 <= sum(int(row[1]) for row in rows if row[3].startswith("page-faults")) < 1200


def test_jmh_s_perf_finds_the_heading_after_a_delay(perf):
    result = perf("stat", "--log-fd", 2, *["--detailed"] * 3, "--delay", 1, "echo", 1)
    assert (result.status, result.out) == (0, "1\n")
    assert " Performance counter stats for 'echo 1':\n\n" in result.err
    assert len([line for line in result.err.splitlines() if " instructions" in line]) == 1


@needs_no_pmu
@pytest.mark.parametrize("form, first", [([], "# started on "), (["-x,"], "# started on "),
                                         (["-j"], '{"counter-value" : "<not supported>"')])
def test_a_file_has_perf_s_start_and_the_notes_go_to_stderr(perf, scratch, form, first):
    result = perf("stat", *form, "-o", "counts", "-e", "cycles", "true")
    text = (scratch / "counts").read_text()
    assert text.startswith(first) and text.count("cycles") == 1
    assert result.err.startswith("tally: cycles: not supported: ")


@needs_no_pmu
def test_a_terminal_gets_the_reason_for_an_absence(scratch, perf):
    reader, terminal = os.openpty()
    run("sh", "-c", f"./perf stat -e cycles true 2>{os.ttyname(terminal)}", cwd=scratch)
    assert b"cycles: not supported: " in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)


def test_a_note_that_no_row_tells_is_kept(perf):
    result = perf("stat", "-r", 2, "-e", "faults", "false")
    assert result.status == 1 and "2 of 2 runs failed" in result.err


def test_an_estimate_that_ran_all_the_time_is_marked(perf):
    result = perf("stat", "-j", "-I", 60000, "-e", "user_time,faults", "true")
    ticks, faults = map(strict_json, result.err.splitlines())
    assert ticks["state"] == "estimated" and "state" not in faults


def test_a_metric_follows_a_mark(perf):
    result = perf("stat", "--metric", "twice=2*faults", *FAULTS)
    faults = int(re.search(r"(\d+) +faults", result.err)[1])
    assert float(re.search(r"^ +# +([\d.]+) +twice", result.err, re.M)[1]) == 2 * faults


@pytest.mark.parametrize("argv, status", [
    (["-e", "cylces", "true"], 129), (["--bogus"], 129), (["no-such-program"], 255),
    (["sh", "-c", "exit 3"], 3), (["sh", "-c", "kill -9 $$"], 137)])
def test_statuses(perf, argv, status):
    assert perf("stat", *argv).status == status


@needs_paranoid_2
def test_a_user_who_may_count_nothing_learns_it_from_the_status(perf):
    result = perf("stat", "-e", "migrations", "echo", "ran", nobody=True)
    assert (result.status, result.out) == (255, "") and "not permitted: " in result.err


def test_stalls_are_default_events_where_the_cpu_has_them(perf, scratch):
    sysfs = Sysfs(scratch / "sys")
    sysfs.pmu("cpu", SOFTWARE, {"events/stalled-cycles-frontend": "event=2"})
    shown = perf("stat", "-x,", "true", env=sysfs.env).err
    assert "stalled-cycles-frontend" in shown and "stalled-cycles-backend" not in shown
    assert "stalled" not in sysfs.tally("stat", "-x,", "true").err


@needs_two_cpus
@pytest.mark.parametrize("option, label, cpus", [
    ("--per-cluster", "S0-D0-CLS5", 1), ("--per-cache", f"S0-D0-L3-ID{CPUS[0]}", 2),
    ("--per-cache=l2", f"S0-D0-L2-ID{CPUS[-1]}", 1), ("--per-cache=L4", "S0-D0-L0-ID-1", None)])
def test_clusters_and_caches(scratch, option, label, cpus):
    sysfs = Sysfs(scratch / "sys")
    first, last = CPUS[0], CPUS[-1]
    sysfs.write(f"devices/system/cpu/cpu{last}/topology/cluster_id", 5)
    for cpu in first, last:
        for index, (level, sharing) in enumerate([(2, cpu), (3, f"{first},{last}")]):
            sysfs.write(f"devices/system/cpu/cpu{cpu}/cache/index{index}/level", level)
            sysfs.write(f"devices/system/cpu/cpu{cpu}/cache/index{index}/shared_cpu_list", sharing)
    result = sysfs.tally("stat", "-x,", "-e", "faults:u", option, "taskset", "-c", last, *FAULTS)
    (row,) = [row for row in result.rows() if int(row[2]) >= 1000]
    assert row[0] == label and cpus in (None, int(row[1]))


def test_cputype_keeps_one_kind_of_core_and_names_it(scratch):
    sysfs = Sysfs(scratch / "sys", "intel-hybrid")
    events = sysfs.explain("--cputype", "atom", "-e", "instructions:u,cs")["events"]
    assert [(event["event"], [opened["pmu"] for opened in event["opens"]]) for event in events
            if not event.get("added")] == [("cpu_atom/instructions/u", ["cpu_atom"]),
                                           ("cs", ["software"])]
    for argv, words in [(["--cputype", "big"], "no kind of core named 'big'"),
                        (["--cputype", "atom", "-M", "ipc"], "cannot be combined")]:
        assert words in sysfs.tally("explain", *argv, "true").err


def test_list_is_in_perf_s_layout(perf):
    lines = perf("list", "sw").out.splitlines()
    assert f"  {'page-faults OR faults':50} [Software event]" in lines
    assert all(line.endswith("[Software event]") for line in lines)
    (clock,) = strict_json(perf("list", "-j", "task-clock").out)
    assert (clock["EventName"], clock["EventType"]) == ("task-clock", "Software event")


@needs_no_pmu
def test_raw_dump_has_only_what_the_machine_counts(scratch):
    assert tally("list", "--raw-dump", "hw").out == "\n"
    assert tally("list", "--raw-dump", "metrics", "-o", scratch / "names").out == ""
    names = (scratch / "names").read_text().split()
    assert "cpus_utilized" in names and "ipc" not in names
    assert tally("list", "--raw-dump", "tool").out == "duration_time user_time system_time \n"
