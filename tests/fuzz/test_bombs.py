"""Small files that claim to be huge. Each is read under the damage benchmark's memory cap."""
import os
import struct
import subprocess
import sys
import zlib

import pytest

from naming import FAULTS, Named, build
from support import ROOT, TALLY, run, strict_json
from synthetic import BASE, Synthetic, record

sys.path.append(str(ROOT / "bench"))
import damage  # noqa: E402

pytestmark = pytest.mark.unsanitized  # the sanitizers reserve terabytes of addresses
PROGBITS, SYMTAB, STRTAB, COMPRESSED = 1, 2, 3, 0x800
CODE = 0x1000


def capped(*argv):
    result = run("prlimit", f"--as={damage.CAP_BYTES}", TALLY, *argv)
    assert result.status == 0, result.err
    return result


def elf(sections=(), segments=1, names=b"\0f\0", symbols=1):
    """Consecutive 16-byte functions, all with the first name. A section is (flags, data)."""
    table = b"".join(struct.pack("<IBxHQQ", 1, 0x12, 1, CODE + 16 * n, 16) for n in range(symbols))
    head = 64 + 56 * segments
    body, headers, places = b"", [bytes(64)], {}
    for kind, flags, data in ((STRTAB, 0, names), (SYMTAB, 0, table),
                              *((PROGBITS, *section) for section in sections)):
        if data not in places:
            places[data] = head + len(body)
            body += data.ljust(len(data) + -len(data) % 8, b"\0")
        headers.append(struct.pack("<IIQQQQIIQQ", 0, kind, flags, 0, places[data], len(data), 1, 0,
                                   8, 24))
    return b"".join((
        struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, head + len(body), 0, 64,
                    56, segments, 64, len(headers), 1),
        struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, 1 << 24, 1 << 24, 4096) * segments, body, *headers))


def one_sample(pid, path, addr):
    made = Synthetic(chains=False).name(b"app", pid).map(pid, path)
    made.records.append(record(9, struct.pack("<QQIIQQQ", 1, addr, pid, pid, made.when(None), 0,
                                              1000), 2))
    return made


def named_by(path):
    made = one_sample(10, path, BASE + CODE)
    doc = strict_json(capped("report", "--format", "json", "--symfs", "/", "-i",
                             made.write(path.with_name("data"))).out)
    return doc["profiles"][0]["functions"][0]["name"], " ".join(doc["notes"])


def compressed(size):
    return COMPRESSED, struct.pack("<IIQQ", 1, 0, size, 1) + zlib.compress(bytes(size))


@pytest.mark.parametrize("within, beyond", [
    ({"segments": 1024}, {"segments": 1025}),
    ({"sections": [(0, b"")] * 65277}, {"sections": [(0, b"")] * 65278}),
    ({"sections": [(0, bytes(65536))] * 2}, {"sections": [(0, bytes(65536))] * 3}),
    ({"sections": [compressed(16 << 20)]}, {"sections": [compressed(20 << 20)]}),
], ids=["segments", "sections", "overlap", "packing"])
def test_a_binary_beyond_a_limit_gives_no_names_and_says_why(scratch, within, beyond):
    (scratch / "app").write_bytes(elf(**within))
    assert named_by(scratch / "app")[0] == "f"
    (scratch / "app").write_bytes(elf(**beyond))
    name, notes = named_by(scratch / "app")
    assert name != "f" and "beyond tally's limits" in notes


def test_a_huge_sparse_binary_is_not_read_while_it_runs(scratch):
    app = build(scratch / "app")
    os.truncate(app, 1 << 36)
    assert "beyond tally's limits" in capped("record", *FAULTS, "-o", scratch / "data", app).err
    assert "beyond tally's limits" in run(TALLY, "stat", "-e", f"uprobe:{app}:outer", "true").err


def test_many_symbols_with_one_long_name(scratch):
    (scratch / "app").write_bytes(elf(names=b"\0" + b"f" * 65536 + b"@V\0", symbols=65536))
    assert set(named_by(scratch / "app")[0]) == {"f"}


@pytest.mark.parametrize("instructions", [
    ".cfi_undefined 100000000",
    ".cfi_undefined 100000; .rept 2000; .cfi_escape 0x0a; .endr",
], ids=["a-huge-register", "remembered-states"])
def test_an_unwind_table_that_asks_for_gigabytes(scratch, instructions):
    """It must not even ask: a refusal under the cap would end the recording with an error."""
    (scratch / "app.c").write_text(f"""
        static volatile _Alignas(65536) char pages[64 << 16];
        int main(void) {{
            __asm__("{instructions}");
            for (int i = 0; i < 64; i++) pages[i << 16] = 1;
        }}""")
    app = build(scratch / "app", source=scratch / "app.c")
    capped("record", *FAULTS, "-o", scratch / "data", app)
    assert Named(scratch / "data").samples["main"] == 64


@pytest.mark.parametrize("size, count, whole", [(65528, 4000, True), (8, 4_000_000, True),
                                                (8, 5_000_000, False)])
def test_a_recording_is_decompressed_only_up_to_a_limit(scratch, size, count, whole):
    """The same record again and again, of a type that means nothing."""
    packed = subprocess.run(["zstd", "-c"], input=record(200, bytes(size - 8)) * count,
                            capture_output=True, check=True).stdout
    made = Synthetic().process().samples("work")
    for at in range(0, len(packed), 60000):
        made.raw(81, packed[at:at + 60000])
    result = capped("report", "--format", "folded", "-i", made.samples("half").write(scratch / "f"))
    assert ("app;half 1000" in result.out, "records for each byte" in result.err) == (
        whole, not whole)


def test_a_jit_map_with_a_hole_of_a_terabyte(scratch):
    pid = os.getpid()
    made = one_sample(pid, "//anon", BASE)
    path = f"/tmp/perf-{pid}.map"
    with open(path, "xb") as names:
        try:
            names.seek(1 << 40)
            names.write(f"\n{BASE:x} 10 beyond\n".encode())
            names.truncate(1 << 41)
            result = run("prlimit", "--cpu=10", TALLY, "report", "--format", "folded", "-i",
                         made.write(scratch / "data"))
        finally:
            os.unlink(path)
    assert result.out == "app;beyond 1000\n"
