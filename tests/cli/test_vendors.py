"""Built-in metrics and presets on each vendor's cores, and the newest tables and sysfs."""
import csv
import re

import pytest

from cli.test_metrics import compute
from cli.test_tables import entries_in, kernel, metrics, write  # noqa: F401 (a fixture)
from machines.sysfs import DEVICES, SOFTWARE, Sysfs, document
from support import WORKLOAD, tally
from synthetic import Synthetic, record

ARM = f"{DEVICES}/armv8_pmuv3_0"
SHARES = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"]
# Arm's numbers for the events, and counts that no mix-up of two of them leaves the same.
ARM_COUNTS = {"cpu_cycles": (0x11, 1000), "op_retired": (0x3a, 2110), "op_spec": (0x3b, 2530),
              "stall_slot": (0x3f, 5170), "stall_slot_frontend": (0x3e, 2290),
              "stall_slot_backend": (0x3d, 2880), "br_mis_pred": (0x10, 7), "r8162": (0x8162, 31)}


def neoverse(folder, midr):
    sysfs = Sysfs(folder, "arm-server")
    sysfs.env["PERF_CPUID"] = midr
    sysfs.write(f"{ARM}/caps/slots", "0x00000008")
    for name, (number, _) in ARM_COUNTS.items():
        if name != "r8162":
            sysfs.write(f"{ARM}/events/{name}", f"event={number:#x}")
    return sysfs


def values(sysfs, *argv, **options):
    """Each metric's value, if an event's count follows from its encoding alone."""
    doc = sysfs.explain("--metric-no-threshold", *argv, **options)
    known = dict(ARM_COUNTS.values())
    generic = {"cycles": 0x76, "instructions": 0x8}  # as AMD and Arm encode them
    counts = {}
    for event in doc["events"]:
        config = generic.get(event["event"], int(event["opens"][0]["config"], 0))
        for name in event["event"], event["event"].lower(), event["event"].upper():
            counts[name] = known.get(config, 100 + config % 997)
    return {metric["name"]: compute(re.sub(r"d_ratio\((.*), (.*)\)", r"(\1) / (\2)",
                                           metric["formula"]), counts)
            for metric in doc["metrics"] if metric.get("formula")}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["23-31", "25-1", "25-11", "25-21", "25-44", "25-50", "25-61",
                                   "25-78", "25-90", "25-A0", "26-2", "26-44", "26-50", "26-C0"])
def test_topdown_on_amd_is_that_of_the_kernel_s_table(kernel, tmp_path, model):  # noqa: F811
    sysfs = Sysfs(tmp_path, "amd-zen")
    sysfs.env["PERF_CPUID"] = f"AuthenticAMD-{model}-1"
    ours = values(sysfs, "--topdown")
    with open(kernel / "x86/mapfile.csv") as mapfile:
        folder = next(row[2] for row in csv.reader(mapfile) if re.fullmatch(
            row[0].replace("[[:xdigit:]]", "[0-9A-F]"), f"AuthenticAMD-{model}"))
    names = [entry["MetricName"] for entry in entries_in((kernel / "x86" / folder).glob("*.json"))
             if entry.get("MetricGroup") == "PipelineL1"]
    theirs = values(sysfs, "--events-dir", kernel, "-M", ",".join(names)) if names else {}
    assert ours == pytest.approx(theirs) and bool(ours) == (folder >= "amdzen4")


@pytest.mark.slow
@pytest.mark.parametrize("midr, names", [
    ("0x410fd0c0", ["dtlb_mpki", "itlb_mpki", "branch_mpki"]),
    ("0x410fd400", SHARES + ["dtlb_mpki", "itlb_mpki", "branch_mpki"]),
    ("0x410fd490", SHARES), ("0x410fd493", SHARES), ("0x410fd4f0", SHARES),
    ("0xc00fac30", ["frontend_bound", "backend_bound"]),
    ("0xc00fac40", ["frontend_bound", "backend_bound"])])
def test_arm_s_metrics_are_those_of_the_kernel_s_table(kernel, tmp_path, midr, names):  # noqa: F811
    sysfs = neoverse(tmp_path, midr)
    ours = values(sysfs, "-M", ",".join(names))
    theirs = values(sysfs, "--events-dir", kernel, "-M", ",".join(names))
    assert sorted(ours) == sorted(names) and ours == pytest.approx(theirs)


@pytest.mark.parametrize("midr", ["0x410fd840", "0x410fd8e0"])
def test_flushes_are_bad_speculation_on_neoverse_v3_and_n3(tmp_path, midr):
    issued = 1 - 5170 / 8000
    assert values(neoverse(tmp_path, midr), "--topdown") == pytest.approx({
        "retiring": 100 * issued * 2110 / 2530, "frontend_bound": 100 * 2290 / 8000 - 3.1,
        "bad_speculation": 100 * issued * 420 / 2530 + 3.1, "backend_bound": 100 * 2880 / 8000})


def test_ampere_s_shares_do_without_the_event_that_has_an_erratum(tmp_path):
    sysfs = neoverse(tmp_path, "0xc00fac30")
    assert sum(values(sysfs, "--topdown").values()) == pytest.approx(100)
    assert "stall_slot_frontend" not in [one["event"]
                                         for one in sysfs.explain("--topdown")["events"]]


