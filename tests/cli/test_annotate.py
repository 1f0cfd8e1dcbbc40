"""Source lines and inlined functions: annotate, --inline and --sort srcline."""
import os
import shutil

import pytest

from naming import FAULTS, SOURCE, build, line_of, must, perf_record
from profiles import parse_folded
from support import TALLY, strict_json, tally

OUTER = {line_of("OWN"): (50, 50), line_of("INLINES"): (30, 30), line_of("CALLS"): (0, 15)}


def record(app):
    must(TALLY, "record", *FAULTS, "-o", app.with_name("data"), app)
    return app.with_name("data")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return record(build(tmp_path_factory.mktemp("lined") / "app"))


def annotated(data, *argv):
    return strict_json(must(TALLY, "annotate", "--format", "json", "-i", data, *argv))["functions"]


def costs(data, *argv):
    (function,) = annotated(data, *argv)
    (source,) = function["sources"]
    return {line["line"]: (line["self"], line["total"]) for line in source["lines"]}


@pytest.mark.parametrize("name, lines", [
    ("outer", OUTER), ("hidden", {line_of("HIDDEN"): (20, 20)}),
    ("middle", {line_of("MIDDLE"): (30, 30)}), ("innermost", {line_of("INNERMOST"): (30, 30)}),
    ("recurse", {line_of("RECURSES"): (0, 5), line_of("BOTTOM"): (0, 5)})])
def test_each_line_has_its_cost(data, name, lines):
    assert costs(data, name) == lines


def test_recursion_counts_once_in_the_function(data):
    assert annotated(data, "recurse")[0]["total"] == 5


def test_the_hottest_function_is_the_default(data):
    assert costs(data) == OUTER


def test_perfs_recording(scratch):
    data = perf_record(scratch, *FAULTS, "--call-graph", "dwarf", "-m", 1024,
                       build(scratch / "app"))
    assert costs(data, "outer") == OUTER


@pytest.mark.parametrize("compiler, flags", [
    ("cc", "-gdwarf-4"), ("cc", "-gdwarf-5 -gz"), ("cc", "-flto"), ("cc", "-fuse-ld=lld"),
    ("clang", "-gdwarf-5")])
def test_any_form_of_debug_information(scratch, compiler, flags):
    app = build(scratch / "app", *flags.split(), compiler=compiler)
    assert costs(record(app), "outer") == OUTER


def test_what_dwz_has_moved_to_a_shared_file(scratch):
    app = build(scratch / "app")
    must("dwz", "-m", "shared", "app", build(scratch / "twin", "-O2"), cwd=scratch)
    data = record(app)
    assert costs(data, "middle") == {line_of("MIDDLE"): (30, 30)}
    (scratch / "shared").unlink()
    os.mkfifo(scratch / "shared")
    assert "no source lines" in tally("annotate", "-i", data, "outer", timeout=30).err


def test_the_text_has_the_source_round_each_line(data):
    rows = [line.split() for line in must(TALLY, "annotate", "-i", data, "--context", 1,
                                          "recurse").splitlines()]
    first = line_of("RECURSES")
    assert [row[:2] for row in rows[-5:]] == [
        [str(first - 1), "if"], ["100.00%", str(first)], [str(first + 1), "else"],
        ["100.00%", str(first + 2)], [str(first + 3), "sink"]]


def test_inlined_calls_are_frames_on_request(data):
    def ends(*flags):
        stacks = parse_folded(must(TALLY, "report", "-i", data, "--format", "folded", *flags))
        return {stack[stack.index("outer"):]: n for stack, n in stacks.items() if "outer" in stack}

    assert ends() == {("outer",): 80, ("outer", "hidden"): 15}
    assert ends("--inline") == {("outer",): 50, ("outer", "middle", "innermost"): 30,
                                ("outer", "hidden"): 15}


def test_sorting_by_line(data):
    out = must(TALLY, "report", "-i", data, "--no-children", "-g", "none", "-n", "-s", "srcline")
    rows = {line.split()[2]: int(line.split()[1]) for line in out.splitlines() if "lined.c" in line}
    assert [rows[f"lined.c:{line_of(word)}"] for word in ("OWN", "INNERMOST", "HIDDEN")] == [
        50, 30, 20]


def test_a_source_that_has_changed_or_moved(scratch):
    (scratch / "src").mkdir()
    source = scratch / "src/lined.c"
    shutil.copy(SOURCE, source)
    data = record(build(scratch / "app", source=source))

    def only_source(*flags):
        return annotated(data, "hidden", *flags)[0]["sources"][0]

    assert "note" not in only_source()
    source.write_text(SOURCE.read_text().replace("HIDDEN", "\x1b[2J"))
    assert "newer than the build" in only_source()["note"]
    assert "\\x1b[2J" in must(TALLY, "annotate", "-i", data, "hidden")
    source.unlink()
    os.mkfifo(source)
    assert "--source-dir" in only_source()["note"] and only_source()["lines"][0]["text"] is None
    assert "HIDDEN" in only_source("--source-dir", SOURCE.parent)["lines"][0]["text"]


def test_a_method_goes_by_its_short_name(scratch):
    source = scratch / "box.cpp"
    source.write_text("""char pages[2 << 16];
        namespace ns { template <int N> struct Box {
            __attribute__((noinline)) static void put(char c) { pages[N * 65535] = c; } }; }
        int main() { ns::Box<1>::put(1); ns::Box<2>::put(2); }""")
    data = record(build(scratch / "app", source=source, compiler="g++"))
    for word in ("put", "Box::put", "ns::Box::put"):
        assert {found["name"] for found in annotated(data, word)} == {"ns::Box<1>::put",
                                                                      "ns::Box<2>::put"}
    assert costs(data, "ns::Box<2>::put") == {3: (1, 1)}


def test_no_debug_information_gives_the_fix(scratch):
    result = tally("annotate", "-i", record(build(scratch / "app", "-g0")), "outer")
    assert result.status == 125 and "build it with -g" in result.err


def test_never_a_line_from_another_build(scratch):
    data = record(build(scratch / "app"))
    build(scratch / "app", "-O2")
    result = tally("annotate", "-i", data, "outer")
    assert result.status == 125 and "build id differs" in result.err
    out = must(TALLY, "report", "-i", data, "-s", "srcline")
    assert "lined.c" not in out and "source lines are missing" in out


@pytest.mark.parametrize("argv, words", [
    (["outre"], "did you mean 'outer'?"), (["outer", "hidden"], "one function"),
    (["--format", "xml"], "text or json"), (["--source-dir", "/no/such"], "No such file"),
    (["-e", "cycles"], "has no event")])
def test_errors(data, argv, words):
    result = tally("annotate", "-i", data, *argv)
    assert result.status == 125 and words in result.err


@pytest.mark.parametrize("route, shown", [("a/b/../.././", ""), ("link/../../", "link/../../")])
def test_a_path_is_tidied_unless_a_link_makes_that_wrong(scratch, route, shown):
    (scratch / "a/b").mkdir(parents=True)
    (scratch / "link").symlink_to("a/b")
    shutil.copy(SOURCE, scratch / "lined.c")
    data = record(build(scratch / "app", source=f"{scratch}/{route}lined.c"))
    (source,) = annotated(data, "outer")[0]["sources"]
    assert source["path"] == f"{scratch}/{shown}lined.c" and "note" not in source
