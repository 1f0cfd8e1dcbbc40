"""tally_region_*, their report, and `tally stat --regions`."""
import pathlib
import re
import shlex
from errno import EINVAL, ENAMETOOLONG, ENOENT, EOVERFLOW

import pytest

from faults.injection import Fault, injected
from steps import STEPS, Faults, steps
from support import (CPUS, GETPPID, TALLY, needs_no_pmu, needs_paranoid_2, needs_root, stat,
                     strict_json, tally)

SCHEMA_1 = pathlib.Path(__file__).with_name("regions-schema-1.json")
HOSTILE = b'a"b\\c\n\x1b[31m\xc2\x9b\xff%s%n'


class Report:
    def __init__(self, doc, lines=None):
        self.doc, self.lines = doc, lines
        self.regions = {region["name"]: region for region in doc["regions"]}
        self.calls = {name: region["calls"] for name, region in self.regions.items()}
        self.notes = "\n".join(doc["notes"])

    def figures(self, name, *keys):
        counter = self.regions[name]["counters"][0]
        return [counter[key] for key in keys] if keys else counter["value"]


def load(path, lines=None):
    return Report(strict_json(path.read_text()), lines)


@pytest.fixture
def report(scratch):
    def run_and_load(script, failures=(), events="page-faults", **options):
        env = {"TALLY_EVENTS": events, "TALLY_OUTPUT": str(scratch / "out")}
        return load(scratch / "out", steps(script, failures, env=env, **options))

    return run_and_load


def test_calls_totals_and_extremes(report):
    got = report("begin=a touch=1000 end=a touch=900 begin=a touch=3000 end=a "
                 "begin=a touch=2000 end=a")
    assert (got.doc["schema"], got.calls, got.lines.err) == (1, {"a": 3}, "")
    assert got.figures("a", "value", "exclusive", "min", "max", "state") == [
        Faults(6000), Faults(6000), Faults(1000), Faults(3000), "counted"]


@pytest.mark.parametrize("events", ["page-faults", "page-faults,task-clock,duration_time",
                                    "page-faults,user_time"])
def test_nested_regions_are_inclusive_and_exclusive(report, events):
    got = report("repeat=2 [ begin=a touch=500 repeat=2 [ begin=b touch=1000 begin=c touch=400 "
                 "end=c end=b ] end=a ]", events=events)
    assert got.calls == {"a": 2, "b": 4, "c": 4}
    assert [got.figures(name, "value", "exclusive") for name in "abc"] == [
        [Faults(6600), Faults(1000)], [Faults(5600), Faults(4000)], [Faults(1600), Faults(1600)]]


def test_recursion_is_not_counted_twice(report):
    got = report("repeat=100 [ begin=a touch=10 ] repeat=100 [ end=a ]")
    assert got.calls == {"a": 100}
    assert got.figures("a", "value", "exclusive", "min", "max") == [
        Faults(1000), Faults(1000), Faults(10), Faults(1000)]


@pytest.mark.unsanitized
def test_open_regions_are_not_charged_for_new_names(report):
    inner = " ".join(f"begin={n:01000} end={n:01000}" for n in range(100))
    got = report(f"begin=outer {inner} end=outer")
    assert len(got.calls) == 101 and got.figures("outer") == 0


def test_a_mismatched_end_changes_nothing(report):
    got = report("end=a begin=a begin=b touch=1000 end=a end=c end=NULL begin=NULL touch=1000 "
                 "end=b end=a end=a", [("end", EINVAL)] * 4 + [("begin", EINVAL), ("end", EINVAL)])
    assert got.calls == {"a": 1, "b": 1}
    assert got.figures("a") == Faults(2000) and got.figures("b") == Faults(2000)
    assert "did not name the innermost open region" in got.notes


def test_a_region_cannot_be_ended_by_another_thread(report):
    assert report("begin=a threads=1 [ end=a ] end=a", [("end", EINVAL)]).calls == {"a": 1}


def test_an_unfinished_call_is_left_out_and_noted(report):
    got = report("begin=a begin=b end=b")
    assert got.calls == {"b": 1} and "1 call had begun and not ended" in got.notes


def test_limits_are_errors(report):
    got = report(f"begin={'x' * 1025} repeat=1025 [ begin=a ] repeat=1024 [ end=a ]",
                 [("begin", ENAMETOOLONG), ("begin", EOVERFLOW)])
    assert got.calls == {"a": 1024}


def test_eight_threads_on_one_cpu_keep_their_own_counts(report):
    got = report(f"pin={CPUS[0]} threads=8 [ comm=worker repeat=10 [ begin=outer touch=100 yield "
                 "begin=inner yield touch=200 end=inner end=outer ] ]")
    assert got.calls == {"outer": 80, "inner": 80}
    threads = got.regions["outer"]["threads"]
    assert len({thread["tid"] for thread in threads}) == 8
    for thread in threads:
        counter = thread["counters"][0]
        assert (thread["comm"], thread["calls"], counter["value"], counter["exclusive"]) == (
            "worker", 10, Faults(3000), Faults(1000))
    assert got.figures("outer") == sum(thread["counters"][0]["value"] for thread in threads)


