"""Stacks that no unwind table, or no single copy, describes in full."""
import functools
import platform
import re
import struct

import pytest

from naming import build, must
from profiles import parse_folded, share
from support import ROOT, needs_root, strict_json, tally
from synthetic import Synthetic, address

SOURCE = ROOT / "tests/workloads/stacks.c"
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0")
CLOCK = ("-e", "cpu-clock:u")
FIXED_COPY = ("--sampler", "perf")  # the others would copy all of the deepest stack
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
BUILDS = {
    "plain": ("cc", "-O2"),
    "frame pointers": ("cc", "-O2", "-fno-omit-frame-pointer"),
    "no tables": ("cc", "-O2", *NO_TABLES),
    "i386": ("cc", "-m32", "-O2"),
    "i386 without tables": ("cc", "-m32", "-O0", *NO_TABLES),
    "musl": ("musl-gcc", "-O2"),
    "static musl": ("musl-gcc", "-O2", "-static"),
}


def builds(*names):
    return pytest.mark.parametrize("kind", [
        pytest.param(name, marks=[needs_x86] if "i386" in name else []) for name in names])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def make(kind):
        compiler, *flags = BUILDS[kind]
        return build(tmp_path_factory.mktemp("stacks") / "stacks", "-pthread", *flags,
                     source=SOURCE, compiler=compiler)

    return make


def report(scratch, *options):
    result = tally("report", *options, cwd=scratch)
    assert result.status == 0, result.err
    return result.out


def record(scratch, *argv):
    result = tally("record", *argv, cwd=scratch)
    assert result.status == 0, result.err
    return parse_folded(report(scratch, "--format", "folded"))


def under(stacks, name):
    """The stacks that hold the function, which must be most of the profile."""
    assert share(stacks, name) > 75
    return {stack: weight for stack, weight in stacks.items() if name in stack}


def test_two_callers_of_a_deep_recursion_get_their_own_shares(built, scratch):
    stacks = record(scratch, *CLOCK, built("plain"), "deep")
    assert share(stacks, "[cut]") < 1
    assert [share(stacks, "main", "deep", phase, "walk") for phase in ("phase_a", "phase_b")] == (
        pytest.approx([25, 75], abs=10))


def test_a_caller_beyond_the_copy_is_never_guessed(built, scratch):
    stacks = record(scratch, *CLOCK, *FIXED_COPY, built("plain"), "deeper")
    assert 5 < share(stacks, "phase_a") < 30 and share(stacks, "[cut]") > 70
    assert strict_json(report(scratch, "--format", "json"))["stacks"]["joined"] == 0


@builds("plain", "frame pointers", "no tables", "i386")
def test_assembly_with_no_table_keeps_its_caller(built, scratch, kind):
    stacks = under(record(scratch, *CLOCK, built(kind), "assembly"), "call_assembly")
    assert share(stacks, "[cut]") == 0
    shares = [share(stacks, "main", "assembly", "call_assembly", leaf)
              for leaf in ("bare", "pushing")]
    assert min(shares) > 10 and sum(shares) > 95


@builds("no tables", "i386", "i386 without tables", "musl", "static musl")
@pytest.mark.parametrize("name, outer", [
    ("chain", "main"), ("thread", "in_thread"), ("signal", "signalled")])
def test_a_stack_reaches_its_first_frame(built, scratch, kind, name, outer):
    stacks = under(record(scratch, *CLOCK, built(kind), name), "spin")
    assert share(stacks, "chain", "middle", "spin") > 95
    assert share(stacks, outer) > 95 and share(stacks, "[cut]") < 5


@needs_root
@builds("i386")
def test_a_system_call_through_the_32_bit_vdso(built, scratch, kind):
    stacks = record(scratch, "-e", "cpu-clock", built(kind), "calls")
    assert share(stacks, "main", "calls") > 90 and share(stacks, "[cut]") < 5


@builds("plain", "i386")
def test_a_fiber_is_complete_at_its_first_frame(built, scratch, kind):
    stacks = under(record(scratch, *CLOCK, built(kind), "fiber"), "spin")
    assert share(stacks, "[cut]") < 5
    assert {stack[2] for stack in stacks if "in_fiber" in stack} == {"in_fiber"}
    assert min(share(stacks, "in_fiber", "chain"), share(stacks, "main", "fiber", "chain")) > 30


