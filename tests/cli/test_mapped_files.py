"""What `record` holds of the files that a workload maps, and code that is not mapped plainly."""
import os
import pathlib
import re
import shutil
import struct
import subprocess

import pytest

from naming import FAULTS, Named, build, build_id, must
from profiles import parse_folded
from support import ROOT, TALLY, needs_root, run, wait_until

RELOCATED = ROOT / "tests/workloads/relocated.c"
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
TOUCHER = """
#include <stdio.h>
const char padding[PADDING] = {1};
static volatile char pages[10][65536];
__attribute__((noinline)) void version_000(void)
{ for (int i = 0; i < 10; i++) pages[i][9999] = 1; }
int main(int argc, char **argv) { version_000(); return argc > 1 && getchar() == 1; }
"""


def versions(folder, count, padding=1, has_id=True):
    """Programs that differ in their build IDs, and in the name of a function with 10 faults."""
    (folder / "toucher.c").write_text(TOUCHER)
    first = build(folder / "toucher", f"-DPADDING={padding}", source=folder / "toucher.c",
                  *([] if has_id else ["-Wl,--build-id=none"]))
    whole, own = first.read_bytes(), bytes.fromhex(build_id(first)) if has_id else bytes(20)
    for n in range(count):
        path = folder / f"v{n}"
        path.write_bytes(whole.replace(b"version_000", b"version_%03d" % n)
                         .replace(own, own[:-2] + n.to_bytes(2, "big") if has_id else own))
        path.chmod(0o755)


def named_versions(data):
    return {name: count for name, count in Named(data).samples.items() if "version_" in name}


def expected_versions(count):
    return {f"version_{n:03d}": 10 for n in range(count)}


@needs_root
@pytest.mark.serial
@pytest.mark.slow
def test_deleted_programs_do_not_fill_the_disk(scratch):
    versions(scratch, 40, 1200000)
    (scratch / "small").mkdir()
    loop = ("for n in $(seq 0 39); do cp v$n small/app || exit; small/app; sleep 0.03; "
            "rm small/app; done")
    must("unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=8m none small && exec "$@"', "sh",
         TALLY, "record", *FAULTS, "sh", "-c", loop, cwd=scratch)
    assert len(named_versions(scratch / "perf.data").items() & expected_versions(40).items()) >= 36


@pytest.mark.slow
def test_more_programs_than_descriptors(scratch):
    versions(scratch, 150)
    result = run("prlimit", f"--nofile={60 + 4 * os.cpu_count()}", TALLY, "record", *FAULTS, "sh",
                 "-c", "for n in $(seq 0 149); do ./v$n; done", cwd=scratch)
    assert result.status == 0 and "could not be read" not in result.err, result.err
    assert named_versions(scratch / "perf.data") == expected_versions(150)


def held_by(pid, folder):
    held = []
    for link in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        try:
            held.append(os.readlink(link))
        except FileNotFoundError:
            pass
    return [path for path in held if re.match(rf"{folder}/v\d", path)]


@pytest.mark.slow
def test_few_unused_files_stay_open_and_no_deleted_one(scratch, background):
    versions(scratch, 100)
    script = "for n in $(seq 1 99); do ./v$n; done; ./v0 wait; ./v1; ./v99"
    recorder = background(TALLY, "record", *FAULTS, "sh", "-c", script, cwd=scratch, **PIPES)
    data = scratch / "perf.data"
    wait_until(lambda: data.exists() and b"version_000" in data.read_bytes(), "all have run")
    wait_until(lambda: len(held_by(recorder.pid, scratch)) <= 65, "unused files are closed")
    for n in range(99):
        if n != 1:
            (scratch / f"v{n}").unlink()
    wait_until(lambda: not any("deleted" in path for path in held_by(recorder.pid, scratch)),
               "deleted files are closed")
    recorder.stdin.close()
    assert recorder.wait() == 0
    assert named_versions(data) == {**expected_versions(100), "version_001": 20, "version_099": 20}


@pytest.mark.parametrize("has_id", [True, False], ids=["build ID", "none"])
def test_programs_that_follow_each_other_in_one_inode(scratch, background, has_id):
    versions(scratch, 3, has_id=has_id)
    script = "for n in 0 1 2; do cp v$n app; ./app; read line; done"
    recorder = background(TALLY, "record", *FAULTS, "sh", "-c", script, cwd=scratch, **PIPES)
    data = scratch / "perf.data"
    for n in range(3):
        wait_until(lambda: data.exists() and b"version_%03d" % n in data.read_bytes(), "named")
        recorder.stdin.write(b"\n")
    assert recorder.wait() == 0
    assert named_versions(data) == expected_versions(3)


