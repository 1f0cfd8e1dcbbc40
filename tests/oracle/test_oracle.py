"""tally's stacks against the true ones, at every instruction. docs/unwinding.md has the method."""
import platform
import re

import pytest

from configurations import CONFIGURATIONS, judge_in_guest, judge_on_host
from judge import EARLY_CUT, FALSE

pytestmark = [pytest.mark.slow,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")]
# Stepping takes most of the time, so only these are traced again for the sanitized build.
SANITIZED_TOO = {"x86_64-assembly-neither", "x86_64_musl-clang-neither", "i386-clang-tables"}
# The rest would take minutes, most of them in the guest. figures.py runs all.
LEFT_OUT = re.compile(r"arm64-(?!(gcc-static|clang-tables\+fp|assembly-(\w*tables|neither))$)"
                      r"|(?<!arm64)-(gcc|clang)-tables\+fp|clang-fp|i386-gcc-O0"
                      r"|rust-tables\+fp")
TESTED = [each for each in CONFIGURATIONS if not LEFT_OUT.search(each.name)]


def cases():
    for each in TESTED:
        marks = [pytest.mark.guest] * each.is_in_guest
        marks += [pytest.mark.unsanitized] * (each.name not in SANITIZED_TOO)
        yield pytest.param(each, marks=marks, id=each.name)


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """Gives a configuration's judgement. The first of the guest's brings all of them."""
    folder, done = tmp_path_factory.mktemp("oracle"), {}

    def judgement(each):
        if each not in done and each.is_in_guest:
            done.update(judge_in_guest([one for one in TESTED if one.is_in_guest], folder))
        elif each not in done:
            done[each] = judge_on_host(each, folder)
            (folder / f"{each.name}.data").unlink()
        assert len(done[each].verdicts) > 400
        return done[each]

    return judgement


@pytest.mark.parametrize("configuration", cases())
def test_no_frame_is_false(judged, configuration):
    found = judged(configuration)
    if found.counts[FALSE]:
        pytest.fail(found.examples(FALSE))


@pytest.mark.parametrize("configuration", cases())
def test_stacks_are_whole_where_the_information_exists(judged, configuration):
    found = judged(configuration)
    whole, possible = found.whole_where_possible()
    if whole < 0.99 * possible or found.counts[EARLY_CUT] > 0.01 * len(found.verdicts):
        pytest.fail(f"{whole} of {possible} are whole\n{found.examples(EARLY_CUT)}")
