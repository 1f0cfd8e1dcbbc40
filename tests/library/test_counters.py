"""tally_counters_*: targets, switching, states, threads and fork."""
import pathlib
import platform
from errno import E2BIG, EACCES, EINVAL, EMFILE, ENOENT, ENOSPC, EOPNOTSUPP, EPERM, ERANGE, ESRCH

import pytest

from steps import (CGROUP, KERNEL_PATH, NO_INHERIT, PROCESS, STOPPED, STRICT, THIS_PROCESS, THREAD,
                   Faults, steps)
from support import (BUILD, GETPPID, HAS_PMU, ROOT, VARIANT, needs_no_pmu, needs_paranoid_2,
                     needs_root, program, run, stat, strict_json)

START = 200  # more faults than starting a thread or a process takes


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["thousand", "thousand-shared"])
def test_a_thousand_pages_are_exactly_a_thousand_faults(name, scratch):
    for _ in range(20):  # the layout of memory differs from run to run
        result = run(BUILD / VARIANT / "tests/library" / name,
                     env={"TALLY_EVENTS": "page-faults", "TALLY_OUTPUT": str(scratch / "out")})
        assert result.out == "1000\n"
        regions = strict_json((scratch / "out").read_text())["regions"]
        assert {region["name"]: (region["counters"][0]["value"], region["counters"][0]["exclusive"])
                for region in regions} == {
                    "alone": (1000, 1000), "outer": (2000, 1000), "inner": (1000, 1000)}


# Each list takes a different way through the library.
LISTS = ["page-faults", "page-faults,task-clock,minor-faults", "{page-faults,task-clock}",
         "page-faults,duration_time", "page-faults,user_time", "page-faults,cycles"]


@pytest.mark.parametrize("events", LISTS)
def test_start_stop_and_reset(events):
    lines = steps(f"{STOPPED} open={events} touch=500 read start touch=1000 stop touch=500 read "
                  "start touch=2000 read reset touch=700 read close")
    assert lines.raws() == [0, Faults(1000), Faults(3000), Faults(700)]
    for line in lines:
        value = line["values"][0]
        assert (value["state"], value["value"]) == ("counted", value["raw"])
        assert value["enabled"] == value["running"]


def test_values_come_in_the_order_of_the_list():
    lines = steps("open=major-faults,duration_time,minor-faults,task-clock,page-faults "
                  "mark touch=1000 sleep=50 diff describe=1 describe=4 describe=5",
                  [("describe", EINVAL)])
    major, wall, minor, cpu, faults = (value["value"] for value in lines[0]["values"])
    assert (major, minor, faults) == (0, Faults(1000), Faults(1000))
    assert wall >= 50e6 and 0 < cpu < wall
    assert [(line["name"].split(":")[0], line["unit"], line["scope"])
            for line in lines.of("describe")] == [
                ("duration_time", "ns", "task"), ("page-faults", "", "task")]


def test_a_stopped_set_stands_still_and_a_reset_clears_its_times():
    first, second, cleared = steps("open=task-clock,duration_time touch=100 stop read "
                                   "touch=100 sleep=2 read reset read")
    assert first == second and all(value["raw"] for value in first["values"])
    assert all(value["raw"] == value["enabled"] == 0 for value in cleared["values"])


def test_a_difference_is_of_its_own_span():
    start, total, change = (line["values"][0] for line in steps(
        "open=page-faults touch=700 stop mark read start touch=1000 stop read diff"))
    assert change["value"] == Faults(1000)
    assert change["enabled"] == change["running"] == total["enabled"] - start["enabled"] > 0
    steps("open=page-faults touch=700 mark reset diff", [("diff", ERANGE)])


def test_this_thread_is_the_default():
    lines = steps("open=page-faults touch=1000 threads=2 [ touch=5000 ] fork [ touch=5000 ] read")
    assert lines.raws() == [Faults(1000, START)]


