"""-M, --metric and --topdown: the language, the formats, and the built-in metrics."""
import json
import re

import pytest

from machines.sysfs import DEVICES, SOFTWARE, Sysfs, document
from support import (ROOT, WORKLOAD, needs_no_pmu, needs_paranoid_2, needs_root, stat, strict_json,
                     tally)

PAGES = (WORKLOAD, "faults", 1000)
DOUBLE = ("--metric", "double=2*page-faults")


def chosen(doc, key="metrics"):
    """The figures that are derived from one count have an `event`."""
    return [metric for metric in doc[key] if "event" not in metric]


def value_of(formula, *argv, **options):
    (metric,) = chosen(stat("--metric", f"m={formula}", *argv, "true", **options).doc)
    return metric["value"] if metric["value"] is not None else metric["reason"]


def compute(formula, counts):
    """Python's value for a printed formula of arithmetic alone."""
    def count(match):
        name = re.sub(r"\\(.)", r"\1", match[0].replace("@", "/"))
        return name if name == "max" else repr(counts[name])

    return eval(re.sub(r"(?<![\w.])[A-Za-z](?:[\w.:@]|\\.)*", count, formula))


@pytest.mark.parametrize("formula, value", [
    ("1 + 2 * 3 - 4 / 8", 6.5), ("10 - 3 - 2", 5), ("-2 * -(3 + 1)", 8), ("7.9 % 4", 3),
    ("1e3 + .5 + 1e-1", 1000.6), ("min(3, 2) + max(3, 2)", 5), ("d_ratio(1, 0)", 0),
    ("1 < 2 & 3 > 2", 1), ("2 & 1", 1), ("2 ^ 1", 0), ("1 | 1 ^ 1", 1), ("1 ^ 1 & 0", 1),
    ("1 if 0 else 2 if 0 else 3", 3), ("1 + 1 if 1 else 5", 2), ("1.5e-12", 1.5e-12),
    ("5 if has_event(cs) else nothing", 5), ("nothing if has_event(nothing) else 6", 6),
    ("page\\-faults - page-faults", 0), ("faults-faults", 0), ("source_count(cs)", 1),
    ("7 if faults > 0 else 1 / 0", 7), ("software@config\\=2@ / software@config=2@", 1),
    ("1 / 0", "it divides by zero"), ("1 % 0", "it divides by zero"),
    ("min(1, 1 / dummy)", "it divides by dummy, which is zero"),
    ("1e308 * faults", "it is too large for a number")])
def test_the_language(formula, value):
    assert value_of(formula) == value


def test_the_machine_s_constants(tmp_path):
    sysfs = Sysfs(tmp_path, "intel-server")
    sysfs.env["PERF_CPUID"] = "GenuineIntel-6-8F-8"
    for formula, value in [("#num_packages", 2), ("#num_dies", 2), ("#num_cores", 8),
                           ("#num_cpus", 16), ("#num_cpus_online", 16), ("#SMT_on", 1),
                           ("#core_wide", 0), ("#has_pmem", 0),
                           ("source_count(uncore_imc@cas_count_read@)", 4),
                           ("strcmp_cpuid_str(GenuineIntel\\-6\\-(8F|CF))", 1),
                           ("strcmp_cpuid_str(GenuineIntel-6-8)", 0)]:
        assert sysfs.explain("--metric", f"m={formula}")["metrics"][0]["formula"] == str(value)


def test_time_is_in_seconds_and_clocks_in_nanoseconds():
    result = stat("--metric", "wall=duration_time", "--metric", "cpu=task-clock", "--metric",
                  "busy=cpu/1e9/wall", "--metric", "user=user_time", "-M", "cpus_utilized", *PAGES)
    values = {metric["name"]: metric["value"] for metric in chosen(result.doc)}
    assert values["wall"] == pytest.approx(result.doc["elapsed_ns"] / 1e9, 1e-4)
    assert values["cpu"] == result.counters["task-clock"]["raw"]
    assert values["user"] == pytest.approx(result.values["user_time"] / 1e9, 1e-4)
    assert values["busy"] == values["cpus_utilized"]
    assert [counter["event"] for counter in result.doc["counters"]] == ["task-clock", "user_time"]


