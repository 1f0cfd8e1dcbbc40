"""For the tests of the browser and of top: a shell under a private tmux, and top's tables."""
import contextlib
import dataclasses
import os
import pathlib
import re
import shlex
import signal
import time

from support import run

# LeakSanitizer stops its process with SIGSTOP at exit. The SIGCONT that follows a hang-up can
# cancel that signal, and the process then spins for ever.
NO_LEAK_CHECK = "ASAN_OPTIONS=exitcode=99:detect_leaks=0"


class Screen:
    """A terminal with a shell that does job control, but repairs none of the terminal's modes."""

    def __init__(self, folder, columns=100, lines=30):
        self.folder = folder
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", columns, "-y", lines, "-c", folder,
                  "env", "PS1=ready> ", "TERM=screen", "LC_ALL=C.UTF-8", "ENV=", "sh", "-i")
        self.shell = int(self.ask("pane_pid"))
        self.wait("ready>")
        self.modes = self.read_modes()

    def tmux(self, *words):
        done = run("tmux", "-u", "-S", self.folder / "tmux", *words, env={"LC_ALL": "C.UTF-8"})
        assert done.status == 0, done.err
        return done.out

    def hang_up(self):
        run("tmux", "-S", self.folder / "tmux", "kill-server")
        self.shell = None

    def close(self):
        """Kills what still runs first: see NO_LEAK_CHECK."""
        if self.shell is None:
            return
        for pid in children(self.shell):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.hang_up()

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def read_modes(self):
        return run("stty", "-g", "-F", self.ask("pane_tty")).out

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.tmux("send-keys", "-l", line)
        self.press("Enter")

    def start(self, *argv):
        (self.folder / "command").write_text(f"exec {shlex.join(map(str, argv))}\n")
        self.type("sh command")

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait(self, *patterns, without=None):
        """The screen, once it matches all the patterns and not `without`."""
        deadline = time.monotonic() + 30
        while True:
            text = self.text()
            if (all(re.search(pattern, text, re.M) for pattern in patterns)
                    and not (without and re.search(without, text, re.M))):
                return text
            assert time.monotonic() < deadline, f"wanted {patterns}, not {without!r}, in:\n{text}"
            time.sleep(0.01)

    def program(self):
        return children(self.shell)[0]

    def status(self):
        """Waits for the shell, checks that the terminal is as it was, and gives the exit status."""
        self.wait(r"ready>\s*\Z")
        assert self.read_modes() == self.modes
        flags = [self.ask(flag) for flag in ("alternate_on", "cursor_flag", "keypad_cursor_flag")]
        assert flags == ["0", "1", "0"]
        self.type("echo status $?")
        last = r"^status (\d+)\nready>\s*\Z"
        return int(re.search(last, self.wait(last), re.M)[1])


def children(pid):
    return [int(word) for word in run("pgrep", "-P", pid).out.split()]


def is_gone(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def total_of(text, name):
    """The total on the first row of the browser that ends in that function."""
    return float(re.search(rf"([\d.]+)%  [^%\n]*\b{name}( {{2,}}\S+)?$", text, re.M)[1])


@dataclasses.dataclass
class Table:
    title: str
    samples: int
    lost: int
    own: dict
    totals: dict


def parse_tables(text):
    """The refreshes of top's batch mode."""
    tables = []
    for block in filter(None, text.split("\n\n")):
        rows = re.findall(r"^ *([\d.]+)% +([\d.]+)% +\d+ +\S+ +(.*)$", block, re.M)
        count = re.search(r"^# (\d+) samples? ", block, re.M)
        lost = re.search(r"(\d+) lost", block)
        tables.append(Table(block.splitlines()[0], int(count[1]) if count else 0,
                            int(lost[1]) if lost else 0,
                            {name: float(own) for own, _, name in rows},
                            {name: float(total) for _, total, name in rows}))
    return tables
