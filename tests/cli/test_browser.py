"""`tally report` on a terminal."""
import os
import re
import signal

import pytest

from screens import NO_LEAK_CHECK, Screen, is_gone, total_of
from support import TALLY, program, run, tally, wait_until
from synthetic import Synthetic

PROFILED = program("tests/profiled")
DRAWN = r"^q quit"
CALLERS = ("half", "three_tenths", "fifth")
COLOUR = r"\x1b\[(\d+;)*3[1-6]m"


def record(folder, *argv):
    done = tally("record", "-o", folder / "perf.data", *argv)
    assert done.status == 0, done.err
    return folder / "perf.data"


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    return record(tmp_path_factory.mktemp("split"), "-e",
                  "cpu-clock/freq=4000/,page-faults/period=1/", PROFILED, "split", 600)


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    """Two programs, `left` and `right`, with the same CPU time each."""
    folder = tmp_path_factory.mktemp("two")
    for name in ("left", "right"):
        assert run("objcopy", "-R", ".note.gnu.build-id", PROFILED, folder / name).status == 0
    return record(folder, "-e", "cpu-clock", "sh", "-c",
                  f"{folder}/left split 300; {folder}/right recurse 50")


@pytest.fixture
def screen(scratch):
    opened = Screen(scratch)
    yield opened
    opened.close()


def browse(screen, recording, *options, env=()):
    screen.start("env", *env, TALLY, "report", "-i", recording, *options)
    return screen.wait(DRAWN)


def search(screen, name):
    screen.type(f"/{name}")


def test_the_first_screen_says_where_the_time_went(screen, split):
    text = browse(screen, split)
    assert re.search(r"^tally record .*\n\d+ samples of cpu-clock.*\n.*complete.*0 lost", text)
    functions, tree = text.split("Call tree")
    assert re.search(r"Functions, by self.*\n +(9\d|100)\.\d% .* work +profiled\n", functions)
    assert [total_of(tree, f"{name} > work") for name in CALLERS] == pytest.approx([50, 30, 20],
                                                                                   abs=6)
    screen.press("q")
    assert screen.status() == 0


def test_rows_collapse_and_expand(screen, split):
    browse(screen, split)
    screen.press("Tab", "Left")
    screen.wait(r"\+ profiled", without="> work")
    screen.press("Right")
    screen.wait("half > work")
    screen.press("E")
    screen.wait(r"┬ half +profiled\n.* work")
    screen.press("C")
    screen.wait(r"\+ profiled", without=r"Call tree[\s\S]*half")  # the table may list it
    screen.press("H")
    screen.wait("half > work")


def test_a_search_opens_closed_rows_and_says_when_it_fails(screen, split):
    browse(screen, split)
    screen.press("C", "f")
    screen.wait(r"\+ profiled", without=r"Call tree[\s\S]*fifth")
    search(screen, "FIFT")
    screen.press("i")
    screen.wait("^selected: fifth$")
    screen.press("x")
    search(screen, "absent")
    screen.wait("no function here has such a name")


def test_callers_and_callees(screen, split):
    browse(screen, split)
    screen.press("Enter")
    tree = screen.wait("callers of work", "Esc back").split("callers of work")[1]
    shares = [float(re.search(rf"([\d.]+)%.* {name} <", tree)[1]) for name in CALLERS]
    assert shares == pytest.approx([50, 30, 20], abs=6)
    screen.press("Down", "c")
    screen.wait("callers of half", "callees of half")
    screen.press("u", "Escape")
    screen.wait("Call tree", without="callers of")


def test_the_callers_of_a_cold_function_are_open_too(screen, scratch):
    made = Synthetic().process().samples("main;split", 1000)
    made.samples("main;half;work", 2).samples("main;fifth;work", 1)
    browse(screen, made.write(scratch / "data"))
    search(screen, "work")
    screen.press("c")
    screen.wait("callers of work", "half < main", "fifth < main")


def test_zoom_into_a_function_and_back(screen, split):
    browse(screen, split)
    search(screen, "three_tenths")
    screen.press("z")
    screen.wait("Zoomed to three_tenths", without="half")
    # On a busy machine, the kernel's functions push its row off the pane.
    search(screen, "three_tenths")
    text = screen.wait("Zoomed to three_tenths", r"%  .*\bthree_tenths +profiled$", without="half")
    assert float(re.search(r"three_tenths: ([\d.]+)% of all", text)[1]) == pytest.approx(30, abs=6)
    assert total_of(text, "three_tenths") == 100
    screen.press("u")
    screen.wait("half > work", without="Zoomed")


