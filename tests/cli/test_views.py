"""The text of tally report, on recordings whose every sample is known."""
import struct

import pytest

from drawn import Recording
from support import TALLY, run, strict_json, tally
from synthetic import BASE, START, Synthetic


@pytest.fixture
def data(scratch):
    made = Synthetic().process().name(b"app", 10, 11).process(b"tool", 20)
    made.samples("main;half;work", 40).samples("main;half", 9).samples("main;fifth;work", 21)
    made.samples("main;split;split;split;work", 17, tid=11, cpu=1)
    return made.samples("main;fifth", 13, pid=20, cpu=1).write(scratch / "perf.data")


def report(data, *options):
    result = tally("report", "-i", data, *options)
    assert result.status == 0, result.err
    return result.out


def rows(text):
    return [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]


def after(text, heading):
    lines = text.splitlines()
    start = next(i for i, line in enumerate(lines) if heading in line) + 1
    return lines[start:lines.index("#", start)]


def test_the_table_and_the_tree(data):
    text = report(data)
    assert "100 samples of cpu-clock" in text and "0 lost" in text
    assert rows(text) == [[*figures.split(), "profiled", "[.]", name] for figures, name in (
        ("78.00% 78.00% 78", "work"), ("13.00% 34.00% 13", "fifth"), ("9.00% 49.00% 9", "half"),
        ("0.00% 100.00% 0", "main"), ("0.00% 17.00% 0", "split"))]
    assert after(text, "Call tree") == [
        "#  87.00%  thread app",
        "#  87.00%  main",
        "#  49.00%  |- half",
        "#  40.00%  |  work",
        "#  21.00%  |- fifth",
        "#  21.00%  |  work",
        "#  17.00%  `- split (3 deep)",
        "#  17.00%     work",
        "#  13.00%  thread tool",
        "#  13.00%  main",
        "#  13.00%  fifth"]


def test_a_piped_report_starts_with_the_answer_and_is_short(scratch):
    made = Recording()
    for number in range(200):
        made.add(["main", f"f{number}"], count=number + 1)
    data = made.save(scratch / "many")
    lines = report(data).splitlines()
    assert "samples of" in lines[0] and lines[2].split()[-1] == "f199"
    assert len(lines) <= 60 and len(rows("\n".join(lines))) == 20
    assert "# and 181 more, which --percent-limit 0 shows" in lines and "0 lost" in "".join(lines)
    assert len(rows(report(data, "--percent-limit", 0))) == 201
    report(data, "-o", scratch / "whole")
    assert len(rows((scratch / "whole").read_text())) == 201


def test_callers_and_callees(data):
    assert after(report(data, "--callers", "fifth"), "13.00% self, 34.00% total") == [
        "#  34.00%  fifth", "#  34.00%  main", "#  21.00%  |- thread app",
        "#  13.00%  `- thread tool"]
    assert after(report(data, "--callees", "split"), "Callees of split") == [
        "#  17.00%  split (3 deep)", "#  17.00%  work"]
    missing = tally("report", "-i", data, "--callers", "wrok")
    assert (missing.status, missing.out) == (125, "") and "did you mean 'work'" in missing.err


def test_a_limit_trims_the_table_and_the_tree(data):
    text = report(data, "--percent-limit", "40")
    assert [row[-1] for row in rows(text)] == ["work", "half", "main"]
    tree = after(text, "Call tree")
    assert [line.split()[-1] for line in tree] == ["app", "main", "half", "work"]


# Above any real pid: perf would look for the files in that process's mount namespace.
APP, TOOL = 5000010, 5000020


@pytest.mark.parametrize("options", [
    "", "--no-children", "-n -g none", "--no-children -g none --show-total-period",
    "--no-children -g caller", "--no-children -g fractal", "--no-children -g flat",
    "--no-children -g folded,0.5,caller,count", "--no-children -g graph,20,callee,period",
    "-s sym -g none", "-s dso,comm -g none --no-children", "-s pid -g none --no-children",
    "-s cpu,sym -g none --no-children", "-t , -n -g none", "--percent-limit 20 -g none",
    "--comms tool -g none", "--comms tool -g none --percentage relative", "-d profiled -g none",
    f"--pid {TOOL} -g none", "--time 100.010,100.050 -g none --no-children"])