@pytest.mark.parametrize("flags, faults", [("", 15000), (NO_INHERIT, 3000)])
def test_this_process_has_its_threads_and_those_that_they_start(flags, faults):
    lines = steps(f"spawn [ post=1 await=0 touch=2000 ] await=1 {THIS_PROCESS} {flags} "
                  "open=page-faults post=0 join touch=1000 threads=1 [ touch=4000 ] "
                  "fork [ touch=8000 quit ] read reset read")
    assert lines.raws() == [Faults(faults, 4 * START), Faults(0, 20)]


def test_another_process_keeps_its_count_after_it_ends():
    lines = steps("child=target [ post=1 await=0 touch=1000 threads=1 [ touch=2000 ] quit ] "
                  f"await=1 {PROCESS} open=page-faults post=0 touch=9000 reap read")
    assert lines.raws() == [Faults(3000, 4 * START)]


def test_a_reset_recovers_from_a_shortage_of_descriptors():
    # Another process's user_time is read from /proc at each start and stop.
    lines = steps(f"child=target [ post=1 await=0 quit ] await=1 {PROCESS} open=user_time "
                  "file_limit=3 stop file_limit=256 read reset start read post=0 reap",
                  [("stop", EMFILE), ("read", EMFILE)])
    assert [line["values"][0]["state"] for line in lines.of("read")] == ["estimated"]


def test_one_other_thread():
    lines = steps(f"spawn [ pid post=1 await=0 touch=1000 ] await=1 {THREAD} open=page-faults "
                  "post=0 touch=5000 join read")
    assert lines.raws() == [Faults(1000, START)]


def test_another_thread_reads_the_owners_count():
    lines = steps("open=page-faults,task-clock touch=1000 stop read threads=1 [ touch=5000 read ]")
    assert lines[0] == lines[1] and lines.raws()[0] == Faults(1000)


def test_many_threads_read_at_once():
    steps("open=task-clock,page-faults spawn [ threads=4 [ repeat=20000 [ rising ] ] ] "
          "repeat=20000 [ rising ] join")


def test_a_forked_child_can_read_but_cannot_disturb_its_parent():
    lines = steps("open=page-faults touch=1000 fork [ touch=5000 read stop start reset close ] "
                  "touch=1000 read", [("stop", EPERM), ("start", EPERM)])
    assert lines.raws() == [Faults(1000, START), Faults(2000, START)]


@pytest.mark.unsanitized
def test_reading_allocates_nothing_and_closing_frees_everything():
    cycle = "open=page-faults,task-clock,cycles,user_time close"
    lines = steps(f"repeat=20 [ {cycle} ] heap descriptors repeat=200 [ {cycle} ] heap descriptors "
                  "open=page-faults,user_time heap repeat=1000 [ mark ] heap")
    heap = lines.numbers("heap")
    assert heap[1] - heap[0] < 200 * 16 and heap[2] == heap[3]  # malloc keeps a few freed chunks
    assert len(set(lines.numbers("descriptors"))) == 1


@needs_root
def test_a_tracepoint_and_its_filter():
    assert steps(f"open={GETPPID} repeat=123 [ getppid ] read").raws() == [123]
    lines = steps("'filter=count == 1' open=syscalls:sys_enter_write repeat=7 [ post=0 ] "
                  "heap read")
    assert lines.raws() == [7]


@needs_no_pmu
def test_a_missing_event_has_the_state_and_reason_that_stat_gives():
    read, info, *notes = steps("open=cycles,page-faults mark touch=1000 diff describe=0 notes")
    cycles, faults = read["values"]
    assert (cycles["state"], cycles["raw"], cycles["value"]) == ("not-supported", 0, None)
    assert faults["value"] == Faults(1000)
    assert info["state"] == "not-supported"
    assert stat("-e", "cycles,cs", "true").counters["cycles"]["reason"] in info["reason"]
    assert any("cycles" in note["note"] for note in notes)
    assert steps("open=cycles read")[0]["values"][0]["state"] == "not-supported"
    steps(f"{STRICT} open=page-faults:u,cycles:u", [("open", EOPNOTSUPP)])


