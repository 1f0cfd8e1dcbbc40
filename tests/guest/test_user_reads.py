"""The library on a real PMU driver: mrs against read(), and what needs the whole machine."""
import pytest

from support import GUEST_KERNELS, in_guest, strict_json

pytestmark = pytest.mark.guest

KERNEL, USER, MIXED = range(3)
SPIN = "spin=1000000"
TWELVE = ",".join(["instructions:u"] * 12)
PROGRAMS = [f"tests/library/{name}" for name in ("steps", "user-reads", "user-read-cost")]
REGIONS = "TALLY_OUTPUT=/dev/stdout TALLY_EVENTS"


def access(value):
    return f"echo {value} >/proc/sys/kernel/perf_user_access"


@pytest.fixture(scope="module", params=GUEST_KERNELS)
def guest(request):
    span = f"mark {SPIN} diff"
    return in_guest({
        "off": f"{access(0)}; steps open=instructions:u {span}",
        "off, compared": "user-reads 1 100",
        "on": f"{access(1)}; steps open=instructions:u {span}",
        "cost": "user-read-cost",
        "preempted": "user-reads 1 30000",
        "multiplexed": "user-reads 12 1000",
        "declined": f"steps flags=8 open=instructions:u {span}",
        "group": f"steps open=instructions:u,cycles:u {span}",
        "mixed": f"steps open=instructions:u,page-faults {span}",
        "switched": f"steps open=instructions:u {SPIN} stop read {SPIN} read start read reset read",
        "thread": f"steps open=instructions:u {SPIN} read threads=1 [ {SPIN} read ] read",
        "ended": f"steps threads=1 [ open=instructions:u {SPIN} ] threads=1 [ read {SPIN} read ]",
        "fork": f"steps open=instructions:u {SPIN} read fork [ {SPIN} read close ] read",
        "twelve": f"steps open={TWELVE} mark repeat=30 [ {SPIN} ] diff",
        "regions": f"{REGIONS}=instructions:u steps threads=8 [ repeat=3 [ begin=outer {SPIN} "
                   f"begin=inner {SPIN} end=inner end=outer ] ]",
        "twelve regions": f"{REGIONS}={TWELVE} steps repeat=30 [ begin=a {SPIN} end=a ]",
        "default regions": f"{REGIONS}= steps begin=a {SPIN} end=a",
        "sampled": f"steps period=100000 sample=cycles:u {SPIN} stop drain",
        "cpus": "steps target=4 cpus=0 open=syscalls:sys_enter_getppid "
                "fork [ repeat=100 [ getppid ] ] read describe",
        "cgroup": "grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup\n"
                  "mkdir /sys/fs/cgroup/in /sys/fs/cgroup/out\n"
                  "echo $$ >/sys/fs/cgroup/in/cgroup.procs\n"
                  "for name in in out; do steps target=5 cgroup=$name "
                  "open=syscalls:sys_enter_getppid repeat=100 [ getppid ] read describe; done",
        "sampled cpus": "steps target=4 period=1 sample=syscalls:sys_enter_getppid "
                        "fork [ repeat=100 [ getppid ] ] totals drain totals",
        "user": "echo 2 >/proc/sys/kernel/perf_event_paranoid\n"
                f"su nobody -c '/files/steps open=instructions {span}'",
    }, "--icount", "--cpus", "1", programs=PROGRAMS, env={"GUEST_KERNEL": request.param})


def lines(result):
    assert (result.status, result.err) == (0, "")
    parsed = [strict_json(line) for line in result.out.splitlines()]
    assert not any("rc" in line for line in parsed), result.out
    return parsed


def reads(result):
    return [(line["path"], line["values"][0]["raw"]) for line in lines(result) if "values" in line]


@pytest.fixture(scope="module")
def spin(guest):
    """The instructions in SPIN, by read(). The steps around it add a few hundred."""
    (path, count), = reads(guest["off"])
    assert path == KERNEL and count > 1000000 and count % 1000000 < 1000
    return count - count % 1000000