@pytest.mark.parametrize("key, what", [("t", "thread"), ("d", "binary")])
def test_zoom_into_a_thread_or_a_binary(screen, two, key, what):
    assert "descend" in browse(screen, two)
    search(screen, "three_tenths")
    screen.press(key)
    text = screen.wait(f"Zoomed to {what} left", "half > work", without="descend")
    assert float(re.search(r"left: ([\d.]+)% of all", text)[1]) == pytest.approx(50, abs=10)


def test_recursion_takes_one_row(screen, two):
    assert "descend (51 deep) > burn" in browse(screen, two)


def test_the_other_event_the_other_order_and_the_help(screen, split):
    browse(screen, split)
    screen.press("s")
    screen.wait(r"Functions, by total(.*\n){1,6} +- +(9\d|100)\.\d% .* main ")
    screen.press("e")
    screen.wait("samples of page-faults", without="half")
    screen.press("e")
    screen.wait("samples of cpu-clock")
    screen.press("?")
    screen.wait("callers and callees")
    screen.press("Escape")
    screen.wait("Call tree")


def test_the_limit_leaves_rows_out(screen, split):
    text = browse(screen, split, "--percent-limit", 40)
    assert "half" in text and "fifth" not in text


def test_every_key_at_every_size(screen, split):
    browse(screen, split)
    keys = ("Tab E End Left Right NPage c z t d s e f i x ? End x "
            "/ w Enter n N u u u u e f H").split()
    for columns, lines, wanted in [(200, 60, r"^.{170,}profiled$"), (1, 1, r"\A.?\n\Z"),
                                   (36, 9, "Self"), (2, 50, r"\A\S"), (20, 2, r"\d%"),
                                   (80, 24, DRAWN)]:
        screen.resize(columns, lines)
        screen.wait(wanted)
        screen.press(*keys)
    screen.press("q")
    assert screen.status() == 0


def test_colour_and_lines_only_where_they_are_wanted(screen, split):
    assert "├─" in browse(screen, split)
    assert re.search(COLOUR, screen.text("-e"))
    screen.press("q")
    assert screen.status() == 0
    text = browse(screen, split, env=("NO_COLOR=1", "LC_ALL=C"))
    assert text.isascii() and "|-" in text
    assert not re.search(COLOUR, screen.text("-e"))


@pytest.mark.parametrize("locale, accent", [("C.UTF-8", "é漢"), ("C", r"\xc3\xa9\xe6")])
def test_names_stay_text_and_fit(screen, scratch, locale, accent):
    hostile = scratch / "\x1b]2;owned\a\n"
    long_name = "Deep::Table<std::map<" + "key, " * 60 + "end>, int>::lookup"
    assert run("objcopy", "-R", ".note.gnu.build-id", "--redefine-sym", "work=\x1b[2J\x9b1mé漢%n",
               "--redefine-sym", f"split={long_name}", PROFILED, hostile).status == 0
    recording = record(scratch, "--all-user", hostile, "split", 100)
    text = browse(screen, recording, env=(f"LC_ALL={locale}",))
    assert r"\x1b]2;owned\x07\n" in text and r"\x1b[2J" in text and accent in text
    assert re.search(r"Deep::Table<.*\.\.\..* \\x1b\]2", text), text
    screen.press("i")
    screen.wait("selected: ")
    assert "owned" not in screen.ask("pane_title")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"])
def test_a_signal_leaves_the_terminal_as_it_was(screen, split, name):
    browse(screen, split)
    os.kill(screen.program(), signal.Signals[name])
    assert screen.status() == 128 + signal.Signals[name]


def test_ctrl_z_gives_the_terminal_back_until_fg(screen, split):
    browse(screen, split)
    screen.press("C-z")
    assert screen.status() == 128 + signal.SIGTSTP
    screen.type("fg")
    screen.wait(DRAWN, "half > work")
    screen.press("Down", "q")
    assert screen.status() == 0


def test_it_ends_with_its_terminal_even_if_it_ignores_the_hangup(screen, split):
    browse(screen, split, env=("--ignore-signal=HUP", NO_LEAK_CHECK))
    pid = screen.program()
    screen.hang_up()
    wait_until(lambda: is_gone(pid), "it has ended")


@pytest.mark.parametrize("term", ["dumb", "not-in-terminfo"])
def test_a_terminal_that_cannot_show_it_gets_text(screen, split, term):
    screen.start("env", f"TERM={term}", TALLY, "report", "-i", split)
    assert screen.status() == 0
    assert "three_tenths" in screen.text("-S", "-")
