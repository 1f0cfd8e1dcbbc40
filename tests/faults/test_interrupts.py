"""SIGINT at any moment ends a command with 130 or with its result, and leaves no stray file."""
import collections
import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios

import pytest

from injection import EARLIER, in_parallel, injected
from support import ROOT, TALLY, strict_json, wait_until

RESULT = ROOT / "tests/formats/0.1.0/stat-0.json"
JSON = ("--format", "json")
COMMANDS = {
    "stat": ("stat", *JSON, "-e", "faults", "-o", "new", "true"),
    "compare": ("compare", *JSON, "-e", "faults", "-r", 2, "-w", 0, "-o", "new", "--save", "old",
                "true"),
    "merge": ("merge", *JSON, "-o", "new", RESULT),
    "merge over a file": ("merge", *JSON, "-o", "old", RESULT),
}


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", COMMANDS)
def test_sigint_at_each_call(name):
    argv = [TALLY, *COMMANDS[name]]
    calls = collections.Counter(injected(["-l"], argv, ["old"]).log["call"])

    def check(moment):
        run = injected(["-i", "-c", moment[0], "-n", moment[1]], argv, ["old"])
        assert run.status in (0, 130) and "orphan" not in run.log, (moment, run.err)
        assert set(run.files) <= {"old", "new"}, moment
        for contents in run.files.values():
            assert contents == EARLIER or contents and strict_json(contents), moment
        return run.status

    moments = [(call, nth) for call, count in calls.items() for nth in {1, count}]
    assert 130 in in_parallel(check, moments)


@pytest.mark.parametrize("name", ["stat", "compare", "merge"])
def test_sigint_ends_the_wait_for_a_fifos_reader(background, scratch, name):
    os.mkfifo(scratch / "new")
    process = background(TALLY, *COMMANDS[name], cwd=scratch,
                         preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def is_asleep():
        with open(f"/proc/{process.pid}/stat") as stat:
            return stat.read().rsplit(")", 1)[1].split()[0] == "S"

    wait_until(is_asleep, "it waits for a reader")
    process.send_signal(signal.SIGINT)
    assert process.wait(30) in (130, -signal.SIGINT)


def test_a_ctrl_c_from_before_the_command_started_reaches_it():
    keyboard, terminal = pty.openpty()

    def press_ctrl_c():
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        os.write(keyboard, b"\x03")
        wait_until(signal.sigpending, "the terminal has sent SIGINT")

    script = "import signal, sys; sys.exit(130 if signal.sigtimedwait([signal.SIGINT], 4) else 0)"
    done = subprocess.run([TALLY, "stat", "-e", "faults", sys.executable, "-Sc", script],
                          start_new_session=True, preexec_fn=press_ctrl_c, capture_output=True)
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 130
