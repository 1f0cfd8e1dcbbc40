"""`tally list`: what exists, and whether this user can open it."""
import pytest

from machines.sysfs import DEVICES, SOFTWARE, Sysfs, document
from support import needs_no_pmu, needs_paranoid_2, needs_root, stat, tally


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return Sysfs(tmp_path_factory.mktemp("sys"), "intel-server")


def listed(*patterns, tally=tally, **options):
    events = document(tally("list", "--format", "json", *patterns, **options))["events"]
    return {event["event"]: event for event in events}


def test_the_overview_is_short_and_folds_instances(server):
    lines = server.tally("list").out.splitlines()
    assert len(lines) <= 25
    (row,) = [line for line in lines if line.startswith("uncore_imc*")]
    assert "(4)" in row and "system-wide" in row and "cas_count_read" in row


@pytest.mark.parametrize("pattern, found, left_out", [
    ("FAULT", "minor-faults", "cycles"),
    ("mispredicted", "branch-misses", "branches"),
    ("L1-?cache-loads", "L1-icache-loads", "L1-icache-load-misses"),
    ("sw", "task-clock", "cycles"),
    ("PAPI", "PAPI_TOT_INS", "instructions"),
])
def test_a_pattern_searches_names_descriptions_and_kinds(pattern, found, left_out):
    events = listed(pattern)
    assert found in events and left_out not in events


def test_no_match_is_said():
    result = tally("list", "no-such-thing")
    assert result.status == 0 and "No event matches" in result.out


def test_scope_and_unit(server):
    events = listed("energy-pkg", "mem-loads", tally=server.tally)
    found = {name: (event["scope"], event["unit"]) for name, event in events.items()}
    assert found["power/energy-pkg/"] == ("cpu", "Joules")
    assert found["cpu/mem-loads/"] == ("task", "")


def test_a_pmu_shows_its_terms_cpus_and_caps(scratch):
    sysfs = Sysfs(scratch, "intel-hybrid")
    (pmu,) = document(sysfs.tally("list", "--format", "json", "cpu_core"))["pmus"]
    assert (pmu["type"], pmu["cpus"]) == (4, list(range(8)))
    assert (pmu["terms"]["umask"], pmu["caps"]["max_precise"]) == ("config:8-15", "3")
    assert "pmu_name=alderlake_hybrid" in sysfs.tally("list", "cpu_core").out


def test_usable_is_found_by_opening(scratch):
    sysfs = Sysfs(scratch)
    sysfs.pmu("box", SOFTWARE, {"events/real": "event=2", "events/unreal": "event=200"})
    events = listed("box", tally=sysfs.tally)
    assert (events["box/real/"]["usable"], events["box/unreal/"]["usable"]) == (True, False)


@pytest.mark.parametrize("nobody", [False, True])
def test_it_agrees_with_stat(nobody):
    events = listed("software", "tool", "hardware", nobody=nobody)
    counters = stat("-e", ",".join(events), "true", nobody=nobody).doc["counters"]
    assert [event["usable"] for event in events.values()] == [
        counter["state"] not in ("not-supported", "not-permitted") for counter in counters]


@needs_paranoid_2
def test_an_ordinary_user_is_told_what_is_partial_and_why():
    events = listed("software", nobody=True)
    assert [events[name]["status"] for name in
            ("task-clock", "page-faults", "context-switches", "cpu-migrations")] == [
        "usable", "user-only", "rusage", "not-permitted"]
    assert tally("list", "software", nobody=True).out.count("perf_event_paranoid is 2") == 1


@needs_no_pmu
def test_a_missing_pmu_is_told_once():
    assert "cycles and 9 more: " in tally("list", "hardware").out


@needs_root
def test_tracepoints_by_glob():
    events = listed("sched:sched_sw?tch")
    assert [(name, event["usable"]) for name, event in events.items()] == [
        ("sched:sched_switch", True)]


def test_parameters_are_asked_for_in_one_line(scratch):
    sysfs = Sysfs(scratch, "power-hv")
    assert listed("PM_PB_CYC", tally=sysfs.tally)["hv_24x7/PM_PB_CYC/"]["status"] == "needs-terms"
    assert sysfs.tally("list", "hv_24x7").out.count("needs a value") == 1


def test_a_damaged_pmu_is_named_and_the_others_are_listed(scratch):
    sysfs = Sysfs(scratch, "intel-server")
    damaged = sysfs.write(f"{DEVICES}/power/type", "eleven")
    result = sysfs.tally("list")
    assert result.status == 0 and str(damaged) in result.out and "cas_count_read" in result.out


def test_sysfs_text_cannot_act_on_the_terminal(scratch):
    sysfs = Sysfs(scratch)
    sysfs.pmu("box\x1b[2J", 20, {"events/a\x1b[2J": "event=1", "caps/c": b"\x1b[2J\xff"})
    for argv in ((), ("box",)):
        out = sysfs.tally("list", *argv).out
        assert "box" in out and "\x1b" not in out
    assert document(sysfs.tally("list", "--format", "json", "box"))["pmus"]
