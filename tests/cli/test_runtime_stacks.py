"""Stacks of generated code, of coroutines, and of recursions with thousands of frames."""
import os
import platform
import subprocess

import pytest

from naming import build, must
from profiles import parse_folded, share
from support import program, tally

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
SPIN = """
    #include <time.h>
    static volatile long sink;
    __attribute__((noipa)) void spin(void)
    {
        for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
            for (int i = 0; i < 200000; i++)
                sink = i;
    }"""


def record(scratch, *argv):
    result = tally("record", "-e", "cpu-clock:u", *argv, cwd=scratch)
    assert result.status == 0, result.err
    result = tally("report", "--format", "folded", "--no-inline", cwd=scratch)
    assert result.status == 0, result.err
    return parse_folded(result.out)


def callers_of(stacks, leaf):
    """Without the name of the program."""
    return {stack[1:-1] for stack in stacks if stack[-1] == leaf}


@needs_x86
@pytest.mark.parametrize("middle, leaf", [
    ("framed", "bare"), ("framed", "pushing"), ("framed", "stale"), ("frameless", "bare"),
    ("frameless", "stale")])
def test_generated_code_with_no_frame_keeps_its_caller(scratch, middle, leaf):
    with subprocess.Popen([program("tests/unframed"), middle, leaf],
                          stdout=subprocess.PIPE) as running:
        try:
            assert running.stdout.readline()
            ticks = f"/proc/{running.pid}/schedstat"
            stacks = record(scratch, "-p", running.pid, "--", "sh", "-c", f"""
                read start _ <{ticks}
                while read now _ <{ticks}; [ $((now - start)) -lt 100000000 ]; do sleep .02; done
                """)
        finally:
            running.kill()
            os.unlink(f"/tmp/perf-{running.pid}.map")
    assert share(stacks, f"jit_{leaf}") > 75
    assert {(callers[0], *callers[-3:]) for callers in callers_of(stacks, f"jit_{leaf}")} == {
        ("_start", "run", "jit_outer", f"jit_{middle}")}


@pytest.mark.slow
def test_a_fiber_of_boost_context_is_complete(scratch):
    (scratch / "a.cpp").write_text("""
        #include <boost/context/detail/fcontext.hpp>
        using namespace boost::context::detail;
        extern "C" {""" + SPIN + """
        void in_fiber(transfer_t from) { spin(); jump_fcontext(from.fctx, 0); }
        }
        static char stack[65536];
        int main() { jump_fcontext(make_fcontext(stack + 65536, 65536, in_fiber), 0); }""")
    must("g++", "-O1", "-o", "a", "a.cpp", "-lboost_context", cwd=scratch)
    assert callers_of(record(scratch, "./a"), "spin") == {("make_fcontext", "in_fiber")}


@needs_x86
@pytest.mark.parametrize("fill, is_complete", [(0, True), (0xa5, True), (None, False)])
def test_a_hand_made_fiber_is_complete_unless_its_caller_may_be_code(scratch, fill, is_complete):
    """Its first function never returns, and finds what the new stack held for a return address."""
    word = 0x123456789000 if fill is None else fill * 0x0101010101010101
    (scratch / "a.c").write_text(SPIN + f"""
        #include <unistd.h>
        static unsigned long stack[8192] __attribute__((aligned(16)));
        __attribute__((noipa)) void in_fiber(void) {{ spin(); _exit(0); }}
        int main(void)
        {{
            stack[8191] = {word}UL;
            __asm__ volatile("mov %0, %%rsp; jmp *%1" :: "r"(&stack[8191]), "r"(in_fiber)
                             : "memory");
        }}""")
    stacks = record(scratch, build(scratch / "a", source=scratch / "a.c"))
    assert callers_of(stacks, "spin") == {("in_fiber",) if is_complete else ("[cut]", "in_fiber")}


@pytest.mark.parametrize("depth, is_whole", [(1500, True), (50000, False)])
def test_a_deep_recursion_is_whole_or_cut(scratch, depth, is_whole):
    (scratch / "a.c").write_text(SPIN + f"""
        __attribute__((noipa)) void down(int n) {{ n > 1 ? down(n - 1) : spin(); sink = n; }}
        int main(void) {{ down({depth}); }}""")
    found = callers_of(record(scratch, build(scratch / "a", source=scratch / "a.c")), "spin")
    whole = {callers for callers in found if callers[0] != "[cut]"}
    assert {callers[callers.index("main") + 1:] for callers in whole} == (
        {("down",) * depth} if is_whole else set())
    assert found and all(set(callers[1:]) == {"down"} for callers in found - whole)


@needs_x86
def test_an_aligned_stack_pointer_that_is_saved_is_no_return_address(scratch):
    """V8 calls its C++ through such a routine, which has no table and pops its arguments."""
    (scratch / "a.c").write_text(SPIN + r"""
        __asm__(".text; .type enter, @function; enter: push %rbp; mov %rsp, %rbp; push %rbx;"
                "push $0; and $-16, %rsp; mov %rsp, -16(%rbp); call spin; mov -8(%rbp), %rbx;"
                "leave; pop %rcx; jmp *%rcx; .size enter, . - enter");
        void enter(void);
        void (*volatile unseen)(void) = enter;
        __attribute__((noipa)) void outer(void) { unseen(); sink = 0; }
        int main(void) { outer(); }""")
    found = callers_of(record(scratch, build(scratch / "a", source=scratch / "a.c")), "spin")
    assert {(callers[0], *callers[-3:]) for callers in found} == {
        ("_start", "main", "outer", "enter")}
