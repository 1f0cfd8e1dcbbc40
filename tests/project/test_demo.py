"""What `make demo` shows."""
import errno
import re

import pytest

from support import PARANOID, ROOT, TALLY, WORKLOAD, run

pytestmark = pytest.mark.unsanitized


def demo(folder, *wrapper):
    (folder / "tally").symlink_to(TALLY)
    readable = run("test", "-r", ROOT / "scripts/demo", nobody=True).status == 0
    result = run(*wrapper, ROOT / "scripts/demo", folder, nobody=readable)
    assert (result.status, result.err) == (0, ""), result.out
    assert re.search(r"\d\d\.\d\d% +\d+ +\d+ +if \(strcmp\(", result.out)
    assert re.search(r"blocked +sleep", result.out)
    assert "cc1" in (folder / "demo.html").read_text()
    return result.out


@pytest.mark.skipif(PARANOID > 2, reason="needs perf_event_paranoid at 2 or less")
def test_it_shows_the_slow_line(scratch):
    shown = demo(scratch)
    assert "--per-process" in shown and "sampled by pausing" not in shown


def test_it_profiles_where_perf_events_are_refused(scratch):
    shown = demo(scratch, WORKLOAD, "deny", errno.EACCES)
    assert "from rusage" in shown and "--per-process" not in shown
    assert "sampled by pausing" in shown
