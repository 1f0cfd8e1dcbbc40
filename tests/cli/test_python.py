"""CPython's frames, among the native ones. tests/workloads/interpreted.py has the answers."""
import re
import shutil
import subprocess

import pytest

from conda import conda_program
from profiles import parse_folded, share
from support import ROOT, needs_bpf, needs_paranoid_2, needs_root, run, tally

pytestmark = pytest.mark.slow
DEBIAN = "/usr/bin/python3"
SOURCE = ROOT / "tests/workloads/interpreted.py"
MODULE = "<module> (interpreted.py)"
# One of each way to keep frames and lines; the last also has a table of its own offsets.
PACKAGES = {"3.9": "python=3.9", "3.10": "python=3.10", "3.12": "python=3.12",
            "3.14t": "python-freethreading=3.14"}
CASES = ("ordered", "threads", "generators", "coroutines", "forks", "deep", "names", "huge",
         "replaced", "callback", "enter_subinterpreter", "execs")
SAMPLERS = [pytest.param("bpf", marks=needs_bpf), "pause"]


def python(version):
    return conda_program("python3", PACKAGES[version]) if version in PACKAGES else DEBIAN


def record(folder, *argv, **options):
    result = tally("record", "-F", 2000, *argv, cwd=folder, **options)
    assert result.status == 0, result.err
    return result.err


def folded(folder, *argv):
    result = tally("report", "-f", "--format", "folded", *argv, cwd=folder)
    assert result.status == 0, result.err
    return parse_folded(result.out)


def having(stacks, frame):
    chosen = {stack: weight for stack, weight in stacks.items() if frame in stack[1:]}
    assert chosen, f"no stack has {frame}"
    return chosen


def line_of(comment):
    return 1 + next(number for number, line in enumerate(SOURCE.read_text().splitlines())
                    if line.endswith(f"# {comment}"))


def check_shares(stacks):
    spinning = having(stacks, "shares")
    shares = [share(spinning, "shares", caller, "spin") for caller in ("larger", "smaller")]
    assert shares == pytest.approx([75, 25], abs=15) and sum(shares) > 95


class Recording:
    def __init__(self, folder, version, sampler):
        self.folder = folder
        self.notes = record(folder, "--sampler", sampler, python(version), "-S", SOURCE, 0.04,
                            *CASES)
        self.stacks = folded(folder)


@pytest.fixture(scope="module", params=[
    pytest.param((version, sampler), id=f"{version}-{sampler}",
                 marks=[needs_bpf] if sampler == "bpf" else [])
    for version in ("debian", *PACKAGES) for sampler in ("bpf", "pause")])
def recording(request, tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("python"), *request.param)


def test_shares_are_true_after_an_exec(recording):
    check_shares(recording.stacks)
    assert not any("execs" in stack for stack in having(recording.stacks, "shares"))


@pytest.mark.parametrize("frames", [
    ("generators", "outer_generator", "inner_generator"), ("forks", "worker"),
    ("coroutines", "outer_coroutine", "inner_coroutine"), ("names", "größe", "計算", "𠮷"),
    ("deep", *["descend"] * 300), ("huge", "long_function")], ids=lambda frames: frames[0])
def test_stacks_are_whole(recording, frames):
    spinning = having(having(recording.stacks, frames[0]), "spin")
    assert {stack[1:stack.index("spin")] for stack in spinning} == {(MODULE, *frames)}


def test_nearly_all_of_the_programs_samples_have_frames(recording):
    """On a busy machine, the sampler hears of a new process late, and a late pause weighs much."""
    missed = re.search(r"(\d+)% of the samples in Python code lack", recording.notes)
    assert not missed or int(missed[1]) < 20
    assert share(recording.stacks, "[cut]") < 6 and share(recording.stacks, "spin") > 25


def test_no_stack_is_torn(recording):
    callers = {"a1": "alternate", "a2": "a1", "a3": "a2", "b1": "alternate", "b2": "b1", "b3": "b2"}
    pairs = {(callee, caller) for stack in recording.stacks
             for caller, callee in zip(stack, stack[1:]) if callee in callers}
    assert pairs == set(callers.items())


def test_each_thread_has_its_own_frames(recording):
    for name in "left", "right":  # pausing may see a thread's new name late
        assert {stack[0] for stack in having(recording.stacks, name)} - {"python3"} == {name}
        assert not any(MODULE in stack for stack in having(recording.stacks, name))


def test_a_function_does_not_get_the_name_of_the_last_one_at_its_address(recording):
    pairs = {(f"made_{stack.count('nest')}", frame) for stack in recording.stacks for frame in stack
             if frame.startswith("made_")}
    assert len(pairs) > 2 and [pair for pair in pairs if pair[0] != pair[1]] == []


def test_c_frames_lie_between_their_python_caller_and_callee(recording):
    for stack in having(recording.stacks, "compare"):
        order = [found[0] for frame in stack
                 if (found := re.search("^callback$|^ffi_call$|qsort|^compare$", frame))]
        assert list(dict.fromkeys(order)) == ["callback", "ffi_call", "qsort", "compare"]


def test_a_subinterpreter_has_the_frames_that_entered_it(recording):
    whole = [stack for stack in having(recording.stacks, "inside") if "[cut]" not in stack]
    assert {stack[1:3] for stack in whole} == {(MODULE, "enter_subinterpreter")}


