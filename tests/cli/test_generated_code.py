"""Generated code is named by process instance and time. Each call of it is one sample."""
import pathlib
import re
import struct
import subprocess

import pytest

from naming import FAULTS, Made, Named, build, must
from profiles import parse_folded
from support import ROOT, TALLY, needs_root, wait_until

PERF = ("perf", "record", "-N", "-o", "perf.data")


def line(slot, name, end="\n"):
    return f"{0x10000000 + 0x100 * slot:x} 100 {name}{end}"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("generating") / "app", "-pthread",
                 source=ROOT / "tests/workloads/generating.c")


def generated(named):
    """The samples of each function, with those that have no name under None."""
    found = {}
    for name, count in named.samples.items():
        if named.files[name].lower().startswith("[jit]"):
            key = None if "+0x" in name else name
            found[key] = found.get(key, 0) + count
    return found


def remove_maps(out):
    for path in re.findall(r"^/tmp/perf-\d+\.map$", out, re.M):
        pathlib.Path(path).unlink(missing_ok=True)


@pytest.fixture(params=["tally", "perf"])
def named_by_either(request, scratch, app):
    tool = (TALLY, "record") if request.param == "tally" else (*PERF, "-k", "mono")
    return lambda *steps: recorded(scratch, *tool, *FAULTS, app, *steps)


def recorded(scratch, *argv):
    out = must(*argv, cwd=scratch)
    try:
        return Named(scratch / "perf.data")
    finally:
        remove_maps(out)


def test_the_last_line_of_a_map_needs_no_newline(named_by_either):
    named = named_by_either("map", line(0, "alpha one") + line(1, "beta two", ""),
                            "run", 0, 10, "run", 1, 20)
    assert generated(named) == {"alpha one": 10, "beta two": 20}


def test_half_a_line_is_not_taken_while_the_process_runs(scratch, app):
    named = recorded(scratch, TALLY, "record", *FAULTS, app, "map", line(0, "al", ""), "run", 0, 10,
                     "rest", 600, "append", "pha\n")
    assert generated(named) == {"alpha": 10}


@pytest.mark.parametrize("rest", [0, 700], ids=["at once", "over several flushes"])
def test_an_address_that_a_jitdump_uses_again(named_by_either, scratch, rest):
    named = named_by_either("load", 0, "first", "run", 0, 10, "load", 0, "second", "run", 0, 20,
                            "rest", rest, "load", 0, "third", "run", 0, 30)
    assert generated(named) == {"first": 10, "second": 20, "third": 30}
    assert "had used" not in named.notes
    assert generated(Named(scratch / "perf.data", "-S", "second")) == {"second": 20}
    assert must(TALLY, "script", "-i", scratch / "perf.data").count(" second") == 20


def test_code_that_moves_keeps_its_name(named_by_either):
    named = named_by_either("load", 0, "mover", "load", 1, "victim", "run", 0, 1, "run", 1, 2,
                            "move", 0, 1, "run", 1, 4, "run", 0, 8, "move", 1, 2, "run", 2, 16)
    assert generated(named) == {"mover": 21, "victim": 2, None: 8}


def test_perfs_own_clock_cannot_place_a_jitdumps_records(scratch, app):
    named = recorded(scratch, *PERF, *FAULTS, app, "load", 0, "first", "run", 0, 1,
                     "load", 0, "second", "run", 0, 2)
    assert generated(named) == {"second": 3} and "perf record -k mono" in named.notes


def test_a_child_runs_its_parents_code_and_its_own(named_by_either):
    named = named_by_either("map", line(0, "inherited") + line(1, "parent's"), "run", 1, 1, "fork",
                            "map", line(1, "child's"), "run", 0, 2, "run", 1, 4)
    assert generated(named) == {"parent's": 1, "inherited": 2, "child's": 4}


def test_perf_has_only_the_map_of_the_last_process_with_a_pid(scratch, app):
    named = recorded(scratch, *PERF, *FAULTS, app, "map", line(0, "first"), "run",
                     0, 1, "exec", "map", line(0, "second"), "run", 0, 2)
    assert generated(named) == {None: 1, "second": 2} and "same pid" in named.notes


def test_a_pid_that_a_fork_uses_again(scratch):
    made = Made().name(b"first", 10).maps("//anon", 0x10000000, 4096).hits(0x10000000, 1)
    made.fork(10, 1).maps("//anon", 0x10000000, 4096).hits(0x10000000, 2)
    (scratch / "tmp").mkdir()
    (scratch / "tmp/perf-10.map").write_text(line(0, "second"))
    assert generated(Named(made.write(scratch / "data"), "--symfs", scratch)) == {
        None: 1, "second": 2}