@pytest.mark.parametrize("argv, message", [
    (["--metric", "m=cs +"], "--metric m, column 7: expected a number, a name or '(' at the end"),
    (["--metric", "m=1 + cylces"], "column 7: unknown event 'cylces'\n  did you mean 'cycles'?"),
    (["--metric", "m=cs cs"], "expected an operator, not 'c'"),
    (["--metric", "m=sqrt(2)"], "unknown function 'sqrt'"),
    (["--metric", "m=1 if 2"], "expected 'else'"),
    (["--metric", "m=software/config=2/"], "write the event pmu/name/ as pmu@name@"),
    (["--metric", "cs/2"], "--metric takes NAME=EXPR"),
    (["--metric", "m=1", "--metric", "m=2"], "defines 'm' twice"),
    (["--metric", "a=b", "--metric", "b=a"], "in a circle: a -> b -> a"),
    (["-M", "icp"], "unknown metric or group 'icp'"),
    (["-M", "brnch"], "did you mean 'branch'?"),
    (["-M", ","], "-M names no metric"),
    (["-n", "-M", "ipc"], "-n counts nothing")])
def test_mistakes(argv, message):
    result = tally("stat", *argv, "true")
    assert result.status == 125 and message in result.err


@needs_no_pmu
def test_a_missing_input_gives_no_value_and_a_reason():
    result = stat("-M", "ipc", *DOUBLE, *PAGES)
    ipc, double = chosen(result.doc)
    assert ipc["value"] is None and "PMU" in ipc["reason"] and "ipc: no value" in result.notes
    assert double["value"] == 2 * result.values["page-faults"]
    assert re.search("<no value> +ipc", tally("stat", "-M", "ipc", "true").err)
    assert stat("--strict", "--metric", "m=1/0", "true").status == 125


def test_a_metric_without_events_still_runs_the_command():
    assert stat("--metric", "m=1", "sh", "-c", "exit 7").status == 7


def test_every_format():
    count, metric = tally("stat", "-x,", *DOUBLE, *PAGES).rows()
    assert metric == [""] * 5 + [f"{2 * int(count[0])}.00", "double"]
    count, metric = map(strict_json, tally("stat", "-j", *DOUBLE, *PAGES).err.splitlines())
    assert (metric["metric"], metric["metric-value"]) == ("double",
                                                          2 * float(count["counter-value"]))
    text = tally("stat", *DOUBLE, *PAGES).err
    count = int(re.search(r"(\d+) +page-faults", text)[1])
    assert re.search(rf" {2 * count}\.00 +double\n", text)


@pytest.mark.parametrize("argv, keys", [
    (["--per-thread"], ["tid"]), (["--per-process"], ["pid"]), (["-A"], ["cpu"]),
    (["--per-thread", "-A"], ["tid", "cpu"]), (["--per-core"], ["core"]),
    (["--per-die"], ["die"]), (["--per-socket"], ["socket"]), (["--per-node"], ["node"]),
    (["-r", "3"], [])])
def test_every_breakdown(argv, keys):
    doc = stat(*argv, *DOUBLE, "sh", "-c", f"{WORKLOAD} faults 1000; {WORKLOAD} faults 10").doc

    def by_place(rows, factor):
        return {tuple(row[key] for key in keys): factor * row["value"] for row in rows}

    assert by_place(chosen(doc), 1) == pytest.approx(by_place(doc["counters"], 2), abs=1)
    assert max(row["value"] for row in chosen(doc)) > 0
    if keys:
        assert chosen(doc, "total_metrics")[0]["value"] == 2 * doc["totals"][0]["value"]


@pytest.mark.parametrize("formula, comm", [
    ("user_time", None), ("page-faults/user_time", "workload"),
    pytest.param("instructions/cycles", None, marks=needs_no_pmu)])