def test_perfs_layout_is_perfs(scratch, options):
    made = Synthetic().process(b"app", APP).process(b"tool", TOOL)
    for stack, count, pid, cpu in (
            ("main;half;work", 40, APP, 0), ("main;half", 9, APP, 0),
            ("main;fifth;work", 21, APP, 0), ("main;split", 17, APP, 1),
            ("three_tenths;fifth", 12, TOOL, 1), ("three_tenths", 1, TOOL, 0)):
        made.samples(stack, count, pid=pid, cpu=cpu)
    path = made.write(scratch / "perf.data")
    perf = run("perf", "report", "-i", path, "--stdio", *options.split())

    def cells(text):
        return rows(text.replace(",", " , "))

    assert cells(report(path, "--stdio", *options.split())) == cells(perf.out) != []


def test_a_chosen_function_keeps_what_it_called(data):
    text = report(data, "--stdio", "-S", "half", "-g", "none")
    assert "# symbol: half" in text and rows(text) == [["49.00%", "9.00%", "app", "profiled"]]


def test_recursion_counts_once_in_a_total(data):
    assert ["17.00%", "0.00%", "[.]", "split"] in rows(report(data, "-s", "sym", "-g", "none"))


def test_threads_and_processes_are_told_apart(data):
    flat = ("--no-children", "-g", "none")
    assert rows(report(data, "-s", "tid", *flat)) == [
        ["70.00%", "10:app"], ["17.00%", "11:app"], ["13.00%", "20:tool"]]
    assert rows(report(data, "-s", "tgid", *flat)) == [["87.00%", "10"], ["13.00%", "20"]]


@pytest.mark.parametrize("options, samples", [
    ("--pid 10", 87), ("--tid 11,20", 30), ("-c tool", 13), ("-C 1", 30), ("-C 0-1 --tid 10", 70),
    ("-S half,fifth", 22), ("-d profiled", 100), ("-d libc.so.6", 0), ("--time 0%-50%", 50),
    ("--time 10%/1", 10), (f"--time ,{START / 1e9 + 0.0105}", 5)])
def test_filters(data, options, samples):
    doc = strict_json(report(data, "--format", "json", *options.split()))
    assert (doc["events"][0]["samples"], doc["filtered"]) == (samples, 100 - samples)


def test_each_event_has_its_view(scratch):
    made = Synthetic(("cpu-clock", "page-faults")).process().samples("work", 3)
    path = made.samples("half", 2, period=7, event=1).write(scratch / "f")
    assert [row[-1] for row in rows(report(path))] == ["work", "half"]
    assert report(path, "--format", "folded", "-e", "page-faults") == "app;half 14\n"
    assert "-e picks another" in tally("report", "-i", path, "--format", "folded").err
    assert "it has cpu-clock, page-faults" in tally("report", "-i", path, "-e", "cycles").err


def test_the_text_fits_a_terminal(scratch):
    made = Synthetic().process(b"x" * 15)
    names = ("half", "fifth", "split", "three_tenths", "work")
    for count, stack in enumerate(f"main;{a};{b};{c}" for a in names for b in names for c in names):
        made.samples(stack, 1 + count % 3)
    made.write(scratch / "perf.data")
    line = f"stty rows 24 cols 100; NO_COLOR=1 {TALLY} report --format text"
    lines = run("script", "-qec", line, "/dev/null", cwd=scratch).out.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 100
    assert len(after("\n".join(lines), "Call tree")) >= 7


def test_names_do_not_act_on_the_terminal(scratch):
    path = Synthetic().process(b"\x1b[2J\n;\xff").samples("work").write(scratch / "f")
    for options in ((), ("--stdio",), ("-s", "pid"), ("--callers", "work"), ("--format", "folded")):
        assert "\\x1b[2J\\n" in report(path, *options)


def test_the_header(scratch):
    tally("record", "true", cwd=scratch)
    header = report(scratch / "perf.data", "--header-only")
    assert "# hostname : " in header and "# cmdline : " in header and "samples of" not in header
    assert header in report(scratch / "perf.data", "--header")


