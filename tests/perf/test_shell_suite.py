"""perf's shell tests through a link named perf: those that do not pass are those in docs/perf.md.

TALLY_TEST_PERF=all adds the checks that are slow in the guest.
"""
import os
import re

import pytest

import shell_suite as suite
from kernel_source import perf_source
from support import ROOT, TALLY, needs_root

WHOLE = os.environ.get("TALLY_TEST_PERF") == "all"
ON_HOST = [check for check in suite.CHECKS if check.place == suite.HOST]
IN_GUEST = [check for check in suite.CHECKS
            if check.place == suite.GUEST or (WHOLE and check.place == suite.SLOW)]

pytestmark = pytest.mark.slow


def listed():
    """The first column of the table of differences: a script, and perhaps some of its functions."""
    section = (ROOT / "docs/perf.md").read_text().split("## perf's tests\n")[1].split("\n## ")[0]
    names = []
    for cell in re.findall(r"^\| (`\S+\.sh`.*?) \| .+ \|$", section, re.M):
        script, *functions = re.findall(r"`(.*?)`", cell)
        names += [f"{script} {function}" for function in functions] or [script]
    return names


def judge(check, outcome):
    assert "Sanitizer" not in outcome.output and "runtime error" not in outcome.output
    if check.name in listed():
        assert outcome.verdict != "pass", "it passes, so docs/perf.md must not list it"
    else:
        assert outcome.verdict == "pass", outcome.output[-4000:]


def test_every_script_and_every_listed_name_is_known():
    scripts = {path.name for path in (perf_source() / "tests/shell").glob("*.sh")}
    assert scripts == {*suite.SCRIPTS, *suite.OTHER_COMMANDS, *suite.OTHER_HARDWARE}
    assert set(listed()) <= {check.name for check in suite.CHECKS}


def test_a_perf_that_does_nothing_fails():
    check = suite.Check("stat.sh", "test_default_stat", suite.HOST)
    assert suite.on_host(check, "/bin/true").verdict == "fail"


@needs_root
@pytest.mark.parametrize("check", ON_HOST, ids=lambda check: check.name)
def test_on_the_host(check):
    judge(check, suite.on_host(check, TALLY))


@pytest.fixture(scope="module")
def guest():
    return suite.in_guests(IN_GUEST)


@pytest.mark.guest
@pytest.mark.parametrize("check", IN_GUEST, ids=lambda check: check.name)
def test_in_the_guest(guest, check):
    judge(check, guest[check])
