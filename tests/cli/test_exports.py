"""The pprof and firefox formats, on recordings in which every figure is exact."""
import collections
import re
import shutil

import pytest

import drawn
from drawn import MS
from profiles import parse_folded
from support import ROOT, run, strict_json, tally

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="needs Go, for its pprof")
needs_profiler = pytest.mark.skipif(
    not shutil.which("profiler-cli"), reason="needs npm's @firefox-devtools/profiler-cli")

PHASES = {("app", "main", "parse", "copy"): 400, ("app", "main", "parse"): 100,
          ("app", "main", "solve", "solve", "solve", "copy"): 200,
          ("app", "main", "solve", "sys_read"): 100, ("writer", "start", "store"): 200}
WALL = {("app", "main", "work"): 100, ("app", "[cut]", "deep"): 100,
        ("app", "main", "nap", "sys_sleep", "[waiting]"): 600,
        ("app", "main", "work", "[preempted]"): 200}
FAULTS = ("app", "main", "parse", "grow")


@pytest.fixture
def export(scratch):
    def write(form, recording, *options):
        if isinstance(recording, drawn.Recording):
            recording = recording.save(scratch / "in.data")
        result = tally("report", "-i", recording, "--format", form, "-o", scratch / form, *options)
        assert result.status == 0, result.err
        return scratch / form

    return write


def pprof(path, *options):
    result = run("go", "tool", "pprof", *options, path, env={"HOME": str(path.parent)})
    assert result.status == 0 and result.err == "", result.err
    return result.out


def traces(path, *options):
    """Each stack under its thread's name, with its value."""
    stacks = collections.Counter()
    for trace in re.split(r"-+\+-+\n", pprof(path, "-traces", *options))[1:-1]:
        thread, value, frames = re.search(r"(?s)thread:  (.*?)\n *(\d+)\w* +(.*)", trace).groups()
        stacks[(thread, *map(str.strip, reversed(frames.splitlines())))] += int(value)
    return +stacks


@needs_go
def test_pprof_reads_each_event_with_its_samples_and_its_period(export):
    path = export("pprof", drawn.phases())
    assert traces(path, "-unit=ms") == traces(path, "-sample_index=samples") == PHASES
    assert traces(path, "-sample_index=page-faults") == {FAULTS: 100}
    assert traces(path, "-sample_index=page-faults_samples") == {FAULTS: 4}
    assert traces(path, "-unit=ms", "-tagfocus=tid=^101$") == {("writer", "start", "store"): 200}
    raw = pprof(path, "-raw")
    assert "PeriodType: cpu-clock nanoseconds\nPeriod: 1000000\n" in raw and "/no/such/app" in raw


@needs_go
def test_pprof_shows_the_chosen_event_first(export):
    assert traces(export("pprof", drawn.phases(), "-e", "page-faults")) == {FAULTS: 100}


@needs_go
def test_pprof_has_wall_time_as_one_value_and_the_notes_as_comments(export):
    path = export("pprof", drawn.wall().note("mind the gap"))
    assert traces(path, "-unit=ms") == WALL
    assert "mind the gap" in pprof(path, "-comments")


@needs_go
def test_pprof_agrees_with_folded_on_a_real_recording(export):
    kept = ROOT / "tests/formats/recording-1.data"
    assert traces(export("pprof", kept), "-unit=ns") == parse_folded(
        kept.with_suffix(".folded").read_text())


@needs_go
def test_pprof_names_stay_text(export):
    recording = drawn.Recording()
    for name in drawn.HOSTILE:
        recording.add([name])
    assert {leaf for _, leaf in traces(export("pprof", recording))} == set(drawn.HOSTILE.values())


@needs_go
def test_pprof_reads_a_recording_with_no_samples(export):
    assert traces(export("pprof", drawn.Recording())) == {}


# For version 48 of the processed format: each table's columns, and the table that each points into.
TABLES = {
    "samples": {"stack": "stackTable", "time": None, "weight": None},
    "stackTable": {"frame": "frameTable", "prefix": "stackTable", "category": "categories",
                   "subcategory": None},
    "frameTable": {"func": "funcTable", "category": "categories", "nativeSymbol": "nativeSymbols",
                   "implementation": "stringArray", "address": None, "inlineDepth": None,
                   "subcategory": None, "innerWindowID": None, "line": None, "column": None},
    "funcTable": {"name": "stringArray", "fileName": "stringArray", "resource": "resourceTable",
                  "isJS": None, "relevantForJS": None, "lineNumber": None, "columnNumber": None},
    "resourceTable": {"lib": "libs", "name": "stringArray", "host": "stringArray", "type": None},
    "nativeSymbols": dict.fromkeys(["libIndex", "address", "name", "functionSize"]),
    "markers": dict.fromkeys(["data", "name", "startTime", "endTime", "phase", "category"]),
}