@needs_x86
def test_rules_that_are_only_in_the_debug_file(scratch):
    """The size of the frame is in a register, so the code does not tell it."""
    (scratch / "a.c").write_text(r"""
        __asm__(".cfi_sections .debug_frame; .text; 2: .cfi_startproc; sub %rsi, %rsp;"
                ".cfi_adjust_cfa_offset 64; 1: dec %rdi; jnz 1b; add %rsi, %rsp;"
                ".cfi_adjust_cfa_offset -64; ret; .cfi_endproc; hidden: jmp 2b");
        void hidden(long turns, long room);
        int main(void) { hidden(300000000, 64); return 0; }""")
    build(scratch / "a", "-fno-asynchronous-unwind-tables", source=scratch / "a.c")
    must("objcopy", "--only-keep-debug", "a", "a.debug", cwd=scratch)
    must("objcopy", "-S", "--add-gnu-debuglink=a.debug", "a", cwd=scratch)
    stacks = record(scratch, *CLOCK, "./a")
    assert share(stacks, "main") > 95 and share(stacks, "[cut]") < 5


@needs_root
def test_stacks_are_whole_through_a_return_probe(built, scratch):
    program = built("plain")
    events = f"uretprobe:{program}:probed,cpu-clock:u"
    result = tally("record", "-e", events, program, "returns", cwd=scratch)
    assert result.status == 0 and "JIT" not in result.err
    stacks = under(parse_folded(report(scratch, "--format", "folded", "-e", "cpu-clock:u")), "spin")
    assert share(stacks, "[cut]") == 0
    assert [share(stacks, "main", "returns", *frames, "probed", "spin")
            for frames in (["once"], ["thrice", "probed"])] == pytest.approx([25, 75], abs=12)
    returns = parse_folded(report(scratch, "--format", "folded", "-e", events.split(",")[0]))
    assert {stack[stack.index("returns") + 1:]: count for stack, count in returns.items()} == {
        ("once",): 25, ("thrice",): 75, ("thrice", "probed"): 75}


@needs_root
@pytest.mark.parametrize("sampler", ["auto", "perf"])
def test_a_probed_call_that_never_returns_takes_no_later_calls_callers(scratch, sampler):
    """Both calls have the same stack pointer and registers. Each makes 10 faults."""
    (scratch / "a.c").write_text("""
        #include <setjmp.h>
        #include <sys/mman.h>
        #define FRAME __attribute__((noipa))
        static jmp_buf back;
        static volatile char *page;
        FRAME void touch(void) { for (int i = 0; i < 10; i++, page += 65536) *page = 1; }
        FRAME void probed(int jumps) { touch(); if (jumps) longjmp(back, 1); }
        FRAME void abandons(void) { if (!setjmp(back)) probed(1); }
        FRAME void awaits(void) { if (!setjmp(back)) probed(0); }
        int main(void)
        {
            page = mmap(0, 20 * 65536, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            abandons();
            awaits();
        }""")
    program = build(scratch / "a", "-O1", source=scratch / "a.c")
    faults = "page-faults/period=1/u"
    record(scratch, "--sampler", sampler, "-e", f"uretprobe:{program}:probed,{faults}", program)
    stacks = parse_folded(report(scratch, "--format", "folded", "-e", faults))
    assert {stack[-3]: count for stack, count in stacks.items() if stack[-1] == "touch"} == {
        "[cut]": 10, "awaits": 10}


def test_the_header_describes_the_event_that_is_shown(built, scratch):
    record(scratch, "-e", "page-faults/period=1/u,cpu-clock:u", *FIXED_COPY, built("plain"),
           "deeper")

    def cut(event):
        return float(re.search(r"([\d.]+)% cut", report(scratch, "-e", event))[1])

    for event in ("page-faults/period=1/u", "cpu-clock:u"):
        stacks = parse_folded(report(scratch, "--format", "folded", "-e", event))
        assert cut(event) == pytest.approx(share(stacks, "[cut]"), abs=0.2)
    assert cut("cpu-clock:u") > 70 > cut("page-faults/period=1/u")


def with_misc(made, misc, ip=None):
    """Changes the latest sample."""
    sample = bytearray(made.records[-1])
    struct.pack_into("<H", sample, 4, misc)
    if ip:
        struct.pack_into("<Q", sample, 16, ip)
    made.records[-1] = bytes(sample)
    return made


def test_the_guessed_frames_of_a_stored_stack_are_marked(scratch):
    user, complete, joined = 2, 1 << 8, 2 << 8
    made = Synthetic().note("by tally").process()
    with_misc(made.samples("main;split;work"), user | complete)
    with_misc(made.samples("main;split;work"), user | joined).write(scratch / "perf.data")
    assert set(parse_folded(report(scratch, "--format", "folded"))) == {
        ("app", "main", "split", "work"), ("app", "[joined]", "main", "split", "work")}


def test_a_precise_samples_own_address_is_its_leaf(scratch):
    user, exact = 2, 1 << 14
    made = Synthetic().note("by tally").process().samples("main;split;work")
    with_misc(made, user | exact, ip=address("burn")).write(scratch / "perf.data")
    assert set(parse_folded(report(scratch, "--format", "folded"))) == {
        ("app", "main", "split", "burn")}
