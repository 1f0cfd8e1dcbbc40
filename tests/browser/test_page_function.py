"""A function that is opened in the page: its callers, its callees and its source."""
import shutil
import sys

import pytest

import drawn
from naming import FAULTS, build, must
from support import TALLY, strict_json, tally

pytest.importorskip("selenium", reason="needs python3-selenium")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.unsanitized,
    pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium-driver"),
]


def lines(page):
    """The self and total percentages of each line that has a cost, by its text."""
    return {text.strip(): (own, total) for own, total, _, text in page.rows("#source tbody")
            if total}


def test_callers_and_callees_count_a_stack_once_and_open_in_turn(show):
    page = show(drawn.phases())
    page.click_row("solve")
    assert page.text("#details-cost").startswith("Total 30.00%, 300 ms · Self 0.00%")
    assert page.rows("#callers") == [["30.00%", "main"], ["20.00%", "solve"]]
    assert sorted(page.rows("#callees")) == [["10.00%", "sys_read"], ["20.00%", "copy"],
                                             ["20.00%", "solve"]]
    assert "--source" in page.text("#no-source") and not page.find("#has-source").is_displayed()
    page.click("#callers tr")
    assert page.text("#details-name") == "main" and page.rows("#callers") == []
    page.click("#close")
    page.frame(0.2, 4)
    page.press("o")
    assert page.rows("#callers") == [["40.00%", "parse"], ["20.00%", "solve"]]
    page.drag("#overview", 0.1, 0.3)
    assert page.rows("#callers") == [["100.00%", "parse"]]


def test_lines_have_the_costs_that_annotate_gives(show, scratch):
    data = scratch / "data"
    must(TALLY, "record", *FAULTS, "-o", data, build(scratch / "app"))
    for name in "outer", "recurse":
        page = show(data, "--source", "--inline", view=f"#function={name}")
        whole = int(page.text("#summary").split()[0])
        (function,) = strict_json(tally("annotate", "--format", "json", "-i", data,
                                        name).out)["functions"]
        assert {int(row[2]): row[1] for row in page.rows("#source tbody") if row[1]} == {
            line["line"]: f"{100 * line['total'] / whole:.2f}%"
            for line in function["sources"][0]["lines"]}
    assert page.text("#has-source").startswith("Contains source code")


def test_pythons_source_stays_text_and_follows_the_selection(show, scratch):
    script = scratch / "spin.py"
    script.write_text("def spin():\n"
                      "\tfor _ in range(4000000): pass  # </script><b>first\n"
                      "\tfor _ in range(4000000): pass  # \x1b second\n"
                      "spin()\n")
    must(TALLY, "record", "-o", scratch / "data", sys.executable, "-S", script)
    page = show(scratch / "data", "--source", view="#function=spin")
    first, second = (f"for _ in range(4000000): pass  # {end}"
                     for end in ("</script><b>first", "\\x1b second"))
    assert {first, second} <= set(lines(page))
    page.drag("#overview", 0.9, 1)
    assert first not in lines(page)
    script.unlink()
    page = show(scratch / "data", "--source", view="#function=spin")
    assert f"cannot read {script}" in page.text("#source") and len(page.rows("#source tbody")) >= 2