def test_files_that_cannot_be_read_share_a_note(scratch):
    """A file with a hole of over 256 MiB is refused."""
    versions(scratch, 5)
    for n in range(5):
        os.truncate(scratch / f"v{n}", 1 << 30)
    result = run(TALLY, "record", *FAULTS, "sh", "-c", "for n in 0 1 2 3 4; do ./v$n; done",
                 cwd=scratch)
    assert result.err.count("could not be read") == 1 and "v2 and 2 more could" in result.err


@pytest.fixture(scope="module")
def relocated(tmp_path_factory):
    return build(tmp_path_factory.mktemp("relocated") / "app", source=RELOCATED)


def record_relocated(scratch, background, *argv, attach=False):
    """The program goes on only when the recording has a sample from after its code was mapped."""
    data = scratch / "perf.data"
    recorder = process = background(*([] if attach else [TALLY, "record", *FAULTS]), *argv,
                                    cwd=scratch, **PIPES)
    assert process.stdout.readline() == b"ready\n"
    if attach:
        recorder = background(TALLY, "record", *FAULTS, "-p", process.pid, cwd=scratch)
    wait_until(lambda: data.exists() and (b"libc" if attach else b"main\0") in data.read_bytes(),
               "the mappings are recorded")
    process.stdin.close()
    assert recorder.wait() == 0
    return parse_folded(must(TALLY, "report", "-i", data, "--format", "folded"))


def faults_in_leaf(stacks):
    return sum(count for stack, count in stacks.items()
               if stack[-4:] == ("main", "outer", "middle", "leaf") and "[cut]" not in stack)


@pytest.mark.parametrize("attach", [False, True], ids=["launched", "attached"])
def test_code_that_was_moved_to_anonymous_memory(scratch, background, relocated, attach):
    stacks = record_relocated(scratch, background, relocated, "moved", attach=attach)
    assert faults_in_leaf(stacks) == 40


def test_a_copy_that_differs_does_not_get_the_files_names(scratch, background, relocated):
    stacks = record_relocated(scratch, background, relocated, "altered")
    assert sum(count for stack, count in stacks.items() if stack[-1].startswith("[jit]")) == 40


@pytest.mark.parametrize("outside", [b"PK\3\4", pathlib.Path(shutil.which("true")).read_bytes()],
                         ids=["archive", "program"])
def test_an_elf_file_inside_another_file(scratch, background, relocated, outside):
    inner = build(scratch / "inner", "-Wl,--build-id=0x1234567890", source=RELOCATED)
    entry = re.search(r"(\w+) T outer", must("nm", inner))[1]
    (scratch / "bundle").write_bytes(outside.ljust(0x200000, b"\0") + inner.read_bytes() + b"end")
    inner.unlink()
    stacks = record_relocated(scratch, background, relocated, "inside", "bundle", 0x200000,
                              f"0x{entry}")
    assert faults_in_leaf(stacks) == 40
    assert Named(scratch / "perf.data").files["leaf"] == "bundle!0x200000"
    assert "/* touches */" in must(TALLY, "annotate", "leaf", cwd=scratch)


def test_an_inner_elf_file_whose_section_headers_come_first(scratch, background, relocated):
    """As Go's linker writes them. They go into the gap before the code."""
    inner = build(scratch / "inner", "-Wl,-z,separate-code,-z,max-page-size=0x4000",
                  source=RELOCATED)
    entry = re.search(r"(\w+) T outer", must("nm", inner))[1]
    data = bytearray(inner.read_bytes())
    (old,), new = struct.unpack_from("<Q", data, 40), 0x2000
    headers = data[old:]
    assert not any(data[new:new + len(headers)])
    data[new:new + len(headers)] = headers
    struct.pack_into("<Q", data, 40, new)
    (scratch / "bundle").write_bytes(bytes(0x200000) + data[:old] + bytes(4096))
    inner.unlink()
    stacks = record_relocated(scratch, background, relocated, "inside", "bundle", 0x200000,
                              f"0x{entry}")
    assert faults_in_leaf(stacks) == 40