def test_a_user_space_read_takes_at_most_80_instructions(guest):
    cost = {name: int(n) for name, n in map(str.split, guest["cost"].out.splitlines())}
    assert 0 < cost["user_read_instructions"] <= 80 < cost["kernel_read_instructions"]


@pytest.mark.parametrize("case, path", [("on", USER), ("declined", KERNEL), ("group", USER),
                                        ("mixed", MIXED), ("user", USER)])
def test_each_path_gives_the_same_count(guest, spin, case, path):
    assert reads(guest[case]) == [(path, pytest.approx(spin, abs=1000))]


def test_without_access_every_read_goes_through_the_kernel(guest):
    seen, = lines(guest["off, compared"])
    assert (seen["user"], seen["kernel"], seen["disordered"]) == (0, 100, 0)


@pytest.mark.parametrize("case", ["preempted", "multiplexed"])
def test_mrs_agrees_with_read(guest, case):
    seen, = lines(guest[case])
    assert seen["user"] > 1000 and seen["preemptions"] > 10
    assert seen["disordered"] == 0 and seen["widest"] < 1000
    assert seen["time_error"] < 1000  # a page that was not extrapolated would be milliseconds old
    assert (seen["kernel"] > 1000 and seen["estimated"] > 1000) == (case == "multiplexed")


def test_stop_start_and_reset(guest, spin):
    stopped, still, started, reset = reads(guest["switched"])
    assert stopped == still == (KERNEL, pytest.approx(spin, abs=5000))
    assert started == (USER, pytest.approx(stopped[1], abs=1000))
    assert reset[0] == USER and 0 < reset[1] < 1000


@pytest.mark.parametrize("case", ["thread", "fork"])
def test_another_thread_or_a_child_falls_back_to_read(guest, spin, case):
    paths, counts = zip(*reads(guest[case]))
    assert paths == (USER, KERNEL, USER)
    assert spin < counts[0] < counts[1] < counts[2] < 1.1 * spin


def test_a_thread_that_takes_the_ended_owners_place_falls_back_to_read(guest, spin):
    first, second = reads(guest["ended"])
    assert first == second == (KERNEL, pytest.approx(spin, rel=0.01))


def test_multiplexed_events_are_scaled(guest, spin):
    values = lines(guest["twelve"])[0]["values"]
    region, = strict_json(guest["twelve regions"].out)["regions"]
    for counters in (values, region["counters"]):
        assert [(counter["state"], counter["value"]) for counter in counters] == [
            ("estimated", pytest.approx(30 * spin, rel=0.03))] * 12


def test_eight_threads_on_one_cpu_count_their_own_instructions(guest, spin):
    outer, inner = strict_json(guest["regions"].out)["regions"]
    for region, spins in ((outer, 6), (inner, 3)):
        assert [(thread["counters"][0]["value"], thread["counters"][0]["exclusive"])
                for thread in region["threads"]] == [
                    pytest.approx((spins * spin, 3 * spin), rel=0.001)] * 8


def test_default_regions_use_the_pmu(guest, spin):
    region, = strict_json(guest["default regions"].out)["regions"]
    values = {counter["event"]: counter["value"] for counter in region["counters"]}
    assert values["instructions"] == pytest.approx(spin, rel=0.02) and values["cycles"] > 0


def test_sampling_cycles(guest, spin):
    assert len(lines(guest["sampled"])) == pytest.approx(spin / 100000, abs=1)


def test_cpus_and_cgroups(guest):
    for case, scope, counts in (("cpus", "cpu", [100]), ("cgroup", "cgroup", [100, 0])):
        assert reads(guest[case]) == [(KERNEL, count) for count in counts]
        assert lines(guest[case])[1]["scope"] == scope
    totals = lines(guest["sampled cpus"])[-1]
    assert (totals["samples"], totals["lost"]) == (100, 0)
