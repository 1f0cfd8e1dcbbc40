"""`tally latency` on arm64, where a call leaves the stack pointer alone, and on whole CPUs."""
import pytest

from go_programs import build_go
from support import ROOT, in_guest, run, strict_json

pytestmark = pytest.mark.guest
SOURCE = b"""#include <setjmp.h>
    #include <unistd.h>
    #define APART __attribute__((noipa))
    jmp_buf out;
    APART void descend(int n) { usleep(1000); if (n > 1) descend(n - 1); asm(""); }
    APART void tail(void) { descend(10); }
    APART void may_jump(int i) { if (i % 2) longjmp(out, 1); }
    int main(void) { tail(); for (volatile int i = 0; i < 10; i++) if (!setjmp(out)) may_jump(i); }
"""
C_FUNCTIONS = "calls:descend calls:tail calls:may_jump"
CASES = {"command": f"tally latency -j {C_FUNCTIONS} -- calls",
         "cpus": f"tally latency -j -a {C_FUNCTIONS} -- calls",
         "go": "tally latency -j --call-graph fp descending:main.descend -- descending"}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("latency")
    built = run("aarch64-linux-gnu-gcc", "-O2", "-static", "-xc", "-", "-o", folder / "calls",
                input=SOURCE)
    assert built.status == 0, built.err
    build_go(folder / "descending", arch="arm64", source=ROOT / "tests/workloads/calls.go")
    return in_guest(CASES, "--add", folder / "calls", "--add", folder / "descending")


def functions(result):
    assert result.status == 0, result.err
    return {row["name"]: row for row in strict_json(result.out)["functions"]}


@pytest.mark.parametrize("target", ["command", "cpus"])
def test_calls_pair_up(guest, target):
    rows = functions(guest[target])
    assert {name: (row["calls"], row["unfinished"]) for name, row in rows.items()} == {
        "descend": (10, 0), "tail": (1, 0), "may_jump": (5, 5)}
    assert rows["tail"]["max_ns"] >= rows["descend"]["max_ns"] >= 10_000_000


def test_goroutines_calls_pair_up(guest):
    row = functions(guest["go"])["main.descend"]
    assert (row["calls"], row["unfinished"]) == (1600, 0) and row["min_ns"] >= 5_000_000
