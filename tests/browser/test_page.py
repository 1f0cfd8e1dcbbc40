"""`tally report --format html` in a browser. In the flame graph, the largest callee is leftmost."""
import json
import shutil

import pytest

import drawn
from drawn import Recording
from support import program, tally, wait_until

pytest.importorskip("selenium", reason="needs python3-selenium")
from selenium.webdriver.common.keys import Keys  # noqa: E402
from selenium.webdriver.support.select import Select  # noqa: E402

pytestmark = [
    pytest.mark.slow,
    pytest.mark.unsanitized,
    pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium-driver"),
]


def test_it_opens_with_what_was_recorded_and_asks_for_nothing(show, driver):
    driver.get("about:blank")
    driver.get_log("performance")
    page = show(drawn.phases().note("a note"))
    assert "1000 samples of cpu-clock" in page.text("#summary").replace(",", "")
    assert "complete" in page.text("#trust") and "a note" in page.text("#notes")
    events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    assert [event["params"]["request"]["url"] for event in events
            if event["method"] == "Network.requestWillBeSent"] == [driver.current_url]


def test_the_policy_stops_a_script_that_is_not_the_pages_own(show, driver):
    page = show(drawn.phases())
    page.script("const script = document.createElement('script');"
                "script.textContent = 'document.title = \"run\"'; document.body.append(script)")
    assert driver.title != "run"
    assert "Content Security Policy" in driver.get_log("browser")[0]["message"]


def test_a_real_split_is_50_30_20(show, scratch):
    data = scratch / "split.data"
    assert tally("record", "-F", 4000, "-o", data, program("tests/profiled"), "split",
                 700).status == 0
    table = show(data).table()
    assert [table[name][1] for name in ("half", "three_tenths", "fifth")] == pytest.approx(
        [50, 30, 20], abs=6)
    assert next(iter(table)) == "work"


def test_the_table_counts_recursion_once_and_sorts_by_each_column(show):
    page = show(drawn.phases())
    assert page.table() == {"copy": (60, 60), "store": (20, 20), "parse": (10, 50),
                            "sys_read": (10, 10), "main": (0, 80), "solve": (0, 30),
                            "start": (0, 20)}
    assert list(page.table())[:2] == ["copy", "store"]
    page.click("[data-key=total]")
    assert list(page.table())[:3] == ["main", "copy", "parse"]
    page.click("[data-key=total]")
    assert list(page.table())[0] == "sys_read"
    page.click("[data-key=name]")
    assert list(page.table()) == sorted(page.table())


def test_tooltips_give_total_self_and_file(show):
    page = show(drawn.phases())
    assert page.frame(0.25, 3) == ["parse", "Total 50.00%, 500 ms, 500 samples",
                                   "Self 10.00%, 100 ms", "in app"]
    assert [page.name(across, 3) for across in (0.49, 0.51, 0.79, 0.81)] == [
        "parse", "solve", "solve", "store"]
    assert page.frame(0.45, 4) == []


def test_a_click_zooms_and_there_are_three_ways_back(show):
    page = show(drawn.phases())
    for back in (lambda: page.click("#unzoom"), lambda: page.click_frame(0.5, 0),
                 lambda: page.press(Keys.ESCAPE)):
        page.click_frame(0.6, 3)
        assert [page.name(across, 4) for across in (0.05, 0.95)] == ["solve", "sys_read"]
        back()
        assert page.name(0.05, 3) == "parse" and not page.find("#unzoom").is_enabled()


