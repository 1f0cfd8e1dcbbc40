"""The names of the kernel's code in perf's recordings."""
import pathlib
import re

import pytest

from naming import KERNEL, Made, Named, build_id, must, perf_record
from support import TALLY, WORKLOAD, needs_root

TEXT = 0xffffffff81000000
MOVED = TEXT + 0x2400000
MODULE = 0xffffffffc0000000
ID = "ab" * 20
LIST = f"""{TEXT:x} T _text
{TEXT + 0x100:x} t first_alias
{TEXT + 0x100:x} T schedule
{TEXT + 0x200:x} T _etext
{MODULE + 0x40:x} t dm_map\t[dm_mod]
"""
CODE = """.text
.globl _text
_text: .skip 256
.type schedule, %function
schedule: .skip 256
.size schedule, 256
.section .init.text, "ax"
.skip 256
.type at_start, %function
at_start: .skip 256
.size at_start, 256
"""


def recording(text, known=ID):
    made = Made().kernel(text).lists("[kernel.kallsyms]", known, KERNEL)
    return made.hits(text + 0x110, 2, KERNEL)


def assemble(folder, name, *flags):
    must("cc", "-g", "-nostdlib", "-Wl,--build-id", *flags, "-o", folder / name, "-xassembler", "-",
         input=CODE.encode())
    return folder / name


@pytest.fixture
def kallsyms(scratch):
    (scratch / "kallsyms").write_text(LIST)
    return "--kallsyms", scratch / "kallsyms"


def test_another_kernel_gets_none_of_this_ones_names(scratch):
    named = Named(recording(TEXT).write(scratch / "data"))
    assert named.samples == {f"[kernel.kallsyms]+{TEXT + 0x110:#x}": 2}
    assert "another kernel" in named.notes and "--kallsyms" in named.notes


@pytest.mark.parametrize("text", [TEXT, MOVED])
def test_a_list_is_moved_to_the_recorded_boot(scratch, kallsyms, text):
    assert Named(recording(text).write(scratch / "data"), *kallsyms).samples == {"schedule": 2}


def test_perfs_copy_of_the_list(scratch):
    (scratch / "[kernel.kallsyms]" / ID).mkdir(parents=True)
    (scratch / "[kernel.kallsyms]" / ID / "kallsyms").write_text(LIST)
    named = Named(recording(MOVED).write(scratch / "data"), "--buildid-dir", scratch)
    assert named.samples == {"schedule": 2}


def test_a_list_without_addresses_says_so(scratch, kallsyms):
    kallsyms[1].write_text(re.sub(r"(?m)^\w+", "0" * 16, LIST))
    assert "copy it as root" in Named(recording(TEXT).write(scratch / "data"), *kallsyms).notes


@pytest.mark.parametrize("text, name", [(TEXT, "dm_map"), (MOVED, f"[dm_mod]+{MODULE + 0x48:#x}")])
def test_a_list_names_modules_only_of_its_own_boot(scratch, kallsyms, text, name):
    made = recording(text).maps("/lib/modules/1/dm-mod.ko.xz", MODULE, 0x1000, mode=KERNEL)
    named = Named(made.hits(MODULE + 0x48, 1, KERNEL).write(scratch / "data"), *kallsyms)
    assert named.files[name] == "[dm_mod]"
    assert ("[dm_mod]" in named.notes) == (text == MOVED)


def test_a_module_on_disk(scratch):
    module = assemble(scratch, "fake.ko", "-r")
    made = Made().maps(module, MODULE, 0x1000, mode=KERNEL).lists(module, build_id(module), KERNEL)
    named = Named(made.hits(MODULE + 0x110, 1, KERNEL).write(scratch / "data"))
    assert named.files == {"schedule": "[fake]"}


def test_vmlinux_gives_names_only_of_its_own_build(scratch):
    vmlinux = assemble(scratch, "vmlinux", "-static", "-Wl,-e,_text")
    data = recording(MOVED, build_id(vmlinux)).write(scratch / "data")
    assert Named(data, "-k", vmlinux).samples == {"schedule": 2}
    named = Named(recording(MOVED).write(scratch / "data"), "-k", vmlinux)
    assert "schedule" not in named.samples and "recorded build id" in named.notes


def test_announced_code_replaces_what_was_there(scratch):
    made = Made().announces("bpf_prog_old", MODULE + 16, 16).hits(MODULE + 20, 1, KERNEL)
    made.announces("bpf_prog_new", MODULE, 64).hits(MODULE + 24, 2, KERNEL)
    assert Named(made.write(scratch / "data")).samples == {"bpf_prog_old": 1, "bpf_prog_new": 2}


@needs_root
def test_the_running_kernel_is_moved_to_the_recorded_boot(scratch):
    data = perf_record(scratch, "-e", "cpu-clock:k", "dd", "if=/dev/zero", "of=/dev/null",
                       "bs=99", "count=50000")
    known = re.search(r"(\w+) +\S*(kernel.kallsyms|vmlinux)",
                      must("perf", "buildid-list", "-i", data))[1]
    listed = pathlib.Path("/proc/kallsyms").read_text()
    text, read = (int(re.search(rf"(?m)^(\w+) T {name}$", listed)[1], 16)
                  for name in ("_stext", "vfs_read"))
    made = Made().maps("[kernel.kallsyms]_stext", MOVED, 1 << 26, MOVED, KERNEL)
    made.lists("[kernel.kallsyms]", known, KERNEL).hits(MOVED + read - text + 1, 1, KERNEL)
    assert Named(made.write(scratch / "data")).samples == {"vfs_read": 1}
    flat = must(TALLY, "report", "-i", scratch / "data", "--no-children", "-g", "none",
                env={"HOME": "/nonexistent"})
    assert "[k] vfs_read" in flat and "unnamed" not in flat


@needs_root
def test_a_pipe_has_the_kernels_names():
    out = must("sh", "-c", "perf record -q -e cpu-clock:k -g -o - dd if=/dev/zero of=/dev/null "
               f"bs=99 count=200000 | {TALLY} report -i - --format folded")
    assert "vfs_read" in out


@pytest.mark.parametrize("prefix", ["__pfx_", "__cfi_"])
def test_the_padding_before_a_function_is_part_of_it(scratch, prefix):
    (scratch / "list").write_text(LIST.replace("t first_alias", f"t {prefix}schedule")
                                  .replace(f"{TEXT + 0x100:x} T", f"{TEXT + 0x111:x} T"))
    named = Named(recording(TEXT).write(scratch / "data"), "--kallsyms", scratch / "list")
    assert named.samples == {"schedule": 2}


@needs_root
def test_a_system_call_is_not_named_for_32_bit_callers(scratch):
    if "__ia32_sys_getppid" not in pathlib.Path("/proc/kallsyms").read_text():
        pytest.skip("needs a kernel with 32-bit x86 system calls")
    must(TALLY, "record", "-e", "cpu-clock", "-F", 5000, "-o", scratch / "data",
         WORKLOAD, "calls", 1000000)
    stacks = must(TALLY, "report", "--format", "folded", "-i", scratch / "data")
    assert "sys_getppid" in stacks and "__ia32_" not in stacks
