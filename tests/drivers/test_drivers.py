"""stat, record and serve against models of the x86 drivers, whose events all count page faults."""
import json
import os

import pytest

from machines.sysfs import DEVICES, Sysfs
from support import CPUS, WORKLOAD, needs_root, needs_two_cpus, program, tally, times

pytestmark = [needs_root, needs_two_cpus]
MACHINES = ["intel-server", "intel-hybrid", "amd-zen"]
PAGES = (WORKLOAD, "faults", 1000)
P_CORE, E_CORE = CPUS[0], CPUS[-1]
# 2,000 pages on the one kind of core, and 6,000 on the other.
ON_BOTH = ("sh", "-c", f"taskset -c {P_CORE} {WORKLOAD} faults 2000; "
                       f"taskset -c {E_CORE} {WORKLOAD} faults 6000")
READ_LOST = 1 << 4


def about(pages):
    """Starting the programs takes a few hundred faults more."""
    return pytest.approx(pages + 400, abs=400)


class Machine(Sysfs):
    """One of the trees, cut down to two of this machine's CPUs, with its driver's model."""

    def __init__(self, folder, name, *state):
        super().__init__(folder / "sys", name)
        self.log = folder / "log"
        self.data = folder / "perf.data"
        self.write("devices/system/cpu/online", f"{P_CORE},{E_CORE}")
        self.write("module/kvm/parameters/enable_pmu", "Y")
        if name == "intel-hybrid":
            self.write(f"{DEVICES}/cpu_core/cpus", P_CORE)
            self.write(f"{DEVICES}/cpu_atom/cpus", E_CORE)
        if "swfilt" in state:
            self.write(f"{DEVICES}/ibs_op/format/swfilt", "config2:0")
        self.env.update(
            LD_PRELOAD=program("tests/drivers/libdrivers.so"), DRIVER=name,
            DRIVER_CPUS=f"{P_CORE},{E_CORE}", DRIVER_STATE=",".join(state),
            DRIVER_LOG=str(self.log),
            PERF_CPUID="AuthenticAMD-25-11-1" if name == "amd-zen" else "GenuineIntel-6-8F-8",
            ASAN_OPTIONS="exitcode=99:verify_asan_link_order=0")

    def tally(self, *argv, cpus=(P_CORE, E_CORE), **options):
        return super().tally(*argv, preexec_fn=lambda: os.sched_setaffinity(0, cpus), **options)

    def accepted(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def record(self, *argv, command=PAGES, **options):
        """What tally said, and the sampled events as the driver accepted them."""
        self.log.write_text("")
        result = self.tally("record", "-o", self.data, "-c", 64, *argv, *command, **options)
        assert result.status == 0, result.err
        return result.err, [event for event in self.accepted() if event["has_ring"]]

    def samples(self):
        doc = json.loads(tally("report", "-i", self.data, "--format", "json").out)
        return {event["event"]: event["samples"] for event in doc["events"]}


def states(result):
    return {counter["state"] for counter in result.doc["counters"]}


def shares(doc):
    return [metric for metric in doc["metrics"] if "event" not in metric]


def distinct(events, *keys):
    return {tuple(event[key] for key in keys) for event in events}


@pytest.mark.parametrize("name", MACHINES)
def test_the_default_events_count_beside_the_watchdog(tmp_path, name):
    result = Machine(tmp_path, name, "watchdog").stat(*ON_BOTH)
    for event in "cycles", "instructions", "branches", "branch-misses":
        assert result.counters[event]["state"] == "counted"
        assert result.values[event] == result.values["page-faults"] == about(8000)
    assert result.doc["notes"] == []


@pytest.mark.parametrize("name, absent", [
    ("intel-server", set()), ("intel-hybrid", set()),
    ("amd-zen", {"LLC-loads", "LLC-load-misses"})])
def test_details_lack_only_what_no_core_has(tmp_path, name, absent):
    counters = Machine(tmp_path, name).stat("-d", *PAGES).counters
    assert {event for event, row in counters.items() if row["state"] != "counted"} == absent


@pytest.mark.parametrize("options", [[], ["-r", 2], ["--per-process"], ["--no-multiplex"]])
def test_an_event_that_one_kind_of_core_lacks_is_counted_on_the_other(tmp_path, options):
    result = Machine(tmp_path, "intel-hybrid").stat(
        *options, "-e", "L1-dcache-loads,L1-dcache-load-misses,L1-icache-loads,iTLB-loads",
        *ON_BOTH)
    rows = {row["event"]: (row["state"], row["value"])
            for row in result.doc.get("totals", result.doc["counters"])}
    assert rows == {"L1-dcache-loads": ("counted", about(8000)),
                    "cpu_core/L1-dcache-load-misses/": ("counted", about(2000)),
                    "cpu_atom/L1-icache-loads/": ("counted", about(6000)),
                    "iTLB-loads": ("not-supported", None)}
    assert "counted only on the kind of core that its name shows" in result.notes


def test_no_ratio_is_taken_between_different_kinds_of_core(tmp_path):
    hybrid = Machine(tmp_path, "intel-hybrid")
    assert "l1d_miss_ratio" not in [one["name"] for one in hybrid.stat("-d", *PAGES).doc["metrics"]]
    (metric,) = shares(hybrid.stat("-M", "l1d_miss_ratio", *PAGES).doc)
    assert metric["value"] is None and "some kinds of core lack it" in metric["reason"]
    assert hybrid.stat("--strict", "-e", "L1-icache-loads", *PAGES).status == 125


def test_an_alias_of_one_kind_of_core_says_so(tmp_path):
    hybrid = Machine(tmp_path, "intel-hybrid")
    assert "counted only on cpu_core" in hybrid.stat("-e", "mem-loads-aux", *PAGES).notes
    assert hybrid.stat("-e", "cpu_core/mem-loads-aux/,mem-stores", *PAGES).notes == ""


def test_an_event_that_one_kind_of_core_lacks_is_sampled_on_the_other(tmp_path):
    hybrid = Machine(tmp_path, "intel-hybrid")
    said, events = hybrid.record("-e", "L1-icache-loads", "--call-graph", "fp")
    assert distinct(events, "pmu") == {("cpu_atom",)} and "the others lack the event" in said
    assert list(hybrid.samples()) == ["cpu_atom/L1-icache-loads/"]


@pytest.mark.parametrize("name, count", [("intel-server", 8), ("intel-hybrid", 6), ("amd-zen", 5)])
def test_a_full_weak_group_is_split_for_the_watchdog(tmp_path, name, count):
    """On the hybrid it is full only on the E-cores, while tally runs on a P-core."""
    group = f"{{cycles,{times(count, 'branches')}}}"
    command = ("taskset", "-c", E_CORE, *PAGES)
    free = Machine(tmp_path, name).stat("-e", f"{group}:W", *command, cpus=[P_CORE])
    assert states(free) == {"counted"} and free.notes == ""
    held = Machine(tmp_path, name, "watchdog").stat("-e", f"{group}:W", *command, cpus=[P_CORE])
    assert states(held) == {"counted"} and "counted apart" in held.notes
    assert [row["value"] for row in held.doc["counters"]] == [about(1000)] * (count + 1)


def test_the_command_keeps_its_cpus_after_a_trial_on_other_cores(tmp_path):
    result = Machine(tmp_path, "intel-hybrid").stat(
        "-e", f"{{{times(3, 'branches')}}}:W", "grep", "Cpus_allowed_list", "/proc/self/status",
        cpus=[P_CORE])
    assert result.out.split()[-1] == str(P_CORE)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="Arm's watchdog needs a boot option")
