"""The BPF sampler on processes of our own. tests/guest has tracepoints and whole machines."""
import errno
import os
import pathlib
import re
import signal
import subprocess

import pytest

from machines.sysfs import document
from profiles import parse_folded, share
from screens import children, parse_tables
from support import (TALLY, WORKLOAD, needs_bpf, needs_paranoid_2, program, run, strict_json, tally,
                     wait_until)

pytestmark = needs_bpf
DEEP = program("tests/deep")
NO_BPF = program("tests/no_bpf")
BPF = ("--sampler", "bpf")


def report(folder, form):
    done = tally("report", "-i", folder / "perf.data", "--format", form)
    assert done.status == 0, done.err
    return parse_folded(done.out) if form == "folded" else strict_json(done.out)


def record(folder, *argv, wrapper=(), **options):
    done = run(*wrapper, TALLY, "record", *argv, cwd=folder, **options)
    assert done.status == 0, done.err
    return report(folder, "json")


def samples(doc):
    return sum(event["samples"] for event in doc["events"])


def whole(stacks, depth, leaf="spin"):
    """The shares of the two callers among the stacks that reach the leaf, with every frame."""
    reached = {stack: weight for stack, weight in stacks.items() if leaf in stack}
    return [share(reached, "both", caller, *["descend"] * depth, "spin")
            for caller in ("quarter", "three_quarters")]


def doctor(*wrapper, **options):
    found = document(run(*wrapper, TALLY, "doctor", "--format", "json", **options))
    return {check["name"]: check for check in found["checks"]}


# A slow rate and large rings, so that a busy machine loses none of these large samples.
@pytest.mark.parametrize("where, depth", [("main", 300), ("thread", 480), ("child", 300),
                                          ("sparse", 2)])
def test_deep_stacks_are_whole_by_default(scratch, where, depth):
    doc = record(scratch, "-e", "cpu-clock", "-F", 199, "-m", "32M", DEEP, where, depth, 400)
    assert doc["sampler"] == "bpf"
    shares = whole(report(scratch, "folded"), depth)
    assert shares == pytest.approx([25, 75], abs=8) and sum(shares) == pytest.approx(100)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize("where", ["main", "thread"])
def test_deep_stacks_of_i386_are_whole(scratch, where):
    source = pathlib.Path(__file__).parents[1] / "workloads/deep.c"
    built = run("cc", "-m32", "-O1", "-pthread", source, "-o", scratch / "deep32")
    assert built.status == 0, built.err
    record(scratch, *BPF, "-e", "cpu-clock", "-F", 199, scratch / "deep32", where, 200, 200)
    assert sum(whole(report(scratch, "folded"), 200)) == pytest.approx(100)


@pytest.mark.slow
def test_a_stack_with_no_known_top_is_whole_after_its_first_cuts(scratch):
    record(scratch, *BPF, "-e", "cpu-clock", "-F", 199, DEEP, "fiber", 300, 2000)
    stacks = report(scratch, "folded")
    assert whole(stacks, 300)[1] > 50
    assert sum(whole(stacks, 300)) + share(stacks, "[cut]") == pytest.approx(100, abs=1)


@pytest.mark.parametrize("options, depth, copied, advice", [
    ((), 600, 524288, "at first 65536 on a fiber"),
    (("--call-graph", "dwarf,8192"), 20, 8192, "without a size, --call-graph dwarf")])
def test_a_stack_beyond_the_limit_is_cut_and_said_to_be(scratch, options, depth, copied, advice):
    doc = record(scratch, *BPF, *options, "-e", "cpu-clock", "-F", 199, DEEP, "main", depth, 300)
    assert {stack[1] for stack in report(scratch, "folded") if "spin" in stack} == {"[cut]"}
    assert f"deeper than the {copied} bytes copied ({advice}" in " ".join(doc["notes"])


@pytest.mark.parametrize("options", [(), ("-i",)], ids=["through tracefs", "through its PMU"])
def test_each_hit_of_a_probe_has_its_whole_stack(scratch, options):
    doc = record(scratch, *BPF, *options, "-e", f"uprobe:{DEEP}:at_bottom", DEEP, "calls", 100, 20)
    assert (doc["sampler"], samples(doc), doc["lost"]) == ("bpf", 20, 0)
    assert whole(report(scratch, "folded"), 100) == [25, 75]