def test_threads_are_not_pinned(report):
    assert report("begin=a allowed end=a").lines.numbers("allowed") == [len(CPUS)]


def test_threads_that_end_keep_their_counts_and_give_back_their_descriptors(report):
    got = report("descriptors repeat=1100 [ threads=1 [ begin=a touch=5 end=a ] ] descriptors")
    assert got.calls == {"a": 1100} and got.figures("a", "min") == [5]
    assert len(set(got.lines.numbers("descriptors"))) == 1
    *named, rest = got.regions["a"]["threads"]
    assert (len(named), rest["tid"], rest["calls"]) == (1024, 0, 76)


@pytest.mark.unsanitized
@pytest.mark.parametrize("work, warm, more", [("begin=a begin=b end=b end=a", 1, 200000),
                                              ("threads=1 [ begin=a end=a ]", 1100, 1000)])
def test_memory_does_not_grow(report, work, warm, more):
    got = report(f"repeat={warm} [ {work} ] heap repeat={more} [ {work} ] heap")
    before, after = got.lines.numbers("heap")
    assert got.calls["a"] == warm + more and 0 < after <= before


def test_a_forked_child_reports_only_its_own_work(report, scratch):
    got = report("spawn [ begin=other end=other post=1 await=0 ] await=1 begin=a touch=1000 "
                 "fork [ end=a begin=b touch=2000 end=b ] fork [ touch=1 ] end=a post=0 join",
                 [("end", EINVAL)])
    assert got.calls == {"other": 1, "a": 1} and got.figures("a") == Faults(1000, 200)
    path, = scratch.glob("out.*")
    child = load(path)
    assert path.name == f"out.{child.doc['pid']}"
    assert child.calls == {"b": 1} and child.figures("b") == Faults(2000, 10)


def test_forks_and_reports_while_other_threads_work(report, scratch):
    # The gates keep the threads out of malloc(), whose lock a sanitizer leaves held after fork().
    got = report("spawn [ threads=3 [ begin=a end=a post=1 repeat=5000 [ begin=a touch=1 end=a ] "
                 "await=0 ] ] repeat=3 [ await=1 ] "
                 f"repeat=10 [ report={scratch}/now fork [ report={scratch}/child ] ] "
                 "repeat=3 [ post=0 ] join")
    assert got.calls == {"a": 15003} and 3 <= load(scratch / "now").calls["a"] <= 15003
    assert load(scratch / "child").calls == {}


def test_a_report_on_request_is_of_that_moment(report, scratch):
    got = report(f"begin=a touch=1000 end=a report={scratch}/early report={scratch}/no/such "
                 "begin=a touch=1000 end=a", [("report", ENOENT)])
    assert load(scratch / "early").figures("a") == Faults(1000)
    assert got.figures("a") == Faults(2000) and "no/such" in got.lines[0]["message"]


def test_the_cost_of_the_reads_is_stated(report):
    got = report("begin=a end=a", events="task-clock,page-faults")
    overhead = got.doc["region_overhead"]
    clock, faults = (counter["value"] for counter in overhead["counters"])
    assert overhead["pair_ns"] > 0 and clock > 0 and faults == 0


def test_without_an_output_there_is_a_table_on_stderr():
    text = steps("repeat=3 [ begin=parse touch=1000 end=parse ]",
                 env={"TALLY_EVENTS": "page-faults:u"}).err
    assert int(re.search(r"parse +3 +page-faults:u +(\d+)", text)[1]) == Faults(3000)
    assert "A begin and an end take" in text
    assert steps("touch=1").err == ""


def test_a_relative_output_stays_where_the_program_started(scratch):
    steps("begin=a end=a chdir=/proc", env={"TALLY_OUTPUT": "out-%p.json"}, cwd=scratch)
    path, = scratch.iterdir()
    assert path.name == f"out-{load(path).doc['pid']}.json"


@pytest.mark.parametrize("output", ["/dev/full", "/no/such/folder"])
def test_a_report_that_cannot_be_written_goes_to_stderr(output):
    text = steps("begin=parse end=parse", env={"TALLY_OUTPUT": output}).err
    assert "parse" in text and output in text


def test_hostile_names_stay_text(report):
    script = [b"comm=" + HOSTILE, b"begin=" + HOSTILE, b"end=" + HOSTILE, "begin=", "end="]
    got = report(script)
    assert got.calls == {HOSTILE.decode(errors="replace"): 1, "": 1}
    for text in (steps(script).err, tally("stat", "--regions", STEPS, *script).err):
        assert "%s%n" in text and not re.search("[\x1b\x9b]|c\n", text.replace("sec\n", ""))


@needs_no_pmu
def test_default_events_without_a_pmu_are_those_that_exist(report):
    counters = report("begin=a touch=1000 end=a", events="").regions["a"]["counters"]
    values = {counter["event"].split(":")[0]: counter["value"] for counter in counters}
    assert values["page-faults"] == Faults(1000) and values["task-clock"] > 0
    assert "cycles" not in values and None not in values.values()