@pytest.mark.parametrize("constraint, state, smt, grouped", [
    ("NO_GROUP_EVENTS_NMI", "watchdog", False, False), ("NO_GROUP_EVENTS_NMI", "", True, True),
    ("NO_GROUP_EVENTS_SMT", "", True, False), ("NO_GROUP_EVENTS_SMT", "watchdog", False, True)])
def test_a_table_s_constraint_on_grouping(tmp_path, constraint, state, smt, grouped):
    server = Machine(tmp_path, "intel-server", state)
    server.write("devices/system/cpu/online", "0,8" if smt else "0,1")
    table = server.write("m.json", json.dumps([
        {"MetricName": "m", "MetricExpr": "branches / cycles", "MetricConstraint": constraint}]))
    events = server.explain("--events-dir", table, "-M", "m")["events"]
    assert ["group" in event["opens"][0] for event in events] == [grouped] * 2


@pytest.mark.parametrize("breakdown", [[], ["--per-thread"]])
@pytest.mark.parametrize("state", ["", "no-exit-records"])
@pytest.mark.parametrize("name", MACHINES)
def test_topdown_has_figures(tmp_path, name, state, breakdown):
    """All events count the same, so Intel's four shares are equal, and Zen 4 retires 1 in 6."""
    result = Machine(tmp_path, name, state, "watchdog").stat("--topdown", *breakdown, *ON_BOTH)
    totals = result.doc["totals" if breakdown else "counters"]
    assert {row["state"] for row in totals} == {"counted"}, result.notes
    retiring = [one["value"] for one in shares(result.doc)
                if one["name"] == "retiring" and one["value"] is not None]
    assert retiring and retiring == [pytest.approx(100 / 6 if name == "amd-zen" else 25,
                                                   abs=0.5)] * len(retiring)
    if breakdown and state and name != "amd-zen":
        assert "their ratios come out alike" in result.notes


