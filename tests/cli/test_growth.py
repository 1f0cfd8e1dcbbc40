"""Small recordings that would take much work, or give a huge report."""
import gzip
import resource
import struct

import pytest

from support import SANITIZED, strict_json, tally
from synthetic import BASE, Synthetic, record

pytestmark = pytest.mark.slow
LIMIT = 256 << 20
CUT = "the report is too large, so later events and call graphs are left out"
DEEP = [BASE + 16 * frame for frame in range(1, 4001)]


def unnamed_code(events=1, **options):
    """Each address is a function of its own, with a long name."""
    return Synthetic(("cpu-clock",) * events, **options).name(b"app", 10).map(10, "/" + "x" * 250)


def recursion(depth):
    return [BASE + 1] * (depth - 1) + [BASE]


def within(seconds, *argv):
    """Runs tally under a limit of CPU time, which does not depend on the machine's load."""
    seconds *= 10 if SANITIZED else 1
    result = tally(*argv, timeout=1200,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds)))
    assert result.status == 0, result.err
    return result


def tail_of(path):
    assert path.stat().st_size < LIMIT + (4 << 20)
    with path.open("rb") as text:
        text.seek(max(0, path.stat().st_size - 1000))
        words = text.read().decode()
    path.unlink()
    return words


@pytest.fixture
def many_events(scratch):
    """Event N has N + 1 as its period, in a stack of 20 frames that no other has."""
    made = Synthetic(("cpu-clock",) * 20000).name(b"app", 10).map(10, "/x")
    for event in range(20000):
        made.samples([BASE + 16 * event + 16, *recursion(19)], period=event + 1, event=event)
    return made.write(scratch / "perf.data")


def test_each_of_many_events_costs_only_its_own_stacks(many_events):
    doc = strict_json(within(5, "report", "-i", many_events, "--format", "json").out)
    assert [[(row["self"], row["total"]) for row in profile["functions"]]
            for profile in doc["profiles"]] == [[(n, n), (0, n)] for n in range(1, 20001)]
    assert within(5, "report", "-i", many_events).out.count(" (19 deep)") == 20000
    assert within(5, "report", "-i", many_events, "--stdio").out.count("# Samples: 1 ") == 20000


def test_pprof_keeps_one_event_of_too_many(many_events, scratch):
    result = within(20, "report", "-i", many_events, "--format", "pprof", "-o", scratch / "out")
    body = gzip.decompress((scratch / "out").read_bytes())
    assert "this shows only cpu-clock" in result.err and b"this shows only" in body
    assert b"_samples" not in body


@pytest.mark.parametrize("shape", ["graph", "flat", "callee"])
def test_the_graphs_of_a_deep_stack_stop_and_its_rows_go_on(scratch, shape):
    path = unnamed_code().samples(DEEP).write(scratch / "perf.data")
    within(20, "report", "-i", path, "-g", shape, "-o", scratch / "out")
    with (scratch / "out").open("rb") as text:
        assert sum(b" [.] " in line for line in text) == len(DEEP)
    assert CUT in tail_of(scratch / "out")


@pytest.fixture
def large_group(scratch):
    made = unnamed_code(2000, group=True).samples(DEEP, counts=[7] * 2000)
    return made.write(scratch / "perf.data")


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_large_group_with_a_deep_stack_is_cut(large_group, scratch, form):
    within(30, "report", "-i", large_group, "--format", form, "-o", scratch / "out")
    assert CUT in tail_of(scratch / "out")


def test_a_report_that_is_short_but_of_too_many_calls_is_cut(scratch):
    """Each event has all 5 stacks of 4,000 calls, and their thread."""
    made = unnamed_code(2000, group=True)
    for stack in range(1, 6):
        made.samples([BASE + 16 * stack, *recursion(3999)], counts=[stack] * 2000)
    path = made.write(scratch / "perf.data")
    doc = strict_json(within(20, "report", "-i", path, "--format", "json").out)
    assert len(doc["profiles"]) == 2**25 // 20001 + 1 and CUT in doc["notes"][-1]


def test_firefox_keeps_one_event_of_a_large_group(large_group):
    result = within(30, "report", "-i", large_group, "--format", "firefox")
    track, = strict_json(result.out)["threads"]
    assert track["stackTable"]["length"] == len(DEEP) and "this shows only" in result.err


def test_a_script_lays_out_each_event_of_a_pipe_once(scratch):
    made = Synthetic().process()
    for event in range(1, 20001):
        made.records.append(record(64, made.attr("page-faults") + struct.pack("<Q", event + 1)))
        made.samples("work", event=event, time=0)
    (scratch / "pipe").write_bytes(made.pipe())
    assert within(5, "script", "-i", scratch / "pipe").out.count("page-faults: ") == 20000
