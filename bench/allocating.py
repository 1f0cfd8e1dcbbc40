"""The cost of `record --alloc`, beside heaptrack's."""
import json
import pathlib
import shutil
import tempfile

from harness import Bench, output

LEAKED = 100_000_000
# It leaks 100 MB, touches 400 MB that it frees, and makes 3 million small blocks.
PROGRAM = """
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
void *volatile kept;
APART void leak_session(void) { kept = malloc(10000); memset(kept, 1, 10000); }
APART void big_temp(void) { kept = malloc(40 << 20); memset(kept, 1, 40 << 20); free(kept); }
APART void churn(void) { for (int i = 0; i < 300; i++) { kept = malloc(32 + i); free(kept); } }
int main(void)
{
    for (int i = 0; i < 10000; i++) {
        leak_session();
        churn();
        if (i % 1000 == 0)
            big_temp();
    }
}
"""


def alloc(bench: Bench) -> None:
    """record --alloc on a program that leaks 100 MB among 3 million allocations"""
    with tempfile.TemporaryDirectory() as folder:
        program, data = pathlib.Path(folder, "leak"), pathlib.Path(folder, "perf.data")
        program.with_suffix(".c").write_text(PROGRAM)
        output("cc", "-O2", "-o", program, program.with_suffix(".c"))
        alone, ours = bench.measure(
            11, [program], [bench.tally, "record", "-q", "--alloc", "-o", data, program])
        bench.show("alone", alone.ms, "ms")
        bench.show("tally record --alloc / alone", ours.ms / alone.ms, "x", 1.15)
        report = json.loads("".join(output(bench.tally, "report", "-i", data, "--format", "json")))
        live = sum(row["self"] for row in report["profiles"][1]["functions"]
                   if row["name"] == "leak_session")
        bench.show("error of the leak's estimate", 100 * abs(live / LEAKED - 1), "%", 25)
        if not shutil.which("heaptrack"):
            bench.skip("heaptrack", "it is not installed")
            return
        quiet = 'exec heaptrack -o "$0.heaptrack" "$0" >/dev/null 2>&1'
        alone, peer = bench.measure(3, [program], ["sh", "-c", quiet, program])
        bench.show("heaptrack / alone", peer.ms / alone.ms, "x")
