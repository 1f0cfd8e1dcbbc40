"""stat on the guest's emulated PMU, with one CPU so that the counts are exact."""
import re

import pytest

from support import GETPPID, GUEST_KERNELS, in_guest, times

pytestmark = pytest.mark.guest
LOOP = 100_000_000
SPIN = f"workload spin {LOOP}"
# For the cases that check a state or a lower bound. The loop still outweighs starting a program.
SHORT_LOOP = LOOP // 10
SHORT_SPIN = f"workload spin {SHORT_LOOP}"
STAT = "tally stat --format json"
NEIGHBOUR = "workload spin 100000000000 & trap 'kill $!' EXIT"
FORKS = "sleep 0.05; workload spin 1000 && echo forked; true"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def holding(events, command):
    """Runs the command while another session has pinned counters on the CPU."""
    return f"tally stat -q -a -e {events} -- {command}"


def attached(events):
    """Counts a shell that forks only once the counters run."""
    return (f"mkfifo /tmp/go$$; sh -c 'read word </tmp/go'$$'; {FORKS}' & "
            f"{STAT} -e '{events}' -p $! -- sh -c \"echo >/tmp/go$$; sleep 0.3\"; wait")


CASES = {
    "alone": f"{STAT} -e instructions:u {SPIN}",
    "neighbour": f"{NEIGHBOUR}; {STAT} -e instructions:u,cs {SPIN}",
    "multiplexed": f"{STAT} -e {times(12)} workload spin {4 * LOOP}",
    "multiplexed text": f"tally stat -e {times(12)} {SPIN}",
    "multiplexed processes": f"{STAT} --per-process -e {times(8)} sh -c '{SPIN}; {SPIN}; true'",
    "too short": f"{STAT} -e {times(40)} true",
    "default": f"tally stat {SPIN}",
    "default json": f"{STAT} {SPIN}",
    "processes": f"{STAT} --per-process -e instructions:u,cs "
                 f"sh -c '{SPIN} & workload spin {2 * LOOP} & wait'",
    "threads": f"{STAT} --per-thread -e {GETPPID},task-clock workload threads 4 1000",
    "many": f"{STAT} --per-process -e {GETPPID} workload processes 300 3",
    "one task": f"{STAT} --per-thread -e instructions:u {SPIN}",
    "late": f"{STAT} --per-process -D 20 -e task-clock sh -c '{SPIN}; sleep 0.01; {SPIN}; true'",
    "raw and modifiers": f"{STAT} -e r8:u,instructions:uk,instructions:k,instructions:upH {SPIN}",
    "pinned": f"{STAT} -e instructions:uD,{times(10)} {SPIN}",
    "too many pinned": f"{STAT} -e {times(7, 'instructions:uD')} {SHORT_SPIN}",
    "large group": f"{STAT} -e '{{{times(9)}}}' {SHORT_SPIN}",
    "large weak group": f"{STAT} -e '{{{times(9)}}}:W' workload spin {4 * LOOP}",
    "attached group": attached(f"{{{times(7)}}}"),
    "attached weak group": attached(f"{{{times(7)}}}:W"),
    "delayed group": f"{STAT} -D 10 -e '{{{times(7)}}}' sh -c '{FORKS}'",
    "delayed": f"{STAT} -D 50 -e instructions:u {SPIN}",
    "held": holding("instructions:D", f"{STAT} -e '{{{times(6)}}}' {SHORT_SPIN}"),
    "held strict": holding("instructions:D",
                           f"{STAT} --strict -e '{{{times(6)}}}' {SHORT_SPIN}"),
    "held weak": holding("instructions:D",
                         f"{STAT} -e '{{{times(6)}}}:W' workload spin {4 * LOOP}"),
    "cgroup": f"mkdir /sys/fs/cgroup/job; {NEIGHBOUR}; {STAT} -e instructions:u -G job "
              f"sh -c 'echo $$ >/sys/fs/cgroup/job/cgroup.procs; exec {SPIN}'",
    "multiplexed cgroup": f"{NEIGHBOUR}; {STAT} -e {times(8)} -G job sh -c "
                          f"'echo $$ >/sys/fs/cgroup/job/cgroup.procs; "
                          f"exec workload spin {4 * LOOP}'",
}
for level in (-1, 0, 1, 2, 3):
    spin = SPIN if level == 2 else SHORT_SPIN
    CASES[f"task at {level}"] = (f"echo {level} >{PARANOID}; "
                                 f"su nobody -c '{STAT} -e instructions,cs {spin}'")
    CASES[f"cpu at {level}"] = f"su nobody -c '{STAT} -a -e instructions {SHORT_SPIN}'"


