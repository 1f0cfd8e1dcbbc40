"""Every instruction of a C++ exception. The shadow stack cannot follow one, so names are judged."""
import platform

import pytest

from configurations import checked
from profiles import parse_folded
from support import program, tally

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
SOURCE = """
    #include <unistd.h>
    #define FRAME extern "C" __attribute__((noipa))
    static volatile int sink;
    struct Guard { ~Guard() { sink++; } };
    FRAME void throws() { throw 1; }
    FRAME void passes() { throws(); sink++; }
    void (*volatile unseen)() = passes;
    FRAME void cleans() { Guard guard; unseen(); }
    FRAME void catches() { try { cleans(); } catch (int) { _exit(0); } }
    int main() { catches(); return 1; }"""
CALLERS = {"_Unwind_RaiseException": ("main", "catches", "cleans", "passes", "throws",
                                      "__cxa_throw"),
           "_Unwind_Resume": ("main", "catches", "cleans")}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-static-libgcc", "-fno-omit-frame-pointer"]],
                         ids=["shared", "static libgcc"])
def test_a_frame_that_libgcc_overwrites_gives_no_false_caller(scratch, flags):
    (scratch / "a.cpp").write_text(SOURCE)
    checked("g++", "-O1", "-Wl,-z,now", *flags, "-o", scratch / "a", scratch / "a.cpp")
    checked(program("tests/oracle/step-tracer"), scratch / "perf.data", scratch / "truth", 8192, 0,
            scratch / "a")
    stacks = parse_folded(tally("report", "--format", "folded", "--no-inline", cwd=scratch).out)
    for name, callers in CALLERS.items():
        # In its last instructions, the function's own rules name the handler as its caller.
        found = {stack[1:stack.index(name)] for stack in stacks if name in stack[:-1]}
        whole = {stack[stack.index("main"):] for stack in found if "main" in stack}
        assert whole == {callers}
        assert {stack for stack in found if "main" not in stack} == {("[cut]",)}