def test_the_keys_walk_and_zoom(show):
    page = show(drawn.phases())
    page.find("#flame").send_keys(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.text("#frame") == "30.00%, 300 ms: solve"
    page.press(Keys.ENTER, Keys.RIGHT)
    assert page.text("#frame").endswith("solve")
    page.press(Keys.BACKSPACE)
    assert page.text("#frame").endswith("main") and page.name(0.99, 3) == "solve"


def test_search_lights_frames_and_counts_each_stack_once(show):
    page = show(drawn.phases())
    page.press("/", "SOLVE")
    assert page.text("#matched") == "Matched 30.00%" and list(page.table()) == ["solve"]
    assert page.colour(0.6, 3) == page.theme_colour("match") != page.colour(0.25, 3)
    page.press(Keys.ESCAPE, "/", "/^(parse|copy)$/")
    assert page.text("#matched") == "Matched 70.00%"


def test_a_row_lights_its_function_wherever_it_is(show):
    page = show(drawn.phases())
    page.click_row("copy")
    assert page.colour(0.2, 4) == page.colour(0.6, 6) == page.theme_colour("match")
    assert page.text("#matched") == "Matched 60.00%" and "copy" in page.text("[aria-current=true]")
    page.press(Keys.ENTER)
    assert page.colour(0.2, 4) != page.theme_colour("match")


def test_inverted_it_starts_from_the_running_functions(show):
    page = show(drawn.phases())
    page.click("#invert")
    assert page.frame(0.3, 1)[:2] == ["copy", "Self 60.00%, 600 ms, 600 samples"]
    assert [page.name(0.39, 2), page.name(0.41, 2), page.name(0.2, 4)] == ["parse", "solve", "app"]
    page.press("m")
    assert page.frame(0.2, 4) == []
    page.press("i")
    assert page.name(0.3, 1) == "main"


def test_a_drag_selects_a_range_and_a_click_clears_it(show):
    page = show(drawn.phases())
    for canvas, start, end in ("#overview", 0.52, 0.68), ("#lanes", 0.68, 0.52):
        page.drag(canvas, start, end)
        assert page.table() == {"copy": (100, 100), "main": (0, 100), "solve": (0, 100)}
        assert page.name(0.1, 3) == "solve"
        assert float(page.find("#from").get_property("value")) == pytest.approx(0.52, abs=0.005)
        page.point(canvas, 0.2, 10).click().perform()
        assert page.table()["copy"] == (60, 60)


def test_threads_can_be_picked(show):
    page = show(drawn.phases())
    page.click("#thread-names > :nth-child(2)")
    assert page.table() == {"store": (100, 100), "start": (0, 100)}
    assert page.text("#selection") == "Selected 1 thread: 200 samples, 20.00% of the recording"
    page.drag("#overview", 0.1, 0.2)
    assert page.table() == {} and page.frame(0.5, 0) == []
    page.click("#select-all")
    assert len(page.table()) == 7


def test_events_can_be_switched(show):
    page = show(drawn.phases())
    Select(page.find("#event")).select_by_visible_text("page-faults")
    assert page.table()["grow"] == (100, 100) and "page-faults" in page.text("#summary")
    assert page.frame(0.5, 4)[1] == "Total 100.00%, 100 page-faults, 4 samples"


def test_wall_time_is_told_apart_and_a_range_takes_its_part_of_a_wait(show):
    page = show(drawn.wall())
    assert not page.find("#event").is_displayed()
    assert [page.colour(0.3, 5), page.colour(0.7, 4), page.colour(0.95, 2)] == [
        page.theme_colour(kind) for kind in ("waiting", "preempted", "cut")]
    assert page.frame(0.3, 4)[-1].endswith("kernel")
    assert [page.colour(across, 0, "#lanes", 20) for across in (0.1, 0.5, 0.9)] == [
        page.theme_colour(kind) for kind in ("code", "waiting", "preempted")]
    page.find("#from").send_keys(Keys.CONTROL, "a", Keys.NULL, "0.599", Keys.ENTER)
    assert page.table()["[waiting]"] == page.table()["[preempted]"] == (50, 50)


def test_the_theme_follows_the_system_until_it_is_chosen(show):
    page = show(drawn.phases(), scheme="dark")
    dark = page.colour(0.5, 0)
    page.set_system_scheme("light")
    wait_until(lambda: page.colour(0.5, 0) != dark, "the graph turns light")
    assert int(page.colour(0.5, 0)[1:3], 16) > 128 > int(dark[1:3], 16)
    page.click("#theme")
    assert page.colour(0.5, 0) == dark


def test_names_stay_text(show, driver):
    page = show(drawn.hostile())
    assert set(page.table()) == set(drawn.HOSTILE.values())
    count = len(drawn.HOSTILE)
    assert {page.name((i + 0.5) / count, 2) for i in range(count)} == set(drawn.HOSTILE.values())
    assert "<i>\\xff</script>" in page.text("#thread-names")
    assert "</li><script>note()</script>\\x01" in page.text("#notes")
    assert page.text("#functions .file") == "<b>&file" and driver.title != "run"


def test_a_cut_or_empty_recording_says_so(show, scratch):
    data = drawn.phases().save(scratch / "cut.data")
    data.write_bytes(data.read_bytes()[:-20])
    assert "is incomplete" in show(data).text("#damage")
    assert "no samples" in show(Recording()).text("#summary")


def test_a_phone_needs_no_sideways_scrolling(show):
    page = show(drawn.hostile(), size=(360, 740))
    assert page.script("const root = document.documentElement;"
                       "return root.scrollWidth - root.clientWidth") == 0


def test_the_bottom_of_a_deep_stack_can_be_reached(show):
    page = show(Recording().add(["again"] * 3000 + ["bottom"]).add("other"))
    page.script("arguments[0].scrollTop = 1e6", page.find("#flame-scroller"))
    page.settle()
    page.point("#flame", 0.25, page.find("#flame").size["height"] - 9).perform()
    assert page.text("#tooltip").startswith("bottom")


def test_each_of_2000_threads_and_functions_can_be_reached(show):
    recording = Recording()
    for number in range(2000):
        recording.add(f"main job{number:04}", thread=(f"worker{number}", 100 + number))
    page = show(recording)
    assert page.text("#thread-count") == "2,000 threads" and "under a pixel" in page.text("#legend")
    assert page.text("#function-count") == "first 200 of 2,001"
    page.click("#more")
    assert len(page.table()) == 1000
    assert page.name(0.99, 2) == "[100 narrow frames]"
    page.click_frame(0.99, 2)
    assert page.name(0.995, 2) == "job1999"
    page.click("#thread-names > :last-child")
    assert page.table() == {"job1999": (100, 100), "main": (0, 100)}


def test_a_list_is_one_stop_for_tab_and_the_arrows_move_in_it(show, driver):
    page = show(drawn.phases())
    page.find("#show-lanes").send_keys(Keys.TAB)
    page.press(Keys.DOWN, Keys.SPACE)
    assert page.table() == {"store": (100, 100), "start": (0, 100)}
    page.press(Keys.HOME, Keys.TAB)
    assert driver.switch_to.active_element == page.find("#search")
    page.find("[data-key=file] button").send_keys(Keys.TAB)
    page.press(Keys.END, Keys.ENTER)
    assert "start" in page.text("[aria-current=true]")


def test_recursions_of_different_depths_part_where_they_end_when_inverted(show):
    page = show(Recording().add("main again again again leaf", 6).add("main again leaf", 3)
                .add("other again again leaf"))
    page.click("#invert")
    assert [page.name(0.3, row) for row in range(1, 6)] == ["leaf", *["again"] * 3, "main"]
    assert page.frame(0.85, 3)[:2] == [
        "main", "30.00%, 3 ms, 3 samples in leaf, called this way"]
    assert page.frame(0.65, 4)[:2] == [
        "other", "10.00%, 1 ms, 1 sample in leaf, called this way"]