@pytest.mark.parametrize("argv", [["--per-thread"], ["--per-thread", "-A"]])
def test_what_belongs_to_no_task_gets_no_made_up_task(argv, formula, comm):
    rows = chosen(stat(*argv, "--metric", f"m={formula}", *PAGES).doc)
    assert {row.get("comm") for row in rows} == {comm}
    text = tally("stat", *argv, "--metric", f"m={formula}", *PAGES).err
    assert "(all)" not in text and not re.search(r"total +CPU", text)


def test_intervals_have_their_own_counts_and_times():
    doc = stat("-I", 20, *DOUBLE, "--metric", "t=duration_time", "sleep", 0.1).doc
    assert len(doc["intervals"]) > 1
    for interval in doc["intervals"]:
        assert [metric["value"] for metric in chosen(interval)] == [
            2 * interval["counters"][0]["value"],
            pytest.approx(interval["elapsed_ns"] / 1e9, 1e-4)]


def test_the_document_has_what_it_takes_to_compute_a_metric_again():
    doc = stat("-e", "task-clock,faults", "--metric", "m=(faults - 1) / (cpus_utilized * 2)",
               *PAGES).doc
    assert len(doc["metrics"]) == 3
    for metric in doc["metrics"]:
        counts = {one["event"]: one["value"] for one in metric["inputs"]}
        counts["duration_time"] = doc["elapsed_ns"] / 1e9
        assert compute(metric["formula"], counts) == pytest.approx(metric["value"], rel=1e-4)


@needs_root
@needs_paranoid_2
def test_user_mode_over_all_of_the_time_is_labelled():
    doc = stat("--metric", "a=faults", "--metric", "b=faults/task-clock", "true", nobody=True).doc
    a, b = chosen(doc)
    assert a["user_only"] and b["different_scopes"]


def test_metric_only_in_every_format():
    argv = ("stat", "--metric-only", "--metric", "two=2*faults/faults", "--metric", "none=1/0")
    assert re.search(r"^ +two +none\n +2.00 +<no value>$", tally(*argv, "true").err, re.M)
    assert tally(*argv, "-x,", "true").err.splitlines()[-2:] == ["two,none", "2.00,"]
    line = strict_json(tally(*argv, "-j", "true").err)
    assert (line["two"], line["none"]) == ("2.00", "") and "divides by zero" in line["notes"]


def test_metric_only_has_a_line_for_each_place_and_interval():
    def lines(*argv):
        err = tally("stat", "--metric-only", "-x,", "--metric", "one=1+0*faults", *argv).err
        return [line.split(",") for line in err.splitlines() if not line.startswith("#")]

    titles, *rows = lines("--per-process", "sh", "-c", "/bin/true; :")
    assert titles == ["process", "one"] and [row[1] for row in rows] == ["1.00", "1.00"]
    titles, *rows = lines("-I", 10, "--interval-count", 3, "sleep", 60)
    assert titles == ["interval", "one"] and [row[1] for row in rows] == 3 * ["1.00"]


@needs_root
@needs_paranoid_2
def test_metric_only_keeps_a_metric_s_label():
    assert "note: double: user only" in tally("stat", "--metric-only", *DOUBLE, "true",
                                              nobody=True).err


def test_metric_only_without_metrics_gives_the_derived_figures():
    line = strict_json(tally("stat", "--metric-only", "-j", "-e", "task-clock,faults:u", "ls").err)
    assert float(line["CPUs utilized"]) > 0 and float(line["faults:u /sec"]) > 0
    assert "give no metric" in tally("stat", "--metric-only", "-e", "faults:u", "true").err


def groups_of(doc):
    groups = {}
    for event in doc["events"]:
        for one in event["opens"]:
            groups.setdefault(one.get("group"), []).append(event["event"])
    return list(groups.values())


def test_events_share_groups_where_they_fit(tmp_path):
    sysfs = Sysfs(tmp_path, "intel-server")
    assert groups_of(sysfs.explain("-M", "ipc,cpi,branch_mpki,l1d_miss_ratio")) == [
        ["instructions", "cycles", "branch-misses"], ["L1-dcache-load-misses", "L1-dcache-loads"]]
    assert groups_of(sysfs.explain("-e", "{cycles,branches,instructions}", "-M", "ipc")) == [
        ["cycles", "branches", "instructions"]]
    assert len(sysfs.explain("-e", "cycles:u,instructions:u", "-M", "ipc")["events"]) == 4
    loose = sysfs.explain("-M", "ipc", "--metric-no-group")["events"]
    assert ["group" in event["opens"][0] for event in loose] == [False, False]


