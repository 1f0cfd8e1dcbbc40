"""The view of a page: its address, its room, and what is brought into sight."""
import shutil

import pytest

import drawn
from drawn import Recording
from support import tally

pytest.importorskip("selenium", reason="needs python3-selenium")
from pages import FRAME_HEIGHT  # noqa: E402
from selenium.webdriver.common.keys import Keys  # noqa: E402

pytestmark = [
    pytest.mark.slow,
    pytest.mark.unsanitized,
    pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium-driver"),
]

LAPTOP = (1366, 650)
START_UP = [f"start{depth}" for depth in range(60)]


def deep():
    """Below 60 callers: 60% in one branch, 30% in a long one, and one sample in `rare`."""
    return (Recording().add(START_UP + ["work"], 1200)
            .add(START_UP + ["side"] + ["again"] * 60 + ["bottom"], 599)
            .add(START_UP + ["side", "rare"]).add("start store", 200, thread=("writer", 101)))


def view_of(page):
    return (page.rows("#functions"), page.column(0.5), page.text("#selection"),
            page.text("#matched"), page.text("#details"),
            [page.value(field) for field in ("#from", "#to", "#search")],
            page.script("return [...document.querySelectorAll('[aria-pressed=true]')]"
                        ".map(button => button.textContent)"))


def retype(page, field, *keys):
    page.find(field).send_keys(Keys.CONTROL, "a", Keys.NULL, *keys)


def test_reload_and_a_link_keep_the_view_and_back_undoes_each_step(show, driver):
    page = show(drawn.phases())
    views = [view_of(page)]
    for step in (lambda: page.drag("#overview", 0.3, 0.9),
                 lambda: page.click("#thread-names > :first-child"),
                 lambda: page.click("[data-key=name]"), lambda: page.press("i"),
                 lambda: page.click_frame(0.1, 1), lambda: page.press("/", "copy"),
                 lambda: page.click_row("copy")):
        step()
        views.append(view_of(page))
        assert views[-1] != views[-2]
    link = driver.current_url
    driver.refresh()
    assert view_of(page) == views[-1]
    driver.get("about:blank")
    page.back()
    assert view_of(page) == views[-1]
    for view in reversed(views[:-1]):
        page.back()
        assert view_of(page) == view
    assert "#" not in driver.current_url
    assert view_of(show(drawn.phases(), view=link[link.index("#"):])) == views[-1]


def test_an_address_that_does_not_fit_the_page_shows_the_whole(show):
    whole = view_of(show(drawn.phases()))
    assert view_of(show(drawn.phases(), view="#event=x&time=a-b&threads=7&function=%3Cb%3E&sort=x"
                        "&zoom=zz.-1_5_900&other=%")) == whole


def test_what_a_search_takes(show, driver):
    page = show(Recording().add("main parse", 23, thread=("parser", 100))
                .add(["main", "BtreeNext(int)"], 77, thread=("parser", 100)))
    for query, matched in [("parse", "23.00%"), ("all", "0.00%"), ("parse ", "23.00%"),
                           ("/^btree/i", "77.00%"), ("/^btree/", "0.00%"),
                           ("/(/", "77.00% as text: not a valid regular expression")]:
        retype(page, "#search", query)
        assert page.find("#matched").get_property("textContent") == f"Matched {matched}"
    page.press(Keys.ESCAPE, "/", Keys.ESCAPE)
    assert driver.switch_to.active_element != page.find("#search")


def test_typed_times_stay_where_they_are_typed_and_mean_the_same_to_report(show, scratch):
    page = show(drawn.phases(), view="#time=0.1-0.2")
    retype(page, "#from", "0.5", Keys.TAB)
    page.press("0.6", Keys.ENTER)
    assert (page.value("#from"), page.value("#to")) == ("0.5", "0.6")
    assert "101 samples" in page.text("#selection")
    assert tally("report", "-i", scratch / "a.data", "--format", "folded", "--time",
                 "+0.5,+0.6").out == f"app;main;solve;solve;solve;copy {101 * drawn.MS}\n"