@pytest.fixture(scope="module", params=GUEST_KERNELS)
def guest(request):
    return in_guest(CASES, "--icount", "--cpus", 1, env={"GUEST_KERNEL": request.param})


def states(result):
    return [counter["state"] for counter in result.doc["counters"]]


@pytest.mark.parametrize("case", ["alone", "neighbour"])
def test_instructions_of_a_known_loop(guest, case):
    counter = guest[case].counters["instructions:u"]
    assert counter["state"] == "counted" and counter["value"] == pytest.approx(LOOP, rel=0.001)


def test_the_neighbour_did_share_the_cpu(guest):
    assert guest["neighbour"].values["cs"] >= 10


@pytest.mark.parametrize("case, events", [("multiplexed", 12), ("large weak group", 9),
                                          ("held weak", 6), ("multiplexed cgroup", 8)])
def test_multiplexed_events_are_scaled_and_labelled(guest, case, events):
    assert states(guest[case]) == ["estimated"] * events
    for counter in guest[case].doc["counters"]:
        assert counter["value"] == pytest.approx(4 * LOOP, rel=0.01)
        assert counter["raw"] < 0.9 * counter["value"]
        assert counter["time_running_ns"] < counter["time_enabled_ns"]
    assert ("counted apart" in guest[case].notes) == ("weak" in case)


def test_estimates_are_labelled_for_people(guest):
    assert guest["multiplexed text"].err.count("estimated (") == 12


def test_each_process_is_scaled_by_its_own_times(guest):
    rows = [row for row in guest["multiplexed processes"].doc["counters"]
            if row["comm"] == "workload"]
    assert len(rows) == 16 and {row["state"] for row in rows} == {"estimated"}
    assert all(row["value"] == pytest.approx(LOOP, rel=0.1) for row in rows)


def test_an_event_that_never_had_its_turn(guest):
    last = guest["too short"].doc["counters"][-1]
    assert (last["state"], last["value"], last["raw"]) == ("never-scheduled", None, None)
    assert "before its turn" in last["reason"]


def test_the_default_set_gives_ipc_and_frequency(guest):
    assert "1.000 GHz" in guest["default"].err and "1.00 insn per cycle" in guest["default"].err
    metrics = {metric["name"]: metric["value"] for metric in guest["default json"].doc["metrics"]}
    assert metrics["ipc"] == pytest.approx(1, rel=0.01)
    assert guest["default json"].counters["branch-misses"]["state"] == "not-supported"


def test_processes_that_share_a_cpu_keep_their_own_instructions(guest):
    rows = [row for row in guest["processes"].doc["counters"] if row["event"] == "instructions:u"]
    assert [row["value"] for row in rows[:2]] == pytest.approx([2 * LOOP, LOOP], rel=0.1)
    shared_out = "share of the total is estimated" in guest["processes"].notes
    assert {row["state"] for row in rows} == {"estimated" if shared_out else "counted"}
    assert guest["processes"].doc["totals"][0]["state"] == "counted"
    assert sum(row["value"] for row in rows) == guest["processes"].doc["totals"][0]["value"]


def test_tracepoints_are_exact_for_each_task_on_every_kernel(guest):
    rows = [row for row in guest["threads"].doc["counters"] if row["event"] == GETPPID]
    assert {row["comm"]: (row["value"], row["state"]) for row in rows} == {
        "workload": (0, "counted"), **{f"worker{i}": (i * 1000, "counted") for i in range(1, 5)}}
    assert {row["comm"]: row["value"] for row in guest["many"].doc["counters"]} == {
        "workload": 0, **{f"p{i}": 3 * (1 + i % 7) for i in range(300)}}


def test_the_threads_times_follow_their_work_and_add_up(guest):
    doc = guest["threads"].doc
    times = {row["comm"]: row["raw"] for row in doc["counters"] if row["event"] == "task-clock"}
    assert times["worker4"] / times["worker2"] == pytest.approx(2, rel=0.1)
    assert sum(times.values()) == doc["totals"][1]["raw"]


