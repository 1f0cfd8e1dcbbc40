"""The cost of disassembling one function of a large binary."""
import json
import pathlib
import tempfile

from harness import Bench, Word, output

BINARY_BYTES = 100_000_000
FUNCTIONS = 1000
MAIN = """
float a[4096], b[4096];
__attribute__((noipa)) void hot(void) { for (int i = 0; i < 4096; i++) a[i] += 3 * b[i]; }
int main(void) { for (int i = 0; i < 2000000; i++) hot(); }
"""


def unit_source() -> str:
    """It exports nothing, so it can be linked many times. Each copy runs before main()."""
    steps = "".join(f"    x = x * {2 * n + 3} + (x >> {n + 1});\n" for n in range(12))
    functions = "".join(f"static long f{n}(long x)\n{{\n{steps}    return x;\n}}\n"
                        for n in range(FUNCTIONS))
    calls = "".join(f"f{n}(i);\n" for n in range(FUNCTIONS))
    return (f"{functions}__attribute__((constructor)) static void run(void)\n"
            f"{{ for (int i = 0; i < 200; i++) {{ {calls} }} }}\n")


def build(folder: pathlib.Path) -> pathlib.Path:
    program, unit = folder / "large", folder / "unit.o"
    (folder / "unit.c").write_text(unit_source())
    (folder / "main.c").write_text(MAIN)
    output("cc", "-O0", "-g", "-c", "-o", unit, folder / "unit.c")
    sizes = []
    for copies in (1, 2):
        output("cc", "-O3", "-g", "-o", program, folder / "main.c", *[unit] * copies)
        sizes.append(program.stat().st_size)
    copies = int(1.02 * BINARY_BYTES / (sizes[1] - sizes[0])) + 1
    output("cc", "-O3", "-g", "-o", program, folder / "main.c", *[unit] * copies)
    return program


def annotate(bench: Bench) -> None:
    """annotate --asm of one function, in a binary of 100 MB that has samples all over"""
    with tempfile.TemporaryDirectory() as folder:
        program = build(pathlib.Path(folder))
        data = program.with_name("perf.data")
        output("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-o", data, program)
        ours: list[Word] = [bench.tally, "annotate", "--asm", "-i", data, "hot"]
        function = json.loads("".join(output(*ours, "--format", "json")))["functions"][0]
        placed = sum(instruction["samples"] for instruction in function["instructions"])
        bench.show_gain("size of the binary", program.stat().st_size / 1e6, 100, "MB")
        bench.show("samples on no instruction", abs(function["samples"] - placed), "", 0)
        cost, *perfs = bench.measure(
            5, ours, *bench.perf_commands("annotate", "--stdio", "-i", data, "-s", "hot"))
        bench.show("annotate --asm: tally", cost.ms, "ms", 1000)
        perf = bench.faster_perf("annotate --stdio", perfs)
        bench.show_gain("annotate: perf / tally", perf.ms / cost.ms, None)
        bench.show("annotate: tally's peak memory", cost.mb, "MB")
        bench.show("annotate: perf's peak memory", perf.mb, "MB")
