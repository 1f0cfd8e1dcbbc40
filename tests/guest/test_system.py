"""CPUs, cgroups and hotplug, which a test must not touch on the host."""
import pytest

from support import GETPPID, GUEST_KERNELS, in_guest

pytestmark = pytest.mark.guest
STAT = f"tally stat --format json -e {GETPPID}"
CPU = "/sys/devices/system/cpu/cpu"
V2 = "/sys/fs/cgroup"


def calls(cpu, count):
    return f"taskset -c {cpu} workload calls {count}"


def inside(cgroup, count):
    """The shell makes its own call before it joins the cgroup."""
    return f"sh -c 'echo 0 >{cgroup}/cgroup.procs; exec workload calls {count}'"


CASES = {
    "all": f"{STAT} -a -A workload hop 1 3",
    "elsewhere": f"taskset -c 0 {STAT} -C 2-3 workload hop 1 3",
    "socket": f"{STAT} -a --per-socket workload hop 1 3",
    "text": "tally stat -a sleep 0.1",
    "csv": f"tally stat -a -A -x, -e cs,{GETPPID} workload hop 1 3",
    "until ctrl-c": f"""mkfifo ctl ack; {STAT} --control fifo:ctl,ack &
        echo ping >ctl; head -c 5 ack >/dev/null; workload calls 77; kill -INT $!; wait $!""",
    "every thread": f"""mkfifo gate up; workload parked 3 40 <gate >up & exec 3>gate; read word <up
        {STAT} -a --per-thread sh -c 'echo >&3; sleep 1'""",
    "times": "tally stat --format json -C 1 -e user_time taskset -c 1 workload spin 300000000",
    "name": f"mkdir -p {V2}/a/inner {V2}/b {V2}/idle; {STAT} -a -G a {inside(V2 + '/a/inner', 11)}",
    "path first": f"tally stat --format json -G {V2}/a -e {GETPPID} {inside(V2 + '/a', 12)}",
    "idle": f"tally stat -x, -e {GETPPID},cpu-clock,cycles -G idle workload calls 5",
    "paired": f"tally stat -x, -e {GETPPID},{GETPPID},{GETPPID} -G a,b, {inside(V2 + '/b', 13)}",
    "before": f"tally stat -x, -e {GETPPID} -G a -e {GETPPID} workload calls 6",
    "each": f"{STAT} --for-each-cgroup 'a$,b,id.*' {inside(V2 + '/b', 14)}",
    "typo": f"{STAT} -G idel true",
    "v1": f"""rmdir {V2}/a/inner {V2}/a {V2}/b {V2}/idle; mkdir /tmp/v1
        until mount -t cgroup -o perf_event none /tmp/v1 2>/dev/null; do sleep 1; done
        mkdir /tmp/v1/old; {STAT} -G old {inside('/tmp/v1/old', 15)}""",
    "hole": f"echo 0 >{CPU}1/online; {STAT} -a -A workload hop 2 3",
    "offline cpu": f"{STAT} -C 1 true",
    "hole in a command": f"{STAT} --per-thread -A workload hop 2 3",
    "comes online": f"{STAT} -a -A sh -c 'echo 1 >{CPU}1/online; sleep 1; {calls(1, 500)}'",
    "returns": f"""{STAT},syscalls:sys_exit_getppid -C 2 taskset -c 0 sh -c '{calls(2, 100)}
        echo 0 >{CPU}2/online; echo 1 >{CPU}2/online; sleep 1; {calls(2, 20)}'""",
}


@pytest.fixture(scope="module", params=GUEST_KERNELS)
def guest(request):
    return in_guest(CASES, "--cpus", 4, env={"GUEST_KERNEL": request.param})


def by(result, key):
    return {row[key]: row["value"] for row in result.doc["counters"]}


def test_every_cpu(guest):
    assert by(guest["all"], "cpu") == {0: 0, 1: 1000, 2: 0, 3: 3000}
    total, = guest["all"].doc["totals"]
    assert (total["value"], total["scope"]) == (4000, "cpu")


def test_cpus_that_tally_is_not_running_on(guest):
    assert guest["elsewhere"].values[GETPPID] == 3000


def test_a_socket(guest):
    row, = guest["socket"].doc["counters"]
    assert (row["socket"], row["cpus"], row["value"]) == ("S0", 4, 4000)


def test_the_heading_says_that_the_command_only_sets_the_duration(guest):
    assert "every task on all 4 CPUs, for as long as sleep runs" in guest["text"].err
    assert "cpu-clock" in guest["text"].err and "seconds user" not in guest["text"].err


def test_csv_is_ordered_by_event_and_then_cpu(guest):
    assert [(row[3], row[0]) for row in guest["csv"].rows()] == [
        (event, f"CPU{cpu}") for event in ("cs", GETPPID) for cpu in range(4)]


def test_with_no_target_every_cpu_is_counted_until_ctrl_c(guest):
    result = guest["until ctrl-c"]
    assert (result.values[GETPPID], result.status) == (77, 130)


def test_every_thread_on_the_machine(guest):
    rows = guest["every thread"].doc["counters"]
    assert [row["value"] for row in rows if row["comm"] == "workload"] == [40, 40, 40, 0]
    assert {row["comm"]: row["value"] for row in rows if row["comm"] in ("sh", "tally")
            if row["value"]} == {"sh": 1}


def test_a_cpus_user_time_comes_from_proc(guest):
    counter = guest["times"].counters["user_time"]
    assert counter["value"] > 0 and counter["source"] == "procfs"


@pytest.mark.parametrize("case, count", [("name", 11), ("path first", 12), ("v1", 15)])
def test_a_cgroup(guest, case, count):
    assert guest[case].values[GETPPID] == count


def test_an_idle_cgroup_is_zero(guest):
    assert [(float(row[0]), row[3]) for row in guest["idle"].rows()] == [(0, "idle")] * 3


def test_cgroups_pair_with_events_in_order(guest):
    a, b, anywhere = [(int(row[0]), row[3]) for row in guest["paired"].rows()]
    assert (a, b) == ((0, "a"), (13, "b")) and anywhere[0] >= 13 and anywhere[1] == ""


def test_a_cgroup_leaves_later_events_alone(guest):
    assert [(row[0], row[3]) for row in guest["before"].rows()] == [("0", "a"), ("6", "")]


def test_for_each_cgroup(guest):
    assert by(guest["each"], "cgroup") == {"a": 0, "b": 14, "idle": 0}


def test_a_mistyped_cgroup_gets_the_nearest(guest):
    assert guest["typo"].status == 125 and "did you mean 'idle'" in guest["typo"].err


def test_a_hole_in_the_online_cpus(guest):
    assert by(guest["hole"], "cpu") == {0: 0, 2: 1000, 3: 3000}
    assert guest["offline cpu"].status == 125 and "0,2-3" in guest["offline cpu"].err
    counts = by(guest["hole in a command"], "cpu")
    assert (counts[2], counts[3]) == (1000, 3000)


def test_a_cpu_that_comes_online_is_counted(guest):
    assert by(guest["comes online"], "cpu")[1] >= 500
    assert "CPU 1 came online" in guest["comes online"].notes


def test_a_cpu_that_leaves_and_returns_is_reopened(guest):
    assert list(guest["returns"].values.values()) == [120, 120]
    assert "CPU 2 went offline" in guest["returns"].notes
