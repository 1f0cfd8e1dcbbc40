"""V8's frames, among the native ones. tests/workloads/scripted.js has the answers."""
import re
import shutil
import subprocess

import pytest

from conda import conda_program
from profiles import parse_folded, share
from support import ROOT, needs_bpf, needs_paranoid_2, needs_root, run, tally

pytestmark = pytest.mark.slow
SOURCE = ROOT / "tests/workloads/scripted.js"
UNREADABLE = "[unreadable JavaScript]"
CASES = ("tiers", "deopts", "closures", "classes", "generators", "awaits", "names", "callbacks",
         "throws", "bundle", "patterns", "wasm", "modules", "workers")
VERSIONS = "system", "24"


def node(version="system"):
    return shutil.which("node") if version == "system" else conda_program("node", "nodejs=24")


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


def caller_of(name):
    return name.rpartition("$")[0] if re.match(r"[a-z]+\$", name) else None


def false_calls(stacks):
    """The engine's own functions may stand between two of the program's."""
    scripts = ([frame for frame in stack if "::" not in frame] for stack in stacks)
    return {(caller, callee) for stack in scripts for caller, callee in zip(stack, stack[1:])
            if caller_of(callee) and caller not in (caller_of(callee), UNREADABLE, "[cut]")}


def check_tiers(stacks):
    own = having(stacks, "tiers")
    larger, smaller = (share(own, "tiers", name, f"{name}$1") for name in ("tiers$a", "tiers$b"))
    assert larger > smaller > 5 and larger + smaller > 65
    assert not false_calls(stacks)


def calls_with_lines(folder):
    out = tally("script", "-F", "ip,sym,srcline", cwd=folder).out
    for sample in out.split("\n\n"):
        frames = re.findall(r" (\S+)\n +(.+\.m?js):(\d+)", sample)
        yield from zip(frames[1:], frames)


def check_lines_of_calls(folder):
    lines = SOURCE.read_text().splitlines()
    right = [callee[len(caller):] in lines[int(line) - 1]
             for (caller, _, line), (callee, _, _) in calls_with_lines(folder)
             if caller == caller_of(callee)]
    assert len(right) > 20 and sum(right) > 0.98 * len(right)