@needs_paranoid_2
def test_an_ordinary_user_never_gets_a_false_zero():
    read, faults, switches = steps("open=page-faults,context-switches mark touch=1000 "
                                   "repeat=10 [ sleep=1 ] diff describe=0 describe=1", nobody=True)
    assert [value["value"] for value in read["values"]] == [Faults(1000), None]
    assert faults["name"] == "page-faults:u" and faults["note"]
    assert switches["state"] == "not-permitted" and "perf_event_paranoid" in switches["reason"]
    steps(f"{STRICT} open=page-faults", [("open", EACCES)], nobody=True)


def test_events_that_cannot_be_read_have_no_figure():
    read, = steps("open=page-faults,task-clock touch=10 close_descriptors read")
    assert [value["value"] for value in read["values"]] == [None, None]


def test_a_misspelt_event_is_pointed_at():
    error, = steps("open=task-clock,page-fautls", [("open", ENOENT)])
    assert error["column"] == 12 and "page-faults" in error["hint"]


@pytest.mark.parametrize("script, code", [
    ("open=", EINVAL), ("size=0 open=cs", EINVAL), ("target=9 open=cs", EINVAL),
    ("flags=64 open=cs", EINVAL), (f"{PROCESS} open=cs", EINVAL), ("pid=1 open=cs", EINVAL),
    ("cpus=0 open=cs", EINVAL), (f"{CGROUP} open=cs", EINVAL),
    (f"{PROCESS} pid=0x7fffffff open=cs", ESRCH), ("open=" + ",".join(["cs"] * 1025), E2BIG),
], ids=range(10))
def test_bad_options_are_refused_with_a_message(script, code):
    assert steps(script, [("open", code)])[0]["message"]


def test_options_may_be_older_or_newer_than_the_library():
    assert steps(f"{STOPPED} size=8 open=page-faults mark touch=1000 diff").raws() == [Faults(1000)]
    steps("open_newer=0 close open_newer=1", [("open_newer", E2BIG)])


def test_null_counters_and_short_arrays_are_errors():
    steps("read start stop reset close open=cs,faults read=1",
          [(step, EINVAL) for step in ("read", "start", "stop", "reset")] + [("read", ENOSPC)])


def test_software_events_are_read_through_the_kernel():
    read, mappings = steps("open=page-faults read mappings")
    assert (read["path"], mappings["number"]) == (KERNEL_PATH, 0)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"), reason="no user-space reads")
def test_top_down_events_are_read_as_a_group_led_by_slots(scratch):
    assert run(ROOT / "tests/machines/unpack", ROOT / "tests/machines/intel-server.txt",
               scratch).status == 0

    def count(events):
        return steps(f"open={events} mark touch=1000 diff mappings",
                     binary=program("tests/library/steps-fake-pmu"),
                     env={"SYSFS_PATH": str(scratch)})

    assert count("instructions").numbers("mappings") == [1]
    for events in ("topdown-retiring,topdown-be-bound", "topdown-retiring,slots,topdown-be-bound"):
        lines = count(events)
        slots, *others = (line.split() for line in lines.err.splitlines())
        assert (slots[0], slots[2]) == ("0x400", "-1")
        assert [(config, leader) for config, _, leader in others] == [
            ("0x8000", slots[1]), ("0x8300", slots[1])]
        assert [value["raw"] for value in lines[0]["values"]] == [
            Faults(1000)] * len(events.split(","))
        assert lines.numbers("mappings") == [0]


@pytest.mark.skipif(platform.machine() != "x86_64" or not HAS_PMU,
                    reason="rdpmc needs an x86-64 machine with a hardware PMU")
@pytest.mark.parametrize("handles, rounds", [(1, 200000), (24, 5000)])
def test_rdpmc_agrees_with_read(handles, rounds):
    if pathlib.Path("/sys/bus/event_source/devices/cpu_atom").exists():
        pytest.skip("on a hybrid CPU an event has two parts, which are read through the kernel")
    seen = strict_json(run(program("tests/library/user-reads"), handles, rounds).out)
    assert seen["disordered"] == 0 and seen["preemptions"] > 0
    if not seen["user"]:
        pytest.skip("the kernel does not offer rdpmc together with its clock here")