def test_on_a_laptop_the_graph_has_the_room_and_opens_where_the_stacks_part(show):
    recording = deep().note("one " * 60).note("two " * 60)
    for number in range(20):
        recording.add("start idle", thread=("pool", 200 + number))
    page = show(recording, size=LAPTOP)
    room = page.find("#flame-scroller").size
    assert room["height"] > 0.6 * LAPTOP[1] and room["width"] > 0.6 * LAPTOP[0]
    assert "work" in page.column(0.3) and page.text("#note-count") == "2 notes"
    page.click("#show-lanes")
    page.click("#show-table")
    assert page.find("#thread-names").is_displayed()
    assert page.find("#flame-scroller").size["width"] > 0.9 * LAPTOP[0]


def test_what_matters_is_brought_into_view(show):
    page = show(deep(), size=(1366, 900))
    page.scroll(100)
    page.click("#invert")
    assert page.column(0.3)[:2] == ["all", "work"]
    page.scroll(40)
    page.click("#invert")
    page.click("#thread-names > :last-child")
    assert page.column(0.5) == ["all", "writer", "start", "store"]
    page.click("#select-all")
    page.click_row("bottom")
    assert "bottom" in page.column(0.7)
    page.press("/", "rare")
    assert "rare" in page.column(0.5) + page.column(0.999)
    retype(page, "#search", "store")
    assert "store" in page.column(0.95)


def test_the_tooltip_follows_the_wheel(show):
    page = show(deep())
    page.scroll(0)
    assert page.name(0.3, 5) == "start3"
    page.scroll(10)
    assert page.text("#tooltip").startswith("start13\n")


def test_a_double_click_zooms_to_the_frame_that_was_clicked(show):
    page = show(deep())
    page.scroll(10)
    row = page.find("#flame").size["height"] // FRAME_HEIGHT - 1
    name = page.name(0.3, row)
    page.point("#flame", 0.3, (row + 0.5) * FRAME_HEIGHT).double_click().perform()
    page.point("#origin", 0.5, 5).perform()
    assert page.text("#frame").endswith(f": {name}")


def test_a_thread_that_execs_is_listed_once(show):
    page = show(Recording().add("fork", 10, thread=("sh", 100)).add("main", 30))
    assert page.text("#thread-count") == "1 thread"
    assert page.find("#thread-names button").get_attribute("title").startswith("sh, then app, ")
    page.click("#thread-names button")
    assert page.table() == {"main": (75, 75), "fork": (25, 25)}


def test_in_a_narrow_window_nothing_moves_and_a_long_name_can_be_read(show):
    name = "long_" * 30 + "name"
    for width in 520, 390:
        page = show(drawn.phases().add(["main", name], 2000), size=(width, 740))
        places = [page.find(part).location for part in ("#thread-names", "#flame")]
        page.click("#thread-names button")
        assert [page.find(part).location for part in ("#thread-names", "#flame")] == places
    page.script("arguments[0].scrollIntoView()", page.find("#flame-title"))
    page.click_frame(0.3, 3)
    page.click("#open")
    for part in page.find("#frame"), page.find("#details-name"):
        assert name in part.text
        assert part.get_property("scrollWidth") <= part.get_property("clientWidth")


def test_it_names_the_filters(show):
    assert show(drawn.phases(), "-c", "nosuch").text("#summary") == (
        "--comms nosuch leaves none of the recording's 1,004 samples.")
    page = show(drawn.phases(), "--tid", 101)
    assert page.text("#filters") == "Only --tid 101" and page.value("#to") == "0.999"


def test_a_percent_limit_shortens_the_table_but_not_a_search(show):
    page = show(Recording().add("main large", 97).add("main small", 3), "--percent-limit", 5)
    assert [row[2] for row in page.rows("#functions")] == ["large", "main"]
    assert page.text("#function-count") == "2 with 5% or more"
    retype(page, "#search", "small", Keys.ENTER)
    assert [row[2] for row in page.rows("#functions")] == ["small"]
