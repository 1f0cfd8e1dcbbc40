"""tally_sampler_*. Each fault that `touch` causes is of a known page, at a known instruction."""
import time
from errno import EACCES, EINVAL, EOPNOTSUPP, EPERM

import pytest

from steps import PROCESS, STOPPED, THIS_PROCESS, Faults, steps
from support import CPUS, GETPPID, needs_no_pmu, needs_paranoid_2, needs_root

ADDRESS = "fields=2"
TOUCH_BYTES = 256  # more than the code of the function that touches pages

either_user = pytest.mark.parametrize("nobody", [False, pytest.param(True, marks=needs_paranoid_2)])


def pages(lines):
    return [sample["page"] for sample in lines.of("drain") if sample["page"] >= 0]


@either_user
def test_every_field_of_a_sample(nobody):
    start = time.monotonic_ns()
    lines = steps(f"pin={CPUS[-1]} period=1 fields=3 sample=page-faults touch=500 stop drain "
                  "totals close mappings", nobody=nobody)
    samples = [sample for sample in lines.of("drain") if sample["page"] >= 0]
    assert pages(lines) == list(range(500))
    times = [start] + [sample["time"] for sample in samples] + [time.monotonic_ns()]
    assert times == sorted(times)
    for sample in samples:
        assert 0 <= sample["ip"] < TOUCH_BYTES and sample["frames"][0] == sample["ip"]
        assert (sample["period"], sample["cpu"], sample["in_kernel"]) == (1, CPUS[-1], 0)
        assert sample["pid"] == sample["tid"] > 0
    totals, = lines.of("totals")
    assert (totals["samples"], totals["lost"]) == (len(lines.of("drain")), 0)
    assert lines.numbers("mappings") == [0]


@pytest.mark.parametrize("script", ["period=100 sample=page-faults",
                                    "sample=page-faults/period=100/"])
def test_a_period(script):
    samples = steps(f"{script} touch=5050 stop drain")
    assert 100 * len(samples) == Faults(5000) and {sample["period"] for sample in samples} == {100}
    assert all(sample["frames"] == [] for sample in samples)


@either_user
def test_the_default_is_a_frequency(nobody):
    samples = steps("sample=cpu-clock spin=100000000 stop drain", nobody=nobody)
    assert {sample["period"] for sample in samples} == {10**9 // 999}


@either_user
def test_frames_of_an_event_that_names_user_mode(nobody):
    lines = steps("period=1 fields=3 sample=page-faults:u touch=50 stop drain", nobody=nobody)
    assert pages(lines) == list(range(50)) and all(sample["frames"] for sample in lines.of("drain"))


def test_too_short_a_period_of_a_clock_is_raised():
    samples = steps("period=1000 sample=cpu-clock spin=10000000 stop drain")
    assert {sample["period"] for sample in samples} == {10000}


def test_too_high_a_frequency_is_lowered_with_a_note():
    notes = steps(f"{STOPPED} frequency=1000000000 sample=cpu-clock notes")
    assert any("perf_event_max_sample_rate" in note["note"] for note in notes)


@either_user
@pytest.mark.parametrize("target", ["", THIS_PROCESS])
def test_kept_and_lost_add_up_to_the_count(nobody, target):
    lines = steps(f"{target} {STOPPED} period=1 pages=1 {ADDRESS} sample=page-faults "
                  "repeat=5 [ start touch=2000 stop drain ] totals", nobody=nobody)
    totals, = lines.of("totals")
    if not totals["exact"]:
        pytest.skip("before Linux 6.0 a final loss is not reported")
    assert totals["samples"] == len(lines.of("drain")) > 0 and totals["lost"] > 9000
    assert totals["samples"] + totals["lost"] == Faults(10000)


@needs_root
def test_a_million_events_through_one_page():
    totals = steps(f"period=1 pages=1 sample={GETPPID} "
                   "repeat=20 [ repeat=50000 [ getppid ] drain ] totals")[-1]
    assert totals["samples"] + totals["lost"] == 1000000


def test_records_that_straddle_the_end_of_the_ring_are_whole():
    lines = steps(f"period=1 pages=1 {ADDRESS} sample=page-faults repeat=100 [ touch=10 drain ]")
    assert pages(lines) == list(range(1000))


def test_start_and_stop():
    lines = steps(f"{STOPPED} period=1 {ADDRESS} sample=page-faults touch=10 start touch=10 stop "
                  "touch=10 start touch=10 drain")
    assert pages(lines) == [*range(10, 20), *range(30, 40)]


def test_a_callback_can_end_the_drain_and_lose_nothing():
    lines = steps(f"period=1 {ADDRESS} sample=page-faults touch=10 stop drain=-7 totals drain",
                  [("drain", 7)])
    assert lines.of("totals")[0]["samples"] == 1 and pages(lines) == list(range(10))


def test_the_descriptor_is_readable_when_a_ring_is_half_full():
    lines = steps("period=1 pages=8 sample=page-faults touch=10 poll=0 touch=20000 stop poll=30000 "
                  "drain poll=0")
    assert lines.numbers("poll") == [0, 1, 0]


@either_user
def test_a_process_with_old_and_new_threads(nobody):
    lines = steps(f"spawn [ post=1 await=0 touch=300 ] await=1 {THIS_PROCESS} period=1 {ADDRESS} "
                  "sample=page-faults post=0 join touch=300 threads=2 [ touch=300 ] stop drain",
                  nobody=nobody)
    assert sorted(pages(lines)) == list(range(1200))
    assert len({sample["tid"] for sample in lines if sample["page"] >= 0}) == 4


def test_another_process():
    lines = steps(f"child=target [ await=0 touch=300 ] {PROCESS} period=1 {ADDRESS} "
                  "sample=page-faults post=0 touch=50 reap drain poll=0")
    assert sorted(pages(lines)) == list(range(300)) and lines.numbers("poll") == [0]


def test_a_forked_child_cannot_take_its_parents_samples():
    lines = steps(f"period=1 {ADDRESS} sample=page-faults touch=10 fork [ drain stop close ] "
                  "touch=10 drain", [("drain", EPERM), ("stop", EPERM)])
    assert pages(lines) == list(range(20))


@needs_paranoid_2
@pytest.mark.serial
def test_rings_shrink_to_the_locked_memory_budget():
    lines = steps(f"period=1 pages=262144 {ADDRESS} sample=page-faults touch=10 drain notes",
                  nobody=True)
    assert pages(lines) == list(range(10))
    assert any("ulimit -l" in note["note"] for note in lines.of("notes"))


@pytest.mark.parametrize("script, code", [
    ("sample=cs,faults", EINVAL), ("pages=3 sample=faults", EINVAL),
    ("fields=4 sample=faults", EINVAL), ("period=1 frequency=1 sample=faults", EINVAL),
    ("period=-1 sample=faults", EINVAL), ("sample=duration_time", EOPNOTSUPP),
    pytest.param("sample=cycles", EOPNOTSUPP, marks=needs_no_pmu),
    pytest.param("sample=context-switches", EACCES, marks=needs_paranoid_2),
])
def test_what_cannot_be_sampled_is_an_error(script, code):
    lines = steps(f"descriptors {script} descriptors", [("sample", code)], nobody=True)
    assert lines[1]["message"] and lines[0] == lines[2]