@needs_no_pmu
def test_an_event_that_was_asked_for_and_is_missing_says_why(report):
    got = report("begin=a touch=1000 end=a", events="cycles,page-faults")
    cycles, faults = got.regions["a"]["counters"]
    assert (cycles["state"], cycles["value"]) == ("not-supported", None) and cycles["reason"]
    assert faults["value"] == Faults(1000)


@pytest.mark.parametrize("events, code, words", [("page-fautls", ENOENT, "page-faults"),
                                                 ("{cs", EINVAL, "TALLY_EVENTS")])
def test_bad_events_fail_every_call_and_are_reported_once(report, events, code, words):
    got = report("repeat=2 [ begin=a end=a ]", [("begin", code), ("end", EINVAL)] * 2, events)
    assert got.calls == {} and words in got.notes
    assert got.lines.err.count("TALLY_EVENTS") == 1


def test_events_that_can_no_longer_be_read_give_no_false_figure(report):
    got = report("begin=early touch=1000 end=early begin=across close_descriptors end=across "
                 "begin=late touch=1000 end=late")
    assert [got.figures(name) for name in ("early", "across", "late")] == [Faults(1000), None, None]


@needs_paranoid_2
def test_an_ordinary_user(report):
    got = report("begin=a touch=1000 sleep=1 end=a", events="page-faults,cs", nobody=True)
    assert [(counter["event"], counter["state"], counter["value"])
            for counter in got.regions["a"]["counters"]] == [
                ("page-faults:u", "counted", Faults(1000)), ("cs", "not-permitted", None)]


def stat_regions(script, *flags, **options):
    result = stat("--regions", *flags, STEPS, *shlex.split(script), **options)
    assert (result.status, result.out) == (0, "")
    return Report(result.doc), result


@pytest.mark.parametrize("nobody", [False, pytest.param(True, marks=needs_paranoid_2)])
def test_stat_sums_regions_over_threads_and_processes(scratch, nobody):
    work = "begin=a touch=1000 end=a"
    got, result = stat_regions(f"{work} threads=2 [ {work} ] fork [ {work} ]", "-e", "minor-faults",
                               env={"TMPDIR": str(scratch)}, nobody=nobody)
    (event, total), = result.values.items()
    assert got.calls == {"a": 4} and got.figures("a", "event", "value") == [event, Faults(4000, 10)]
    assert total > got.figures("a")
    assert len({thread["pid"] for thread in got.regions["a"]["threads"]}) == 2
    assert not list(scratch.iterdir())


@needs_root
def test_stat_passes_on_tracepoints_groups_and_names():
    got, _ = stat_regions("getppid begin=a repeat=50 [ getppid ] end=a", "-e",
                          f"{GETPPID},{{cs,faults}}:u,software/config=2,name=mine/")
    counters = got.regions["a"]["counters"]
    assert [counter["event"] for counter in counters] == [GETPPID, "cs:u", "faults:u", "mine"]
    assert counters[0]["value"] == 50


def test_stat_shows_regions_under_the_totals():
    text = tally("stat", "--regions", STEPS, "begin=parse", "end=parse").err
    assert text.index("page-faults") < text.index("Regions") < text.rindex("parse")
    assert text.count("A begin and an end take") == 1


def test_stat_says_when_there_is_no_region():
    assert "no region was reported" in stat("--regions", "true").notes


@pytest.mark.parametrize("nth", [1, 2, 3])
def test_stat_survives_a_listing_that_fails(nth):
    """The reports take two calls to list, and the third is for what is left in their folder."""
    run = injected(Fault("0 getdents64 ./tally", "EIO", nth).options(),
                   (TALLY, "stat", "--regions", "-e", "page-faults", STEPS, "begin=a", "end=a"))
    assert not run.files and "no region was reported" not in run.err
    assert ("Regions" in run.err, "cannot list" in run.err) == (nth > 1, nth < 3)


def stat_of_files(*commands):
    script = "; ".join(f'{command} >"${{TALLY_OUTPUT%/*}}/{pid}.json"'
                       for pid, command in enumerate(commands, 1))
    return Report(stat("--regions", "-e", "page-faults", "sh", "-c", script).doc)


def test_stat_goes_on_reading_schema_1():
    got = stat_of_files(f"cat {SCHEMA_1}", f"cat {SCHEMA_1}")
    assert got.calls == {"parse": 6, "lex": 2}
    assert got.figures("parse", "value", "exclusive", "min", "max") == [7000, 6000, 1000, 1500]


@pytest.mark.parametrize("damage", ["head -c 900", "sed s/page-faults/cs/",
                                    "sed 's/a\": 1/a\": 2/'"])
def test_stat_leaves_out_a_report_that_it_cannot_use(damage):
    got = stat_of_files(f"cat {SCHEMA_1}", f"{damage} {SCHEMA_1}")
    assert got.calls == {"parse": 3, "lex": 1} and "process 2 are left out" in got.notes
