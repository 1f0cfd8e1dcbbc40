"""`tally explain`: the plan that stat would run."""
import os
import re
import resource

import pytest

from machines.sysfs import Sysfs, document
from support import TALLY, WORKLOAD, needs_paranoid_2, needs_root, run, stat, tally


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return Sysfs(tmp_path_factory.mktemp("sys"), "intel-server")


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    return Sysfs(tmp_path_factory.mktemp("sys"), "intel-hybrid")


def explain(*argv, **options):
    return document(tally("explain", "--format", "json", *argv, **options))


def groups(plan):
    """The groups, each as its leader and then its other members."""
    found = {}
    for event in plan["events"]:
        for opened in event["opens"]:
            if "group" in opened:
                members = found.setdefault(opened["group"], [])
                members.insert(0 if opened["leader"] else len(members),
                               f"{event['event']}@{opened['pmu']}")
    return list(found.values())


def test_it_runs_nothing_and_writes_nothing(scratch):
    result = tally("explain", "--pre", f"touch {scratch}/pre", "-o", scratch / "out", "touch",
                   scratch / "command")
    assert result.status == 0 and not list(scratch.iterdir())


@pytest.mark.unsanitized
def test_it_opens_nothing():
    """Under a filter that fails every perf_event_open, the plan is the same."""
    argv = ("explain", "-e", "page-faults,cs,cycles", "true")
    assert run(WORKLOAD, "deny", 1, TALLY, *argv).out == tally(*argv).out != ""


@pytest.mark.parametrize("argv, counted, duration_only", [
    ((), "true with all its threads and child processes", False),
    (("-i",), "the first thread of true", False),
    (("-a",), "every task on all 16 CPUs", True),
    (("-C", "1,3"), "every task on CPUs 1,3", True),
    pytest.param(("-p", os.getpid()), f"process {os.getpid()}", True, id="pid"),
    (("-e", "power/energy-pkg/"), "system-wide", True),
    (("-e", "power/energy-pkg/,cycles"), "true with all its threads", False),
])
def test_what_is_counted_and_what_only_sets_the_duration(server, argv, counted, duration_only):
    plan = server.explain(*argv)
    assert counted in plan["target"]
    assert ("true only sets the duration" in plan["duration"]) == duration_only


@needs_root
def test_an_uncore_event_is_system_wide_beside_a_task_event(server):
    uncore, core = server.explain("-e", "imc/cas_count_read/k,cycles:k")["events"]
    assert (uncore["event"], uncore["scope"]) == ("imc/cas_count_read/", "cpu")
    assert [(opened["cpus"], opened["exclude"]) for opened in uncore["opens"]] == [([0, 4], [])] * 4
    assert "cannot tell user from kernel" in uncore["note"]
    assert (core["event"], core["scope"]) == ("cycles:k", "task")
    assert not core["opens"][0]["per_cpu"]


@pytest.mark.parametrize("cpus, opened_on", [("0", [0]), ("1-3", [0]), ("5", [4]), ("2,6", [0, 4])])
def test_chosen_cpus_select_their_packages(server, cpus, opened_on):
    assert server.opens("power/energy-pkg/", "-C", cpus)[0]["cpus"] == opened_on


def test_a_generic_event_opens_on_each_kind_of_core(hybrid):
    plan = hybrid.explain("-a", "-e", "{cycles,instructions}")
    assert [(opened["pmu"], opened["cpus"]) for opened in plan["events"][0]["opens"]] == [
        ("cpu_core", list(range(8))), ("cpu_atom", list(range(8, 16)))]
    assert groups(plan) == [["cycles@cpu_core", "instructions@cpu_core"],
                            ["cycles@cpu_atom", "instructions@cpu_atom"]]


def test_a_core_pmu_outside_the_chosen_cpus_is_not_a_zero(hybrid):
    (event,) = hybrid.explain("-C", "0", "-e", "cpu_atom/cycles/")["events"]
    assert event["state"] == "not-supported" and "only on CPUs 8-15" in event["reason"]


@pytest.mark.parametrize("events", [
    "topdown-retiring,topdown-be-bound",
    "{topdown-retiring,topdown-be-bound}",
    "topdown-retiring,cycles,slots,topdown-be-bound",
    "{topdown-retiring,topdown-be-bound,slots}",
])
def test_top_down_events_join_a_group_led_by_slots(server, events):
    assert groups(server.explain("-e", events)) == [
        ["slots@cpu", "topdown-retiring@cpu", "topdown-be-bound@cpu"]]


def test_top_down_events_of_small_cores_need_no_slots(hybrid):
    assert groups(hybrid.explain("-e", "topdown-retiring")) == [
        ["slots@cpu_core", "topdown-retiring@cpu_core"]]


