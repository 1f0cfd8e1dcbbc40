"""annotate --asm and --stdio, and the page of code in the browser and top."""
import pathlib
import platform
import re
import shutil
import sys

import pytest

from naming import FAULTS, KERNEL, Made, build, build_id, line_of, must, perf_record
from screens import Screen
from support import TALLY, program, run, strict_json, tally

BASE = 0x7000_0000_0000
X86, ARM = "x86_64-linux-gnu-", "aarch64-linux-gnu-"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    app = build(tmp_path_factory.mktemp("lined") / "app")
    must(TALLY, "record", *FAULTS, "-o", app.with_name("data"), app)
    return app.with_name("data")


def text_of(data, *argv):
    return must(TALLY, "annotate", "--asm", "-i", data, *argv)


def function_of(data, *argv):
    (function,) = strict_json(text_of(data, "--format", "json", *argv))["functions"]
    assert sum(each["samples"] for each in function["instructions"]) == function["samples"]
    return function


def refusal(data, *argv, **options):
    result = tally("annotate", "--asm", "-i", data, *argv, **options)
    assert (result.status, result.out) == (125, "")
    return result.err


def assemble(folder, tools, body, *flags):
    """A binary whose function `f` has that body, and the addresses of its symbols."""
    if not shutil.which(tools + "as"):
        pytest.skip(f"needs {tools}as")
    (folder / "f.s").write_text(
        (".arch armv8.2-a+sve\n" if tools == ARM else "")
        + ".text\n.globl _text\n_text: nop\n.type g, %function\ng: ret\n.size g, .-g\n"
        + f".type f, %function\nf: {body}\n.size f, .-f\n")
    must(tools + "as", "-o", folder / "f.o", folder / "f.s")
    must(tools + "ld", *(flags or ["-shared"]), "--build-id", "-o", folder / "f", folder / "f.o")
    rows = [line.split() for line in must(tools + "nm", folder / "f").splitlines()]
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}


def sampled(folder, tools, body, at=0):
    """A recording with 7 samples in `f`, that many bytes from its start."""
    start = assemble(folder, tools, body)["f"]
    made = Made().maps(folder / "f", BASE, 1 << 20).lists(folder / "f", build_id(folder / "f"))
    return made.hits(BASE + start + at, 7).write(folder / "data")


@pytest.mark.parametrize("name, lines", [
    ("outer", {"OWN": 50, "INNERMOST": 30}), ("hidden", {"HIDDEN": 20}),
    ("middle", {"INNERMOST": 30}), ("innermost", {"INNERMOST": 30}), ("recurse", {})])
def test_each_fault_is_on_the_store_that_made_it(data, name, lines):
    function = function_of(data, name)
    hit = [each for each in function["instructions"] if each["samples"]]
    assert {each["line"]: each["samples"] for each in hit} == {
        line_of(word): count for word, count in lines.items()}
    assert all(re.match(r"mov\w* .*\)$|strb ", each["text"]) for each in hit)
    assert function["skid"] is None


def test_a_call_is_named_and_has_the_cost_of_its_callee(data):
    calls = [each for each in function_of(data, "outer")["instructions"]
             if each["total"] and not each["self"]]
    assert all(re.match(r"(call|bl) +\w+ <\w+>$", each["text"]) for each in calls)
    assert sum(each["total"] for each in calls) == 15


def test_source_and_inlined_calls_stand_above_their_instructions(data):
    assert re.search(r"INLINES \*/\n.* inlined middle, lined.c:\d+ .*MIDDLE \*/\n"
                     r".* inlined innermost, lined.c:\d+ .*INNERMOST \*/\n",
                     text_of(data, "outer", "--context", 1000))


def test_an_inlined_function_has_only_its_own_instructions(data):
    assert all("innermost" in each["inlined"]
               for each in function_of(data, "innermost")["instructions"])
    assert "# inlined into outer\n" in text_of(data, "innermost")


