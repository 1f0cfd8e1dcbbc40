"""What `make demo` shows."""
import re

import pytest

from support import PARANOID, ROOT, TALLY, run

pytestmark = pytest.mark.unsanitized


@pytest.mark.skipif(PARANOID > 2, reason="needs perf_event_paranoid at 2 or less")
def test_it_shows_the_slow_line(scratch):
    (scratch / "tally").symlink_to(TALLY)
    readable = run("test", "-r", ROOT / "scripts/demo", nobody=True).status == 0
    result = run(ROOT / "scripts/demo", scratch, nobody=readable)
    assert (result.status, result.err) == (0, ""), result.out
    assert re.search(r"\d\d\.\d\d% +\d+ +\d+ +if \(strcmp\(", result.out)
    assert "cc1" in (scratch / "demo.html").read_text()
