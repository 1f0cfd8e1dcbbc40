"""The completions, typed into real shells."""
import os
import pty
import re
import select
import time

import pytest

from helptext import commands, options
from support import ROOT, TALLY, needs_root

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

COMPLETIONS = ROOT / "packaging/completions"


@pytest.fixture(params=["bash", "zsh"])
def complete(request, tmp_path, background):
    """Types a line and a tab into a real shell, and returns the words that it made of them."""
    ours, theirs = pty.openpty()
    if request.param == "bash":
        shell = ("bash", "--norc", "--noprofile", "-i")
        setup = f". {COMPLETIONS}/tally.bash"
    else:
        shell = ("zsh", "-f", "-i")
        setup = f"fpath=({COMPLETIONS} $fpath); autoload compinit; compinit -u -D"
    background("setsid", "--ctty", *shell, stdin=theirs, stdout=theirs, stderr=theirs, cwd=tmp_path,
               env={"PATH": f"{os.path.dirname(TALLY)}:{os.environ['PATH']}", "TERM": "xterm",
                    "HOME": str(tmp_path)})
    os.close(theirs)

    def type_in(keys):
        os.write(ours, keys.encode())
        seen = b""
        deadline = time.monotonic() + 60
        while not (found := re.search(rb"<<(.*)>>", seen)):
            assert select.select([ours], [], [], max(0, deadline - time.monotonic()))[0], seen
            seen += os.read(ours, 4096)
        return found[1].decode()

    type_in(setup + r'; bindkey -e; show() { printf "\074<%s>\076\n" "$*"; }; show' + "\n")
    yield lambda line: type_in(f"{line}\t\x01show \n")
    os.close(ours)


def check(complete, *lines):
    """Each line is typed as far as its |, and the shell must add the rest."""
    for line in lines:
        assert complete(line.split("|")[0]).rstrip("=,/") == line.replace("|", "")


def test_every_command_and_an_option_of_each(complete):
    check(complete, "tally --lic|enses", "tally help doc|tor")
    for command in commands():
        longest = max((long for _, long in options(command)), key=len)
        check(complete, f"tally {command[:-1]}|{command[-1]}",
              f"tally {command} {longest[:-1]}|{longest[-1]}")


def test_events(complete):
    check(complete, "tally stat -a --event=cs,minor-f|aults", "tally list major-f|aults",
          "tally compare --fail-above page-f|aults",
          *(f"tally {command} -e task-cl|ock" for command in commands()
            if ("-e, ", "--event") in options(command)))


def test_metrics_and_their_groups(complete):
    check(complete, "tally stat -M cpus_ut|ilized", "tally compare --metrics=ipc,branch_mp|ki",
          "tally explain -M frequ|ency", "tally list cpus_ut|ilized", "tally list tracep|oint")


def test_choices(complete):
    check(complete, "tally stat --format js|on", "tally report --format fire|fox",
          "tally compare --format mark|down", "tally report -s comm,srcl|ine",
          "tally top --sort co|mm", "tally record --call-graph dw|arf",
          "tally report -g fra|ctal", "tally report -g --no-chi|ldren",
          "tally report --stdio-color nev|er")


def test_files_and_programs(complete, tmp_path):
    (tmp_path / "results.csv").touch()
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables.txt").touch()
    check(complete, "tally stat -o resu|lts.csv", "tally report --input=resu|lts.csv",
          "tally list --events-dir tab|les", "tally stat -e cs sha256s|um",
          "tally record -- sha256s|um", "tally stat -r 3 cat resu|lts.csv",
          "tally compare true sha256s|um", "tally diff a resu|lts.csv",
          "tally merge a resu|lts.csv")


def test_options_follow_files_but_not_a_workload(complete):
    check(complete, "tally diff a b --chil|dren", "tally compare true false --warm|up",
          "tally annotate main --cont|ext", "tally stat true --per-so|")


@needs_root
def test_a_tracepoint_keeps_its_colon(complete):
    check(complete, "tally stat -e cs,syscalls:sys_enter_getpp|id")