def test_stdio_has_the_rows_of_perf(scratch):
    data = perf_record(scratch, *FAULTS, build(scratch / "app"))
    ours, theirs = (must(tool, "annotate", "--stdio", "-i", data, "-s", "outer")
                    for tool in (TALLY, "perf"))
    row = re.compile(r"^ +([\d.]+) : +(\w+): +(\w+)", re.M)
    assert row.findall(ours) == row.findall(theirs) != []
    assert ours.split("\n")[0].split() == theirs.split("\n")[0].split()


def test_stripped_code_is_shown_by_its_unwind_range(scratch, data):
    app = build(scratch / "app", "-s")
    must(TALLY, "record", *FAULTS, "-o", scratch / "data", app)
    stripped = function_of(scratch / "data", "-d", "app")
    assert stripped["samples"] == 80
    assert ([each["samples"] for each in stripped["instructions"]]
            == [each["samples"] for each in function_of(data, "outer")["instructions"]])


@pytest.mark.parametrize("tools, work, facts", [
    (X86, "vfmadd231ps %zmm1,%zmm2,%zmm3{%k1}; vpminsd %zmm1,%zmm2,%zmm3", "2 vector, 512 bits"),
    (X86, "vaddpd %ymm1,%ymm2,%ymm3; paddd %xmm0,%xmm1", "2 vector, 128 to 256 bits"),
    (X86, "addps %xmm0,%xmm1; addss %xmm0,%xmm1", "1 vector, 128 bits; 1 scalar floating-point"),
    (X86, "pxor %xmm0,%xmm0; cvtsi2sdl (%rdi),%xmm0; movapd %xmm0,%xmm1; andpd (%rsi),%xmm1; "
          "cvttsd2si %xmm1,%eax; vfmadd231sd %xmm0,%xmm1,%xmm2", "scalar"),
    (X86, "movups (%rsi),%xmm0", "1 vector, 128 bits, only loads and stores"),
    (X86, "movups (%rsi),%xmm0; xorps %xmm1,%xmm0; movups %xmm0,(%rdi)", "3 vector, 128 bits"),
    (X86, "vmulsd %xmm0,%xmm1,%xmm1; vpternlogq $0xe4,%xmm4,%xmm2,%xmm1", "scalar"),
    (X86, "movapd %xmm0,(%rsp); subsd %xmm0,%xmm1; movapd 16(%rip),%xmm2", "scalar"),
    (ARM, "fmul d0, d1, d2; bif v0.16b, v1.16b, v2.16b; str q0, [sp, 16]", "scalar"),
    (ARM, "ld1w {z1.s}, p0/z, [x2]; fmad z0.s, p1/m, z2.s, z1.s", "2 vector, scalable (SVE)"),
    (ARM, "ldr q0, [x1]; fmla v0.4s, v1.4s, v2.4s", "2 vector, 128 bits"),
    (ARM, "movi v0.2d, #0; fadd d0, d1, d2; mov v1.16b, v0.16b", "scalar")])
def test_a_loop_says_how_wide_it_is(scratch, tools, work, facts):
    data = sampled(scratch, tools, f"1: {work}; {'jne' if tools == X86 else 'b.ne'} 1b; ret")
    text = text_of(data)
    assert f": 100.00% self, {work.count(';') + 2} instructions; {facts}\n" in text
    assert re.search(r" ,> .*\n(.* \|  .*\n)*.* `- +(jne|b.ne) +\w+ <f>\n", text)
    assert ([each["text"].split()[0] for each in function_of(data)["instructions"][:-2]]
            == [each.split()[0] for each in work.split(";")])


