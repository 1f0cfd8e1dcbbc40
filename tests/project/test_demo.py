"""What `make demo` shows."""
import re

import pytest

from support import PARANOID, ROOT, TALLY, run

pytestmark = pytest.mark.unsanitized


@pytest.mark.skipif(PARANOID > 2, reason="needs perf_event_paranoid at 2 or less")
def test_an_ordinary_user_is_shown_the_slow_line(scratch):
    (scratch / "tally").symlink_to(TALLY)
    if run("test", "-r", ROOT / "scripts/demo", nobody=True).status:
        pytest.skip("needs a checkout that others can read")
    result = run(ROOT / "scripts/demo", scratch, nobody=True)
    assert (result.status, result.err) == (0, ""), result.out
    assert re.search(r"\d\d\.\d\d% +\d+ +\d+ +if \(strcmp\(", result.out)
    assert "cc1" in (scratch / "demo.html").read_text()
