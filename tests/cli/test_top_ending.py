"""How `tally top` ends its command."""
import resource
import signal
import subprocess
import sys

import pytest

from screens import children, is_gone
from support import TALLY, wait_until

TOP = (TALLY, "top", "-e", "cpu-clock", "-d", 0.1)
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE,
         "text": True}
# It takes the first SIGTERM at once, and then waits for a second.
COUNT_SIGTERMS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("ready", flush=True)
while not signal.sigtimedwait([signal.SIGTERM], 0):
    pass
print("twice" if signal.sigtimedwait([signal.SIGTERM], 0.3) else "once")
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_the_command_gets_one_sigterm(background, number):
    """Many programs take a second as an order to skip their clean-up."""
    top = background(*TOP, sys.executable, "-c", COUNT_SIGTERMS, **PIPES)
    assert top.stderr.readline() == "ready\n"
    top.send_signal(number)
    assert top.wait(30) == 128 + number
    assert "once" in top.stderr.read().splitlines()


def test_a_shortage_ends_the_command_instead_of_showing_it_as_idle(background):
    top = background(*TOP, "sh", "-c", "echo ready; read line; exec sleep 600", **PIPES)
    assert top.stderr.readline() == "ready\n"
    command, = children(top.pid)
    resource.prlimit(top.pid, resource.RLIMIT_NOFILE, (6, 6))
    print(file=top.stdin, flush=True)
    wait_until(lambda: top.poll() is not None, "top ends")
    assert top.returncode == 125 and "open files" in top.stderr.read()
    assert is_gone(command)
