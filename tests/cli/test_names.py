"""The event language: which PMUs a name reaches, and what is said when it reaches none."""
import os

import pytest

from machines.sysfs import DEVICES, SOFTWARE, Sysfs
from support import TALLY, WORKLOAD, needs_no_pmu, needs_root, run, stat, tally

PAGE_FAULTS = "event=2"  # of the software PMU
needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64's libpfm4")
needs_msr = pytest.mark.skipif(not os.path.exists(f"/sys/{DEVICES}/msr/events/tsc"),
                               reason="needs the msr PMU")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return Sysfs(tmp_path_factory.mktemp("sys"), "intel-server")


@pytest.fixture
def sysfs(scratch):
    return Sysfs(scratch)


def encodings(opens):
    return [(opened["pmu"], opened["type"], opened["config"], opened["config1"], opened["exclude"])
            for opened in opens]


@pytest.mark.parametrize("spelling, perf_spelling", [
    ("msr::tsc", "msr/tsc/"),
    ("msr:aperf", "msr/aperf/"),
    ("MSR::SMI", "msr/smi/"),
    ("uncore_imc_2::cas_count_read", "uncore_imc_2/cas_count_read/"),
    ("imc::cas_count_read", "uncore_imc_[0-3]/cas_count_read/"),
    ("cpu::mem-loads:ldlat=30:u", "cpu/mem-loads,ldlat=30/u"),
    ("cpu::mem-stores:cmask=2:inv:k", "cpu/mem-stores,cmask=2,inv/k"),
    ("PAPI_TOT_INS", "instructions"),
    ("PAPI_TOT_CYC:u", "cycles:u"),
    ("PAPI_BR_MSP", "branch-misses"),
])
def test_spellings_agree(server, spelling, perf_spelling):
    assert encodings(server.opens(spelling)) == encodings(server.opens(perf_spelling))


def test_an_approximate_preset_says_so(server):
    assert "counted as cache-misses" in server.explain("-e", "PAPI_L3_TCM")["events"][0]["note"]
    assert "note" not in server.explain("-e", "PAPI_TOT_INS:u")["events"][0]


def test_config3_and_a_split_field(sysfs):
    sysfs.pmu("box", 20, {"format/wide": "config3:0-3,60-63"})
    assert sysfs.opens("box/wide=0xa5/")[0]["config3"] == "0xa000000000000005"


def test_an_instance_number_is_not_a_prefix(sysfs):
    for number in (1, 10):
        sysfs.pmu(f"uncore_cha_{number}", 20 + number, {"cpumask": 0})
    assert [opened["pmu"] for opened in sysfs.opens("cha_1/event=1/")] == ["uncore_cha_1"]


@pytest.mark.parametrize("event, words", [
    ("cylces", "did you mean 'cycles'?"),
    ("cas_count_raed", "did you mean 'cas_count_read'?"),
    ("msr::tcs", "did you mean 'tsc'?"),
    ("powr/energy-pkg/", "did you mean 'power'?"),
    ("cpu/evnet=1/", "did you mean 'event'?"),
    ("cpu/umask=0x100/", "its largest value is 0xff"),
    ("cycles:z", "unknown modifier 'z'"),
    ("cpu/mem-loads,mem-stores/", "are two events"),
    ("PAPI_FP_OPS", "only presets with a generic meaning"),
    ("{cycles,{cs}}", "groups cannot be nested"),
    ("cpu/event=1", "the closing '/'"),
])
def test_a_mistake_is_explained(server, event, words):
    assert words in server.refusal(event)


def test_cpu_is_not_the_name_on_every_machine(scratch):
    assert "cpu_core or cpu_atom" in Sysfs(scratch, "intel-hybrid").refusal("cpu/event=0x3c/")


def test_a_hidden_register_is_not_taken_for_a_typo(sysfs):
    sysfs.pmu("msr", 9, {"events/mperf": "event=2"})
    message = sysfs.refusal("msr/aperf/")
    assert "hypervisor" in message and "did you mean" not in message


def test_one_colon_that_could_be_modifiers_shows_both_spellings(sysfs):
    sysfs.pmu("cycles", 20, {"events/u": "event=7"})
    message = sysfs.refusal("cycles:u")
    assert "cycles::u" in message and "{cycles}:u" in message
    assert sysfs.opens("cycles::u")[0]["config"] == "0x7"
    (generic,) = sysfs.opens("{cycles}:u")
    assert (generic["type"], generic["config"]) == (0, "0x0") and "kernel" in generic["exclude"]


