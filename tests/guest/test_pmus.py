"""System-wide PMUs, kernel probes, vendors' names, hybrid CPUs and the doctor, on a real kernel."""
import pytest

from machines.sysfs import DEVICES, document
from support import in_guest

pytestmark = pytest.mark.guest

STAT = "tally stat --format json"
SPIN = 20_000_000
CXL = "cxl_pmu_mem0.0"
WATTS = 43e9 / 2**32

# Each event's count in a second.
RATES = {
    f"-e {CXL}/h2d_req_snpcur/ -e {CXL}/h2d_req_snpdata/ -e {CXL}/clock_ticks/": {
        f"{CXL}/h2d_req_snpcur/": 5e9, f"{CXL}/h2d_req_snpdata/": 3e9, f"{CXL}/clock_ticks/": 1e9},
    "-a -C 0 -e uncore::cycle:k": {"uncore::cycle": 2e9},
    "-e gfx0::cycles,gfx1::cycles,power/energy-pkg/,instructions": {
        "gfx0::cycles": 7e9, "gfx1::cycles": 14e9, "power/energy-pkg/": WATTS},
    "-a -e uncore:cycle,gfx/cycles/,h2d_req_snpcur,'cxl*/clock_ticks/'": {
        "uncore:cycle": 2e9, "gfx/cycles/": 21e9, "h2d_req_snpcur": 15e9, "cxl*/clock_ticks/": 3e9},
    "-C 1 -e uncore::cycle": {"uncore::cycle": 2e9},
    "--no-merge -e gfx::cycles,clock_ticks": {
        "gfx0/cycles/": 7e9, "gfx1/cycles/": 14e9, f"{CXL}/clock_ticks/": 1e9,
        "cxl_pmu_mem0.1/clock_ticks/": 2e9},
    "-e '{gfx0::cycles,gfx1::cycles,instructions}'": {"gfx0::cycles": 7e9, "gfx1::cycles": 14e9},
    "-e " + ",".join(f"uncore/cycle,name=c{number}/" for number in range(8)): {
        f"c{number}": 2e9 for number in range(8)},
}

# Two kinds of core, both backed by the real PMU: `big` is CPU 0 and `little` is CPU 1.
MAKE_HYBRID = f"""
mkdir -p /hybrid/devices/system/cpu && echo 0-1 >/hybrid/devices/system/cpu/online
for kind in big:0 little:1; do
    pmu=/hybrid/{DEVICES}/armv8_${{kind%:*}}
    mkdir -p $pmu/events $pmu/format
    cat /sys/{DEVICES}/armv8_pmuv3/type >$pmu/type
    echo ${{kind#*:}} >$pmu/cpus
    echo config:0-15 >$pmu/format/event
    echo event=8 >$pmu/events/inst_retired
done
"""
HYBRID = f"SYSFS_PATH=/hybrid {STAT}"
SPIN_ON_BOTH = f"sh -c 'taskset 1 workload spin {SPIN}; taskset 2 workload spin {3 * SPIN}'"
KPROBES = "kprobe:__arm64_sys_getppid,kretprobe:__arm64_sys_getppid"
NAMES = ["instructions:u", "arm_n1::INST_RETIRED:u", "INST_RETIRED:u", "PAPI_TOT_INS:u", "r8:u",
         "armv8_pmuv3::inst_retired:u"]
LEVELS = (3, 2, 1, 0)
DOCTOR = "su nobody -c 'tally doctor --format json'"


def at_level(level, line):
    return f"sysctl -qw kernel.perf_event_paranoid={level}; {line}"