def test_a_delay_is_exact_while_threads_start(tmp_path):
    result = Machine(tmp_path, "intel-server").stat(
        "-D", 20, "-e", "instructions", "sh", "-c", 'sleep 0.3 | "$0" threads 2 10 >/dev/null',
        program("tests/chains"))
    assert states(result) == {"counted"}


def test_a_share_of_the_slots_cannot_be_sampled(tmp_path):
    server = Machine(tmp_path, "intel-server")
    result = server.tally("record", "-o", server.data, "-e", "topdown-retiring", "true")
    assert result.status == 125 and "counted but not sampled" in result.err


@pytest.mark.parametrize("name", MACHINES)
def test_record_samples_cycles_on_every_core(tmp_path, name):
    machine = Machine(tmp_path, name)
    _, events = machine.record("--call-graph", "fp")
    assert distinct(events, "pmu", "precise", "exclude_guest") == {
        (pmu, 0, 0) for pmu in (["cpu_core", "cpu_atom"] if name == "intel-hybrid" else ["cpu"])}
    assert list(machine.samples()) == ["cycles"] and machine.samples()["cycles"] >= 1000 // 64 - 2


@pytest.mark.parametrize("name, state, event, pmu, precise, user_only, note", [
    ("intel-server", "", "cycles:upp", "cpu", 2, 1, None),
    ("intel-server", "", "cycles:P", "cpu", 3, 0, None),
    ("amd-zen", "", "cycles:pp", "ibs_op", 2, 0, None),
    ("amd-zen", "", "cycles:P", "ibs_op", 2, 0, None),
    ("amd-zen", "", "cycles:ppp", "ibs_op", 2, 0, "so it is sampled with pp"),
    ("amd-zen", "", "cycles:upp", "cpu", 0, 1, "only together, so drop u and k"),
    ("amd-zen", "", "instructions:pp", "cpu", 0, 0, "so it is sampled with none"),
    ("amd-zen", "", "instructions:P", "cpu", 0, 0, "so it is sampled with none"),
    ("amd-zen", "", "ibs_op//u", "ibs_op", 0, 0, "cannot tell user from kernel"),
    ("amd-zen", "swfilt", "ibs_op//u", "ibs_op", 0, 1, None),
    ("amd-zen", "swfilt", "cycles:uP", "ibs_op", 2, 1, None)])
def test_precise_sampling(tmp_path, name, state, event, pmu, precise, user_only, note):
    said, events = Machine(tmp_path, name, state).record("-e", event, "--call-graph", "fp")
    assert distinct(events, "pmu", "precise", "exclude_kernel") == {(pmu, precise, user_only)}
    assert all(event["read_format"] & READ_LOST for event in events)
    assert note in said if note else "PMU" not in said and "ignored" not in said


@pytest.mark.parametrize("name", MACHINES)
def test_counting_ignores_precision(tmp_path, name):
    result = Machine(tmp_path, name).stat("-e", "instructions:pp,cycles:P", *PAGES)
    assert list(result.values.values()) == [about(1000)] * 2


@pytest.fixture
def mediated(tmp_path):
    machine = Machine(tmp_path, "amd-zen")
    machine.write("module/kvm_amd/parameters/enable_mediated_pmu", "Y")
    return machine


def test_record_leaves_a_mediated_pmu_to_the_guests(mediated):
    said, events = mediated.record("--call-graph", "fp")
    assert distinct(mediated.accepted(), "exclude_guest") == {(1,)} and events
    assert "time in virtual machines is left out" in said
    _, events = mediated.record("-e", "cycles:GH", "--call-graph", "fp")
    assert distinct(events, "exclude_guest") == {(0,)}
    said, events = mediated.record("-e", "cycles:pp", "--call-graph", "fp")
    assert distinct(events, "pmu") == {("ibs_op",)} and "virtual machines" not in said


@pytest.mark.parametrize("kvm_is_loaded", [True, False])
def test_serve_leaves_a_mediated_pmu_to_the_guests(mediated, serve, background, kvm_is_loaded):
    if not kvm_is_loaded:
        os.rename(mediated.root / "module", mediated.root / "unloaded")
    exporter = serve("-e", "cycles", "-p", background("sleep", 100).pid, env=mediated.env)
    assert distinct(mediated.accepted(), "exclude_guest") == {(1,)}
    assert ("time in virtual machines is left out" in exporter.err) == kvm_is_loaded


def test_a_count_beside_a_guest_that_holds_the_pmu_is_labelled(tmp_path):
    result = Machine(tmp_path, "intel-server", "mediated-vm").stat("-e", "cycles", *PAGES)
    assert result.values["cycles"] == about(1000)
    assert "time in virtual machines is left out" in result.notes