def test_one_colon_that_could_be_a_tracepoint_shows_both_spellings(sysfs):
    sysfs.pmu("power", 20, {"events/cpu_idle": "event=7", "events/other": "event=8"})
    sysfs.write("kernel/tracing/events/power/cpu_idle/id", 321)
    message = sysfs.refusal("power:cpu_idle")
    assert "power::cpu_idle" in message and "tracepoint::power:cpu_idle" in message
    assert sysfs.opens("power::cpu_idle")[0]["config"] == "0x7"
    assert sysfs.opens("tracepoint::power:cpu_idle")[0]["config"] == hex(321)
    assert sysfs.opens("power:other")[0]["config"] == "0x8"


@pytest.mark.parametrize("file, content", [
    ("type", "many"), ("type", ""), ("type", -1), ("type", 1 << 32),
    ("cpumask", "3-1"), ("cpumask", "0,x"),
    ("format/event", "config:7-0"), ("format/event", "config:0-64"), ("format/event", "config9:1"),
    ("format/event", "config:"), ("format/event", b"config:0\0-7"),
    ("events/hits", ""), ("events/hits", "event="), ("events/hits", "event=0x100"),
    ("events/hits", "nosuch=1"), ("events/hits", "event=1," * 9999), ("events/hits", b"\xff\x1b[m"),
    ("events/hits.scale", "1,5"), ("events/hits.scale", "0"), ("events/hits.scale", "nan"),
    ("events/hits.unit", "x" * 9999), ("events/hits.snapshot", "yes"), ("events/hits.per-pkg", 2),
], ids=lambda value: repr(value)[:24])
def test_a_damaged_file_is_named(sysfs, file, content):
    sysfs.pmu("box", 20, {"events/hits": "event=1", file: content})
    for spelling in ("box/hits/", "box::hits", "hits"):
        message = sysfs.refusal(spelling)
        assert f"{sysfs.root}/{DEVICES}/box/{file}" in message and "\x1b" not in message


def test_only_the_pmus_that_a_name_needs_are_read(scratch):
    """Reading any file of the other PMUs would wait for ever, or fail."""
    sysfs = Sysfs(scratch, "intel-server")
    for pmu in ("uncore_cha_0", "power", "cstate_pkg"):
        for path in list((scratch / DEVICES / pmu).rglob("*")):
            if path.is_file() and path.name != "alias":
                path.unlink()
                os.mkfifo(path)
    plan = sysfs.explain("-e", "cycles,cs,r3c,msr::tsc,imc/cas_count_read/,mem-loads", timeout=60)
    assert [len(event["opens"]) for event in plan["events"]] == [1, 1, 1, 1, 4, 1]


@pytest.mark.unsanitized
def test_libpfm4_is_loaded_only_for_a_name_that_needs_it(server):
    def loads(event):
        env = {**server.env, "LD_DEBUG": "files"}
        return "libpfm" in run(TALLY, "stat", "-e", event, "true", env=env).err

    assert not loads("cycles,page-faults,PAPI_TOT_INS,r3c,mem-loads,cpu::mem-loads")
    assert loads("INST_RETIRED:ANY_P")


@needs_x86
@pytest.mark.parametrize("event, config, exclude", [
    ("skl::INST_RETIRED:ANY_P", "0xc0", []),
    ("INST_RETIRED:ANY_P:u", "0xc0", ["kernel", "hv"]),
    ("mem_load_retired.l1_miss", "0x8d1", []),
    ("MEM_LOAD_RETIRED:L1_MISS:c=2:i:k", "0x28008d1", ["user", "hv"]),
])
def test_vendor_names(server, event, config, exclude):
    opens = server.opens(event, env={"LIBPFM_FORCE_PMU": "skl"})
    assert encodings(opens) == [("cpu", 4, config, "0x0", exclude)]


@needs_x86
def test_a_level_chosen_in_libpfm4s_way_is_reported(server):
    plan = server.explain("-e", "INST_RETIRED:ANY_P:u=1:k=0", env={"LIBPFM_FORCE_PMU": "skl"})
    assert plan["target"].endswith("user only")


def test_that_level_holds_on_each_kind_of_core(scratch):
    opens = Sysfs(scratch, "intel-hybrid").opens("cycles:u=1")
    # What libpfm4 does about the hypervisor depends on the CPU that it runs on.
    assert [set(opened["exclude"]) - {"hv"} for opened in opens] == [{"kernel"}] * 2