@pytest.fixture(scope="module")
def guest():
    return in_guest({
        **{options: f"{STAT} {options} sleep 1" for options in RATES},
        "text": "tally stat -e power/energy-pkg/,gfx0::cycles,instructions sleep 1",
        "module": "tally record -q -o /tmp/m.data -e kprobe:fake_event_init "
                  "tally stat -q -e uncore::cycle true && "
                  "tally report -i /tmp/m.data --format folded",
        "kprobes": f"{STAT} -e {KPROBES},kprobe:no_such_function workload processes 3 100",
        "kprobe alone": f"{STAT} -i -e {KPROBES} workload calls 50",
        "uprobes": f"{STAT} -e uprobe:workload:probed_function taskset 1 workload function 9000 3",
        "kprobes killed": f"""
            tally stat -e {KPROBES} sh -c 'cat /sys/kernel/tracing/kprobe_events; kill -9 $PPID'
            sleep 2; echo after; cat /sys/kernel/tracing/kprobe_events""",
        "names": f"{STAT} -e {','.join(NAMES)},PAPI_BR_MSP taskset 1 workload spin {SPIN}",
        "list": "tally list --format json INST_RETIRED gfx branch-misses",
        **{f"counters {options}": f"{STAT} -a {options} --metric 'n=aggr_nr({event})' true"
           for options, event in [("", "gfx@cycles@"), ("-A", "cs"), ("--per-socket", "cs")]},
        "make hybrid": MAKE_HYBRID,
        "hybrid": f"{HYBRID} -e instructions:u,inst_retired:u {SPIN_ON_BOTH}",
        "hybrid apart": f"{HYBRID} --no-merge -e instructions:u {SPIN_ON_BOTH}",
        "hybrid hop": f"{HYBRID} -e instructions:u workload hop 0 1",
        "plain hop": f"{STAT} -e instructions:u workload hop 0 1",
        **{f"{command} {count}": f"tally {command} --format json -e r11{',r8' * count} "
                                 f"workload spin {SPIN}"
           for command in ("explain", "stat") for count in (6, 7)},
        "doctor": "tally doctor --format json",
        **{f"doctor {level}": at_level(level, DOCTOR) for level in LEVELS},
        **{f"uncore {level}": at_level(level, f"su nobody -c '{STAT} -e uncore::cycle sleep 1'")
           for level in (2, 0)},
        "doctor tuned": "sysctl -qw kernel.perf_user_access=1 kernel.kptr_restrict=2 "
                        f"kernel.perf_event_mlock_kb=0; ulimit -l 0; {DOCTOR}",
    }, "--icount", "--fake-pmus")


def checks(result):
    return {check["name"]: check for check in document(result)["checks"]}


@pytest.mark.parametrize("options", RATES)
def test_counts_are_within_five_percent_of_the_known_rates(guest, options):
    counters = guest[options].counters
    for event, rate in RATES[options].items():
        assert counters.pop(event)["value"] == pytest.approx(rate, rel=0.05)
    # What is left follows `sleep`, which does next to nothing.
    for counter in counters.values():
        assert counter["scope"] == "task" and 0 < counter["value"] < 5e6


def test_a_dropped_modifier_is_noted(guest):
    assert "cannot tell user from kernel" in guest["-a -C 0 -e uncore::cycle:k"].notes


def test_rows_say_system_wide_and_energy_has_watts(guest):
    power, gfx, instructions = ([line for line in guest["text"].err.splitlines() if word in line][0]
                                for word in ("power/", "gfx0", "instructions"))
    assert "system-wide" in power and "system-wide" in gfx and "system-wide" not in instructions
    assert "Joules" in power and " 10.01" in power and "Watts" in power


def test_an_ordinary_user_needs_level_0_for_an_uncore_event(guest):
    refused = guest["uncore 2"].counters["uncore::cycle"]
    assert refused["state"] == "not-permitted" and "paranoid=0" in refused["reason"]
    assert guest["uncore 0"].values["uncore::cycle"] == pytest.approx(2e9, rel=0.05)


def test_kprobes_are_exact(guest):
    assert list(guest["kprobes"].values.values()) == [600, 600, None]
    assert "no such function" in guest["kprobes"].notes
    assert list(guest["kprobe alone"].values.values()) == [50, 50]


def test_a_recording_names_a_modules_code_and_the_kernels(guest):
    stacks = guest["module"].out.splitlines()
    assert stacks, guest["module"].err
    for stack in stacks:
        assert "__arm64_sys_perf_event_open" in stack and ";fake_event_init" in stack


def test_uprobes_are_exact_through_forks(guest):
    assert list(guest["uprobes"].values.values()) == [36000]


def test_kprobes_are_removed_after_a_kill(guest):
    during, after = guest["kprobes killed"].out.split("after\n")
    assert (during.count("getppid"), after) == (2, "")


def test_every_kind_of_name_counts_the_same(guest):
    counters = guest["names"].counters
    for name in NAMES:
        assert counters[name]["value"] == pytest.approx(SPIN, rel=0.02)
    assert counters["PAPI_BR_MSP"]["state"] == "not-supported"


