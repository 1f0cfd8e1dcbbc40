"""libpfm4 crashes as it starts if /proc/mounts gives it nothing. That must not end the caller."""
import errno

import pytest

from injection import injected
from support import TALLY, needs_root, program, run

STEPS = program("tests/library/steps")
NAME = "INST_RETIRED:ANY_P"


def with_empty_mounts(scratch, *argv):
    (scratch / "empty").touch()
    return run("unshare", "-m", "sh", "-c", 'mount --bind "$0" /proc/$$/mounts && exec "$@"',
               scratch / "empty", *argv)


@needs_root
def test_the_command_goes_on_without_vendor_names(scratch):
    result = with_empty_mounts(scratch, TALLY, "stat", "-e", NAME, "true")
    assert result.status == 125 and "/proc/mounts is empty" in result.err


@needs_root
def test_the_library_gives_an_error(scratch):
    result = with_empty_mounts(scratch, STEPS, f"open={NAME}")
    assert result.status == 0 and f'"rc": {-errno.ENOENT}' in result.out


@pytest.mark.parametrize("code, message", [(errno.EIO, "libpfm4"), (errno.ENOMEM, "memory")])
@pytest.mark.parametrize("nth", [1, 2], ids=["tally's read", "libpfm4's read"])
def test_a_failed_read(nth, code, message):
    result = injected(["-c", "0 read /proc/#/mounts", "-n", nth, "-f", code],
                      [TALLY, "explain", "-e", NAME, "true"])
    assert "struck" in result.log and result.status == 125 and message in result.err
    assert not result.log["unclosed"]