@pytest.mark.parametrize("body, at, sizes", [
    ("je 2f; 1: nop; ret; 2: nop; jmp 1b", 2, []),  # a cold block that jumps back
    ("jmp 2f; 1: inc %eax; 2: cmp %eax,%ebx; jne 1b; ret", 2, [3]),  # entered at its test
    ("1: nop; 2: inc %eax; jne 2b; dec %ebx; jne 1b; ret", 1, [2]),  # only the inner one is hot
    ("1: jmp *%rax; inc %eax; jmp 1b; dec %eax; jmp 1b; ret", 2, [5]),  # a switch
    ("je 2f; 1: nop; jne 3f; ret; 3: call __stack_chk_fail@plt; 2: jmp 1b", 2, []),
    ("1: jbe 2f; nop; ret; 2: call runtime.morestack_noctxt.abi0@plt; jmp 1b", 0, []),  # as in Go
    ("1: jbe 2f; nop; ret; 2: call puts@plt; jmp 1b", 0, [3]),
    ("1: jmp 1b", 0, [1])])
def test_loops_follow_the_flow_of_control(scratch, body, at, sizes):
    loops = function_of(sampled(scratch, X86, body, at))["loops"]
    assert [loop["instructions"] for loop in loops] == sizes


def test_calls_through_the_plt_and_the_got_are_named(scratch):
    text = text_of(sampled(scratch, X86, "call g; call puts@plt; call *free@GOTPCREL(%rip); ret"))
    assert re.findall(r"<(.*)>", text) == ["g", "puts@plt", "free"]


def test_cold_stretches_are_folded(scratch):
    data = sampled(scratch, X86, ".rept 100; nop; .endr; ret", 50)
    assert re.findall(r"\.\.\. (\d+) instructions", text_of(data)) == ["47", "47"]
    assert text_of(data, "--context", 100).count("nop") == 100


def test_a_sample_inside_an_instruction_is_counted_with_a_note(scratch):
    function = function_of(sampled(scratch, X86, "mov $1,%eax; ret", 2))
    assert any("7 of its samples are not at the start" in note for note in function["notes"])


@pytest.mark.parametrize("tools, call", [(X86, "call"), (ARM, "bl")])
def test_the_kernel_is_read_from_a_relocated_vmlinux(scratch, tools, call):
    linked, loaded = 0xffffffff81000000, 0xffffffff9a000000
    names = assemble(scratch, tools, f"{call} g; ret", f"-Ttext={linked:#x}", "-e_text")
    made = Made().kernel(loaded).hits(names["f"] - linked + loaded, 7, KERNEL)
    data = made.write(scratch / "data")
    first = function_of(data, "--vmlinux", scratch / "f")["instructions"][0]
    assert (first["address"], first["samples"]) == (hex(names["f"]), 7)
    assert first["text"].endswith("<g>")
    assert "--vmlinux FILE" in refusal(data)


def test_the_running_kernel_is_read_from_kcore(scratch):
    """In a mount namespace, an ELF file with code at a real function's address stands in for it."""
    listed = pathlib.Path("/proc/kallsyms").read_text()
    text, start = (int(re.search(rf"^(\w+) [Tt] {name}$", listed, re.M)[1], 16)
                   for name in ("_text", "vfs_read"))
    if not start or run("unshare", "-m", "true").status:
        pytest.skip("needs the kernel's addresses, and a mount namespace")
    assemble(scratch, platform.machine() + "-linux-gnu-", ".rept 9999; nop; .endr",
             f"-Ttext={start - 64:#x}", "-e_text")
    made = Made().kernel(text).hits(start + 8, 7, KERNEL)
    release = platform.release().encode().ljust(128, b"\0")
    made.features[4] = len(release).to_bytes(4, "little") + release
    made.write(scratch / "data")
    (scratch / "proc").mkdir()
    script = ('mount --rbind /proc "$0/proc" && mount -t tmpfs none /proc && '
              'ln -s "$0"/proc/[a-z]* "$0/proc/$$" /proc && '
              'cp --remove-destination "$0/f" /proc/kcore && exec "$@"')
    out = must("unshare", "-m", "sh", "-c", script, scratch, TALLY, "annotate", "--asm", "-i",
               scratch / "data")
    assert "\nvfs_read in [kernel.kallsyms]" in out and "from /proc/kcore" in out
    assert re.search(rf"% +7 +{start + 8:x} +nop$", out, re.M)


