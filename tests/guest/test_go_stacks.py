"""Stripped Go programs on arm64."""
import pytest

from go_programs import below_handle, build_go
from profiles import parse_folded, share
from support import in_guest

pytestmark = pytest.mark.guest
FRAMES = {"spin": "main.spin", "clock": "main.clock", "system": "runtime.systemstack"}
CASES = {how: f"tally record -c 499979 switching {how} 200 && tally report --format folded"
         for how in (*FRAMES, "fault")}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    built = build_go(tmp_path_factory.mktemp("go") / "switching", arch="arm64")
    return in_guest(CASES, "--icount", "--cpus", 1, "--add", built)


@pytest.mark.parametrize("how", FRAMES)
def test_stacks_are_whole_on_either_stack(guest, how):
    assert guest[how].status == 0, guest[how].err
    stacks = parse_folded(guest[how].out)
    assert below_handle(stacks, FRAMES[how]) == pytest.approx([75, 25], abs=8)
    assert sum(weight for stack, weight in stacks.items() if "[cut]" in stack) < (
        0.1 * sum(stacks.values()))


def test_a_panic_belongs_to_the_function_that_faulted(guest):
    assert guest["fault"].status == 0, guest["fault"].err
    stacks = {stack: weight for stack, weight in parse_folded(guest["fault"].out).items()
              if "runtime.sigpanic" in stack}
    assert share(stacks, "main.fault", "main.load", "runtime.sigpanic") > 98
    assert sum(below_handle(stacks, "runtime.sigpanic")) > 98
