"""The shapes of stat's output, and names from outside staying text in each."""
import os
import pty
import re
import socket
import subprocess

import pytest

from support import (CPUS, ROOT, TALLY, WORKLOAD, needs_no_pmu, needs_root, run, stat, strict_json,
                     tally)

NAMES = [b"a,b", b'q"uote', b"new\nline", b"\x1b[31mred", b"bad\xff\xfe", b"=1+1", b"back\\slash",
         "café 世".encode(), b"\xc2\x9b2J"]


def has_control_characters(text):
    return re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text) is not None


def test_csv_has_perfs_fields():
    clock, faults, duration = tally("stat", "-x,", "-e", "task-clock,page-faults,duration_time",
                                    "true").err.splitlines()
    assert re.fullmatch(r"\d+\.\d\d,msec,task-clock,\d+,100\.00,\d\.\d{3},CPUs utilized", clock)
    assert re.fullmatch(r"\d+,,page-faults(:u)?,\d+,100\.00,\d+\.\d{3},[KMG]?/sec", faults)
    assert re.fullmatch(r"(\d+),ns,duration_time,\1,100\.00,,", duration)


@needs_no_pmu
def test_csv_of_an_unsupported_event():
    assert tally("stat", "-x,", "-e", "cycles", "true").err.splitlines()[-1] == (
        "<not supported>,,cycles,0,100.00,,")


@pytest.mark.parametrize("options, pattern", [
    (("-I", 60000), r" +\d\.\d{9},\d+,,minor-faults:u,\d+,100\.00,,"),
    (("-r", 2), r"\d+,,minor-faults:u,\d+\.\d\d%,\d+,100\.00,,"),
    (("-A",), r"CPU\d+,\d+,,minor-faults:u,\d+,100\.00,,"),
    (("--per-core",), r"S\d+-D\d+-C\d+,\d+,\d+,,minor-faults:u,\d+,100\.00,,"),
    (("--per-die",), r"S\d+-D\d+,\d+,\d+,,minor-faults:u,\d+,100\.00,,"),
    (("--per-socket",), r"S\d+,\d+,\d+,,minor-faults:u,\d+,100\.00,,"),
    (("--per-node",), r"N\d+,\d+,\d+,,minor-faults:u,\d+,100\.00,,"),
    (("--per-thread",), r"true-\d+,\d+,,minor-faults:u,\d+,100\.00,,"),
    (("--per-process",), r"true-\d+,\d+,,minor-faults:u,\d+,100\.00,,"),
    (("--per-thread", "-A"), r"true-\d+,CPU\d+,\d+,,minor-faults:u,\d+,100\.00,,")])
def test_leading_csv_fields(options, pattern):
    lines = tally("stat", "-x,", "-e", "minor-faults:u", *options, "true").err.splitlines()
    assert lines and all(re.fullmatch(pattern, line) for line in lines)


@pytest.mark.parametrize("option, separator", [("\\t", "\t"), (";", ";"), (" ", " "), (".", ".")])
def test_any_separator_gives_the_same_fields(option, separator):
    row, = tally("stat", "-x", option, "-e", "task-clock", "true").rows(separator)
    assert len(row) == 7 and row[6] == "CPUs utilized"


def test_json_lines_have_perfs_keys():
    line = tally("stat", "-j", "-r", 2, "-A", "-e", "faults:u", "true").err.splitlines()[0]
    assert re.fullmatch(
        r'{"cpu" : "\d+", "counter-value" : "\d+\.\d{6}", "unit" : "", "event" : "faults:u", '
        r'"variance" : \d+\.\d\d, "event-runtime" : \d+, "pcnt-running" : 100\.00, '
        r'"metric-value" : 0\.000000, "metric-unit" : ""}', line)


def test_notes_do_not_break_json_lines_on_stderr():
    row, = map(strict_json, tally("stat", "-j", "-e", "task-clock:u", "true").err.splitlines())
    assert "ignores the modifiers" in row["notes"]


