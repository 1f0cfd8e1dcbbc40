"""Go programs with no symbols and no DWARF."""
import platform
import re

import pytest

from go_programs import SOURCE, below_handle, build_go, newest_go
from profiles import parse_folded, share
from support import needs_bpf, tally

pytestmark = pytest.mark.slow
BPF = pytest.param("bpf", marks=needs_bpf)


@pytest.fixture(scope="module", params=["debian", "newest"])
def stripped(request, tmp_path_factory):
    go = newest_go() if request.param == "newest" else "go"
    return build_go(tmp_path_factory.mktemp("go") / "switching", go=go)


def record(folder, *argv):
    result = tally("record", "-e", "cpu-clock", "-F", 4000, *argv, cwd=folder)
    assert result.status == 0, result.err
    return parse_folded(tally("report", "--format", "folded", cwd=folder).out)


def check_shares(shares, whole=98):
    assert shares == pytest.approx([75, 25], abs=15) and sum(shares) > whole


def test_names_lines_and_inlined_calls(scratch, stripped):
    check_shares(below_handle(record(scratch, stripped, "spin", 250), "main.spin"))
    inlined = parse_folded(tally("report", "--format", "folded", "--inline", cwd=scratch).out)
    assert any(stack[-2] == "main.spin" and stack[-1].startswith("main.mix") for stack in inlined)
    listing = tally("annotate", "spin", cwd=scratch).out
    assert str(SOURCE) in listing and re.search(r"\d% .*sink = mix\(sink\)", listing)
    assert "main.parse" in tally("report", "--callers", "spin", cwd=scratch).out
    only = parse_folded(tally("report", "--format", "folded", "-S", "spin", cwd=scratch).out)
    assert {stack[-1] for stack in only} == {"main.spin"}


@pytest.mark.parametrize("options", [
    {"link": ""}, {"arch": "386"}, {"flags": ["-buildmode=pie"]},
    {"flags": ["-buildmode=pie"], "cgo": True, "link": "-s -w -linkmode=external"},
    {"flags": ["-buildmode=pie"], "cgo": True,
     "link": "-s -w -linkmode=external -extldflags=-fuse-ld=lld"}],
    ids=["with symbols", "i386", "pie", "externally linked pie", "pie of lld"])
def test_other_builds(scratch, options):
    if "arch" in options and platform.machine() != "x86_64":
        pytest.skip("needs x86-64")
    options = dict(options)
    built = build_go(scratch / "switching", *options.pop("flags", []), **options)
    check_shares(below_handle(record(scratch, built, "spin", 250), "main.spin"))
    assert "main.mix" in tally("report", "--format", "folded", "--inline", cwd=scratch).out


@pytest.mark.parametrize("sampler", [BPF, "pause"])
@pytest.mark.parametrize("how, frame", [("clock", "main.clock"), ("system", "runtime.systemstack")])
def test_work_on_the_system_stack_belongs_to_its_goroutine(scratch, stripped, sampler, how, frame):
    stacks = record(scratch, "--sampler", sampler, stripped, how, 300)
    # The scheduler and the collector use the system stack too, more so on a busy machine.
    work = ["runtime.Stack.func1"] if how == "system" else []
    check_shares(below_handle(stacks, frame, *work), whole=85)
    assert share(stacks, "[cut]") < 10


@needs_bpf
def test_a_stack_grows_for_the_function_that_needs_it(scratch, stripped):
    growing = [stack for stack in record(scratch, stripped, "grow", 300)
               if {"runtime.copystack", "runtime.morestack", "main.handle"} <= set(stack)]
    assert growing and all(stack[stack.index("runtime.morestack") - 1] == "main.descend"
                           for stack in growing)


@pytest.mark.parametrize("sampler", [BPF, "pause"])
def test_go_and_c_are_one_stack(scratch, sampler):
    built = build_go(scratch / "switching", cgo=True, link="")
    stacks = record(scratch, "--sampler", sampler, built, "c", 300)
    check_shares(below_handle(stacks, "c_middle", "c_leaf"))


def test_without_the_goroutines_stack_it_is_cut_and_not_false(scratch, stripped):
    stacks = record(scratch, "--sampler", "perf", stripped, "system", 200)
    assert {stack[1:3] for stack in stacks if "runtime.Stack.func1" in stack} == {
        ("[cut]", "runtime.systemstack")}


def callers_of(stacks, frame):
    return {stack[stack.index(frame) - 1] for stack in stacks if frame in stack}


def test_a_panic_belongs_to_the_function_that_faulted(scratch, stripped):
    stacks = record(scratch, "--sampler", "perf", stripped, "fault", 200)
    assert not any(stack[1].startswith("runtime.sigreturn") for stack in stacks)
    on_goroutine = {stack: weight for stack, weight in stacks.items()
                    if "runtime.sigpanic" in stack}
    assert callers_of(on_goroutine, "runtime.sigpanic") == {"main.load"}
    assert sum(below_handle(on_goroutine, "main.fault", "main.load")) > 98
    inlined = parse_folded(tally("report", "--format", "folded", "--inline", cwd=scratch).out)
    assert any(frame.startswith("runtime.panicmem") for stack in inlined for frame in stack)


@needs_bpf
def test_the_scheduler_has_whole_stacks_after_a_preemption(scratch, stripped):
    stacks = record(scratch, "-F", 10000, stripped, "yield", 400)
    assert {stack[1] for stack in stacks
            if {"runtime.newstack", "runtime.goschedImpl"} <= set(stack)} == {"runtime.newstack"}


@needs_bpf
def test_a_servers_handler_is_charged_for_its_work_on_the_system_stack(scratch):
    built = build_go(scratch / "service", source=SOURCE.with_name("service.go"))
    stacks = record(scratch, built, 2000)
    assert "runtime.newproc" not in callers_of(stacks, "runtime.morestack")
    # Only the handler's stack grows, and only it allocates much.
    for work in ("runtime.copystack", "runtime.mallocgc"):
        doing = {stack: weight for stack, weight in stacks.items() if work in stack}
        assert share(doing, "main.handle") > 80
    assert share(stacks, "[cut]") < 5


@needs_bpf
def test_untouched_pages_of_a_goroutines_stack_do_not_cut_it(scratch, stripped):
    stacks = record(scratch, "--sampler", "bpf", stripped, "roomy", 200)
    check_shares(below_handle(stacks, "runtime.Stack.func1"), whole=95)
