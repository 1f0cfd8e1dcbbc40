"""`serve` on the whole machine: breakdowns, PMUs, multiplexing, hotplug and capabilities."""
import base64
import re

import pytest

from exporters import Page, Profile
from support import GETPPID, ROOT, in_guest

pytestmark = pytest.mark.guest
CPU = "/sys/devices/system/cpu/cpu"
V2 = "/sys/fs/cgroup"
UNIT = (ROOT / "packaging/systemd/tally.service.in").read_text()
UNIT_OPTIONS = re.search('TALLY_OPTIONS=(.*)"', UNIT)[1]
PERFMON, DAC_READ_SEARCH = 1 << 38, 1 << 2
FOR_PROFILES = {"CAP_PERFMON": PERFMON, "CAP_BPF": 1 << 39, "CAP_SYS_PTRACE": 1 << 19,
                "CAP_DAC_READ_SEARCH": DAC_READ_SEARCH, "CAP_SYSLOG": 1 << 34}
PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def serving(options, script="get", prefix=""):
    return f"""set -f; ip link set lo up; : >log
        get() {{ wget -qO- http://127.0.0.1:9753/metrics; echo ===; }}
        {prefix} tally serve {options} 2>log & pid=$!
        until grep -q serving log; do kill -0 $pid || exit 1; usleep 20000; done
        {script}
        cat log >&2; kill $pid; wait $pid"""


def calls(cpu, count):
    return f"taskset -c {cpu} workload calls {count}"


HOTPLUG = f"""{calls(1, 100)}; get; echo 0 >{CPU}1/online; get; echo 1 >{CPU}1/online; sleep 1
    {calls(1, 20)}; get"""
CASES = {
    # The README says why the calls' tracepoint is turned on once, while nothing else runs.
    "set-up": "echo 1 >/sys/kernel/tracing/events/syscalls/sys_enter_reboot/enable",
    "socket": serving(f"-e {GETPPID} --per-socket", "workload hop 0 1; get"),
    "instances": serving("-e h2d_req_snpcur --no-merge -M watts", "sleep 1; get"),
    "multiplexed": serving(
        "-e " + ",".join(f"uncore/cycle,name=c{n}/" for n in range(8)) + ",duration_time",
        "sleep 1; for n in 1 2 3 4 5 6 7 8; do get; done"),
    "hotplug": serving(f"-e {GETPPID} -A -C 1", HOTPLUG, "taskset -p 1 $$ >&2;"),
    "cgroup hotplug": serving(f"-e {GETPPID} -A -G /", HOTPLUG, "taskset -p 1 $$ >&2;"),
    "paranoid": serving(UNIT_OPTIONS, prefix=f"workload capable {PERFMON}"),
    "unit": f"echo 2 >{PARANOID}; mkdir -p {V2}/system.slice/a.service\n"
            + serving(UNIT_OPTIONS, "sleep 1; get", f"workload capable {PERFMON}"),
    "no capability": serving(UNIT_OPTIONS, prefix="workload capable 0"),
    "tracepoint": serving(f"-e {GETPPID}", "workload calls 7; get",
                          f"workload capable {PERFMON | DAC_READ_SEARCH}"),
}
PULL = f"""mkdir -p {V2}/system.slice/a.service
    sh -c 'echo 0 >{V2}/system.slice/a.service/cgroup.procs; exec profiled split 99000' & busy=$!
    until grep -q profiled /proc/$busy/comm; do usleep 20000; done
    wget -qO- http://127.0.0.1:9753/debug/pprof/profile?seconds=3 | base64; kill $busy"""
CASES |= {
    "machine's profile": serving("--profile -e cs", PULL),
    "unit's profile": serving(f"--profile {UNIT_OPTIONS}", PULL,
                              f"workload capable {sum(FOR_PROFILES.values())}"),
}


@pytest.fixture(scope="module")
def results():
    results = in_guest(CASES, "--fake-pmus", programs=["tests/profiled"])
    assert not [result.err for result in results.values() if result.status]
    return results


@pytest.fixture(scope="module")
def guest(results):
    return {name: [Page(text) for text in result.out.split("===\n")[:-1]]
            for name, result in results.items()}


def test_per_socket(guest):
    counts = guest["socket"][0].by("socket")
    assert None not in counts and sum(counts.values()) == 4000


def test_pmu_instances_and_watts(guest):
    (page,) = guest["instances"]
    counts = page.by("pmu", event="h2d_req_snpcur")
    assert counts["cxl_pmu_mem0.1"] == pytest.approx(2 * counts["cxl_pmu_mem0.0"], rel=0.2)
    assert page.value("tally_metric", metric="watts") == pytest.approx(10, rel=0.2)
    assert page.value(event="power/energy-pkg/", unit="joules") > 9


def test_multiplexed_counters_are_scaled_and_never_go_back(guest):
    pages = guest["multiplexed"]
    for event in (f"c{n}" for n in range(8)):
        counts = [page.value(event=event) for page in pages]
        assert counts == sorted(counts)
        assert counts[-1] == pytest.approx(2e9 * pages[-1].value(event="duration_time"), rel=0.25)
        assert 0.2 < pages[-1].value("tally_event_running_ratio", event=event) < 0.8


@pytest.mark.parametrize("case", ["hotplug", "cgroup hotplug"])
def test_a_cpu_that_leaves_and_returns(guest, case):
    assert [page.value(cpu="1") for page in guest[case]] == [100, 100, 120]
    assert guest[case][-1].value("tally_cpu_changes_total") == 2


def test_the_units_capability_is_enough_and_needed(guest):
    assert re.findall("^AmbientCapabilities=(.*)", UNIT, re.M) == ["CAP_PERFMON"]
    (page,) = guest["unit"]
    assert set(page.by("cgroup", event="cycles")) == {"/", "system.slice/a.service"}
    assert page.value(event="cycles", cgroup="/") > 0 and page.value(unit="joules") > 0
    assert not page.find("tally_event_absent", state="not-permitted")
    assert guest["tracepoint"][0].value() == 7
    for case in ("no capability", "paranoid"):
        assert not guest[case][0].find("tally_events_total")
        assert guest[case][0].find("tally_event_absent", state="not-permitted")


@pytest.mark.parametrize("case", ["machine's profile", "unit's profile"])
def test_a_profile_of_the_machine_has_every_task_but_the_idle_one(results, scratch, case):
    (scratch / "profile").write_bytes(base64.b64decode(results[case].out))
    profile = Profile(scratch / "profile")
    busy = profile.by("process", "cgroup")["profiled", "system.slice/a.service"]
    assert busy >= 10 and profile.count("main", "split") >= 0.9 * busy
    assert profile.by("pid")["0",] < busy / 2


def test_the_manual_lists_the_capabilities_that_profiles_were_given():
    listed = re.findall("^AmbientCapabilities=(.*)", (ROOT / "docs/serve.md").read_text(), re.M)
    assert listed == [" ".join(FOR_PROFILES)]
