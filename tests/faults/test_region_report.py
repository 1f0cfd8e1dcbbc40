"""`stat --regions` gives the true cause when it cannot read a process's report."""
import errno

from injection import injected
from support import TALLY, program


def test_a_report_that_cannot_be_read_is_not_called_absent():
    run = injected(["-c", "0 read ./tally", "-f", errno.EIO],
                   [TALLY, "stat", "-e", "faults", "--regions", program("tests/library/steps"),
                    "begin=a", "end=a"])
    assert "left out: Input/output error" in run.err and "no region was reported" not in run.err
