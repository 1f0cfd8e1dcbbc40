"""Under `ulimit -v`, where the dynamic linker and libraries run short too."""
import pytest

from support import ROOT, TALLY, run

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize("argv", [
    ("report", "--format", "folded", "-i", ROOT / "tests/formats/0.1.0/compressed.data"),
    ("list", "vendor"),
], ids=["zstd", "libpfm4"])
def test_the_answer_is_whole_or_memory_is_blamed(argv):
    whole = run(TALLY, *argv)
    assert whole.status == 0
    statuses = set()
    for kb in range(5000, 16000, 200):
        done = run("prlimit", f"--as={kb * 1024}", TALLY, *argv)
        statuses.add(done.status)
        if done.status == 0:
            assert (done.out, done.err) == (whole.out, whole.err), kb
        elif done.status == 125:
            assert "memory" in done.err, kb
    assert {0, 125} <= statuses
