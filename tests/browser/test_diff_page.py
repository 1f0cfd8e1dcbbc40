"""`tally diff --format html` in a browser."""
import shutil

import pytest

import drawn
from drawn import Recording
from support import tally

pytest.importorskip("selenium", reason="needs python3-selenium")
from pages import Page  # noqa: E402

pytestmark = [
    pytest.mark.slow,
    pytest.mark.unsanitized,
    pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium-driver"),
]


@pytest.fixture
def show(driver, scratch):
    def open_page(before, after, *flags, **options):
        result = tally("diff", before.save(scratch / "a.data"), after.save(scratch / "b.data"),
                       "--format", "html", "-o", scratch / "diff.html", *flags)
        assert result.status == 0, result.err
        return Page(driver, scratch / "diff.html", **options)

    yield open_page
    assert driver.get_log("browser") == []


def sides():
    """The clone's suffix differs, and `main` has no cost of its own."""
    return (Recording().add("main.part.1 parse copy", 200).add("main.part.1 steady", 300)
            .add("main.part.1 old", 100),
            Recording().add("main.part.2 parse copy", 500).add("main.part.2 steady", 305)
            .add("main.part.2 cache copy", 195))


def test_the_graph_has_either_side_coloured_by_change(show, driver):
    page = show(*sides())
    assert page.text("#summary") == "cpu-clock: 600 ms → 1 s, +66.7%"
    assert page.column(0.2) == ["all", "main", "parse", "copy"]
    assert page.frame(0.2, 2)[1] == "Total 200 ms → 500 ms, +150.0%"
    assert page.frame(0.6, 2)[1] == "Total 300 ms → 305 ms, +1.7%, within noise"
    assert [page.colour(across, 2) for across in (0.6, 0.9)] == [
        page.theme_colour(kind) for kind in ("same", "new")]
    page.press("b")
    driver.refresh()
    assert page.name(0.9, 2) == "old" and page.colour(0.95, 2) == page.theme_colour("gone")
    page.press("i")
    assert page.frame(0.6, 1)[:2] == ["copy", "Self 200 ms → 695 ms, +247.5%"]


def test_the_table_is_that_of_diff_and_a_function_shows_which_caller_changed(show):
    page = show(*sides())
    assert page.rows("#functions") == [["200 ms", "695 ms", "+495 ms", "copy"],
                                       ["100 ms", "0", "-100 ms", "old"],
                                       ["300 ms", "305 ms", "+5 ms", "steady"]]
    page.click("#functions tr")
    assert page.rows("#callers") == [["200 ms", "500 ms", "parse"], ["0", "195 ms", "cache"]]
    assert show(*sides(), "--children").rows("#functions")[1] == [
        "600 ms", "1 s", "+400 ms", "main"]


def test_names_stay_text_on_a_phone_and_a_side_may_be_empty(show, driver):
    page = show(Recording(), drawn.hostile(), size=(360, 740))
    assert {row[-1] for row in page.rows("#functions")} == set(drawn.HOSTILE.values())
    assert page.script("const root = document.documentElement;"
                       "return root.scrollWidth - root.clientWidth") == 0
    assert driver.title != "run"


def test_each_gate_has_its_result(driver, scratch):
    before, after = sides()
    result = tally("diff", before.save(scratch / "a.data"), after.save(scratch / "b.data"),
                   "--fail-above", "copy=10%", "--fail-above", "steady=10%", "--format", "html",
                   "-o", scratch / "diff.html")
    assert result.status == 1, result.err
    page = Page(driver, scratch / "diff.html")
    assert page.text("#gates .warning").startswith("FAILED: copy changed by +247.5%")
    assert "passed: steady changed by +1.7%" in page.text("#gates")