def test_list_tries_each_event(guest):
    events = {event["event"]: (event["kind"], event["scope"], event["usable"])
              for event in document(guest["list"])["events"]}
    assert events["arm_n1::INST_RETIRED"] == ("vendor", "task", True)
    assert events["gfx1/cycles/"] == ("pmu", "cpu", True)
    assert events["branch-misses"] == ("hardware", "task", False)


@pytest.mark.parametrize("options, rows", [("", [2]), ("-A", [1, 1]), ("--per-socket", [2])])
def test_aggr_nr_counts_the_pmus_and_cpus_of_a_row(guest, options, rows):
    metrics = guest[f"counters {options}"].doc["metrics"]
    assert [metric["value"] for metric in metrics if metric["name"] == "n"] == rows


def test_a_hybrid_cpu_gives_one_row_of_summed_raw_counts(guest):
    counters = guest["hybrid"].counters
    assert list(counters) == ["instructions:u", "inst_retired:u"]
    for counter in counters.values():
        assert counter["state"] == "counted"
        assert counter["value"] == counter["raw"] == pytest.approx(4 * SPIN, rel=0.05)


def test_time_on_the_other_kind_of_core_is_not_scaled_for(guest):
    counters = guest["hybrid apart"].counters
    assert {name: (counter["state"], counter["value"]) for name, counter in counters.items()} == {
        "armv8_big/instructions/u": ("counted", pytest.approx(SPIN, rel=0.05)),
        "armv8_little/instructions/u": ("counted", pytest.approx(3 * SPIN, rel=0.05))}


def test_hopping_between_kinds_of_core_changes_no_count(guest):
    (hybrid,), (plain,) = (guest[case].doc["counters"] for case in ("hybrid hop", "plain hop"))
    assert hybrid["state"] == "counted"
    assert hybrid["value"] == hybrid["raw"] == pytest.approx(plain["value"], rel=0.2)


@pytest.mark.parametrize("count, multiplexed", [(6, False), (7, True)])
def test_explain_predicts_multiplexing(guest, count, multiplexed):
    assert document(guest[f"explain {count}"])["pmus"][0]["multiplexed"] == multiplexed
    states = {counter["state"] for counter in guest[f"stat {count}"].doc["counters"]}
    assert (states != {"counted"}) == multiplexed


def test_the_doctor_counts_the_counters_and_sees_no_holder(guest):
    found = checks(guest["doctor"])
    assert found["hardware"]["detail"] == "armv8_pmuv3, with 6 general counters"
    for name in ("holders", "vendor-names", "energy", "kprobes"):
        assert found[name]["status"] == "ok"
    assert found["user-reads"]["fix"] == "sudo sysctl kernel.perf_user_access=1"


@pytest.mark.parametrize("name, highest", [
    ("own-processes", 2), ("hardware", 2), ("kernel-symbols", 1), ("system-wide", 0), ("energy", 0),
    ("kernel-mode", 1)])
def test_the_doctor_names_the_highest_level_that_works(guest, name, highest):
    for level in LEVELS:
        check = checks(guest[f"doctor {level}"])[name]
        assert (check["status"] == "ok") == (level <= highest)
        if level > highest:
            assert check["fix"] == f"sudo sysctl kernel.perf_event_paranoid={highest}"


def test_the_doctor_finds_the_other_causes(guest):
    found = checks(guest["doctor tuned"])
    assert "file modes of tracefs" in found["tracepoints"]["detail"]
    assert "kptr_restrict is 2" in found["kernel-symbols"]["detail"]
    assert found["locked-memory"]["status"] != "ok" and "ulimit -l" in found["locked-memory"]["fix"]
    assert "perf_user_access" not in found["user-reads"]["detail"]


def test_a_cpu_model_unknown_to_libpfm4_loses_only_vendor_names():
    results = in_guest({
        "generic": f"{STAT} -e instructions:u,PAPI_TOT_INS:u,inst_retired:u workload spin {SPIN}",
        "vendor": f"{STAT} -e L2D_CACHE_WB true",
    }, "--icount", "--cpus", "1", env={"GUEST_CPU": "max,pauth=off"})
    assert list(results["generic"].values.values()) == pytest.approx([SPIN] * 3, rel=0.02)
    assert results["vendor"].status == 125
    assert "does not know this CPU model" in results["vendor"].err