def test_a_name_that_leaves_out_every_level_is_refused():
    result = tally("stat", "-e", "page-faults:k=0", "true")
    assert result.status == 125 and "neither user nor kernel" in result.err


def test_an_invented_cpu_model_loses_only_vendor_names(server):
    env = {"LIBPFM_FORCE_PMU": "invented"}
    plan = server.explain("-e", "cycles,PAPI_TOT_INS,mem-loads,msr::tsc,r1a8", env=env)
    assert [event["opens"][0]["config"] for event in plan["events"]] == [
        "0x0", "0x1", "0x1cd", "0x0", "0x1a8"]
    assert "does not know this CPU model" in server.refusal("UOPS_ISSUED", env=env)


@needs_no_pmu
def test_cpu_without_a_pmu_points_to_the_doctor():
    assert "tally doctor" in tally("stat", "-e", "cpu/event=0x3c/", "true").err


@needs_root
@needs_msr
def test_msr_counts_both_levels_and_drops_the_modifier():
    result = stat("-e", "msr::tsc:u", "--", WORKLOAD, "spin", 10_000_000)
    assert result.values["msr::tsc"] > 1_000_000
    assert "cannot tell user from kernel" in result.notes


@needs_root
def test_scale_and_unit_are_applied(sysfs):
    sysfs.pmu("pages", SOFTWARE, {"events/touched": PAGE_FAULTS, "events/touched.scale": "2.5e-1",
                                  "events/touched.unit": "quads"})
    counters = sysfs.stat("-e", "{touched,page-faults}", WORKLOAD, "faults", 1000).counters
    assert counters["touched"]["unit"] == "quads"
    assert counters["touched"]["value"] == counters["page-faults"]["value"] / 4 > 250


@needs_root
def test_a_snapshot_is_not_differenced(sysfs):
    sysfs.pmu("pages", SOFTWARE, {"events/level": PAGE_FAULTS, "events/level.snapshot": 1})
    result = sysfs.tally("stat", "-x,", "-I", 10, "-e", "level,page-faults", WORKLOAD, "sleeps",
                         100)
    levels, changes = ([int(row[1]) for row in result.rows() if row[3] == event]
                       for event in ("level", "page-faults"))
    assert len(levels) > 1 and levels[-1] == sum(changes) > changes[-1]


def test_a_per_package_event_opens_once_in_each(scratch):
    sysfs = Sysfs(scratch, "intel-server")
    assert sysfs.opens("cstate_core/c1-residency/")[0]["cpus"] == list(range(8))
    sysfs.write(f"{DEVICES}/cstate_core/events/c1-residency.per-pkg", 1)
    assert sysfs.opens("cstate_core/c1-residency/")[0]["cpus"] == [0, 4]
    assert sysfs.opens("cstate_core/c1-residency/", "-C", "1,2")[0]["cpus"] == [1]


def test_a_per_package_event_in_braces_still_opens_once_in_each(scratch):
    sysfs = Sysfs(scratch, "intel-server")
    sysfs.write(f"{DEVICES}/cstate_core/events/c1-residency.per-pkg", 1)
    events = sysfs.explain("-e", "{cstate_core/c6-residency/,cstate_core/c1-residency/}")["events"]
    assert [event["opens"][0]["cpus"] for event in events] == [list(range(8)), [0, 4]]


@needs_root
def test_instances_are_summed_or_shown_apart(sysfs):
    for number in range(3):
        sysfs.pmu(f"pages{number}", SOFTWARE, {"events/touched": PAGE_FAULTS})
    command = ("-e", "pages/touched/,page-faults", WORKLOAD, "faults", 1000)
    merged = sysfs.stat(*command).values
    assert merged["pages/touched/"] == 3 * merged["page-faults"] > 3000
    apart = sysfs.stat("--no-merge", *command).values
    assert apart == dict.fromkeys(
        ["pages0/touched/", "pages1/touched/", "pages2/touched/", "page-faults"],
        apart["page-faults"])


def test_instances_in_different_units_are_not_summed(sysfs):
    for number, unit in enumerate(("KiB", "MiB")):
        sysfs.pmu(f"pages{number}", SOFTWARE,
                  {"events/touched": PAGE_FAULTS, "events/touched.unit": unit})
    counters = sysfs.stat("-e", "touched:u", "true").doc["counters"]
    assert [counter["unit"] for counter in counters] == ["KiB", "MiB"]
