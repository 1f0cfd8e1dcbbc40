"""perf's recordings on arm64: a loaded module, and copies of stacks."""
import pytest

from profiles import parse_folded, share
from support import in_guest

pytestmark = pytest.mark.guest
FOLDED = "tally report --format folded"
CASES = {
    "module": f"""echo 'p:init fake_event_init' >/sys/kernel/tracing/kprobe_events
        perf record -q -N -g -e kprobes:init tally stat -q -e uncore::cycle true && {FOLDED}""",
    "dwarf": f"perf record -q -N -F 500 --call-graph dwarf profiled clock 200 && {FOLDED}",
}


@pytest.fixture(scope="module")
def guest():
    return in_guest(CASES, "--icount", "--cpus", 1, "--with-perf", "--fake-pmus",
                    programs=("tests/profiled",))


def test_a_loaded_module_and_the_kernel_have_names(guest):
    stacks = parse_folded(guest["module"].out)
    assert stacks, guest["module"].err
    assert share(stacks, "fake_event_init") == share(stacks, "__arm64_sys_perf_event_open") == 100


def test_copies_of_stacks_are_unwound(guest):
    assert share(parse_folded(guest["dwarf"].out), "main", "clock_loop") > 90, guest["dwarf"].err
