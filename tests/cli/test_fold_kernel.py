"""--fold-kernel: a stack's kernel frames become one, which is named for the way in."""
import gzip
import re

import pytest

from drawn import MS, Recording
from support import needs_root, strict_json, tally

CALL = "entry_SYSCALL_64_after_hwframe do_syscall_64"
ENTRIES = {
    f"{CALL} __x64_sys_fdatasync do_fsync schedule": "[kernel: fdatasync]",
    f"{CALL} ksys_read copy asm_exc_page_fault": "[kernel: read]",
    f"{CALL} __do_sys_newfstat.cold": "[kernel: newfstat]",
    "el0t_64_sync el0_svc invoke_syscall __arm64_sys_futex schedule": "[kernel: futex]",
    f"{CALL} exit_to_user_mode": "[kernel: system call]",
    "asm_exc_page_fault handle_mm_fault": "[kernel: page fault]",
    "el0t_64_sync el0_da do_mem_abort": "[kernel: page fault]",
    "asm_sysvec_apic_timer_interrupt schedule": "[kernel: interrupt]",
    "ret_from_fork schedule": "[kernel]",
}
KERNEL = set(" ".join(ENTRIES).split())
SYNC = f"main flush {CALL} __x64_sys_fdatasync"


def output(*argv):
    result = tally(*argv)
    assert result.status == 0, result.err
    return result.out


def folded(data):
    lines = output("report", "-i", data, "--fold-kernel", "--format", "folded").splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def syncing(path, count=30):
    return (Recording(kernel=KERNEL).add(f"{SYNC} do_fsync", count).add(f"{SYNC} schedule", 30)
            .add("main work", 40).save(path))


@pytest.mark.parametrize("frames", ENTRIES)
def test_the_frame_is_named_for_the_outermost_entry(scratch, frames):
    data = Recording(kernel=KERNEL).add(f"main {frames}").save(scratch / "a.data")
    assert list(folded(data)) == [f"app;main;{ENTRIES[frames]}"]


def test_stacks_that_become_equal_add_up_and_marks_stay(scratch):
    data = (Recording("on-cpu", "waiting", "preempted", kernel=KERNEL).add("main ksys_lookalike")
            .add(f"{SYNC} schedule", event="waiting", period=5 * MS)
            .add(f"{SYNC} do_fsync schedule", event="waiting", period=2 * MS)
            .save(scratch / "a.data"))
    stacks = folded(data)
    unit = stacks["app;main;ksys_lookalike"]
    assert stacks == {"app;main;ksys_lookalike": unit,
                      "app;main;flush;[kernel: fdatasync];[waiting]": 7 * unit}


@pytest.mark.parametrize("options", [
    "--format text", "--format json", "--format svg", "--format html", "--format firefox",
    "--format pprof", "--stdio", "--stdio --no-children -g none", "--callers [kernel:_fdatasync]"])
def test_every_format_has_the_folded_frame(scratch, options):
    words = [word.replace("_", " ") for word in options.split()]
    data = syncing(scratch / "a.data")
    output("report", "-i", data, "--fold-kernel", *words, "-o", scratch / "o")
    written = (scratch / "o").read_bytes()
    text = gzip.decompress(written) if "pprof" in words else written
    assert b"[kernel: fdatasync]" in text


def test_diff_compares_the_folded_frames(scratch):
    text = output("diff", "--fold-kernel", "--format", "json", syncing(scratch / "a.data"),
                  syncing(scratch / "b.data", 300))
    assert {row["name"] for row in strict_json(text)["functions"]} == {
        "[kernel: fdatasync]", "work"}


@needs_root
def test_top_folds_a_real_kernel_in_every_refresh():
    text = output("top", "--fold-kernel", "-e", "cpu-clock", "-d", 0.1, "--", "dd",
                  "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    kernel = re.findall(r"\[kernel.kallsyms\] +(.*)", text)
    assert "[kernel: read]" in kernel and all(name.startswith("[kernel") for name in kernel)