def test_auto_puts_no_program_on_a_probe(scratch):
    doc = record(scratch, "-e", f"uprobe:{DEEP}:at_bottom", DEEP, "calls", 2, 20)
    assert (doc["sampler"], samples(doc)) == ("perf", 20)


def test_a_fault_at_the_end_of_the_stack_has_its_callers(scratch):
    record(scratch, *BPF, "-e", "page-faults", "-c", 1, "-d", DEEP, "calls", 200, 4)
    growing = [stack for stack in report(scratch, "folded") if stack[-1] == "descend"]
    assert len(growing) >= 40 and all("main" in stack for stack in growing)


def test_waits_have_deep_stacks(scratch, background):
    """The workload is stopped, so that it certainly leaves its CPU."""
    recorder = background(TALLY, "record", "-q", *BPF, "--wall", "-F", 199, DEEP, "main", 100,
                          1000000, cwd=scratch)
    wait_until(lambda: any(has_run(pid) for pid in children(recorder.pid)), "the workload runs")
    pid = children(recorder.pid)[-1]
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: stat_fields(pid)[0] == "T", "it has stopped")
    os.kill(pid, signal.SIGKILL)
    assert recorder.wait() == 128 + signal.SIGKILL
    waits = {stack: weight for stack, weight in report(scratch, "folded").items()
             if stack[-1] == "[waiting]"}
    assert sum(whole(waits, 100)) == pytest.approx(100)


def stat_fields(pid):
    return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()


def has_run(pid):
    return int(stat_fields(pid)[11]) >= 3


def test_an_attached_process_in_record_and_top(scratch, background):
    target = background(DEEP, "thread", 300, 1000000)
    wait_until(lambda: has_run(target.pid), "it runs")
    common = (*BPF, "-e", "cpu-clock", "-F", 199, "-p", target.pid)
    record(scratch, *common, "sleep", 0.5)
    assert whole(report(scratch, "folded"), 300) == [100, 0]
    shown = tally("top", *common, "--stdio", "-d", 0.5, "-E", 20, "sleep", 1)
    assert any(table.own.get("spin", 0) > 80 for table in parse_tables(shown.out)), shown.err
    assert "100.0% complete" in shown.out


def test_samples_and_losses_add_up(scratch):
    """tally is stopped while 2,000 stacks of 20 KB are written into rings that hold a dozen."""
    script = f"kill -STOP $PPID; {DEEP} calls 20 2000; kill -CONT $PPID; sleep 0.3; " \
             f"{DEEP} calls 20 4"
    doc = record(scratch, *BPF, "-m", "256K", "-e", f"uprobe:{DEEP}:at_bottom", "sh", "-c", script)
    assert doc["lost"] > 1900 and samples(doc) + doc["lost"] == 2004
    assert sum(whole(report(scratch, "folded"), 20)) == pytest.approx(100)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
@pytest.mark.parametrize("events, each", [("faults:u", 1), ("{faults:u,minor-faults:u}", 2)])
def test_a_loss_at_the_very_end_is_counted(scratch, sampler, events, each):
    """tally is stopped until the end, so the kernel has no later record to report it with."""
    script = f"kill -STOP $PPID; {WORKLOAD} faults 20000; kill -CONT $PPID"
    doc = record(scratch, "--sampler", sampler, "-m", "256K", "-e", events, "-c", 1, "sh", "-c",
                 script)
    assert doc["lost"] > 15000 * each and 20000 <= (samples(doc) + doc["lost"]) / each < 21500


def bpf_objects(pid):
    infos = [path.read_text() for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir()]
    return re.findall(r"^(prog|map)_id:\s*(\d+)", "\n".join(infos), re.M)


def is_loaded(kind, number):
    return run("bpftool", kind, "show", "id", number,
               env={"PATH": os.environ["PATH"] + ":/usr/sbin"}).status == 0