def values_on(sysfs, counts, *argv):
    return {(metric["name"], metric["pmu"]) if "pmu" in metric else metric["name"]:
            round(compute(metric["formula"], counts), 6)
            for metric in sysfs.explain(*argv)["metrics"]}


LEVEL_1 = {"retiring": 40, "bad_speculation": 10, "frontend_bound": 20, "backend_bound": 30}
LEVEL_2 = {"heavy_operations": 5, "light_operations": 35, "branch_mispredicts": 8,
           "machine_clears": 2, "fetch_latency": 14, "fetch_bandwidth": 6, "memory_bound": 21,
           "core_bound": 9}
INTEL = {"topdown-retiring": 40, "topdown-bad-spec": 10, "topdown-fe-bound": 20,
         "topdown-be-bound": 30, "topdown-heavy-ops": 5, "topdown-br-mispredict": 8,
         "topdown-fetch-lat": 14, "topdown-mem-bound": 21}
OLD_INTEL = {"topdown-total-slots": 100, "topdown-slots-issued": 47, "topdown-slots-retired": 40,
             "topdown-fetch-bubbles": 20, "topdown-recovery-bubbles": 3}


def test_topdown_on_intel_is_one_group_led_by_slots(tmp_path):
    sysfs = Sysfs(tmp_path, "intel-server")
    assert values_on(sysfs, INTEL, "--topdown") == {**LEVEL_1, **LEVEL_2}
    assert values_on(sysfs, INTEL, "--td-level", 1) == LEVEL_1
    doc = sysfs.explain("--topdown")
    assert [sorted(group) for group in groups_of(doc)] == [sorted([*INTEL, "slots"])]
    assert [event["event"] for event in doc["events"] if event["opens"][0]["leader"]] == ["slots"]


def test_topdown_on_each_kind_of_core(tmp_path):
    counts = {f"{pmu}/{event}/": count for pmu in ("cpu_core", "cpu_atom")
              for event, count in INTEL.items()}
    assert values_on(Sysfs(tmp_path, "intel-hybrid"), counts, "--topdown") == {
        **{(name, "cpu_core"): value for name, value in {**LEVEL_1, **LEVEL_2}.items()},
        **{(name, "cpu_atom"): value for name, value in LEVEL_1.items()}}


def test_topdown_before_ice_lake(tmp_path):
    sysfs = Sysfs(tmp_path)
    sysfs.pmu("cpu", 4, {f"events/{name}": f"event={n}" for n, name in enumerate(OLD_INTEL)})
    assert values_on(sysfs, OLD_INTEL, "--topdown", "-a") == LEVEL_1


def test_topdown_before_ice_lake_needs_whole_cores_under_smt(tmp_path):
    sysfs = Sysfs(tmp_path, "intel-server")
    for path in (tmp_path / DEVICES / "cpu/events").glob("topdown-*"):
        path.unlink()
    for number, name in enumerate(OLD_INTEL):
        sysfs.write(f"{DEVICES}/cpu/events/{name}", f"event={number + 1}")
    assert values_on(sysfs, OLD_INTEL, "--topdown", "-a", "--per-core") == LEVEL_1
    for argv in [], ["-a", "-A"], ["-C", 0]:
        reasons = [metric["reason"] for metric in sysfs.explain("--topdown", *argv)["metrics"]]
        assert reasons == 4 * ["it needs whole cores, since SMT is on: use -a, without -A"]


@needs_no_pmu
def test_topdown_without_a_pmu_names_that_as_the_cause():
    metrics = chosen(stat("--topdown", "true").doc)
    assert [metric["name"] for metric in metrics] == list(LEVEL_1)
    assert all("no hardware PMU" in metric["reason"] for metric in metrics)