def test_a_lone_task_has_the_exact_total(guest):
    row, = guest["one task"].doc["counters"]
    assert row["state"] == "counted" and row["value"] == pytest.approx(LOOP, rel=0.001)


def test_a_task_that_was_running_when_the_count_began(guest):
    # An instruction takes a nanosecond here, so each loop takes 100 ms.
    second, first = [row["value"] for row in guest["late"].doc["counters"][:2]]
    assert second == pytest.approx(100, abs=5) and first == pytest.approx(80, abs=8)


def test_a_delay_leaves_out_what_the_counters_saw_before_it(guest):
    counter = guest["delayed"].counters["instructions:u"]
    assert counter["state"] == "counted" and counter["value"] == pytest.approx(LOOP / 2, rel=0.1)


def test_raw_events_and_modifiers(guest):
    values = guest["raw and modifiers"].values
    assert [values["r8:u"], values["instructions:upH"]] == pytest.approx([LOOP] * 2, rel=0.001)
    assert values["r8:u"] + values["instructions:k"] == pytest.approx(
        values["instructions:uk"], rel=0.001)
    assert values["instructions:k"] > 0


def test_a_pinned_event_is_exact_among_multiplexed_ones(guest):
    assert states(guest["pinned"]) == ["counted"] + ["estimated"] * 10
    assert guest["pinned"].values["instructions:uD"] == pytest.approx(LOOP, rel=0.001)


def test_a_pinned_event_with_no_counter_is_not_zero(guest):
    assert states(guest["too many pinned"]) == ["counted"] * 6 + ["never-scheduled"]


def test_a_group_that_cannot_fit_says_so(guest):
    result = guest["large group"]
    assert "does not fit" in result.notes and ":W" in result.notes
    assert states(result) == ["counted"] * 6 + ["not-supported"] * 3


@pytest.mark.parametrize("case", ["attached group", "delayed group"])
def test_a_group_with_one_event_too_many_leaves_the_target_able_to_fork(guest, case):
    assert guest[case].out == "forked\n", guest[case].err
    assert states(guest[case]) == ["counted"] * 6 + ["not-supported"]
    assert "does not fit" in guest[case].notes


def test_a_weak_group_with_one_event_too_many_is_split(guest):
    result = guest["attached weak group"]
    assert result.out == "forked\n" and "counted apart" in result.notes


def test_a_full_group_names_the_holder_of_a_counter(guest):
    assert states(guest["held"]) == ["never-scheduled"] * 6
    assert re.search(r"likely holder is .*tally \(pid", guest["held"].notes)
    assert (guest["held"].status, guest["held strict"].status) == (0, 125)


def test_a_cgroup_beside_a_busy_neighbour(guest):
    counter, = guest["cgroup"].doc["counters"]
    assert (counter["scope"], counter["cgroup"], counter["state"]) == ("cgroup", "job", "counted")
    assert counter["value"] == pytest.approx(LOOP, rel=0.01)


@pytest.mark.parametrize("level", [-1, 0, 1])
def test_an_ordinary_user_sees_the_kernel_up_to_level_1(guest, level):
    result = guest[f"task at {level}"]
    assert result.values["instructions"] > SHORT_LOOP and result.doc["notes"] == []


def test_an_ordinary_user_at_level_2(guest):
    result = guest["task at 2"]
    assert result.values["instructions:u"] == pytest.approx(LOOP, rel=0.001)
    assert result.counters["cs"]["source"] == "rusage"


def test_an_ordinary_user_at_level_3(guest):
    result = guest["task at 3"]
    counter = result.doc["counters"][0]
    assert (counter["event"], counter["state"]) == ("instructions", "not-permitted")
    assert "paranoid is 3" in counter["reason"] and "paranoid=2" in counter["reason"]
    assert result.status == 0 and result.doc["user_ns"] > 0


@pytest.mark.parametrize("level", [-1, 0, 1, 2, 3])
def test_an_ordinary_user_counts_cpus_up_to_level_0(guest, level):
    result = guest[f"cpu at {level}"]
    counter, = result.doc["counters"]
    if level <= 0:
        assert counter["value"] > SHORT_LOOP
    else:
        assert (counter["state"], result.status) == ("not-permitted", 125)
        assert "paranoid=0" in counter["reason"]
