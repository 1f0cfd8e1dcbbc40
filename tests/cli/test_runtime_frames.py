"""How the views name, fold and filter the frames of Python, Java and JavaScript."""
import gzip
import os
import re
import struct

import pytest

from drawn import HOSTILE, MS, section
from interpreted import (EVAL, PYTHON, PYTHON_START, Frame, Interpreted, java, js, py,
                         python_program)
from profiles import parse_folded
from support import run, strict_json, tally
from timelines import Wall


@pytest.fixture
def show(scratch):
    def view(recording, *flags, command="report", **options):
        return tally(command, "-i", recording.save(scratch / "data"), *flags, **options)
    return view


def stacks(result):
    return {" ".join(stack[1:]): weight // MS for stack, weight in parse_folded(result.out).items()}


def self_shares(result):
    rows = [line.split(",") for line in result.out.splitlines() if re.match(r"\s*\d", line)]
    return sorted((row[-1].strip()[4:], row[-2].strip(), float(row[0].strip(" %"))) for row in rows)


FOLDED = ("--format", "folded")
FLAT = ("--no-children", "-g", "none", "--sort", "dso,sym", "-t", ",")


def test_the_interpreters_time_is_the_functions_own(show):
    assert stacks(show(python_program(), *FOLDED)) == {
        "handle Parser.parse": 60, "handle Parser.parse PyArray_Sum": 30,
        "handle read sys_read": 10}
    assert self_shares(show(python_program(), *FLAT)) == [
        ("Parser.parse", "hot.py", 60), ("PyArray_Sum", "ext.so", 30),
        ("sys_read", "[kernel.kallsyms]", 10)]


def test_a_note_names_the_flag_that_shows_every_frame(show):
    assert "--show-plumbing" in show(python_program()).out
    assert "--show-plumbing" not in show(python_program(), "--show-plumbing").out
    whole = stacks(show(python_program(), "--show-plumbing", *FOLDED))
    assert sorted(len(stack.split()) for stack in whole) == [7, 9, 9, 9]


@pytest.fixture
def stripped(show, scratch):
    """The files that a report calls stripped. A recording must begin with python3.11 and ext.so."""
    (scratch / "no/such").mkdir(parents=True)
    for name, byte in ("python3.11", "01"), ("ext.so", "02"):
        built = run("cc", "-s", "-xc", "-", "-o", scratch / "no/such" / name,
                    "-Wl,--build-id=0x" + byte * 20, input=b"int main(void) { return 0; }")
        assert built.status == 0, built.err

    def files(recording, *flags):
        result = show(recording, "--symfs", scratch, *flags)
        assert result.status == 0, result.err
        notes = re.findall("names are missing for (.*): stripped", result.out + result.err)
        return sorted(re.findall(r"/no/such/([\w.]+)", " ".join(notes)))
    return files


def test_folded_frames_need_no_symbols(stripped):
    made = Interpreted().add([py("f"), "python3.11:"])
    made.add([py("f"), "ext.so:sum", "python3.11:"], 9)
    assert stripped(made) == stripped(made, "--format", "json") == []
    assert stripped(made, "--show-plumbing") == ["python3.11"]


def test_an_interpreters_start_needs_symbols_only_where_it_is_shown(stripped):
    made = Interpreted().add(["python3.11:"]).add([py("f"), "ext.so:"], 500)
    assert stripped(made, "--callees", "f") == stripped(made, "--percent-limit", 5) == ["ext.so"]
    assert stripped(made) == stripped(made, *FOLDED) == ["ext.so", "python3.11"]


JVM = ["libc.so.6:clone3", "libc.so.6:start_thread", "libjli.so:JavaMain", "libjvm.so:call", "jit:"]
NODE = ["node:_start", "node:main", "node:Builtins_JSEntry"]
MAIN = java("Hot.main")


@pytest.mark.parametrize("stack, shown", [
    (PYTHON_START[:2] + [EVAL], "_start __libc_start_main _PyEval_EvalFrameDefault"),
    ([*PYTHON_START, py("f"), "jit:py::g:/a.py", EVAL, py("g"), "jit:kernel"], "f g kernel"),
    ([*PYTHON_START, py("f"), "libc.so.6:qsort", EVAL, py("key")], "f qsort key"),
    ([*PYTHON_START, py("f"), "python_ext.so:work", "libpython3.9.so.1.0:x"], "f work"),
    (["game:_start", "game:main", "game:PyRun_String", "game:_PyEval_EvalFrameDefault", py("f"),
      "game:draw", "ext.so:PyArray_Sum", "game:PyLong_AsLong"], "main f draw PyArray_Sum"),
    ([*JVM, "jit:Interpreter", MAIN, "jit:", java("Hot.a"), java("Hot.inlined"), "jit:"],
     "Hot.main Hot.a Hot.inlined"),
    ([*JVM, MAIN, "libjvm.so:reflect", "jit:", java("Hot.a"), "jit:", "libjvm.so:allocate",
      "libjvm.so:collect", "libc.so.6:memset"], "Hot.main Hot.a allocate collect memset"),
    ([*JVM, MAIN, "libzip.so:inflate", "python3:work"], "Hot.main inflate work"),
    ([*NODE, "jit:JS:*f /a.js:1", js("f"), "node:Builtins_ArrayMap", "libnode.so.108:Call", "jit:",
      js("g"), "node:Builtins_CEntry", "node:Scavenge"], "f g Scavenge"),
    ([*NODE, "jit:", js("_ZN1a1bEv"), "node:Builtins_Add"], "_ZN1a1bEv"),
    (["ruby:main", "ruby:exec", Frame(99, "later", "a.rb")], "main exec later"),
    ([*PYTHON_START, py("f"), 1 << 61 | 77 << 24], "f [unknown]"),
])
def test_what_is_folded(show, stack, shown):
    assert stacks(show(Interpreted().add(stack), *FOLDED)) == {shown: 1}


def test_a_cut_stack_keeps_its_outer_frames_of_the_c_library(show):
    made = Interpreted().add(["libc.so.6:qsort", EVAL, py("key")], cut=True)
    assert stacks(show(made, *FOLDED)) == {"[cut] qsort key": 1}


def test_a_precise_address_does_not_replace_a_runtimes_frame(show):
    made = Interpreted().add([EVAL, py("f")], precise=True)
    assert stacks(show(made, *FOLDED)) == {"f": 1}


def test_script_is_not_folded_and_has_lines(show):
    out = show(python_program(), "-F", "ip,sym,dso,srcline", command="script").out
    assert out.count("_PyEval_EvalFrameDefault") == 100
    assert out.count("Parser.parse (/app/hot.py)\n  hot.py:5\n") == 50


def namesakes(first=3):
    return (Interpreted().add([EVAL, py("run", 1, "/a/x.py")], first)
            .add([EVAL, py("run", 2, "/b/x.py")], 2).add([EVAL, py("run", 1, "/a/y.py")], 5))


def test_namesakes_in_other_files_have_their_own_rows(show, scratch):
    rows = [("run", "x.py", 20), ("run", "x.py", 30), ("run", "y.py", 50)]
    assert self_shares(show(namesakes(), *FLAT)) == rows
    other = Interpreted().add([EVAL, py("run", 1, "/a/y.py")], 10).save(scratch / "other")
    merged = tally("report", *FLAT, namesakes().save(scratch / "data"), other)
    assert [share for *_, share in self_shares(merged)] == [10, 15, 75]


def test_diff_pairs_a_renamed_script_and_keeps_namesakes_apart(scratch):
    def changes(before, after):
        out = tally("diff", "--format", "json", before.save(scratch / "a"),
                    after.save(scratch / "b")).out
        return {(row["name"], row["file"]): (row["after"] - row["before"]) // MS
                for row in strict_json(out)["functions"]}

    assert changes(python_program(), python_program("/app/new.py"))["Parser.parse", "new.py"] == 0
    assert changes(namesakes(), namesakes(9)) == {("run", "x.py"): 6, ("run", "y.py"): 0}


@pytest.mark.parametrize("frames", [
    ["jit:", java("pkg.Hot.hot_a")], ["jit:py::Hot.hot_a:/x.py"], ["jit:JS:*Hot.hot_a /x.js:1:2"],
    ["jit:long pkg.Hot.hot_a(int, java.lang.String)"]])
def test_short_names(show, frames):
    made = Interpreted().add(["app:caller", *frames], 3).add(["app:other", "app:not_hot_a"])
    for name in "hot_a", "Hot.hot_a":
        assert list(stacks(show(made, "-S", name, *FOLDED)).values()) == [3]
        callers = show(made, "--callers", name).out
        assert "caller" in callers and "other" not in callers
    assert "no sample" in show(made, "--callers", "ot_a").err


def test_filters_see_the_folded_leaf(show):
    for flags in ("-S", "parse"), ("-d", "hot.py"), ("-d", "/app/hot.py"):
        assert stacks(show(python_program(), *flags, *FOLDED)) == {"handle Parser.parse": 60}


def test_the_tiers_of_a_perf_map_share_a_row(show):
    made = Interpreted()
    for name in ("JS:~f /x.js:1", "JS:^f /x.js:1", "JS:*f /x.js:1", "LazyCompile:*f /x.js:1",
                 "void [a] T::F()[QuickJitted]", "void [a] T::F()[OptimizedTier1]"):
        made.add([f"jit:{name}"])
    assert stacks(show(made, *FOLDED)) == {"JS:f /x.js:1": 4, "void [a] T::F()": 2}
    assert len(stacks(show(made, "--no-demangle", *FOLDED))) == 6


def test_annotate_shows_the_cost_of_each_line(show, scratch):
    (scratch / "hot.py").write_text("".join(f"statement {n}\n" for n in range(1, 7)))
    out = show(python_program(str(scratch / "hot.py")), "parse", command="annotate").out
    assert re.search(r"44\.44%\s+44\.44%.*statement 4", out)
    assert re.search(r"22\.22%\s+55\.56%.*statement 5", out)


@pytest.mark.parametrize("root", [".", "src/main/java"])
def test_annotate_finds_javas_source_below_its_root(show, scratch, root):
    (scratch / "tree" / root / "pkg").mkdir(parents=True)
    (scratch / "tree" / root / "pkg/Hot.java").write_text("the text\n")
    made = Interpreted().add(["jit:", java("pkg.Hot.run", 1)])
    assert "the text" in show(made, "run", command="annotate", cwd=scratch / "tree").out
    assert "the text" in show(made, "--source-dir", scratch / "tree", command="annotate").out


@pytest.mark.skipif(os.geteuid() != 0, reason="only root reads on behalf of another user")
@pytest.mark.parametrize("author, owner, is_shown", [(0, 0, True), (65534, 0, False),
                                                     (0, 65534, False)])
def test_root_shows_only_what_the_author_could_read(scratch, author, owner, is_shown):
    source = scratch / "private.py"
    source.write_text("the text\n")
    source.chmod(0o600)
    data = Interpreted().add([EVAL, py("f", 1, str(source), author)]).save(scratch / "data")
    os.chown(data, owner, owner)
    assert ("the text" in tally("annotate", "-i", data).out) == is_shown


@pytest.mark.parametrize("form", ["json", "svg", "html", "firefox", "pprof"])
def test_every_format_has_the_functions_and_no_plumbing(show, scratch, form):
    show(python_program(), "--format", form, "-o", scratch / "out")
    written = (scratch / "out").read_bytes()
    written = gzip.decompress(written) if written[:2] == b"\x1f\x8b" else written
    assert b"Parser.parse" in written and b"_PyEval" not in written
    assert form not in ("firefox", "pprof") or b"/app/hot.py" in written


def test_hostile_names_are_escaped(show):
    made = Interpreted()
    for name in HOSTILE:
        made.add([EVAL, py(name, 1, b"/" + name)])
    for out in show(made).out, show(made, command="script").out:
        assert "\x1b" not in out and "bell\\x07" in out


def test_why_names_the_programs_own_call(scratch):
    class Waiting(Wall):
        functions = {}
        runtime_address = Interpreted.runtime_address

        def address_of(self, name):
            is_own = isinstance(name, Frame)
            return self.runtime_address(name) if is_own else super().address_of(name)

    stack = [py("Job.__init__"), py("sleep"), py("Queue.get", 1, "/usr/lib/python3.11/queue.py"),
             py("Condition.wait", 1, "/usr/lib/python3.11/threading.py"), "sem_wait"]
    made = Waiting().run(10, 0, 1, "work").wait(10, 1, 50, stack).exit(10, 51)
    out = tally("why", "--input", made.save(scratch / "data")).out
    assert re.search(r"lock.*Job.__init__ > sleep > Queue.get", out)


def test_no_flag_is_advised_for_a_process_that_tally_read(show):
    def advises(made):
        return "-X perf" in show(made.add([EVAL])).out

    assert not advises(Interpreted().follow(PYTHON))
    assert advises(Interpreted().follow(PYTHON, pid=7))


def test_a_damaged_list_of_functions_is_reported(show):
    made = Interpreted()
    made.records.append(section(13, struct.pack("<IIII", 5, PYTHON, 0, 0) + b"f\0a.py\0"))
    assert "malformed" in show(made.add([EVAL, 1 << 61 | 5 << 24])).out


def test_perf_reads_such_a_recording(scratch):
    out = run("perf", "script", "-F", "ip", "-i", python_program().save(scratch / "data")).out
    assert out.count("2000000001000004") == 40