def test_the_vdso(scratch):
    must(TALLY, "record", "-e", "cpu-clock", "-o", scratch / "data", sys.executable, "-c",
         "import time\nwhile time.process_time() < .3: [time.time() for _ in range(9999)]")
    functions = strict_json(text_of(scratch / "data", "--format", "json", "-d", "[vdso]",
                                    "--show-plumbing"))["functions"]
    assert functions[0]["file"] == "[vdso]" and "timer" in functions[0]["skid"]
    assert sum(each["samples"] for each in functions[0]["instructions"]) == functions[0]["samples"]


def test_code_without_bytes_gives_the_reason(scratch):
    data = sampled(scratch, X86, "nop; ret")
    assemble(scratch, X86, "ret")
    assert "build id differs" in refusal(data)
    data = Made().maps("//anon", BASE, 4096).hits(BASE).write(scratch / "data")
    assert "generated at run time" in refusal(data)
    assert "no known binary" in refusal(Made().hits(BASE).write(scratch / "data"))
    assert "over 2 MiB" in refusal(sampled(scratch, X86, ".skip 3000000"))


def test_a_python_function_has_lines_but_no_instructions(scratch):
    (scratch / "a.py").write_text(
        "import time\ndef spin():\n    while time.process_time() < .2: sum(range(999))\nspin()\n")
    must(TALLY, "record", "-o", scratch / "data", "/usr/bin/python3", scratch / "a.py")
    assert "without --asm" in refusal(scratch / "data", "spin")
    assert "sum(range" in must(TALLY, "annotate", "--stdio", "-i", scratch / "data", "spin")


def test_a_missing_or_failing_objdump_is_named(data):
    assert re.search("needs GNU objdump.*\n.*install binutils",
                     refusal(data, env={"PATH": "/nonexistent"}))
    assert "false cannot disassemble" in refusal(data, "--objdump", "false")
    assert "listed no instructions" in refusal(data, "--objdump", "true")


def test_objdump_gets_no_path_of_the_recording(scratch, data):
    spy = scratch / "spy"
    spy.write_text(f'#!/bin/sh\necho "$@" >{scratch}/words\nexec objdump "$@"\n')
    spy.chmod(0o755)
    text_of(data, "--objdump", spy)
    assert re.findall(r"\S*/\S*", (scratch / "words").read_text()) == ["/proc/self/fd/0"]


@pytest.fixture
def screen(scratch):
    opened = Screen(scratch, 120, 50)
    yield opened
    opened.close()


def test_the_browser_opens_assembly_and_source(screen, data):
    screen.start(TALLY, "report", "-i", data)
    screen.wait("a code")
    screen.tmux("send-keys", "/outer", "Enter", "a")
    screen.wait(r"% +50 +\w+ .*(mov|strb)", r"OWN \*/")
    screen.tmux("send-keys", "s")
    screen.wait(rf"% +50 +{line_of('OWN')} .*OWN", without="mov|strb")
    screen.tmux("send-keys", "q", "q")
    assert screen.status() == 0


def test_the_browser_refuses_a_recording_that_was_replaced(screen, scratch, data):
    shutil.copy(data, scratch / "data")
    screen.start(TALLY, "report", "-i", scratch / "data")
    screen.wait("a code")
    Made().hits(BASE).write(scratch / "data")
    screen.tmux("send-keys", "/outer", "Enter", "a")
    screen.wait("has changed since it was opened")


def test_top_keeps_the_instructions_up_to_date(screen):
    screen.start(TALLY, "top", "-d", "0.2", "--", program("tests/profiled"), "split", 60000)
    screen.wait(r"three_tenths")
    screen.tmux("send-keys", "a")
    first = screen.wait(r"^loop \w+-\w+: .* scalar", r"% +\d+ +\w+ ")
    screen.wait("^loop ", without=re.escape(first))
    screen.tmux("send-keys", "q", "q")
    screen.status()