@pytest.mark.parametrize("options, first", [
    ("-F overhead,sym", "78.00% [.] work"), ("-F overhead,sample -s comm", "87.00% 87 app"),
    ("-F overhead_children,overhead,period,sym", "100.00% 0.00% 0 [.] main"),
    ("-s comm -F overhead,sym", "78.00% app [.] work"),
    ("--no-children -s overhead,sym -v --no-group --skip-empty", "78.00% [.] work")])
def test_perfs_fields(data, options, first):
    assert rows(report(data, "-g", "none", *options.split()))[0] == first.split()


def test_max_stack_marks_what_it_cuts(data):
    assert report(data, "--format", "folded", "--max-stack", 2).splitlines() == [
        "app;[cut];fifth;work 21000", "app;[cut];half;work 40000", "app;[cut];split;work 17000",
        "app;main;half 9000", "tool;main;fifth 13000"]


def test_filters_that_leave_nothing_say_so(data):
    result = tally("report", "-i", data, "--format", "folded", "-S", "main")
    assert result.out == "" and "leave no sample" in result.err


def test_a_filter_takes_unnamed_code_as_it_is_shown(scratch):
    made = Synthetic().name(b"app", 10).map(10, "/gone").samples([BASE + 16], 3)
    path = made.samples([BASE + 32]).write(scratch / "perf.data")
    assert report(path, "--format", "folded", "-S", "gone+0x10") == "app;gone+0x10 3000\n"


def test_colour_on_request(data):
    assert "\x1b[" in report(data, "--stdio", "--stdio-color")
    assert "\x1b[" not in report(data, "--stdio", "--stdio-color", "never")


@pytest.mark.parametrize("options, words", [
    ("-F sym,nosuch", "cannot show"), ("--stdio-color red", "'red'"),
    ("-s nosuch", "no key 'nosuch'"), ("-s ,", "no key"), ("-g sideways", "'sideways'"),
    ("--percent-limit 101", "from 0 to 100"), ("--time 5,1", "--time"),
    ("--pid x", "id of a process"),
    ("-s sym --format json", "perf's layout"), ("--callers work --format svg", "only text"),
    ("--tui", "needs a terminal"), ("--symfs /no/such", "cannot read --symfs"),
    ("extra", "cannot read extra")])
def test_bad_options(data, options, words):
    result = tally("report", "-i", data, *options.split())
    assert (result.status, result.out) == (125, "") and words in result.err


def test_notes_that_differ_only_in_figures_become_one(scratch):
    def rank(number, share, seconds):
        made = Synthetic().note("the same in all").note(f"libx.so.{number % 2} has no names")
        made.note(f"app spent {share}% of 4 s waiting").note(f"{seconds} s have no stack")
        return made.process().samples("work").write(scratch / f"rank{number}")

    paths = rank(0, 60, "0.250"), rank(1, 9, "10.000"), rank(2, 100, "2.500")
    assert strict_json(report(*paths, "--format", "json"))["notes"] == [
        "the same in all", "libx.so.0 has no names",
        "in each of 3 recordings, app spent 9 to 100% of 4 s waiting",
        "in each of 3 recordings, 0.250 to 10.000 s have no stack", "libx.so.1 has no names"]


def test_a_merged_recording_without_times_keeps_its_samples(data, scratch):
    timeless = Synthetic().samples("work", 5, pid=30, time=0).write(scratch / "timeless")
    threads = strict_json(report(data, timeless, "--format", "firefox"))["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == 105


def test_merged_periods_do_not_wrap(scratch):
    made = Synthetic().process().samples("work", period=2**63 - 1)
    result = tally("report", *(made.write(scratch / name) for name in "abc"))
    assert result.status == 125 and "too large to add" in result.err


def test_a_picture_of_a_diff_against_a_recording_without_events(scratch):
    (scratch / "none").write_bytes(Synthetic(()).pipe())
    unnamed_event = Synthetic().raw(78, struct.pack("<QQ8x", 2, 1)).process().samples("work")
    result = tally("diff", "--format", "svg", scratch / "none", unnamed_event.write(scratch / "f"))
    assert result.status == 0 and "work (0 before" in result.out