@pytest.mark.parametrize("cpu, width", [("25-11-1", 6), ("25-61-2", 6), ("26-2-1", 8)])
def test_topdown_on_zen(tmp_path, cpu, width):
    sysfs = Sysfs(tmp_path, "amd-zen")
    sysfs.env["PERF_CPUID"] = f"AuthenticAMD-{cpu}"
    counts = {"cycles": 100 / width, "cpu/event=0xc1/": 40, "cpu/event=0xaa,umask=0x7/": 50,
              "cpu/event=0x1a0,umask=0x1/": 20, "cpu/event=0x1a0,umask=0x1e/": 25,
              "cpu/event=0x1a0,umask=0x60/": 5}
    assert values_on(sysfs, counts, "--topdown") == {**LEVEL_1, "backend_bound": 25,
                                                     "smt_contention": 5}
    zen3 = sysfs.explain("--topdown", env={"PERF_CPUID": "AuthenticAMD-25-21-0"})
    assert not zen3["events"] and all("Zen 4" in metric["reason"] for metric in zen3["metrics"])


@pytest.mark.parametrize("midr, excess, frontend, backend", [
    ("0x410fd4f0", 0, 1, 3), ("0x410fd490", 20, 1, 3), ("0x410fd493", 0, 1, 3),
    ("0x411fd401", 0, 4, 0), ("0x410fd470", 0, 0, 0)])
def test_topdown_on_arm(tmp_path, midr, excess, frontend, backend):
    """Some models move stalled cycles, so many for each mispredict, to bad speculation."""
    sysfs = Sysfs(tmp_path, "arm-server")
    sysfs.env["PERF_CPUID"] = midr
    counts = {"cpu_cycles": 20, "stall_frontend": 4, "stall_backend": 6}
    assert values_on(sysfs, counts, "--topdown") == {"frontend_bound": 20, "backend_bound": 30}
    slots = {"op_retired": 80, "op_spec": 100, "stall_slot_backend": 30,
             "stall_slot_frontend": 20 + excess, "stall_slot": 50 + excess, "br_mis_pred": 0.2}
    for number, name in enumerate(slots):
        sysfs.write(f"{DEVICES}/armv8_pmuv3_0/events/{name}", f"event={0x3a + number}")
    sysfs.write(f"{DEVICES}/armv8_pmuv3_0/caps/slots", "0x00000005")
    assert values_on(sysfs, {**counts, **slots}, "--topdown") == {
        "retiring": 40, "bad_speculation": 10 + frontend + backend,
        "frontend_bound": 20 - frontend, "backend_bound": 30 - backend}


def test_memory_bandwidth_sums_the_subchannels_of_granite_rapids(tmp_path):
    sysfs = Sysfs(tmp_path)
    names = [f"cas_count_{way}_sch{n}" for way in ("read", "write") for n in (0, 1)]
    sysfs.pmu("uncore_imc_0", 30, {f"events/{name}": f"event={n}" for n, name in enumerate(names)})
    counts = {f"uncore_imc/{name}/": 2**n * 1e9 / 2**20 for n, name in enumerate(names)}
    assert values_on(sysfs, {**counts, "duration_time": 1}, "-M", "memory") == {
        "memory_read_bandwidth": 3, "memory_write_bandwidth": 12, "memory_bandwidth": 15}