def test_a_map_that_an_earlier_process_left_is_not_used(scratch, app):
    named = recorded(scratch, TALLY, "record", *FAULTS, app, "map", line(0, "first"), "run", 0, 1,
                     "rest", 50, "exec", "run", 0, 2)
    assert generated(named) == {"first": 1, None: 2}


def prompted(scratch, background, app, *steps, attach=False):
    """At each `prompt` the program waits until the recording holds the next of `names`."""
    *steps, names = steps
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, cwd=scratch)
    data = scratch / "perf.data"
    process = background(*([] if attach else [TALLY, "record", *FAULTS]), *app, *steps, **pipes)
    recorder, out = process, b""
    try:
        for name in names:
            while (said := process.stdout.readline()) != b"ready\n":
                assert said
                out += said
            if name is None:
                recorder = background(TALLY, "record", *FAULTS, "-p", process.pid, cwd=scratch)
            stored = struct.pack("<I", 0x100) + name if name else b"libc"
            wait_until(lambda: data.exists() and stored in data.read_bytes(), name)
            process.stdin.write(b"x")
        out += process.stdout.read()
        assert recorder.wait() == 0
    finally:
        remove_maps(out.decode())
    return Named(data)


@pytest.mark.parametrize("between", [("exec", "map"), ("map",), ("append",)], ids="+".join)
def test_an_address_that_a_map_uses_again(scratch, background, app, between):
    named = prompted(scratch, background, [app], "map", line(0, "the first"), "run", 0, 10,
                     "prompt", *between, line(0, "the second"), "run", 0, 20, [b"the first"])
    assert generated(named) == {"the first": 10, "the second": 20}
    assert ("does not say when" in named.notes) == ("exec" not in between)


def test_attaching_after_the_first_thread_has_exited(scratch, background, app):
    named = prompted(scratch, background, [app], "thread", "prompt", "map", line(0, "late", ""),
                     "run", 0, 10, [None], attach=True)
    assert generated(named) == {"late": 10}
    stacks = parse_folded(must(TALLY, "report", "-i", scratch / "perf.data", "--format", "folded"))
    assert any("outlive_first_thread" in stack for stack in stacks)


@needs_root
def test_private_files_are_reached_through_a_live_thread(scratch, background, app):
    private = ("unshare", "-m", "sh", "-c",
               f'exec 3<{app}; mount -t tmpfs none /tmp && cat <&3 >/tmp/inner && '
               'chmod +x /tmp/inner && exec /tmp/inner "$@"', "sh")
    named = prompted(scratch, background, private, "thread", "prompt", "map", line(0, "private"),
                     "run", 0, 10, "prompt", [None, b"private"], attach=True)
    assert generated(named) == {"private": 10} and "could not be read" not in named.notes


def test_perf_opens_a_recording_with_generated_code(scratch, app):
    recorded(scratch, TALLY, "record", *FAULTS, app, "load", 0, "first", "run", 0, 10)
    assert must("perf", "script", "-f", "-G", "-F", "ip", cwd=scratch).count(" 10000000") == 10


def test_a_pipe_has_the_names_too(scratch, app):
    piped = must("sh", "-c",
                 f"{TALLY} record -e page-faults:u -c 1 -o - {app} load 0 first run 0 1 "
                 f"load 0 second run 0 2 | tee piped | {TALLY} script -i -", cwd=scratch)
    assert generated(Named(scratch / "piped")) == {"first": 1, "second": 2}
    assert piped.count("10000000") >= 3


@pytest.mark.parametrize("name, expected", [
    ("0.1.0-jit.data", {"alpha": 10, "beta": 20}),
    ("jit-names-1.data", {"first": 10, "second": 20})])
def test_stored_recordings(name, expected):
    assert generated(Named(ROOT / "tests/formats" / name)) == expected


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", ["map", "dump"])
def test_names_beyond_the_limit_are_left_out_with_a_note(scratch, kind):
    (scratch / "tmp").mkdir()
    made = Made().name(b"app", 10).maps("//anon", 0x10000000, 4096)
    if kind == "map":
        (scratch / "tmp/perf-10.map").write_text(
            line(0, "early") + "\n" * 3000000 + line(1, "late"))
    else:
        def load(slot, name):
            return struct.pack("<II24x3Q8s", 0, 64, 0x10000000 + 0x100 * slot, 0x100, 0, name)
        made.maps("/tmp/jit-10.dump", 0x20000000, 4096)
        (scratch / "tmp/jit-10.dump").write_bytes(
            struct.pack("<3I28x", 0x4a695444, 1, 40) + load(0, b"early")
            + struct.pack("<II8x", 0, 16) * 3000000 + load(1, b"late"))
    named = Named(made.hits(0x10000000).hits(0x10000100).write(scratch / "data"),
                  "--symfs", scratch)
    assert generated(named) == {"early": 1, None: 1} and "limit of 256 MiB" in named.notes
