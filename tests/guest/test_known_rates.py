"""Metrics on a real kernel: the fake PMUs' known rates, multiplexing, CPUs and cgroups."""
import pytest

from machines.sysfs import document
from support import in_guest

pytestmark = pytest.mark.guest

STAT = "tally stat --format json"
SPIN = "workload spin 50000000"
WATTS = 43e9 / 2**32
RATES = (r"-M power,cxl --metric 'gfx=gfx@cycles@ / source_count(gfx@cycles@) / uncore@cycle@' "
         r"--metric 'ticks=cxl\*@clock_ticks@ / duration_time'")
KNOWN = {"watts": WATTS, "cxl_snoop_rate": 24000, "gfx": 5.25, "ticks": 3e9}
# Each is the instructions again, in a form that tally cannot tell is the same event.
OTHERS = [f"armv8_pmuv3@event=8,config2={n}@" for n in range(1, 9)]
MEAN = f"--metric 'mean=({'+'.join(OTHERS)}) / 8 / instructions'"
RATIOS = " ".join(f"--metric 'r{n}={OTHERS[n]} / {OTHERS[n + 1]}'" for n in range(0, 8, 2))
CGROUPS = """
mkdir -p /cg && mount -t cgroup2 none /cg && mkdir /cg/busy /cg/idle
{stat} -a --for-each-cgroup busy,idle -M ipc,watts sh -c 'echo $$ >/cg/busy/cgroup.procs; {spin}'
""".format(stat=STAT, spin=SPIN)


@pytest.fixture(scope="module")
def guest():
    return in_guest({
        "rates": f"{STAT} {RATES} sleep 1",
        "rates, all CPUs": f"{STAT} -a {RATES} sleep 1",
        "rates, no-merge": f"{STAT} --no-merge {RATES} sleep 1",
        "intervals": f"{STAT} -I 300 {RATES} sleep 1",
        "core": f"{STAT} -M speed,branch_miss_ratio {SPIN}",
        "topdown": f"{STAT} --topdown {SPIN}",
        "too many": f"{STAT} {MEAN} {SPIN}",
        "groups": f"{STAT} {RATIOS} {SPIN}",
        "scopes": f"{STAT} --metric 'joules=power@energy-pkg@ / instructions' {SPIN}",
        "threads": f"{STAT} --per-thread -M ipc,watts {SPIN}",
        "cgroups": CGROUPS,
        "list": "tally list -j metric",
    }, "--icount", "--fake-pmus")


def metrics(doc):
    return {metric["name"]: metric for metric in doc["metrics"] if "event" not in metric}


def values(doc):
    return {name: metric["value"] for name, metric in metrics(doc).items()}


@pytest.mark.parametrize("case", ["rates", "rates, all CPUs", "rates, no-merge"])
def test_metrics_equal_the_known_rates(guest, case):
    assert values(guest[case].doc) == pytest.approx(KNOWN, rel=0.005)
    assert all(metric["system_wide"] for metric in metrics(guest[case].doc).values())


def test_so_does_each_interval(guest):
    intervals = guest["intervals"].doc["intervals"]
    assert len(intervals) == 4
    for interval in intervals:
        assert values(interval) == pytest.approx(KNOWN, rel=0.02)


def test_one_instruction_a_cycle_and_a_nanosecond(guest):
    found = metrics(guest["core"].doc)
    assert [found[name]["value"] for name in ("ipc", "ghz")] == pytest.approx([1, 1], rel=0.005)
    assert "estimated" not in found["ipc"]
    assert found["branch_miss_ratio"]["value"] is None
    assert found["branch_miss_ratio"]["reason"].startswith("branch-misses: ")


def test_an_emulator_never_stalls(guest):
    doc = guest["topdown"].doc
    assert values(doc) == {"frontend_bound": 0, "backend_bound": 0}
    assert doc["bottlenecks"][0].startswith("bottleneck: none")


def test_events_that_do_not_fit_one_group_are_said_to_be_apart(guest):
    mean = metrics(guest["too many"].doc)["mean"]
    assert mean["value"] == pytest.approx(1, rel=0.05)
    assert mean["estimated"] and mean["different_times"]
    assert "mean: the events were counted at different times" in guest["too many"].notes


def test_a_multiplexed_group_keeps_its_ratio(guest):
    found = metrics(guest["groups"].doc).values()
    assert [metric["value"] for metric in found] == pytest.approx([1] * 4, rel=0.001)
    assert all(metric["estimated"] and "different_times" not in metric for metric in found)


def test_a_task_s_count_beside_the_machine_s_is_labelled(guest):
    assert metrics(guest["scopes"].doc)["joules"]["different_scopes"]
    assert "joules: the events do not cover the same thing" in guest["scopes"].notes
    found = metrics(guest["threads"].doc)
    assert found["ipc"]["comm"] == "workload" and "comm" not in found["watts"]


def test_each_cgroup_has_its_own(guest):
    found = {(metric["name"], metric.get("cgroup")): metric
             for metric in guest["cgroups"].doc["metrics"] if "event" not in metric}
    assert set(found) == {("ipc", "busy"), ("ipc", "idle"), ("watts", None)}
    assert found["ipc", "busy"]["value"] == pytest.approx(1, rel=0.005)
    assert found["ipc", "idle"]["reason"] == "it divides by cycles, which is zero"


def test_list_shows_what_can_be_computed(guest):
    assert {metric["name"] for metric in document(guest["list"])["metrics"]
            if metric["usable"]} >= {"ipc", "ghz", "watts", "cxl_snoop_rate", "backend_bound"}
    assert not [metric for metric in document(guest["list"])["metrics"]
                if metric["usable"] and metric["name"] in ("retiring", "branch_mpki", "gpu_busy")]