@pytest.fixture(scope="module", params=VERSIONS)
def recording(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    record(folder, node(request.param), SOURCE, 0.08, *CASES)
    return folder


@pytest.fixture(scope="module")
def stacks(recording):
    return folded(recording)


def test_no_caller_is_false(stacks):
    check_tiers(stacks)


@pytest.mark.parametrize("frames", [
    ("deopts", "deopts$add"), ("closures", "closures$a"), ("closures", "closures$b"),
    ("classes", "classes$method"), ("classes", "classes$static"), ("awaits", "awaits$spin"),
    ("generators", "generators$next"), ("throws", "throws$a", "throws$a$b"),
    ("names", "names$größe", "names$größe$計算", "names$größe$計算$𠮷"), ("bundle", "bundle$spin"),
    ("patterns", "patterns$match", "[regular expression]"), ("wasm", "[WebAssembly]"),
    ("modules", "modules$spin")], ids=lambda frames: frames[-1])
def test_a_case_has_its_frames(stacks, frames):
    assert share(having(stacks, frames[0]), *frames) > 5


def test_few_stacks_are_cut_or_unreadable(stacks):
    assert share(stacks, "[cut]") < 3 and share(stacks, UNREADABLE) < 10


def test_workers_have_their_own_frames(stacks):
    for name in "classes$method", "names$größe":
        assert any("MessagePort" in frame or "worker" in frame.lower()
                   for stack in having(stacks, name) for frame in stack)


def test_lines(recording):
    check_lines_of_calls(recording)
    places = {name: (file, int(line)) for _, (name, file, line) in calls_with_lines(recording)}
    assert places["bundle$spin"] == ("bundle.js", 200001)
    assert places["modules$spin"] == ("a module.mjs", 2)


@pytest.mark.parametrize("version, flags", [
    *((version, flags) for version in VERSIONS
      for flags in ("--jitless", "--always-sparkplug --no-opt",
                    "--no-sparkplug --no-turbo-inlining")),
    ("24", "--no-turbofan")])
def test_each_tier(scratch, version, flags):
    record(scratch, node(version), *flags.split(), SOURCE, 0.1, "tiers", "calls", "awaits")
    stacks = folded(scratch)
    check_tiers(stacks)
    assert share(stacks, "[cut]") < 1.5
    check_lines_of_calls(scratch)


@pytest.mark.parametrize("version", VERSIONS)
def test_plain_names_serve_in_views(scratch, version):
    record(scratch, node(version), ROOT / "tests/workloads/shares.js", 400)
    stacks = having(folded(scratch), "handle")
    assert [share(stacks, "handle", "parse", "hot_a"),
            share(stacks, "handle", "render", "hot_b")] == pytest.approx([75, 25], abs=15)
    assert "parse" in tally("report", "--callers", "hot_a", cwd=scratch).out
    assert re.search(r"\d% .*Math.imul", tally("annotate", "hot_a", cwd=scratch).out)
    assert share(having(folded(scratch, "--show-plumbing"), "hot_a"), "_start") > 95


@pytest.mark.serial  # the recorder must read each function during its 75 ms of life
@pytest.mark.parametrize("version, flag", [("system", "--perf-prof"), ("24", "--perf-basic-prof")])
def test_a_function_does_not_get_the_name_of_the_last_one_at_its_address(scratch, version, flag):
    (scratch / "forget.js").write_text(
        "process.on('exit', () => require('fs').rmSync(`/tmp/perf-${process.pid}.map`, "
        "{force: true}))")
    record(scratch, node(version), "--expose-gc", flag, "-r", "./forget.js", SOURCE, 1.5, "phases")
    stacks = having(folded(scratch), "phases")
    shares = [share(stacks, f"phases${phase}$spin") for phase in range(20)]
    assert sum(part > 1 for part in shares) >= 18 and max(shares) < 12, shares
    wrong = {stack: weight for stack, weight in stacks.items() if false_calls([stack])}
    assert sum(wrong.values()) < 0.01 * sum(stacks.values())


@pytest.mark.parametrize("sampler", [pytest.param("bpf", marks=needs_bpf), "perf", "pause"])
def test_a_running_process(scratch, background, sampler):
    process = background(node(), SOURCE, 600, "announces", "tiers", stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    record(scratch, "--sampler", sampler, "-p", process.pid, "sleep", 1)
    check_tiers(folded(scratch))


@needs_root
@needs_paranoid_2
def test_an_ordinary_user_gets_frames_with_no_flag(scratch):
    record(scratch, node(), shutil.copy(SOURCE, scratch), 0.15, "tiers", nobody=True)
    check_tiers(folded(scratch))


@needs_root
def test_a_stripped_node_that_exists_only_in_its_namespaces(scratch):
    unshare = "unshare", "--mount", "--pid", "--fork", "--mount-proc"
    if run(*unshare, "true").status:
        pytest.skip("needs namespaces")
    (scratch / "own").mkdir()
    assert run("strip", "-o", scratch / "stripped", node()).status == 0
    record(scratch, *unshare, "sh", "-c",
           f"mount -t tmpfs none own && mv stripped own/node && own/node {SOURCE} 0.2 tiers")
    check_tiers(folded(scratch))


def test_a_wait_has_its_frames(scratch):
    record(scratch, "--wall", node(), SOURCE, 1.5, "sleeps")
    assert share(having(folded(scratch), "sleeps$wait"), "main", "sleeps", "sleeps$wait") == 100


def test_an_unknown_version_is_named_and_gets_no_frames(scratch):
    libraries = re.findall(r"=> (\S+/libnode\S+)", run("ldd", node()).out)
    engine = libraries[0] if libraries else node()
    symbols = run("nm", "-D", engine).out
    address = int(re.search(r"(\w+) \w _ZN2v88internal7Version6major_E", symbols)[1], 16)
    loads = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", engine).out)
    offset, = (address - start + offset for load in loads
               for offset, start, size in [[int(number, 16) for number in load]]
               if 0 <= address - start < size)
    copy = shutil.copy(engine, scratch)
    with open(copy, "r+b") as file:
        file.seek(offset)
        file.write((99).to_bytes(4, "little"))
    # A snapshot serves only the version that has made it.
    notes = record(scratch, "env", f"LD_LIBRARY_PATH={scratch}", node() if libraries else copy,
                   "--version")
    assert re.search(r"JavaScript's frames in version 99\.\d+ of V8", notes)
    assert share(folded(scratch), UNREADABLE) == 0
