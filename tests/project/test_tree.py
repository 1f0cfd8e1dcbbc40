"""The source tree's own rules."""
import re

import pytest

from support import ROOT, run, tally

pytestmark = pytest.mark.unsanitized
PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", *sorted(ROOT.glob("docs/*.md"))]


LAYERS = "low:\nmiddle: low\nmiddle/a:\nmiddle/b: middle/a\nmiddle/c:\nhigh: middle\n"


def check_includes(source, path, header, layers=LAYERS):
    (source / "layers.txt").write_text(layers)
    (source / path).parent.mkdir(parents=True)
    (source / path).write_text(f'#include <stdio.h>\n#include "{header}"\n')
    return run(ROOT / "scripts/check_includes.py", source)


@pytest.mark.parametrize("header", ["low/x.h", "middle/a/x.h", "middle/b/x.h", "middle/b/in/x.h"])
def test_a_folder_may_include_what_its_line_or_its_groups_names(scratch, header):
    result = check_includes(scratch, "middle/b/x.c", header)
    assert (result.status, result.out) == (0, "")


@pytest.mark.parametrize("header", ["high/x.h", "middle/c/x.h", "lower/x.h", "low/../high/x.h"])
def test_any_other_include_is_refused(scratch, header):
    result = check_includes(scratch, "middle/b/x.c", header)
    assert (result.status, result.out) == (
        1, f"src/middle/b/x.c:2: middle/b may not include {header}\n")


@pytest.mark.parametrize("path", ["new/x.c", "middle/new/x.c"])
def test_a_folder_must_be_in_the_layers(scratch, path):
    result = check_includes(scratch, path, "low/x.h")
    assert (result.status, result.out) == (1, f"src/{path}: its folder is not in src/layers.txt\n")


def test_the_layers_cannot_have_a_cycle(scratch):
    result = check_includes(scratch, "low/x.c", "high/x.h", "low: high\nhigh: low\n")
    assert result.status == 1 and "low names high, which is not above it" in result.err


def test_the_architecture_page_has_the_folders_of_src():
    table = (ROOT / "ARCHITECTURE.md").read_text().split("|---|---|")[1].split("\n\n")[0]
    listed = [name for row in table.strip().splitlines()
              for name in re.findall(r"`(\w+)`", row.split("|")[1])]
    assert sorted(listed) == sorted(path.name for path in ROOT.glob("src/*") if path.is_dir())
    assert len(listed) <= 12


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("command, working, absent", re.findall(
    r"^\| `(\w+)` \| (`-.*) \| (.*) \|$", (ROOT / "docs/perf.md").read_text(), re.M),
    ids=lambda cell: cell.split()[0])
def test_the_table_of_perfs_flags_is_true(command, working, absent):
    flags = re.findall(r"`(\S+)`", f"{working} {absent}")
    # If the flag takes a value it takes the first --help, so nothing is ever measured.
    answers = {flag: tally(command, flag, "--help", "--help").err for flag in flags}
    assert [flag for flag in flags if "unknown option" in answers[flag]] == re.findall(
        r"`(\S+)`", absent)


def test_a_long_flag_takes_a_value_in_every_command_or_in_none():
    takes = {}
    for command in re.findall(r"^  (\w+) ", tally("--help").out.split("Examples:")[0], re.M):
        for flag, value in re.findall(r"^ +(?:-\w, )?(--[a-z-]+)( \S)?",
                                      tally(command, "--help").out, re.M):
            takes.setdefault(flag, set()).add(bool(value))
    assert takes and [flag for flag, ways in takes.items() if len(ways) > 1] == [
        "--freq"]  # as in perf, evlist's shows the rate that the others set


def test_every_letter_with_several_meanings_is_listed():
    meanings = {}
    for command in re.findall(r"^  (\w+) ", tally("--help").out.split("Examples:")[0], re.M):
        for letter, flag in re.findall(r"^  (-\w), (--[\w-]+)", tally(command, "--help").out, re.M):
            meanings.setdefault(letter, set()).add(flag.replace("interval-print", "interval"))
    section = (ROOT / "docs/perf.md").read_text().split("several meanings\n")[1].split("\n#")[0]
    rows = dict(re.findall(r"^\| `(-\w)` \| (.*) \|$", section, re.M))
    assert any(len(flags) > 1 for flags in meanings.values())
    assert [(letter, flag) for letter, flags in meanings.items() for flag in flags
            if len(flags) > 1 and f"`{flag}`" not in rows.get(letter, "")] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
