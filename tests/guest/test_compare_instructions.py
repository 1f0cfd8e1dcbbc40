"""compare on the guest's emulated PMU, with one CPU so that the counts are exact."""
import pytest

from support import in_guest, strict_json

pytestmark = pytest.mark.guest
COMPARE = "tally compare --format json"
OLD, NEW = "'workload spin 10000000'", "'workload spin 10010000'"
GATE = "-e instructions:u --baseline base.json --fail-above instructions:u=0.05%"

CASES = {
    "tenth": f"{COMPARE} -r 5 -e instructions:u {OLD} {NEW} {OLD}",
    "defaults": f"{COMPARE} {OLD} {NEW}",
    "metric": f"{COMPARE} -r 3 -M ipc {OLD} {NEW}",
    "save": f"{COMPARE} -r 5 -e instructions:u --save base.json {OLD}",
    "same": f"{COMPARE} {GATE} {OLD}",
    "worse": f"{COMPARE} {GATE} {NEW}",
    "multiplexed": f"{COMPARE} -r 2 -e {','.join(['instructions:u'] * 9)} 'workload spin 50000000'",
}


@pytest.fixture(scope="module")
def results():
    return in_guest(CASES, "--icount", "--cpus", 1)


def instructions(result):
    return [entry for entry in strict_json(result.out)["comparisons"]
            if entry["event"].startswith("instructions")]


def test_a_tenth_of_a_percent_of_instructions_is_found(results):
    more, same = instructions(results["tenth"])
    assert (more["verdict"], same["verdict"]) == ("higher", "no-difference")
    assert 1.0009 < more["ci_low"] <= more["ci_high"] < 1.0011


def test_instructions_are_counted_by_default(results):
    assert instructions(results["defaults"])[0]["ratio"] == pytest.approx(1.001, abs=0.005)


def test_a_built_in_metric(results):
    """The guest retires one instruction a cycle."""
    ipc = strict_json(results["metric"].out)["commands"][1]["events"][-1]
    assert (ipc["event"], ipc["median"]) == ("ipc", pytest.approx(1, abs=0.01))


def test_a_baseline_gates_on_instructions(results):
    assert [results[name].status for name in ("save", "same", "worse")] == [0, 0, 1]
    assert "FAILED" in results["worse"].err


def test_multiplexed_events_are_labelled(results):
    doc = strict_json(results["multiplexed"].out)
    assert doc["commands"][0]["events"][-1]["state"] == "estimated"