def firefox(path):
    """The document, once its tables are found whole."""
    doc = strict_json(path.read_text())
    assert doc["meta"]["preprocessedProfileVersion"] == 48 and doc["meta"]["interval"] > 0
    assert "grey" in [category["color"] for category in doc["meta"]["categories"]]
    assert len({thread["tid"] for thread in doc["threads"]}) == len(doc["threads"])
    for thread in doc["threads"]:
        sizes = {"categories": len(doc["meta"]["categories"]), "libs": len(doc["libs"]),
                 "stringArray": len(thread["stringArray"]),
                 **{table: thread[table]["length"] for table in TABLES}}
        for table, columns in TABLES.items():
            for column, target in columns.items():
                values, none = thread[table][column], -1 if column == "resource" else None
                assert len(values) == sizes[table]
                assert not target or all(0 <= at < sizes[target] for at in values if at != none)
        assert all(prefix is None or prefix < row
                   for row, prefix in enumerate(thread["stackTable"]["prefix"]))
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        assert isinstance(thread["pid"], str)
    return doc


def firefox_stacks(doc):
    stacks = collections.Counter()
    for thread in doc["threads"]:
        for row, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            names = []
            while row is not None:
                func = thread["frameTable"]["func"][thread["stackTable"]["frame"][row]]
                names.append(thread["stringArray"][thread["funcTable"]["name"][func]])
                row = thread["stackTable"]["prefix"][row]
            stacks[(thread["name"], *reversed(names))] += weight
    return stacks


def test_firefox_has_a_track_for_each_thread_and_event(export):
    doc = firefox(export("firefox", drawn.phases()))
    expected = {(f"{thread} (cpu-clock)", *frames): ms for (thread, *frames), ms in PHASES.items()}
    assert firefox_stacks(doc) == {**expected, ("app (page-faults)", *FAULTS[1:]): 100}
    app, writer, faults = doc["threads"]
    assert [track["isMainThread"] for track in doc["threads"]] == [True, False, False]
    assert doc["meta"]["initialVisibleThreads"] == [0, 1] and doc["meta"]["interval"] == 1
    assert writer["samples"]["time"] == list(range(800, 1000))
    assert (app["samples"]["weightType"], faults["samples"]["weightType"]) == (
        "tracing-ms", "samples")
    kinds = [doc["meta"]["categories"][index]["name"] for index in app["frameTable"]["category"]]
    assert collections.Counter(kinds) == {"User": 4, "Kernel": 1}


def test_firefox_weighs_wall_time_and_counts_only_part_of_it_as_cpu(export):
    doc = firefox(export("firefox", drawn.wall().note("mind the gap")))
    assert firefox_stacks(doc) == WALL
    assert sum(doc["threads"][0]["samples"]["threadCPUDelta"]) == 200 * MS
    assert doc["meta"]["sampleUnits"]["threadCPUDelta"] == "ns"
    assert "mind the gap" in [entry["value"] for entry in doc["meta"]["extra"][0]["entries"]]


def test_firefox_names_stay_text(export):
    recording = drawn.Recording()
    for name in drawn.HOSTILE:
        recording.add([name])
    stacks = firefox_stacks(firefox(export("firefox", recording)))
    assert {leaf for _, leaf in stacks} == set(drawn.HOSTILE.values())


def test_firefox_takes_a_recording_with_no_samples(export):
    assert firefox(export("firefox", drawn.Recording()))["threads"] == []


@needs_profiler
def test_the_firefox_profiler_finds_the_same_shares(export, scratch):
    def ask(*words):
        result = run("profiler-cli", *words, "--session", "test",
                     env={"PROFILER_CLI_SESSION_DIR": str(scratch / "sessions")})
        assert result.status == 0, result.out + result.err
        return result.out

    ask("load", export("firefox", drawn.wall()))
    try:
        tree = ask("thread", "samples-top-down")
    finally:
        ask("stop")
    assert "!main [total: 90.0%, self: 0.0%]" in tree
    assert "[waiting] [total: 60.0%, self: 60.0%]" in tree


INLINING = """static inline __attribute__((always_inline)) void spin(void) {
    for (volatile int i = 0; i < 100000000; i++) continue; }
int main(void) {
    spin(); }
"""


@needs_go
def test_inline_gives_both_formats_inlined_calls_and_source_lines(export, scratch):
    (scratch / "in.c").write_text(INLINING)
    assert run("cc", "-g", "-O1", "in.c", cwd=scratch).status == 0
    assert tally("record", "./a.out", cwd=scratch).status == 0
    path = export("pprof", scratch / "perf.data", "--inline")
    assert re.search(r"M=\d+ spin \S*in\.c:2 .*\n +main \S*in\.c:4 ", pprof(path, "-raw"))
    hottest, _ = traces(path, "-unit=ns").most_common(1)[0]
    assert hottest[-2:] == ("main", "spin (inline)") and hottest.count("main") == 1
    thread = firefox(export("firefox", scratch / "perf.data", "--inline"))["threads"][-1]
    names = [thread["stringArray"][name] for name in thread["funcTable"]["name"]]
    frames = zip(thread["frameTable"]["func"], thread["frameTable"]["line"])
    assert {(names[func], line) for func, line in frames} >= {("spin", 2), ("main", 4)}
