"""--events-dir: a user's own files, and the kernel's tables from Debian's linux-source."""
import json
import os
import re
import shutil

import pytest

from kernel_source import perf_source
from machines.sysfs import DEVICES, SOFTWARE, Sysfs, document
from support import WORKLOAD, run, stat, tally

SAPPHIRE_RAPIDS = {"PERF_CPUID": "GenuineIntel-6-8F-8"}
OWN = [{"MetricName": "twice ", "MetricExpr": "2 * faults", "MetricGroup": " Mine ; Other",
        "ScaleUnit": "0.5KiB", "BriefDescription": "Made up.", "MetricThreshold": "twice > 1000"}]


def write(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(entries, indent=1))
    return path


def metrics(result):
    return {metric["name"]: metric for metric in result.doc["metrics"]}


def refusal(*argv, **options):
    result = tally("explain", *argv, "true", **options)
    assert (result.status, result.out) == (125, "")
    return result.err


@pytest.mark.parametrize("start, newline", [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_own_file_with_scale_group_and_threshold(tmp_path, start, newline):
    path = write(tmp_path / "own.json", OWN)
    path.write_bytes(start + path.read_bytes().replace(b"\n", newline))
    for place, pages, over in (path, 10, False), (tmp_path, 2000, True):
        result = stat("--events-dir", place, "-M", "mine", WORKLOAD, "faults", pages)
        twice = metrics(result)["twice"]
        assert (twice["value"], twice["unit"]) == (result.values["faults"], "KiB")
        assert twice["over_threshold"] is over
    text = tally("stat", "-M", "twice", WORKLOAD, "faults", 2000,
                 env={"TALLY_EVENTS_DIR": str(path)}).err
    assert re.search(r"KiB +twice +\(over threshold\)", text)


def test_the_variable_is_not_read_until_a_name_needs_it(tmp_path):
    env = {"TALLY_EVENTS_DIR": str(tmp_path / "absent")}
    assert stat("-e", "faults,cs:u", "true", env=env).status == 0
    assert "absent: No such file" in refusal("-M", "ipc", env=env)
    assert "absent: No such file" in refusal("-e", "some.event", env=env)


@pytest.mark.parametrize("text, message", [
    ('[\n {"MetricName": "m",\n  "MetricExpr" "1"}]', ":3:18: ':' expected"),
    ('\ufeff[\r\n {"a": "é,]"}, {"MetricName": "m",\r\n "MetricExpr": "a\\\\-b + * 2"}]',
     ":3:25: expected a number, a name or '(', not '*'"),
    ('[{"MetricName": "m", "MetricExpr": "1",\n"MetricThreshold": "m >"}]', ":2:24: expected"),
    ('[{"MetricName": "m", "MetricExpr": "#cpus"}]', ":1:37: unknown constant '#cpus'"),
    ('[{"MetricName": "m", "MetricExpr": 5}]', ":1:36: the value of MetricExpr must be in quotes"),
    ('[{"MetricName": "m", "MetricExpr": "1", "ScaleUnit": "1,5%"}]', ":1:55: '1,5%' is not"),
    ('[{"MetricName": "m"}]', ":1:2: this metric has no MetricExpr"),
    ('[{}, 5]', ":1:6: expected an event or a metric"),
    ('{"Events": []}', ":1:1: expected a list"),
    ('[{"ArchStdEvent": "X"}]', ":1:20: no file beside mapfile.csv defines 'X'"),
    ('[{"MetricName": "m", "MetricExpr": "n"},\n{"MetricName": "n", "MetricExpr": "1 + m"}]',
     ":2:40: metrics are defined in a circle: m -> n -> m"),
    ("", ":1:1: "),
    ("// mine\n[]", "plain JSON, with no comments"),
    ("[" * 100000, ":1:2049: maximum parsing depth"),
    (json.dumps([{"MetricName": "m", "MetricExpr": "(" * 10**6}]), "nested more than 500 deep"),
    (json.dumps([{"MetricName": "m", "MetricExpr": "+".join(["cs"] * 10**5)}]), "nested more than"),
    (json.dumps([{"MetricName": "m" + "m" * n, "MetricExpr": f"mm{'m' * n} + mm{'m' * n}"}
                 for n in range(60)] + [{"MetricName": "m" * 61, "MetricExpr": "cs"}]),
     "written out, the formula has more than 50000 terms"),
    ("[]" + " " * (16 << 20), " is larger than the limit of 16 MiB"),
    ("[\0]\0", " holds a NUL byte"),
], ids=lambda value: value[:24].encode("ascii", "replace").decode().replace("\0", ""))
def test_an_error_gives_file_line_and_column(tmp_path, text, message):
    path = tmp_path / "own.json"
    path.write_bytes(text.encode())
    error = refusal("--events-dir", path, "-M", "m")
    assert error.startswith(f"tally: {path}") and message in error


def test_what_is_no_file_is_refused_unopened(tmp_path):
    assert "neither a mapfile.csv nor a .json" in refusal("--events-dir", tmp_path)
    os.mkfifo(tmp_path / "pipe.json")
    assert "not a regular file" in refusal("--events-dir", tmp_path)


@pytest.fixture
def future(tmp_path):
    """A CPU newer than tally, whose PMU counts the kernel's software events."""
    sysfs = Sysfs(tmp_path / "sys")
    sysfs.pmu("cpu", SOFTWARE, {})
    tables = tmp_path / "tables"
    write(tables / "new/events.json", [
        {"EventName": "MEM.FAULTS", "EventCode": "0x2", "BriefDescription": "Made up."},
        {"EventName": "UNC_X.READS", "EventCode": "0x1", "Unit": "X"},
        {"EventName": "WIDE", "EventCode": "0x1", "UMask": "0x1"}])
    write(tables / "new/metrics.json", [
        {"MetricName": name, "MetricExpr": f"{share} * MEM.FAULTS / MEM.FAULTS",
         "MetricGroup": "TopdownL1", "ScaleUnit": "100%"}
        for name, share in [("x_retiring", 0.5), ("x_frontend", 0.3), ("x_backend", 0.2)]])
    write(tables / "old/events.json", [{"EventName": "MEM.FAULTS", "EventCode": "0x3"}])
    (tables / "mapfile.csv").write_bytes(
        b"Family-model,Version,Filename,EventType\r\n# note\r\n\r\n"
        b"Maker-9-1-[0-3],v1,old,core\r\nMaker-9-(1|2),v1,new,core\r\n")
    sysfs.env.update(PERF_CPUID="Maker-9-1-4", TALLY_EVENTS_DIR=str(tables))
    return sysfs


def test_the_mapfile_picks_by_model_and_stepping(future):
    assert future.opens("mem.faults")[0]["config"] == "0x2"
    assert future.opens("mem.faults", env={"PERF_CPUID": "Maker-9-1-3"})[0]["config"] == "0x3"
    assert "no line for this CPU, Maker-9-11-4" in future.refusal(
        "mem.faults", env={"PERF_CPUID": "Maker-9-11-4"})


def test_a_table_s_events_work_in_every_command(future, tmp_path):
    names = ["MEM.FAULTS", "mem.faults:u", "cpu/MEM.FAULTS/", "cpu::mem.faults"]
    result = future.stat("-e", ",".join(names), "-e", "UNC_X.READS", WORKLOAD, "faults", 1000)
    assert all(1000 <= result.values[name] < 1200 for name in names)
    assert "no x PMU" in result.counters["UNC_X.READS"]["reason"]
    assert "did you mean 'MEM.FAULTS'?" in future.refusal("MEM.FAULT")
    assert "events.json has 'WIDE' as event=0x1,umask=0x1, but" in future.refusal("WIDE")
    (listed,) = document(future.tally("list", "-j", "mem.f*"))["events"]
    assert (listed["event"], listed["kind"], listed["usable"]) == ("MEM.FAULTS", "vendor", True)
    data = tmp_path / "perf.data"
    assert future.tally("record", "--events-dir", tmp_path / "tables", "-o", data, "-e",
                        "MEM.FAULTS:u", "-c", 10, WORKLOAD, "faults", 1000).status == 0
    (event,) = json.loads(tally("report", "-i", data, "--format", "json").out)["events"]
    assert event["event"] == "MEM.FAULTS:u" and 95 <= event["samples"] < 120


def test_a_table_for_perf_gets_unscaled_counts(future, tmp_path):
    future.pmu("meter", SOFTWARE, {"events/energy": "event=2", "events/energy.scale": "0.25"})
    entries = [{"MetricName": "m", "MetricExpr": "meter@energy@ / faults"}]
    own = write(tmp_path / "sys/own.json", entries)
    write(tmp_path / "tables/new/more.json", entries)
    assert metrics(future.stat("-M", "m", "true"))["m"]["value"] == 1
    assert metrics(future.stat("--events-dir", own, "-M", "m", "true"))["m"]["value"] == 0.25


def test_topdown_falls_back_on_the_tables(future):
    (line,) = future.stat("--topdown", "true").doc["bottlenecks"]
    assert line.startswith("bottleneck: x_frontend (30.0%)")


def test_each_kind_of_arm_core_has_its_own_table(tmp_path):
    sysfs = Sysfs(tmp_path / "sys")
    tables = tmp_path / "tables"
    write(tables / "common.json", [{"EventName": "SHARED", "EventCode": "0x11"}])
    for cpu, (name, midr) in enumerate([("little", "0x411fd031"), ("big", "0x410fd080")]):
        sysfs.pmu(name, 1000 + cpu, {"cpus": cpu})
        sysfs.write(f"devices/system/cpu/cpu{cpu}/regs/identification/midr_el1", midr)
        write(tables / "arm" / name / "all.json",
              [{"ArchStdEvent": "SHARED"}, {"EventName": "OWN", "EventCode": str(cpu + 1)}])
    (tables / "mapfile.csv").write_text(
        "0x410fd081,v1,arm/little,core\n0x410fd030,v1,arm/little,core\n0x410fd080,v1,arm/big,core")
    for event, configs in ("own", ["0x1", "0x2"]), ("shared", ["0x11", "0x11"]):
        assert [one["config"] for one in sysfs.opens(event, "--events-dir", tables)] == configs


@pytest.fixture(scope="session")
def kernel():
    return perf_source() / "pmu-events/arch"


def entries_in(paths):
    lists = (json.loads(path.read_text()) for path in paths)
    return [entry for entries in lists if isinstance(entries, list) for entry in entries]


@pytest.mark.slow
def test_every_formula_and_threshold_of_the_kernel_parses(kernel, tmp_path):
    entries = entries_in([*kernel.glob("x86/**/*.json"), *kernel.glob("arm64/**/*.json")])
    formulas = [entry[key] for entry in entries for key in ("MetricExpr", "MetricThreshold")
                if key in entry]
    assert len(formulas) > 7000
    path = write(tmp_path / "all.json", [{"MetricName": f"m{n}", "MetricExpr": formula}
                                         for n, formula in enumerate(formulas + ["1 +"])])
    listed = document(tally("list", "-j", "--events-dir", path, "m[0-9]*"))["metrics"]
    assert len(listed) == len(formulas) + 1
    assert [one["name"] for one in listed if one["status"] == "invalid"] == [f"m{len(formulas)}"]


@pytest.mark.parametrize("architecture", ["x86", "arm64"])
@pytest.mark.slow
def test_every_file_of_the_kernel_loads(kernel, tmp_path, architecture):
    """On a machine with the core's terms, so that its metrics are written out in full."""
    sysfs = Sysfs(tmp_path, "intel-server" if architecture == "x86" else "arm-server")
    folders = {path.parent for path in (kernel / architecture).glob("**/*.json")}
    assert len(folders) > 15
    for folder in sorted(folders):
        entries = entries_in(folder.glob("*.json"))
        names = {entry["MetricName"].lower() for entry in entries
                 if "MetricName" in entry and "Compat" not in entry}
        doc = document(sysfs.tally("list", "-j", "--events-dir", folder, "metric"))
        listed = [one for one in doc["metrics"] if one["source"] == "table"]
        is_standard = folder.name == architecture  # its metrics count only where a model names them
        assert is_standard or names <= {one["name"].lower() for one in listed}, folder
        assert [one["reason"] for one in listed if one["status"] == "invalid"] == []


def perf_encodings(sysfs, event):
    """With `cs` beside it, perf stays with its command. No PMU here has the trees' types."""
    text = run("perf", "stat", "-vv", "-e", f"cs,{event}", "true", env=sysfs.env).err
    found = set()
    for block in text.split("perf_event_attr:\n")[1:]:
        fields = dict(re.findall(r"^  (type|config|\{ bp_addr, config1 \}) +(\w+)", block, re.M))
        found.add(tuple(int(fields.get(key, "0"), 0)
                        for key in ("type", "config", "{ bp_addr, config1 }")))
    return {encoding for encoding in found if encoding[0] != SOFTWARE}


@pytest.mark.skipif(os.uname().machine != "x86_64" or not shutil.which("perf"),
                    reason="needs perf with the x86 tables")
@pytest.mark.parametrize("machine, cpu, events", [
    ("intel-server", "GenuineIntel-6-8F-8",
     "inst_retired.any cpu_clk_unhalted.thread cpu_clk_unhalted.ref_tsc l2_rqsts.miss "
     "cycle_activity.stalls_total machine_clears.count idq_uops_not_delivered.cycles_fe_was_ok "
     "mem_trans_retired.load_latency_gt_32 frontend_retired.dsb_miss ocr.demand_data_rd.l3_miss "
     "unc_m_cas_count.rd"),
    ("amd-zen", "AuthenticAMD-25-1-1",
     "ex_ret_ops ic_tag_hit_miss.instruction_cache_miss l2_cache_req_stat.ic_fill_miss "
     "l3_lookup_state.all_l3_req_typs")])
@pytest.mark.slow
def test_events_encode_as_perf_does(kernel, tmp_path, machine, cpu, events):
    sysfs = Sysfs(tmp_path, machine)
    for path in (tmp_path / DEVICES).glob("*/type"):
        if int(path.read_text()) > 5:
            path.write_text(f"{int(path.read_text()) + 1000}\n")
    sysfs.env["PERF_CPUID"] = cpu
    for event in events.split():
        ours = {(one["type"], int(one["config"], 0), int(one["config1"], 0))
                for one in sysfs.opens(event, "--events-dir", kernel)}
        assert ours and ours == perf_encodings(sysfs, event), event


@pytest.mark.slow
def test_a_vendor_s_group_with_its_thresholds(kernel, tmp_path):
    sysfs = Sysfs(tmp_path, "intel-server")
    sysfs.env.update(SAPPHIRE_RAPIDS, TALLY_EVENTS_DIR=str(kernel / "x86"))
    doc = sysfs.explain("-M", "TopdownL1")
    found = {metric["name"]: metric for metric in doc["metrics"]}
    assert {"tma_retiring", "tma_backend_bound", "tma_frontend_bound"} < set(found)
    assert found["tma_backend_bound"]["threshold"].endswith("> 0.2")
    leaders = [one["config"] for event in doc["events"] for one in event["opens"]
               if one.get("leader")]
    assert leaders == ["0x400"]
    assert "topdown-heavy-ops" in found["tma_retiring"]["events"]
    plain = sysfs.explain("-M", "tma_retiring", "--metric-no-threshold")["metrics"]
    assert "topdown-heavy-ops" not in plain[0]["events"]
    groups = document(sysfs.tally("list", "-j", "metricgroup"))["metric_groups"]
    assert {group["name"]: group for group in groups}["TopdownL1"]["description"]


@pytest.mark.slow
def test_a_hybrid_table_gives_each_kind_of_core_its_metric(kernel, tmp_path):
    sysfs = Sysfs(tmp_path, "intel-hybrid")
    doc = sysfs.explain("--events-dir", kernel, "-M", "tma_retiring",
                        env={"PERF_CPUID": "GenuineIntel-6-97-2"})
    assert sorted(metric["pmu"] for metric in doc["metrics"]) == ["cpu_atom", "cpu_core"]
    for metric in doc["metrics"]:
        assert metric["events"] and all(e.startswith(metric["pmu"]) for e in metric["events"])


@pytest.mark.slow
def test_arm_tables_by_midr_and_by_a_pmu_s_identifier(kernel, tmp_path):
    sysfs = Sysfs(tmp_path, "arm-server")
    sysfs.env.update(PERF_CPUID="0x00000000413fd0c1", TALLY_EVENTS_DIR=str(kernel))
    assert sysfs.opens("l1d_cache_rd")[0]["config"] == "0x40"
    assert sysfs.explain("-M", "slc_miss_rate")["metrics"][0]["events"] == [
        "hnf_cache_miss", "hnf_slc_sf_cache_access"]
    sysfs.write(f"{DEVICES}/arm_cmn_0/identifier", "99999")
    assert "unknown metric" in sysfs.tally("explain", "-M", "slc_miss_rate", "true").err
