"""HotSpot's frames, among the native ones. tests/workloads/Callers.java has the answers."""
import pathlib
import re
import shutil
import subprocess
import tempfile

import pytest

from conda import conda_program
from profiles import parse_folded, share
from support import ROOT, needs_bpf, needs_paranoid_2, needs_root, run, tally

pytestmark = pytest.mark.slow
DEBIAN = pathlib.Path("/usr/bin/javac").resolve().parents[1]
SOURCE = ROOT / "tests/workloads/Callers.java"
CASES = ("calls", "shapes", "throwing", "lambdas", "handles", "locks", "allocates", "deep",
         "deoptimized", "foreign")
SPINNERS = {"descend", "work", "lambdas_a", "handles_a", "locks_run_held", "deoptimized_a_b",
            "foreign_c_back", "virtual_run_a"}
EXACT = "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"
FOREIGN = """#include <jni.h>
void in_c(JNIEnv *env, jclass class) {
    jmethodID back = (*env)->GetStaticMethodID(env, class, "foreign_c_back", "()V");
    (*env)->CallStaticVoidMethod(env, class, back);
}
void Java_Callers_foreign_1c(JNIEnv *env, jclass class) { in_c(env, class); }
"""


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


def own(stack):
    """The workload's methods, without their classes."""
    return [frame.rsplit(".", 1)[1] for frame in stack[1:]
            if frame.startswith("Callers") and "$$Lambda" not in frame]


@pytest.fixture(scope="module")
def classes():
    """Where an ordinary user can read them. The compiler's own run is recorded there."""
    with tempfile.TemporaryDirectory(prefix="tally-java-") as name:
        folder = pathlib.Path(name)
        folder.chmod(0o755)
        record(folder, "-F", 500, DEBIAN / "bin/javac", "-d", ".", SOURCE,
               SOURCE.with_name("Shares.java"))
        built = run("gcc", "-shared", "-fPIC", f"-I{DEBIAN}/include", f"-I{DEBIAN}/include/linux",
                    "-o", folder / "foreign.so", "-xc", "-", input=FOREIGN.encode())
        assert built.status == 0, built.err
        yield folder


@pytest.fixture(scope="module")
def java(classes):
    def command(*argv, version="debian"):
        path = DEBIAN / "bin/java" if version == "debian" else conda_program("java", version)
        return (path, "-Xmx64m", "-XX:-UsePerfData", "-cp", classes,
                f"-Dlibrary={classes}/foreign.so", *argv)

    return command


class Recording:
    def __init__(self, folder, *argv):
        self.folder, self.notes = folder, record(folder, *argv)
        self.stacks = folded(folder)


@pytest.fixture(scope="module", params=[
    pytest.param(case, id=" ".join(case), marks=[needs_bpf] if "bpf" in case else []) for case in [
        ("debian", "bpf"), ("debian", "pause", "-Xint"),
        ("debian", "perf", "-XX:TieredStopAtLevel=1", "-XX:+UseParallelGC"),
        ("openjdk=25", "bpf", "-Xint"), ("openjdk=25", "perf", "-XX:+UseZGC")]])
def recording(request, tmp_path_factory, java):
    version, sampler, *flags = request.param
    return Recording(tmp_path_factory.mktemp("java"), "--sampler", sampler,
                     *java(*flags, "Callers", 0.1, *CASES, version=version))


def false_calls(stacks):
    def is_true(caller, callee):
        return (caller in SPINNERS if callee == "spin"
                else "_" not in callee or caller == callee.rsplit("_", 1)[0])

    return {call for stack in stacks for methods in [own(stack)]
            for call in zip(methods, methods[1:]) if not is_true(*call)}


def test_no_caller_is_false(recording):
    assert {method for stack in recording.stacks for method in own(stack)} >= set(CASES)
    assert false_calls(recording.stacks) == set()


def test_a_stack_is_whole_unless_it_says_so(recording):
    whole = [own(stack) for stack in recording.stacks if own(stack) and "[cut]" not in stack]
    assert {methods[0] for methods in whole} <= {"main", "locks_run", "<clinit>"}
    assert {methods.count("descend") for methods in whole
            if methods[-2:] == ["descend", "spin"]} == {300}
    assert share({stack: weight for stack, weight in recording.stacks.items() if own(stack)},
                 "[cut]") < 5


def test_a_method_handle_cuts_no_stack(recording):
    stacks = {stack: weight for stack, weight in recording.stacks.items()
              if {"handles", "handles_a"} & set(own(stack))}
    assert share(stacks, "Callers.main", "Callers.handles") > 90


def test_c_frames_lie_between_their_java_caller_and_callee(recording):
    assert share(having(recording.stacks, "Callers.foreign_c_back"), "Callers.foreign_c",
                 "Java_Callers_foreign_1c", "in_c", "Callers.foreign_c_back") > 90


def test_a_callers_line_is_that_of_its_call(recording):
    source = ["", *SOURCE.read_text().splitlines()]
    out = tally("script", "-F", "ip,sym,srcline", cwd=recording.folder).out
    calls = {(callee, line) for sample in out.split("\n\n")
             for frames in [re.findall(r" Callers\S*\.(\S+)\n +\S+\.java:?(\d*)", sample)]
             for (callee, _), (caller, line) in zip(frames, frames[1:])
             if caller != "foreign_c" and callee != "<init>"}
    assert len(calls) > 15
    assert [(callee, line) for callee, line in calls if callee not in source[int(line)]] == []