def test_refills_of_the_first_level_tlb_do_not_pass_for_misses(tmp_path):
    sysfs = Sysfs(tmp_path, "arm-server")
    (tmp_path / ARM / "events/dtlb_walk").unlink()
    (metric,) = sysfs.explain("-M", "dtlb_mpki")["metrics"]
    assert "dtlb_walk" in metric["reason"]


@pytest.mark.parametrize("machine, preset, event, note", [
    ("arm-server", "PAPI_L3_TCM", "LLC-load-misses", "leaves out stores"),
    ("arm-server", "PAPI_L3_TCA", "LLC-loads", "leaves out stores"),
    ("arm-server", "PAPI_L1_DCR", "L1-dcache-loads", "includes stores"),
    ("arm-server", "PAPI_L1_LDM", "L1-dcache-load-misses", "includes stores"),
    ("arm-server", "PAPI_TLB_IM", "iTLB-load-misses", "first-level"),
    ("amd-zen", "PAPI_L3_TCM", "cache-misses", "level 2"),
    ("intel-server", "PAPI_L1_DCR", "L1-dcache-loads", None)])
def test_a_preset_is_the_vendor_s_nearest_event(tmp_path, machine, preset, event, note):
    sysfs = Sysfs(tmp_path, machine)
    assert sysfs.opens(preset) == sysfs.opens(event)
    explained = sysfs.explain("-e", preset)["events"][0]
    assert note in explained["note"] if note else "note" not in explained
    (listed,) = document(sysfs.tally("list", "-j", preset))["events"]
    assert event in listed["description"] and (note or "name for") in listed["description"]


@pytest.mark.parametrize("term", ["offcore_rsp", "offmodule_rsp"])
def test_off_module_response_registers(tmp_path, term):
    sysfs = Sysfs(tmp_path / "sys")
    sysfs.pmu("cpu", 4, {"format/umask": "config:8-15", f"format/{term}": "config1:0-63"})
    indexes = ["0x3E0,0x3E1,0x3E2,0x3E3", "0x3e1", "0x3E2", "0x3E3"]
    table = write(tmp_path / "t.json", [
        {"EventName": f"OMR.N{n}", "EventCode": "0x2A", "UMask": "0x01,0x02,0x04,0x08",
         "MSRIndex": index, "MSRValue": "0xFF03F000000001"} for n, index in enumerate(indexes)])
    for n in range(len(indexes)):
        (opened,) = sysfs.opens(f"omr.n{n}", "--events-dir", table)
        assert (opened["config"], opened["config1"]) == ("0x12a", "0xff03f000000001")


def test_a_term_in_config4(tmp_path):
    sysfs = Sysfs(tmp_path)
    sysfs.pmu("spe", 20, {"format/filter": "config4:0-63"})
    for event in "spe/filter=0x85/", "spe/config4=0x85/":
        assert sysfs.opens(event)[0]["config4"] == "0x85"


def test_aggr_nr_of_a_task_is_one():
    result = tally("stat", "--format", "json", "--metric", "m=faults / aggr_nr(faults)", "true")
    assert metrics(result)["m"]["value"] == result.values["faults"]


@pytest.fixture
def meter(tmp_path):
    """A PMU whose event 2 is the page faults, beside a core whose event 2 would be refused."""
    sysfs = Sysfs(tmp_path / "sys")
    sysfs.pmu("cpu", 4, {})
    sysfs.pmu("meter", SOFTWARE, {})
    return sysfs


def test_white_space_round_a_table_s_values_changes_nothing(meter, tmp_path):
    entries = [{"EventName": "TOUCHED", "EventCode": "0x2", "Unit": "meter", "ScaleUnit": "2KiB"},
               {"MetricName": "m", "MetricExpr": "TOUCHED / faults", "ScaleUnit": "1x"}]
    table = write(tmp_path / "t.json", [{key: f" {value}\t" for key, value in entry.items()}
                                        for entry in entries])
    result = meter.stat("--events-dir", table, "-M", "m", WORKLOAD, "faults", 10)
    assert (metrics(result)["m"]["value"], metrics(result)["m"]["unit"]) == (2, "x")
    assert result.counters["TOUCHED"]["unit"] == "KiB"


@pytest.mark.parametrize("entry, message", [
    ({"unit": "meter"}, "the key 'unit' must be spelt 'Unit'"),
    ({"UMask ": "0x1"}, "the key 'UMask ' must be spelt 'UMask'"),
    ({"PortMask": 1}, "the value of PortMask must be in quotes")])
def test_what_would_be_read_as_another_event_is_refused(meter, tmp_path, entry, message):
    table = write(tmp_path / "t.json", [{"EventName": "E", "EventCode": "0x2", **entry}])
    result = meter.tally("explain", "--events-dir", table, "-e", "E", "true")
    assert result.status == 125 and message in result.err


@pytest.mark.parametrize("mode", [4, 5], ids=["guest kernel", "guest user"])
def test_time_in_a_guest_does_not_pass_for_the_host_s_code(tmp_path, mode):
    recording = Synthetic().process(b"vmm").samples("main;work", 1).samples("main;work", 3)
    recording.records[-3:] = [record(9, sample[8:], mode) for sample in recording.records[-3:]]
    data = recording.write(tmp_path / "perf.data")
    folded = tally("report", "-i", data, "--format", "folded").out
    assert dict(line.split() for line in folded.splitlines()) == {"vmm;[guest]": "3000",
                                                                  "vmm;main;work": "1000"}
    assert tally("script", "-i", data).out.count("work+") == 1