@pytest.mark.parametrize("machine, group, counts, values", [
    ("intel-server", "memory",
     {"uncore_imc/cas_count_read/": 2e9 / 2**20, "uncore_imc/cas_count_write/": 4e9 / 2**20},
     {"memory_read_bandwidth": 1, "memory_write_bandwidth": 2, "memory_bandwidth": 3}),
    ("amd-zen", "memory",
     {"amd_umc/event=0xa,rdwrmask=1/": 2e9 / 64, "amd_umc/event=0xa,rdwrmask=2/": 4e9 / 64},
     {"memory_read_bandwidth": 1, "memory_write_bandwidth": 2, "memory_bandwidth": 3}),
    ("arm-server", "memory", {"arm_cmn/hnf_mc_reqs/": 2e9 / 64}, {"memory_bandwidth": 1}),
    ("cxl-gpu", "cxl",
     {"s2m_drs_memdata": 1e9, "m2s_rwd_memwr": 1e8, "m2s_rwd_memwrptl": 1e8,
      "cachedata_d2h_data": 1e7, "cachedata_h2d_data": 1e7,
      "h2d_req_snpdata": 1e6, "h2d_req_snpcur": 2e6, "h2d_req_snpinv": 3e6},
     {"cxl_read_bandwidth": 32, "cxl_write_bandwidth": 6.4, "cxl_cache_bandwidth": 0.64,
      "cxl_snoop_rate": 3}),
    ("cxl-gpu", "gpu", {"rcs0-busy": 4e9, "ccs0-busy": 2e9, "bcs0-busy": 1e9, "vcs0-busy": 0},
     {"gpu_busy": 100, "gpu_compute_busy": 50, "gpu_copy_busy": 25, "gpu_video_busy": 0}),
    ("intel-server", "power",
     {"power/energy-pkg/": 200, "power/energy-ram/": 20, "power/energy-psys/": 300},
     {"watts": 100, "dram_watts": 10, "platform_watts": 150})])
def test_rates_over_two_seconds(tmp_path, machine, group, counts, values):
    assert values_on(Sysfs(tmp_path, machine), {**counts, "duration_time": 2}, "-M",
                     group) == values


def test_one_line_names_the_bottleneck(tmp_path):
    """Each top-down event is the page faults, scaled."""
    sysfs = Sysfs(tmp_path)
    sysfs.pmu("cpu", SOFTWARE, {f"events/{name}{suffix}": text for name, scale in INTEL.items()
                                for suffix, text in [("", "event=2"), (".scale", scale)]})
    line = "bottleneck: backend_bound (30.0%), mostly memory_bound (21.0%): the core waits"
    doc = sysfs.stat("--topdown", *PAGES).doc
    assert {one["name"]: round(one["value"]) for one in chosen(doc)} == {**LEVEL_1, **LEVEL_2}
    assert doc["bottlenecks"][0].startswith(line)
    for argv in [], ["-x,"], ["-I", 1000]:
        assert sysfs.tally("stat", "--topdown", *argv, *PAGES).err.count(line) == 1
    sysfs.write(f"{DEVICES}/cpu/events/topdown-retiring.scale", 940)
    assert "bottleneck: none" in sysfs.tally("stat", "--topdown", *PAGES).err


def test_list_shows_what_this_machine_can_compute():
    listed = {one["name"]: one for one in document(tally("list", "-j", "metric"))["metrics"]}
    defined = [entry for path in (ROOT / "src/metrics/metric/data").glob("*.json")
               for entry in json.loads(path.read_text())]
    assert set(listed) == {one["MetricName"] for one in defined if one["MetricName"][0] != "_"}
    assert all(one["BriefDescription"].endswith(".") for one in defined)
    assert listed["cpus_utilized"]["usable"]
    assert all(one["usable"] or one["reason"] for one in listed.values())
    assert not [one for one in listed.values() if one["status"] == "invalid"]
    assert re.search(r"^cpus_utilized +yes +How many", tally("list", "speed").out, re.M)
    manual = (ROOT / "docs/metrics.md").read_text()
    assert [name for name in listed if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("form", ["%s", "{%s}"])
def test_explain_shows_the_passes_of_no_multiplex(tmp_path, form):
    sysfs = Sysfs(tmp_path, "amd-zen")
    argv = ("--no-multiplex", "-e", form % ",".join(f"r{n}" for n in range(1, 8)), "-e", "faults",
            "-M", "branch_miss_ratio")
    doc = sysfs.explain(*argv)
    assert doc["passes"] == 3
    assert [event["opens"][0].get("pass") for event in doc["events"]] == [
        1, 1, 1, 1, 2, 2, 2, None, 3, 3]
    assert not any(event["opens"][0]["multiplexed"] for event in doc["events"])
    text = sysfs.tally("explain", *argv, "-I", 100, "true").out
    assert "Passes:       3" in text and "pass 2" in text and "refuses more than one pass" in text
