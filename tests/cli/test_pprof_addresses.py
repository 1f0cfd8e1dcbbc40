"""The mappings and addresses of pprof exports, as Go's pprof and binutils read them."""
import collections
import re
import shutil
import struct

import pytest

import drawn
from support import needs_root, run, tally
from synthetic import Synthetic, padded

pytestmark = pytest.mark.skipif(not shutil.which("go"), reason="needs Go, for its pprof")

PAGE = 4096
LOAD_ADDRESSES = {"pie": (0x550000000000, 0x560000123000), "no-pie": (0, 0)}
SOURCE = """#include <stdio.h>
#include <sys/auxv.h>
#include <time.h>
volatile int sink;
__attribute__((noinline)) void work(void) {
    sink = 1;
    sink = 2;
}
int main(void) {
    printf("%lu\\n", getauxval(AT_SYSINFO_EHDR));
    for (struct timespec now; clock() < CLOCKS_PER_SEC / 5;)
        for (int i = 0; i < 1000; i++) { clock_gettime(CLOCK_MONOTONIC, &now); work(); }
}
"""
Mapping = collections.namedtuple("Mapping", "start limit offset path build_id")


class Program:
    def __init__(self, folder, kind):
        self.path, self.bases = folder / kind, LOAD_ADDRESSES[kind]
        (folder / "app.c").write_text(SOURCE)
        assert run("cc", "-g", "-O0", f"-f{kind}", f"-{kind}", "-Wl,--build-id", "-o", self.path,
                   folder / "app.c").status == 0
        self.symbols = {name: (int(start, 16), int(size, 16)) for start, size, name in
                        re.findall(r"(?m)^(\w+) (\w+) T (\w+)$", run("nm", "-S", self.path).out)}
        elf = run("readelf", "-lnW", self.path).out
        self.build_id = re.search(r"Build ID: (\w+)", elf)[1]
        offset, vaddr, size = (int(word, 16) for word in re.search(
            r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", elf).groups())
        self.offset, self.start = offset // PAGE * PAGE, vaddr // PAGE * PAGE
        self.limit = -(-(vaddr + size) // PAGE) * PAGE
        lines = run("readelf", "--debug-dump=decodedline", self.path).out
        self.lines = {int(line): int(address, 16) for line, address in
                      reversed(re.findall(r"app\.c +(\d+) +(0x\w+)", lines))}

    def mapping(self, base):
        return Mapping(base + self.start, base + self.limit, self.offset, str(self.path),
                       self.build_id)

    def recording(self, *processes):
        """The first process has 3 samples on line 6 and 1 on line 7; the second, 10 times that."""
        recording = Synthetic()
        for index in processes:
            pid, base = 10 + index, self.bases[index]
            body = struct.pack("<IIQQQI20sII", pid, pid, base + self.start, self.limit - self.start,
                               self.offset, 20, bytes.fromhex(self.build_id), 5, 2)
            recording.name(b"app", pid).sideband(10, body + padded(bytes(self.path)), pid, pid,
                                                 None, misc=0x4002)
            for line, count in ((6, 3), (7, 1)):
                recording.samples([base + self.lines[12] + 1, base + self.lines[line]],
                                  count * 10**index, pid=pid)
        return recording.write(self.path.with_name(f"{self.path.name}{processes}.data"))


@pytest.fixture(params=LOAD_ADDRESSES)
def app(request, scratch):
    return Program(scratch, request.param)


def export(*recordings, options=()):
    path = recordings[0].with_suffix(".pb.gz")
    result = tally("report", "--format", "pprof", "-o", path, *options, *recordings)
    assert result.status == 0, result.err
    return path


def pprof(path, *options):
    result = run("go", "tool", "pprof", "-sample_index=samples", *options, path,
                 env={"HOME": str(path.parent)})
    assert result.status == 0 and result.err == "", result.err
    return result.out


def tables(path):
    """The mappings in order, and each location as its mapping, its address and its function."""
    raw = pprof(path, "-raw")
    mappings = {number: Mapping(int(start, 16), int(limit, 16), int(offset, 16), file, build_id)
                for number, start, limit, offset, file, build_id in
                re.findall(r"(?m)^(\d+): (\w+)/(\w+)/(\w+) (\S+) (\w*) \[FN\]", raw)}
    locations = {(mappings[number], int(address, 16), name) for address, number, name in
                 re.findall(r"(?m)^ +\d+: (0x\w+) M=(\d+) (\S+)", raw)}
    return list(mappings.values()), locations


def self_samples(text, what):
    """The first column of each line that has one, by what the pattern finds after the others."""
    return {key: int(count) for count, key in re.findall(rf"(?m)^ +([1-9]\d*) .*?{what}", text)}


def located(app, base):
    mapping = app.mapping(base)
    return [mapping], {(mapping, base + app.lines[line], name)
                       for line, name in ((6, "work"), (7, "work"), (12, "main"))}


@pytest.mark.parametrize("process", [0, 1])
def test_the_program_has_the_addresses_that_the_linker_gave_it(app, process):
    assert tables(export(app.recording(process))) == located(app, 0)


def test_a_library_has_the_addresses_at_which_it_was_loaded(app):
    app.path = app.path.rename(app.path.with_name("libapp.so.1"))
    assert tables(export(app.recording(1))) == located(app, app.bases[1])


def test_a_program_that_is_gone_keeps_its_loaded_addresses_and_build_id(app):
    app.path.unlink()
    mappings, locations = tables(export(app.recording(1)))
    assert mappings == [app.mapping(app.bases[1])]
    assert {address - app.bases[1] for _, address, _ in locations} == {
        app.lines[line] for line in (6, 7, 12)}


@pytest.mark.parametrize("files", [[(0, 1)], [(0,), (1,)]], ids=["one file", "two files"])
def test_two_processes_add_up_by_instruction(app, files):
    path = export(*(app.recording(*processes) for processes in files))
    assert self_samples(pprof(path, "-top"), r"% +([a-z]+)$") == {"work": 44}
    costs = {f"{app.lines[6]:x}": 33, f"{app.lines[7]:x}": 11}
    assert self_samples(pprof(path, "-disasm=work"), r" ([0-9a-f]+): ") == costs
    assert self_samples(pprof(path, "-top", "-addresses"), r"% +0*([0-9a-f]+) work") == costs


def test_source_is_listed_from_the_export_or_from_the_binary(app):
    recording, costs = app.recording(0, 1), {"sink = 1": 33, "sink = 2": 11}
    for ours, theirs in ((["--inline"], []), ([], ["-symbolize=force"])):
        listing = pprof(export(recording, options=ours), *theirs, "-list=^work$")
        assert self_samples(listing, r"(sink = \d)") == costs


def test_a_real_recording_has_the_program_first_and_the_vdso(app, scratch):
    result = tally("record", "-e", "cpu-clock:u", app.path, cwd=scratch)
    assert result.status == 0, result.err
    main, vdso = app.symbols["main"][0], int(result.out)
    mappings, locations = tables(export(scratch / "perf.data"))
    assert mappings[0] == app.mapping(0)
    in_main = [address - main for _, address, name in locations if name == "main"]
    assert in_main and all(0 <= offset < app.symbols["main"][1] for offset in in_main)
    (found,) = [mapping for mapping in mappings if mapping.path == "[vdso]"]
    assert found.start == vdso and found.offset == 0 and found.build_id
    assert all(mapping.start <= address < mapping.limit for mapping, address, _ in locations)


def kernel_mapping(path, start, size, offset, build_id):
    body = struct.pack("<iIQQQI20sII", -1, 0, start, size, offset, 20, build_id, 5, 2)
    return drawn.record(10, body + path + b"\0", 0x4001)


def test_the_kernel_and_a_module_have_their_own_ranges_and_build_ids(scratch):
    text, module = drawn.KERNEL_BASE, 0xffffffffc0100000
    recording = drawn.Recording()
    recording.records += [
        kernel_mapping(b"[kernel.kallsyms]_text", text, 1 << 24, text, b"\x11" * 20),
        kernel_mapping(b"/lib/modules/xfs.ko", module, 1 << 16, 0, b"\x22" * 20)]
    recording.addresses["sys_xfs"] = module + 0x40
    recording.add(["main", "sys_read"])
    recording.add(["main", "sys_xfs"])
    _, locations = tables(export(recording.save(scratch / "in.data")))
    kernel = Mapping(text, text + (1 << 24), 0, "[kernel.kallsyms]_text", "11" * 20)
    xfs = Mapping(module, module + (1 << 16), 0, "/lib/modules/xfs.ko", "22" * 20)
    assert {(mapping, address) for mapping, address, name in locations if name != "main"} == {
        (kernel, recording.address_of("sys_read")), (xfs, module + 0x40)}


@needs_root
def test_a_recording_of_tallys_has_the_running_kernels_build_id(scratch):
    notes = open("/sys/kernel/notes", "rb").read()
    build_id = notes.split(struct.pack("<III4s", 4, 20, 3, b"GNU"))[1][:20].hex()
    assert tally("record", "-e", "cpu-clock", "-o", scratch / "in.data", "dd", "if=/dev/zero",
                 "of=/dev/null", "bs=1M", "count=2000").status == 0
    _, locations = tables(export(scratch / "in.data"))
    assert {mapping.build_id for mapping, _, _ in locations
            if mapping and mapping.path.startswith("[kernel")} == {build_id}


def test_a_kernel_of_unknown_extent_gets_the_whole_address_space(scratch):
    recording = drawn.Recording()
    recording.add(["main", "sys_read"])
    _, locations = tables(export(recording.save(scratch / "in.data")))
    assert (Mapping(0, 2**64 - 1, 0, "[kernel.kallsyms]", ""), recording.address_of("sys_read"),
            "sys_read") in locations
