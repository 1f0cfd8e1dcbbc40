"""Names and lines of code that is hand-written, crafted, rebuilt, shared or in a guest."""
import os

import pytest

from naming import FAULTS, Made, Named, build, must
from support import TALLY, run, tally
from synthetic import Synthetic, record

RECORDERS = [(TALLY, "record"), ("perf", "record", "-N", "-o", "perf.data")]

# `exported` has no size and returns in its middle. `hidden` follows it, and loses its symbol.
UNSIZED = """
.text
.globl exported, enter_hidden
.type exported,@function
exported: test %rdi, %rdi; jnz 1f; ret
1: movb $1, (%rdi); ret
hidden: movb $1, (%rdi); ret
.type enter_hidden,@function
enter_hidden: jmp hidden
.size enter_hidden, .-enter_hidden
.section .note.GNU-stack,"",@progbits
"""
CALLER = """
void exported(char *), enter_hidden(char *);
static char pages[30][65536];
int main(void) { for (int i = 0; i < 30; i++) (i < 10 ? exported : enter_hidden)(pages[i] + 9999); }
"""


@pytest.mark.parametrize("recorder", RECORDERS, ids=["tally", "perf"])
def test_a_function_with_no_size_does_not_name_its_stripped_neighbour(scratch, recorder):
    if "x86_64" not in must("cc", "-dumpmachine"):
        pytest.skip("the workload is x86-64 assembly")
    (scratch / "unsized.s").write_text(UNSIZED)
    (scratch / "caller.c").write_text(CALLER)
    must("cc", "-shared", "-s", "-o", scratch / "libunsized.so", scratch / "unsized.s")
    must("cc", "-o", "app", "caller.c", scratch / "libunsized.so", cwd=scratch)
    must(*recorder, *FAULTS, "./app", cwd=scratch)
    named = Named(scratch / "perf.data")
    assert named.samples["exported"] == 10
    assert 20 in [count for name, count in named.samples.items() if "libunsized.so+0x" in name]


LONG = ".fill 100000,1,0x61\n.byte 0\n"
OLD_HEADER = ".short 2\n.long 2f-1f\n1: .byte 1,1,0,1,4,0,0,0\n"
NEW_HEADER = ".short 5\n.byte 8,0\n.long 2f-1f\n1: .byte 1,1,1,0,1,4,0,0,0\n"
# Each is the unit's folder, and a table that has the given number of files.
TABLES = {
    "long folder": (".byte 0\n", OLD_HEADER + LONG + ".byte 0\n.rept {}\n.byte 0x62,0,1,0,0\n"
                    ".endr\n.byte 0\n2:\n"),
    "long folder of the unit": (LONG, OLD_HEADER + ".byte 0\n.rept {}\n.byte 0x62,0,0,0,0\n"
                                ".endr\n.byte 0\n2:\n"),
    "files in the program": (".byte 0\n", OLD_HEADER + LONG + ".byte 0,0\n2:\n.rept {}\n"
                             ".byte 0,6,3,0x62,0,1,0,0\n.endr\n"),
    "shared long name": (".byte 0\n", NEW_HEADER + '.byte 1,1,8,1\n.asciz "/"\n'
                         ".byte 2,1,0x1f,2,0x0b\n.uleb128 {0}\n.rept {0}\n.long 0\n.byte 0\n"
                         ".endr\n2:\n"),
}


def report_with_table(scratch, kind, files):
    folder, table = TABLES[kind]
    (scratch / "bomb.s").write_text(
        ".text\n.globl f\n.type f,%function\nf: .skip 16\n"
        ".section .debug_abbrev\n.byte 1,0x11,0,0x10,0x17,0x11,1,0x12,7,0x1b,8,0,0,0\n"
        f".section .debug_info\n.long 3f-.-4\n.short 4\n.long 0\n.byte 8,1\n.long 0\n.quad f,16\n"
        f"{folder}3:\n.section .debug_line_str\n{LONG}"
        f".section .debug_line\n.long 3f-.-4\n{table.format(files)}3:\n")
    must("cc", "-shared", "-nostdlib", "-Wl,--build-id=none", "-o", "bomb", "bomb.s", cwd=scratch)
    start = next(int(row[:16], 16) for row in must("nm", scratch / "bomb").splitlines()
                 if row.endswith(" f"))
    made = Made().name(b"app", 10).maps("/bomb", 0x100000, 1 << 20).hits(0x100000 + start)
    result = run("prlimit", f"--as={1 << 29}", TALLY, "report", "--inline", "--symfs", scratch,
                 "-i", made.write(scratch / "data"))
    assert result.status == 0, result.err
    return result.out + result.err


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", TABLES)
def test_a_line_table_whose_paths_would_take_gigabytes(scratch, kind):
    assert "source lines are missing" not in report_with_table(scratch, kind, 20)
    assert "beyond tally's limit" in report_with_table(scratch, kind, 20000)


def test_a_program_with_no_build_id_that_is_built_while_recording_has_lines(scratch):
    build(scratch / "built", "-Wl,--build-id=none")
    must(TALLY, "record", *FAULTS, "sh", "-c", "cp built app && ./app", cwd=scratch)
    assert "lined.c:" in must(TALLY, "script", "-F", "ip,sym,srcline", cwd=scratch)


@pytest.mark.parametrize("options", [(), ("-G",)], ids=["stacks", "no stacks"])
def test_script_names_a_guests_code_as_report_does(scratch, options):
    recording = Synthetic().process(b"vmm").samples("main;work", 3)
    recording.records[-3:] = [record(9, sample[8:], 4) for sample in recording.records[-3:]]
    out = tally("script", "-i", recording.write(scratch / "perf.data"), *options).out
    assert out.count(" [guest] ([guest])") == 3 and "[unknown]" not in out


SHARED_CODE = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
static char pages[10][65536];
extern char __start_touch[];
__attribute__((used, section("touch"))) static void store(char *page) { *page = 1; }
int main(int argc, char **argv) {
    int fd = argv[1][0] == 'm' ? memfd_create("code", 0) : open(".", O_TMPFILE | O_RDWR, 0700);
    if (pwrite(fd, __start_touch, 32, 65536) != 32) return 1;
    char *code = mmap(NULL, 32, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 65536), path[32];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 20 managed\n", (long)code);
    fclose(map);
    for (int i = 0; i < 10; i++) ((void (*)(char *))code)(pages[i] + 9999);
    puts(path);
}
"""


@pytest.mark.parametrize("memory", ["memfd", "deleted file"])
@pytest.mark.parametrize("recorder", RECORDERS, ids=["tally", "perf"])
def test_generated_code_in_shared_memory_has_its_names(scratch, recorder, memory):
    (scratch / "shared.c").write_text(SHARED_CODE)
    app = build(scratch / "app", source=scratch / "shared.c")
    perf_map = must(*recorder, *FAULTS, app, memory, cwd=scratch).strip()
    named = Named(scratch / "perf.data")
    os.unlink(perf_map)
    # One fault fetches the code itself.
    assert named.samples.get("managed") == 11 and "(deleted)" not in named.notes
