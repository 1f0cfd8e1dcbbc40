"""stat --no-multiplex on the guest's PMUs: six counters for instructions, four on a fake PMU."""
import pytest

from support import in_guest, times

pytestmark = pytest.mark.guest
LOOP = 20_000_000
SPIN = f"workload spin {LOOP}"
STAT = "tally stat --no-multiplex --format json"
LOGGED = "--pre 'echo run'"
TICKS = "cxl_pmu_mem0.0/clock_ticks/"


def raw(count):
    """Different events, which each take a counter and count nothing."""
    return [f"r{0x70 + i:x}" for i in range(count)]


# Once the passes are planned, another session takes four counters.
COMPETITOR = (f"[ -e held ] || {{ tally stat -q -a -e {times(4, 'instructions:D')} -- "
              "sh -c \"touch held; sleep 1000\" & echo $! >competitor; "
              "until [ -e held ]; do sleep 0.01; done; }")

CASES = {
    "fits": f"{STAT} {LOGGED} -e {times(6)},faults --metric a=cs/cycles {SPIN}",
    "many": f"{STAT} {LOGGED} -e {times(14)},faults {SPIN}",
    "text": f"tally stat --no-multiplex -e {times(7)},faults {SPIN}",
    "repeated": f"{STAT} {LOGGED} -r 3 -A -e {times(7)} {SPIN}",
    "groups": f"{STAT} -e {{{times(4)}}},{{{times(4)}}},{times(3)} {SPIN}",
    "large group": f"{STAT} -e {{{times(8)}}} {SPIN}",
    "metric": f"{STAT} -e {times(5)} --metric-no-group --metric 'a={'+'.join(raw(3))}' {SPIN}",
    "large metric": f"{STAT} --metric 'a=instructions+{'+'.join(raw(7))}' {SPIN}",
    "system": f"{STAT} -e {times(9, TICKS)} sleep 0.1",
    "uneven": f"{STAT} -e {times(5, TICKS)} sh -c '[ -e slow ] && sleep 0.3; touch slow'",
    "nobody": "echo 2 >/proc/sys/kernel/perf_event_paranoid; "
              f"su nobody -c '{STAT} -e {times(7, 'instructions')} {SPIN}'",
    "held": f"tally stat -q -a -e {times(4, 'instructions:D')} -- "
            f"{STAT} {LOGGED} -e {times(6)} {SPIN}",
    "stopped": f"{STAT} -e {times(13)} sh -c '[ -e ran ] && kill $PPID && sleep 9; touch ran'",
    "failing": f"{STAT} -e {times(7)} false",
    "intervals": f"{STAT} -I 100 -e {times(7)} echo ran",
    "threads": f"{STAT} --per-thread -e {times(6)} {SPIN}",
    "competitor": f"{STAT} --pre '{COMPETITOR}' -e {times(6)} {SPIN}; kill $(cat competitor)",
}


@pytest.fixture(scope="module")
def results():
    return in_guest(CASES, "--icount", "--cpus", 1, "--fake-pmus")


def passes_of_whole_counts(result):
    counters = [c for c in result.doc["counters"] if c["event"].startswith("instructions")]
    for counter in counters:
        assert counter["state"] == "counted" and LOOP < counter["value"] < LOOP * 1.01
        assert counter["time_running_ns"] == counter["time_enabled_ns"]
    return [counter.get("pass") for counter in counters]


def test_what_fits_takes_one_run(results):
    result = results["fits"]
    assert passes_of_whole_counts(result) == [None] * 6
    assert (result.out, result.doc["passes"], result.notes) == ("run\n", 1, "")
    assert passes_of_whole_counts(results["threads"]) == [None] * 6


def test_every_event_is_counted_in_full_in_the_fewest_passes(results):
    result = results["many"]
    assert passes_of_whole_counts(result) == [1] * 6 + [2] * 6 + [3] * 2
    assert (result.status, result.out, result.doc["passes"]) == (0, "run\n" * 3, 3)
    assert result.counters["faults"]["state"] == "counted"
    assert passes_of_whole_counts(results["nobody"]) == [1] * 6 + [2]


def test_the_text_says_so(results):
    assert "took 2 passes" in results["text"].err
    assert "faults: counted in every pass" in results["text"].err


def test_each_pass_is_repeated(results):
    assert passes_of_whole_counts(results["repeated"]) == [1] * 6 + [2]
    assert results["repeated"].out == "run\n" * 6


def test_groups_stay_whole_where_they_fit(results):
    assert passes_of_whole_counts(results["groups"]) == [1] * 4 + [2] * 4 + [1, 1, 2]
    assert passes_of_whole_counts(results["large group"]) == [1] * 6 + [2] * 2


def test_a_metric_has_one_pass_or_says_that_it_has_not(results):
    def metric(name):
        return next(m for m in results[name].doc["metrics"] if m["name"] == "a")

    assert [results["metric"].counters[event]["pass"] for event in raw(3)] == [2] * 3
    assert not metric("metric").get("different_times")
    assert metric("large metric")["different_times"] and metric("large metric")["value"] > LOOP


def test_a_system_pmu(results):
    counters = results["system"].doc["counters"]
    assert [(c["pass"], c["state"]) for c in counters] == [
        (1 + i // 4, "counted") for i in range(9)]


def test_a_rate_is_over_the_time_of_its_own_pass(results):
    rates = [metric["value"] for metric in results["uneven"].doc["metrics"]]
    assert rates == pytest.approx([1e9] * 5, rel=0.05)


def test_counters_that_others_hold_are_allowed_for(results):
    assert passes_of_whole_counts(results["held"]) == [1, 1, 2, 2, 3, 3]
    assert results["held"].out == "run\n" * 3


def test_a_pass_that_is_multiplexed_after_all_is_divided(results):
    assert len(set(passes_of_whole_counts(results["competitor"]))) >= 3
    assert "thrown away" in results["competitor"].notes


def test_a_signal_leaves_the_later_passes_absent(results):
    result = results["stopped"]
    assert [c["state"] for c in result.doc["counters"]] == (
        ["counted"] * 6 + ["never-scheduled"] * 7)
    assert result.status == 143 and "ended before its pass" in result.notes


def test_failures_and_refusals(results):
    assert results["failing"].status == 1 and "2 of 2 runs failed" in results["failing"].notes
    result = results["intervals"]
    assert (result.status, result.out) == (125, "") and "needs 2 passes" in result.err