def test_nothing_stays_loaded_after_kill_9(scratch, background):
    recorder = background(TALLY, "record", *BPF, "-e", "cpu-clock:u", "sh", "-c",
                          "cat; true", cwd=scratch, stdin=subprocess.PIPE)
    wait_until(lambda: any(children(pid) for pid in children(recorder.pid)), "cat has inherited it")
    shell = children(recorder.pid)[0]
    objects = bpf_objects(recorder.pid)
    assert {kind for kind, _ in objects} == {"prog", "map"}
    assert all(is_loaded(*one) for one in objects)
    recorder.kill()
    wait_until(lambda: not any(is_loaded(*one) for one in objects), "all are unloaded")
    assert children(shell)


HIDE_BTF = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh")


@pytest.mark.parametrize("wrapper, options, reason", [
    pytest.param((), {"nobody": True}, "CAP_BPF", marks=needs_paranoid_2),
    ((NO_BPF, errno.EPERM), {}, "seccomp"), ((NO_BPF, 0), {}, "seccomp"),
    ((NO_BPF, errno.EINVAL), {}, "refuses"), (HIDE_BTF, {}, "no BTF")],
    ids=["ordinary user", "forbidden", "fatal", "refused", "no BTF"])
def test_without_bpf_auto_takes_perf_and_doctor_says_why(scratch, wrapper, options, reason):
    doc = record(scratch, "-e", "cpu-clock", DEEP, "main", 20, 100, wrapper=wrapper, **options)
    assert doc["sampler"] == "perf" and sum(whole(report(scratch, "folded"), 20)) > 99
    forced = run(*wrapper, TALLY, "record", *BPF, "touch", "ran", cwd=scratch, **options)
    assert forced.status == 125 and reason in forced.err and not (scratch / "ran").exists()
    found = doctor(*wrapper, **options)
    assert found["sampler-bpf"]["status"] == "no" and reason in found["sampler-bpf"]["detail"]
    assert found["sampler-perf"]["status"] == "ok"


@pytest.mark.unsanitized
def test_two_capabilities_are_enough(scratch):
    wrapper = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
               "--inh-caps=+perfmon,+bpf", "--ambient-caps=+perfmon,+bpf")
    assert doctor(*wrapper)["sampler-bpf"]["status"] == "ok"
    doc = record(scratch, "-e", "cpu-clock", "-F", 199, DEEP, "main", 100, 200, wrapper=wrapper)
    assert doc["sampler"] == "bpf" and sum(whole(report(scratch, "folded"), 100)) > 99


def test_the_report_names_the_sampler(scratch):
    record(scratch, *BPF, "-e", "cpu-clock", DEEP, "main", 2, 50)
    assert "bpf sampler" in tally("report", cwd=scratch).out
    doc = record(scratch, *BPF, "--call-graph", "none", "-e", "cpu-clock", DEEP, "main", 2, 50)
    assert doc["sampler"] == "perf" and "BPF is not used" in " ".join(doc["notes"])


def test_the_kernels_names_are_those_of_kallsyms_which_is_not_read(scratch):
    def kernel_stacks(*wrapper):
        trace = ("strace", "-o", scratch / "calls", "-e", "trace=read", "-y", *wrapper)
        record(scratch, "-e", "cs", "-c", 1, "sleep", 0.01, wrapper=trace,
               env={"ASAN_OPTIONS": "detect_leaks=0"})
        read = re.findall(r"kallsyms.* = (\d+)$", (scratch / "calls").read_text(), re.M)
        asleep = {stack for stack in report(scratch, "folded") if "do_nanosleep" in stack}
        return asleep, sum(map(int, read))

    by_bpf, little = kernel_stacks()
    by_list, much = kernel_stacks(NO_BPF, errno.EPERM)
    assert by_bpf and by_bpf == by_list and little < much / 10
    assert all(re.fullmatch(r"\w+", stack[-1]) for stack in by_bpf)


def test_the_estimate_of_the_disturbance_grows_with_the_stack(scratch):
    def notes(depth):
        return " ".join(record(scratch, "-e", "cpu-clock", DEEP, "main", depth, 200)["notes"])

    assert "disturbed" not in notes(1) and "sampling disturbed the workload" in notes(400)