def shape(value):
    if isinstance(value, dict):
        return {key: shape(member) for key, member in value.items()}
    if isinstance(value, list):
        return [shape(value[0])] if value else []
    return "number" if isinstance(value, (int, float)) else type(value).__name__


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) >= len(old) and all(map(holds, new, old))
    return new == old


def test_the_document_keeps_every_member_of_schema_1():
    kept = strict_json((ROOT / "tests/formats/stat-1.json").read_text())
    doc = stat("-e", "task-clock,faults:u", "echo", "a b").doc
    assert holds(shape(doc), shape(kept))
    assert (doc["schema"], doc["command"], doc["exit_status"]) == (1, ["echo", "a b"], 0)
    clock = doc["counters"][0]
    assert clock["value"] == pytest.approx(clock["raw"] / 1e6) and clock["unit"] == "msec"


def test_names_stay_text_in_csv():
    result = tally("stat", "--per-thread", "-x,", "-e", "faults:u", WORKLOAD, "named", *NAMES)
    assert not has_control_characters(result.err)
    assert {len(row) for row in result.rows()} == {8}
    assert {row[0].rsplit("-", 1)[0] for row in result.rows()} == {
        "workload", "a,b", 'q"uote', "new\nline", "\\x1b[31mred", "bad\\xff\\xfe", "'=1+1",
        "back\\slash", "café 世", "\\xc2\\x9b2J"}


@pytest.mark.parametrize("option", ["-j", "--format=json"])
def test_names_stay_text_in_json(option):
    text = tally("stat", "--per-thread", option, "-e", "faults:u", WORKLOAD, "named", *NAMES).err
    rows = map(strict_json, text.splitlines()) if option == "-j" else strict_json(text)["counters"]
    assert not has_control_characters(text)
    assert {row["thread"].rsplit("-", 1)[0] for row in rows} == {
        "workload", *(name.decode(errors="replace") for name in NAMES)}


@pytest.mark.parametrize("options", [(), ("-A",)])
def test_names_stay_text_for_people(options):
    text = tally("stat", "--per-thread", *options, "-e", "faults:u", WORKLOAD, "named", *NAMES).err
    assert not has_control_characters(text) and "new\\nline-" in text


def test_an_event_with_a_comma_is_one_field():
    event = "software/config=2,period=1/u"
    assert tally("stat", "-x,", "-e", event, "true").rows()[0][2] == event


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locale")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"], check=True)
    return {"LOCPATH": str(folder), "LC_ALL": "de_DE.UTF-8"}


def test_machine_formats_ignore_the_locale_and_the_workload_keeps_it(german):
    command = ("-e", "task-clock", "/usr/bin/printf", "%.1f", "2")
    result = tally("stat", "-x,", *command, env=german)
    assert result.out == "2,0" and re.match(r"\d+\.\d\d,msec,", result.err)
    assert stat(*command, env=german).values["task-clock"] > 0


@pytest.mark.unsanitized
def test_big_numbers_follow_the_locale(german):
    command = ("stat", "-B", "-e", "faults:u", WORKLOAD, "faults", 5000)
    assert re.search(r" 5\.\d{3} +faults", tally(*command, env=german).err)
    assert re.search(r" 5,\d{3} +faults", tally(*command).err)


def on_terminal(*argv, **env):
    master, terminal = pty.openpty()
    subprocess.run([TALLY, *argv], stderr=terminal, env={**os.environ, "TERM": "xterm", **env})
    os.close(terminal)
    with open(master, "rb", 0) as screen:
        return screen.read(65536).decode()


def test_colour_only_on_a_terminal_that_wants_it():
    assert "\x1b[" in on_terminal("stat", "true")
    assert "\x1b[" not in on_terminal("stat", "true", NO_COLOR="1")
    assert "\x1b[" not in on_terminal("stat", "-x,", "true")
    assert "\x1b[" not in tally("stat", "true").err