@pytest.mark.parametrize("raw, fields, equivalent, known_as", [
    ("r43003c", {"event": 0x3c, "umask": 0, "usr": 1, "os": 1, "int": 0, "en": 1},
     "cpu/event=0x3c/", "cpu-cycles"),
    ("r41412e", {"event": 0x2e, "umask": 0x41, "usr": 1, "os": 0, "int": 0, "en": 1},
     "cpu/event=0x2e,umask=0x41/u", "cache-misses"),
    ("r284010e", {"event": 0xe, "umask": 1, "edge": 1, "inv": 1, "cmask": 2},
     "cpu/event=0xe,umask=0x1,edge,inv,cmask=0x2/", None),
])
def test_a_raw_value_is_decoded(server, raw, fields, equivalent, known_as):
    decoded = server.opens(raw)[0]["decoded"]
    assert {name: int(value, 16) for name, value in decoded["fields"].items()} == fields
    assert (decoded["equivalent"], decoded["known_as"]) == (equivalent, known_as)
    control_bits = 0x530000
    assert int(server.opens(equivalent)[0]["config"], 16) == int(raw[1:], 16) & ~control_bits
    assert f"the equivalent event is {equivalent}" in server.tally("explain", "-e", raw, "ls").out


def test_amds_event_number_is_put_together_from_both_ranges(scratch):
    assert Sysfs(scratch, "amd-zen").opens("r1004300c7")[0]["decoded"]["fields"]["event"] == "0x1c7"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
def test_a_raw_value_is_decoded_without_a_pmu(scratch):
    assert Sysfs(scratch).opens("r43003c")[0]["decoded"]["equivalent"] == "cpu/event=0x3c/"


@needs_root
@pytest.mark.parametrize("count, multiplexed", [(2, False), (7, None), (40, True)])
def test_multiplexing_is_predicted_only_where_it_is_known(server, count, multiplexed):
    plan = server.explain("-e", ",".join(f"r1{number:02x}" for number in range(count)))
    assert [(pmu["counters_needed"], pmu["multiplexed"]) for pmu in plan["pmus"]] == [
        (count, multiplexed)]


@needs_root
@pytest.mark.parametrize("options", [(), ("-A",), ("-i",)])
def test_the_descriptors_are_those_that_stat_opens(options):
    argv = (*options, "-e", "page-faults,cs,task-clock", "sh", "-c", "ls -l /proc/$PPID/fd")
    assert explain(*argv)["descriptors"] == stat(*argv).out.count("[perf_event]") >= 3
    # A report in text also counts the tasks, which takes more.
    opened = tally("stat", *argv).out.count("[perf_event]")
    assert re.search(rf"Descriptors: +{opened}\b", tally("explain", *argv).out)


@needs_root
def test_too_many_descriptors_are_pointed_out(server):
    result = server.tally("explain", "-a", "-e", "cycles,instructions,cs", preexec_fn=lambda:
                          resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)))
    assert "48; the limit is 40, so that is too many" in result.out


@needs_paranoid_2
def test_an_ordinary_users_fallbacks_are_those_that_stat_takes():
    argv = ("-e", "page-faults,cs,cpu-migrations,task-clock", "true")
    predicted = [(event["event"], event.get("state", "counted"))
                 for event in explain(*argv, nobody=True)["events"]]
    assert predicted == [(counter["event"], counter["state"])
                         for counter in stat(*argv, nobody=True).doc["counters"]]
    assert ("page-faults:u", "counted") in predicted


@needs_root
@needs_paranoid_2
@pytest.mark.parametrize("options, state", [(("-i",), "counted"), ((), "not-permitted")])
def test_cap_perfmon_makes_a_kprobe_unless_that_takes_tracefs(scratch, options, state):
    sysfs = Sysfs(scratch)
    sysfs.pmu("kprobe", 1000, {})
    plan = document(run(WORKLOAD, "capable", 1 << 38, TALLY, "explain", "--format", "json",
                        *options, "-e", "kprobe:vfs_read", "true", env=sysfs.env))
    assert plan["events"][0].get("state", "counted") == state


def test_an_old_kernels_cache_event_is_bound_to_the_cpus_of_each_kind_of_core(tmp_path):
    sysfs = Sysfs(tmp_path)
    sysfs.write("devices/system/cpu/online", "0-5")
    sysfs.pmu("armv8_little", 1000, {"cpus": "0-3"})
    sysfs.pmu("armv8_big", 1001, {"cpus": "4-5"})
    plan = document(run("setarch", "--uname-2.6", TALLY, "explain", "--format", "json",
                        "-e", "L1-dcache-loads", "true", env=sysfs.env))
    assert [(part["cpus"], part["per_cpu"]) for part in plan["events"][0]["opens"]] == [
        ([0, 1, 2, 3], True), ([4, 5], True)]


def test_the_text_has_a_row_for_each_instance(server):
    lines = server.tally("explain", "-e", "imc/cas_count_read/,cs", "true").out.splitlines()
    assert [line.split()[-4:] for line in lines if "uncore_imc_3" in line] == [
        ["uncore_imc_3", "33", "config=0xcf05", "0,4"]]
    assert lines == [line.rstrip() for line in lines]