def test_lines(recording):
    out = tally("script", "-F", "ip,sym,srcline", cwd=recording.folder).out
    lines = {}
    for name, line in re.findall(r" (\w+)\n +(?:interpreted|huge)\.py:(\d+)", out):
        lines.setdefault(name, []).append(int(line))

    def usual(name):
        return max(set(lines[name]), key=lines[name].count)

    assert usual("larger") == line_of("larger calls")
    assert usual("smaller") == line_of("smaller calls")
    assert usual("spin") - line_of("spins") in (0, 1)
    assert usual("long_function") == 3002


def test_plain_names_serve_in_views(scratch):
    record(scratch, DEBIAN, ROOT / "tests/workloads/shares.py", 150)
    stacks = having(folded(scratch), "handle")
    assert [share(stacks, "handle", "parse", "hot_a"),
            share(stacks, "handle", "render", "hot_b")] == pytest.approx([75, 25], abs=15)
    assert "parse" in tally("report", "--callers", "hot_a", cwd=scratch).out
    assert re.search(r"\d% .*state = \(state \* 31", tally("annotate", "hot_a", cwd=scratch).out)
    assert share(having(folded(scratch, "--show-plumbing"), "hot_a"), "Py_RunMain") > 95


@pytest.mark.serial
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_code_at_the_same_address_after_an_exec_is_named_again(scratch, sampler):
    """Debian's Python is not position-independent, and has its importer's code built in."""
    argv = DEBIAN, "-S", SOURCE, 0.01, "execs"
    assert "could not be read" not in record(scratch, "--sampler", sampler, *argv)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_stack_that_is_too_deep_is_marked_as_cut(scratch, sampler):
    record(scratch, "-F", 200, "--sampler", sampler, DEBIAN, "-S", SOURCE, 0.05, "too_deep")
    for stack in having(folded(scratch), "spin"):
        assert stack[1] == "[cut]" and set(stack[2:stack.index("spin")]) == {"descend"}


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("version, flag", [("3.12", "perf"), ("3.14t", "perf_jit")])
def test_perfs_trampolines_cut_no_stack(scratch, sampler, version, flag):
    made = "perf-%d.map" if flag == "perf" else "jit-%d.dump"
    script = ("import atexit, os, runpy, sys; del sys.argv[0];"
              f"atexit.register(os.unlink, '/tmp/{made}' % os.getpid());"
              "runpy.run_path(sys.argv[0])")
    record(scratch, "--sampler", sampler, python(version), "-X", flag, "-c", script, SOURCE, 0.3,
           "shares")
    check_shares(folded(scratch))
    assert share(having(folded(scratch, "--show-plumbing"), "spin"), "_start") > 95


@needs_root
@needs_paranoid_2
def test_an_ordinary_user_gets_frames_with_no_flag(scratch):
    argv = DEBIAN, "-S", shutil.copy(SOURCE, scratch), 0.1, "shares"
    assert "read by pausing" in record(scratch, *argv, nobody=True)
    check_shares(folded(scratch))
    assert "--sampler pause" in record(scratch, "--sampler", "perf", *argv, nobody=True)
    assert share(folded(scratch), "spin") == 0


def start(background, case, *before):
    process = background(*before, DEBIAN, "-S", SOURCE, 0.02, case, stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"\n"
    return process


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_running_process(scratch, background, sampler):
    record(scratch, "--sampler", sampler, "-p", start(background, "endless").pid, "sleep", 0.3)
    assert share(folded(scratch), MODULE, "endless", "shares") > 90


@needs_root
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_python_that_exists_only_in_its_namespaces(scratch, sampler):
    unshare = "unshare", "--mount", "--pid", "--fork", "--mount-proc"
    if run(*unshare, "true").status:
        pytest.skip("needs namespaces")
    (scratch / "own").mkdir()
    record(scratch, "--sampler", sampler, *unshare, "sh", "-c",
           f"mount -t tmpfs none own && cp {DEBIAN} own && own/python3 -S {SOURCE} 0.2 shares")
    check_shares(folded(scratch))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_wait_has_its_python_frames(scratch, sampler):
    record(scratch, "--wall", "--sampler", sampler, DEBIAN, "-S", SOURCE, 0.2, "naps")
    assert share(having(folded(scratch), "nap"), MODULE, "naps", "nap") == 100


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_threads_that_were_blocked_before_the_recording(scratch, background, sampler):
    process = start(background, "blocked")
    record(scratch, "--wall", "--sampler", sampler, "-p", process.pid, "sleep", 0.2)
    stacks = folded(scratch)
    assert share(stacks, "Thread.run", "listen") > 25
    assert share(stacks, MODULE, "blocked", "Thread.join") > 25


def test_an_unknown_version_is_named_and_gets_no_frames(scratch):
    copy = scratch / "python3"
    version = int(run(DEBIAN, "-c", "import sys; print(sys.hexversion)").out)
    address = int(re.search(r"(\w+) R Py_Version", run("nm", "-D", DEBIAN).out)[1], 16)
    loads = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", DEBIAN).out)
    offset, = (address - start + offset for load in loads
               for offset, start, size in [[int(number, 16) for number in load]]
               if 0 <= address - start < size)
    with open(shutil.copy(DEBIAN, copy), "r+b") as file:
        file.seek(offset)
        file.write((version | 99 << 16).to_bytes(8, "little"))
    notes = record(scratch, copy, "-S", SOURCE, 0.05, "shares")
    assert f"Python's frames in version 3.{version >> 16 & 0xff | 99}" in notes
    assert share(folded(scratch), "spin") == 0