def test_the_table_is_aligned_and_has_perfs_lines():
    text = tally("stat", "-e", "task-clock,faults:u,minor-faults:u", "true").err
    rows = [line for line in text.splitlines() if " # " in line]
    assert len(rows) == 3 and len({row.index("#") for row in rows}) == 1
    assert re.match(r"[ \d.]{18} msec task-clock ", rows[0])
    assert " Performance counter stats for 'true':" in text
    assert re.search(r"^[ \d.]{18} seconds time elapsed$", text, re.M)


@needs_root
@pytest.mark.skipif(os.cpu_count() > 16, reason="tasks are numbered on up to 16 CPUs")
@pytest.mark.parametrize("argv, words", [
    (("-e", "cs", WORKLOAD, "threads", 4, 1), "workload and its 4 threads, user and kernel"),
    (("-e", "cs", WORKLOAD, "processes", 3, 1), "workload and its 3 child processes, user and"),
    (("-e", "faults:u", "true"), "true in its one thread, user only"),
    (("-i", "-e", "faults:k", "true"), "first thread of true, and nothing that it starts, kernel")])
def test_the_heading_says_what_was_counted(argv, words):
    assert words in tally("stat", *argv).err.splitlines()[1]


def test_output_to_a_file_holds_only_rows(scratch):
    path = scratch / "out.csv"
    path.write_text("old\n" * 1000)
    command = ("-x,", "-o", path, "-e", "task-clock:u", "true")
    assert "ignores the modifiers" in tally("stat", *command).err
    tally("stat", "--append", *command)
    assert [line.split(",")[2] for line in path.read_text().splitlines()] == ["task-clock:u"] * 2


def test_log_fd():
    result = tally("stat", "-x,", "--log-fd", 1, "-e", "task-clock", "true")
    assert ",task-clock," in result.out and result.err == ""


def test_patterns_in_the_file_name(scratch):
    result = tally("stat", "-o", scratch / "%h-%r-%p-%%", "sh", "-c", "echo $PPID",
                   env={"SLURM_PROCID": "12"})
    assert os.listdir(scratch) == [f"{socket.gethostname()}-12-{result.out.strip()}-%"]


@pytest.mark.parametrize("options", [(), ("-x,",), ("--format", "json"), ("-I", 60000)])
def test_a_full_disk_puts_the_counts_on_stderr(options):
    result = tally("stat", "-o", "/dev/full", *options, "-e", "task-clock", "true")
    assert result.status == 125
    assert "task-clock" in result.err and "No space left on device" in result.err


def test_a_file_that_cannot_be_made_stops_the_run():
    result = tally("stat", "-o", "/no/such/folder/out", "echo", "ran")
    assert (result.status, result.out) == (125, "") and "/no/such/folder/out" in result.err


def test_a_command_that_does_not_exist_leaves_files_alone(scratch):
    (scratch / "old").write_text("earlier results")
    for name in ("old", "new"):
        assert tally("stat", "-o", scratch / name, "no-such-program").status == 127
    assert os.listdir(scratch) == ["old"] and (scratch / "old").read_text() == "earlier results"


def test_topology_rows_come_from_sysfs(scratch):
    files = {"online": ",".join(map(str, CPUS))}
    for cpu in CPUS:
        files.update({f"cpu{cpu}/topology/physical_package_id": 7 - (cpu == CPUS[0]),
                      f"cpu{cpu}/topology/core_id": 3, f"cpu{cpu}/node2/x": ""})
    for name, text in files.items():
        path = scratch / "devices/system/cpu" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")

    def places(option):
        rows = run("taskset", "-c", CPUS[0], TALLY, "stat", "-x,", option, "-e", "faults:u", "true",
                   env={"SYSFS_PATH": str(scratch)}).rows()
        return [(row[0], int(row[1]), int(row[2]) > 0) for row in rows]

    others = [("S7-D0-C3", len(CPUS) - 1, False)] if len(CPUS) > 1 else []
    assert places("--per-core") == [("S6-D0-C3", 1, True)] + others
    assert places("--per-node") == [("N2", len(CPUS), True)]