def check_shares(stacks):
    stacks = having(stacks, "Shares.handle")
    shares = [share(stacks, "Shares.main", "Shares.handle", f"Shares.{caller}", f"Shares.{callee}")
              for caller, callee in (("parse", "hot_a"), ("render", "hot_b"))]
    assert shares == pytest.approx([75, 25], abs=15) and sum(shares) > 90


def test_shares_are_true_and_plain_names_serve_in_views(scratch, java):
    notes = record(scratch, *java("-XX:+UseG1GC", "Shares", 300))
    check_shares(folded(scratch))
    report = tally("report", cwd=scratch)
    assert len(re.findall(r"\] Shares\.hot_a", report.out)) == 1
    assert "are estimated" in notes and "PerfMap" not in notes + report.out + report.err
    assert "Shares.parse" in tally("report", "--callers", "hot_a", cwd=scratch).out
    shutil.copy(SOURCE.with_name("Shares.java"), scratch)
    assert re.search(r"\d% .*(i < steps|state \* 31)", tally("annotate", "hot_a", cwd=scratch).out)
    assert share(having(folded(scratch, "--show-plumbing"), "Shares.hot_a"), "JavaMain") > 90


def test_the_flags_for_perf_do_no_harm(scratch, java):
    flags = "-XX:+PreserveFramePointer", "-XX:+DumpPerfMapAtExit", "-XX:ReservedCodeCacheSize=3m"
    try:
        notes = record(scratch, "sh", "-c", 'echo $$ > pid; exec "$@"', "sh",
                       *java(*EXACT, *flags, "Shares", 300))
        check_shares(folded(scratch))
    finally:
        pathlib.Path(f"/tmp/perf-{int((scratch / 'pid').read_text())}.map").unlink()
    assert "are estimated" not in notes


def test_a_real_program(classes):
    stacks = {stack: weight for stack, weight in folded(classes).items() if stack[0] == "javac"}
    assert share(stacks, "com.sun.tools.javac.Main.main") > 50
    assert share(stacks, "[cut]") < 10


def test_a_class_does_not_get_the_name_of_the_last_one_at_its_address(scratch, java):
    record(scratch, *java("Callers", 1, "unloads"))
    pairs = [(stack.count("Callers.nest") == int(found[1]), found[1], weight)
             for stack, weight in folded(scratch).items() for frame in stack
             if (found := re.fullmatch(r"Callers\$Plugin00(\d)\.run", frame))
             and "[cut]" not in stack]
    assert len({number for is_true, number, _ in pairs if is_true}) > 4
    assert sum(weight for is_true, _, weight in pairs if is_true) > 0.95 * sum(
        weight for *_, weight in pairs)


def test_an_exception_on_its_way_out_has_no_false_caller(scratch, java):
    record(scratch, "-F", 10000, *java("-XX:-Inline", "-XX:-TieredCompilation", "Callers", 1,
                                       "throwing", version="openjdk=25"))
    assert false_calls(having(folded(scratch), "Callers.throwing_a")) == set()


def test_a_virtual_thread_is_under_its_carrier_or_cut(scratch, java):
    record(scratch, *java("Callers", 0.3, "virtual", version="openjdk=25"))
    stacks = having(folded(scratch), "Callers.virtual_run_a")
    assert false_calls(stacks) == set()
    for stack in stacks:
        assert "[cut]" in stack or {"Callers.virtual_run",
                                    "jdk.internal.vm.Continuation.run"} <= set(stack)


@needs_root
@needs_paranoid_2
def test_an_ordinary_user_gets_frames_with_no_flag(scratch, java):
    record(scratch, *java(*EXACT, "Shares", 300), nobody=True)
    check_shares(folded(scratch))


@needs_root
def test_a_jvm_in_its_own_namespaces(scratch, java):
    unshare = "unshare", "--mount", "--pid", "--fork", "--mount-proc"
    if run(*unshare, "true").status:
        pytest.skip("needs namespaces")
    record(scratch, *unshare, *java(*EXACT, "Shares", 300))
    check_shares(folded(scratch))


def start(background, java, case):
    process = background(*java("Callers", 600, "ready", case), stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"\n"
    return process.pid


@needs_root
def test_a_running_process(scratch, background, java):
    record(scratch, "-p", start(background, java, "deep"), "sleep", 0.3)
    assert share(having(folded(scratch), "Callers.spin"), "Callers.main", "Callers.deep") > 90


@needs_root
def test_why_names_a_blocked_threads_method(scratch, background, java):
    result = tally("why", "-p", start(background, java, "sleeps"), "sleep", 0.3, cwd=scratch)
    assert "Callers.sleeps_a > java.lang.Thread.sleep" in result.out + result.err


@needs_root
def test_an_unknown_version_is_named_and_gets_no_frames(scratch, background, java):
    pid = start(background, java, "deep")
    base, library = re.search(r"^(\w+)-.* (\S+/libjvm\.so)$",
                              pathlib.Path(f"/proc/{pid}/maps").read_text(), re.M).groups()
    offset = re.search(r"(\w+) \w \w+_vm_major_versionE", run("nm", library).out)[1]
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(base, 16) + int(offset, 16))
        memory.write(bytes([99]))
    assert "Java's frames in version 99" in record(scratch, "-p", pid, "sleep", 0.2)
    assert not any(map(own, folded(scratch)))
