"""`tally why --format html` in a browser. Row 0 of the timeline is the process's heading."""
import shutil

import pytest

import drawn
import timelines
from support import tally

pytest.importorskip("selenium", reason="needs python3-selenium")
from pages import LANE_HEIGHT, Page  # noqa: E402
from selenium.webdriver.common.keys import Keys  # noqa: E402

pytestmark = [
    pytest.mark.slow,
    pytest.mark.unsanitized,
    pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium-driver"),
]


@pytest.fixture
def show(driver, scratch):
    """Opens a recording's page. Afterwards, the browser must have had nothing to complain of."""
    def open_page(recording, **options):
        result = tally("why", "--input", recording.save(scratch / "a.data"), "--format", "html",
                       "-o", scratch / "why.html")
        assert result.status == 0, result.err
        return Page(driver, scratch / "why.html", **options)

    yield open_page
    assert driver.get_log("browser") == []


def rows(page):
    """Each row's name, and its time on the path."""
    return [tuple(row) for row in page.script(
        "return [...document.querySelectorAll('#thread-names button')]"
        ".map(button => [...button.children].map(part => part.textContent))")]


def colour(page, across, row, up):
    """That many pixels above the bottom of the row."""
    return page.colour(across, 0, "#lanes", (row + 1) * LANE_HEIGHT - up + 3)


def test_it_leads_with_the_answer_and_its_graph_is_the_folded_path(show, scratch):
    page = show(timelines.every_state())
    assert page.text("#summary").startswith("app --fast took 1.00 s: 60% running")
    page.click("#answer summary")
    assert "on table_lock" in page.text("#answer-text")
    lines = tally("why", "--input", scratch / "a.data", "--format", "folded").out.splitlines()
    stacks = [line.rsplit(" ", 1) for line in lines]
    whole = sum(int(weight) for _, weight in stacks)
    leaves = {stack.split(";")[-1]: 100 * int(weight) / whole for stack, weight in stacks}
    assert {name: own for name, (own, _) in page.table().items() if own} == leaves == {
        "prepare": 20, "flush": 40, "[runnable]": 10, "[waiting]": 20, "[not recorded]": 10}


def test_states_differ_in_colour_and_height_and_the_path_runs_through_them(show):
    page = show(timelines.every_state())
    assert rows(page) == [("app --fast", "1 s"), ("app 100 (main)", "600 ms"),
                          ("helper 101 (serve)", "400 ms")]
    empty = "#000000"
    for across, state, height in (0.19, "running", 15), (0.65, "runnable", 8), (0.59, "blocked", 3):
        assert colour(page, across, 1, 4 + height) == page.theme_colour(state)
        assert colour(page, across, 1, 5 + height) == empty
        assert state in page.text("#state-legend")
    on_path = [[colour(page, across, row, 3) == page.theme_colour("text")
                for across in (0.1, 0.4, 0.8)] for row in (1, 2)]
    assert on_path == [[True, False, True], [False, True, False]]


def test_pointing_gives_the_state_the_stack_and_the_waker(show):
    page = show(timelines.every_state())
    assert page.lane(0.4, 1) == [
        "app 100 (main)", "blocked for 400 ms, from 200 ms", "Kind of wait: lock, on table_lock",
        "Woken by helper 101 (serve)", "Meanwhile that thread was mostly running in serve › flush",
        "Stack:", "__pthread_mutex_lock", "bump", "main", "Process 100: /bin/app --fast"]
    assert page.lane(0.4, 2)[1:5] == [
        "On the critical path", "running for 400 ms, from 200 ms", "Sampled stack:", "flush"]
    assert "unknown for 100 ms, from 900 ms" in page.lane(0.95, 1)
    assert page.lane(0.1, 2) == []


def test_a_waker_with_no_main_function_is_only_said_to_run(show):
    assert "Meanwhile that thread was mostly running" in show(timelines.hostile()).lane(0.5, 1)


def test_a_range_narrows_the_graph_and_zooms_the_timeline(show):
    page = show(timelines.every_state())
    page.drag("#lanes", 0.1, 0.5)
    assert page.table()["flush"][0] == pytest.approx(75, abs=0.5) and "nap" not in page.table()
    assert "flush" in page.lane(0.95, 2)
    page.drag("#overview", 0.5, 0.9)
    assert page.table() == {"flush": (100, 100), "serve": (0, 100)}
    page.press(Keys.ESCAPE)
    page.click("#thread-names > :nth-child(2)")
    assert "flush" not in page.table() and page.text("#selection").endswith("60.00% of the path")


def test_a_process_with_one_thread_is_a_row_named_by_its_command_line(show):
    page = show(timelines.build())
    assert rows(page) == [("make -j2", "1 ms"), ("cc1 ... lex.c", "30 ms"),
                          ("cc1 ... parse.c", "69 ms")]
    assert page.lane(0.5, 2)[-1].endswith("-DSOMETHING_LONG src/parse.c")
    assert "Woken by cc1 ... parse.c" in page.lane(0.5, 0)


def test_of_2000_threads_the_busy_ones_come_first_and_all_can_be_reached(show):
    page = show(timelines.crowd(2000))
    assert rows(page)[1:] == [("bystander 8000 (serve)", ""), ("worker 9000 (serve)", "100 ms"),
                              ("2,001 other threads", "")]
    page.click("#all-threads")
    assert len(rows(page)) == 2004
    page.click("#thread-names > :nth-last-child(3)")
    page.settle()
    assert page.table() == {} and "idle2100" in page.text("#thread-names [aria-pressed=true]")


def test_merged_stretches_keep_their_shares_in_any_range(show):
    page = show(timelines.rally(60000))
    assert "merged" in page.text("#notes")
    assert [time for _, time in rows(page)] == ["240 ms", "180 ms", "60 ms"]
    assert any("short stretches" in line for line in page.lane(0.5, 1))
    page.drag("#overview", 0.3, 0.4)
    assert page.frame(0.1, 1)[0] == "app"
    assert float(page.frame(0.1, 1)[1].split()[1].strip("%,")) == pytest.approx(75, abs=0.1)


def test_names_stay_text(show, driver):
    page = show(timelines.hostile())
    names = list(drawn.HOSTILE.values())
    assert set(page.table()) == set(names)
    for number, name in enumerate(names):
        assert name in page.lane((number + 0.5) / len(names), 2)
    assert page.lane(0.5, 0)[1] == " ".join(names)
    assert 'Kind of wait: lock, on </pre>\\x1b"' in page.lane(0.5, 1)
    assert rows(page)[1][0].startswith("<i>\\xff</script> 100")
    page.click("#answer summary")
    assert "</pre>" in page.text("#answer-text") and driver.title != "run"


def test_a_phone_needs_no_sideways_scrolling(show):
    page = show(timelines.hostile(), size=(360, 740))
    page.click("#answer summary")
    assert page.script("const root = document.documentElement;"
                       "return root.scrollWidth - root.clientWidth") == 0


def test_a_recording_of_one_instant_opens(show):
    page = show(timelines.begun().exit(100, 0))
    assert "took" in page.text("#summary") and page.table() == {}
