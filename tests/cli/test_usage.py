"""Bad command lines get an error that names the cause, status 125, and no run."""
import re

import pytest

from support import ROOT, needs_root, stat, tally

COMMANDS = re.findall(r"^  ([\w-]+) ", tally("--help").out.split("Examples:")[0], re.M)


def refusal(*argv):
    result = tally("stat", *argv, "echo", "ran")
    assert (result.status, result.out) == (125, "")
    return result.err


def test_an_unknown_event_is_pointed_at():
    assert refusal("-e", "instructions,cylces:u") == (
        "tally: unknown event 'cylces'\n"
        "  -e instructions,cylces:u\n"
        "                  ^~~~~~\n"
        "  did you mean 'cycles'?\n")


@pytest.mark.parametrize("events, column, words", [
    ("", 1, "expected an event name"), ("cs,", 4, "expected an event name"),
    ("cs,,faults", 4, "expected an event name"), ("{cs,faults", 11, "closing '}'"),
    ("cs}", 3, "expected ','"), ("{cs,{faults}}", 5, "nested"), ("{}", 2, "expected an event"),
    ("cs faults", 4, "expected ','"), ("cs:ux", 5, "unknown modifier 'x'"),
    ("{cs}:z", 6, "unknown modifier 'z'"), ("cycles:pppp", 11, "ppp"),
    ("software/config=1", 18, "closing '/'"), ("cs,page-fault", 4, "'page-faults'")])
def test_errors_point_at_the_column(events, column, words):
    lines = refusal("-e", events).splitlines()
    assert lines[2].index("^") == len("  -e ") + column - 1 and words in "\n".join(lines)


@needs_root
def test_a_mistyped_tracepoint_gets_the_nearest():
    assert "'sched:sched_switch'" in refusal("-e", "sched:sched_swich")


@needs_root
def test_a_bad_filter_lists_the_fields():
    assert "fd, buf, count" in refusal("-e", "syscalls:sys_enter_write", "--filter", "fdd == 1")


@pytest.mark.parametrize("events, words", [
    ("cs," * 30000 + "cs", "longer than 65536"), ("{" * 60000, "nested"),
    ("x" * 5000, "longer than 4096"), ("cs" + ":u" * 40, "more than 32"),
    ("{" + "cs," * 600 + "cs}", "more than 512")], ids=range(5))
def test_limits_are_stated(events, words):
    text = refusal("-e", events)
    assert words in text and len(text) < 1000


def test_an_error_does_not_act_on_the_terminal():
    assert "\x1b" not in refusal("-e", "\x1b[2J") + refusal("--\x1b[2J") + refusal("-C", "\x1b")


def test_spaces_and_letter_case_are_fine():
    assert list(stat("-e", " Task-Clock , { FAULTS:u , minor-faults:u } ", "true").values) == [
        "Task-Clock", "FAULTS:u", "minor-faults:u"]


@pytest.mark.parametrize("argv, words", [
    (("--per-thraed",), "did you mean '--per-thread'"), (("-Z",), "unknown option '-Z'"),
    (("-I", "1s"), "--interval-print takes a whole number"), (("-r", "-1"), "--repeat"),
    (("-p", "0"), "--pid"), (("-p", "2147483647"), "no process 2147483647"),
    (("-t", "2147483647"), "no thread"), (("-C", "8000"), "CPU 8000 is offline or does not"),
    (("-C", "1-"), "not a list of CPUs"), (("-G", "no-such-group"), "cgroup"),
    (("-x", ""), "separator"), (("-x,", "-j"), "different formats"),
    (("--format", "xml"), "text, csv or json"), (("-A", "--per-core"), "give one of"),
    (("--interval-count", "2"), "need -I"), (("-D", "-1"), "--control"),
    (("--control", "fifo:/no/such"), "mkfifo"), (("--control", "fd:99"), "not an open"),
    (("--log-fd", "99"), "not open for writing"), (("-e", "cs", "--filter", "a"), "tracepoint"),
    (("-r", "2", "--per-thread"), "cannot average")])
def test_bad_options(argv, words):
    assert words in refusal(*argv)


def test_a_missing_argument():
    result = tally("stat", "-e")
    assert result.status == 125 and "-e needs an argument" in result.err


def test_the_workloads_options_are_its_own():
    assert tally("stat", "echo", "-x", "--help").out == "-x --help\n"


def test_help_and_version():
    assert re.fullmatch(r"tally \d+\.\d+\.\d+\n", tally("--version").out)
    for command in ((), *zip(COMMANDS)):
        result = tally(*command, "--help")
        assert result.status == 0 and "Examples:" in result.out
    assert tally().status == tally("stats").status == 125


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_has_every_option(command):
    assert f"*tally-{command}*(1)" in (ROOT / "man/tally.1.scd").read_text()
    page = (ROOT / f"man/tally-{command}.1.scd").read_text()
    # A page may leave the options that it shares to another command's page.
    for other in re.findall(r"options\s+of\s+\*tally-(\w+)\*", page):
        page += (ROOT / f"man/tally-{other}.1.scd").read_text()
    options = set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", tally(command, "--help").out, re.M))
    assert options and options - set(re.findall(r"--[a-z][a-z-]+", page)) == set()
