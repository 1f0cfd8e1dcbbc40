"""Helpers for the tests of symbols and annotate: builds of lined.c, and synthetic recordings."""
import re
import struct

from support import ROOT, run, strict_json, tally
from synthetic import Synthetic, padded, record

SOURCE = ROOT / "tests/workloads/lined.c"
FAULTS = ("-e", "page-faults:u", "-c", 1)
KERNEL, USER = 1, 2


def must(*argv, **options):
    result = run(*argv, **options)
    assert result.status == 0, result.err
    return result.out


def line_of(word):
    lines = SOURCE.read_text().splitlines()
    return 1 + next(n for n, line in enumerate(lines) if f"/* {word} */" in line)


def build(path, *flags, source=SOURCE, compiler="cc"):
    must(compiler, "-O1", "-g", "-Wl,--build-id", *flags, "-o", path, source)
    return path


def build_id(path):
    return re.search(r"Build ID: (\w+)", must("readelf", "-n", path))[1]


def perf_record(folder, *argv, cached=False):
    """perf's cache of binaries is left out, or kept in the folder."""
    must("perf", "--buildid-dir", folder / "cache", "record", "-q", *([] if cached else ["-N"]),
         "-o", folder / "perf.data", *argv)
    return folder / "perf.data"


class Named:
    """A report: the samples in which each function was running, and the notes."""

    def __init__(self, data, *argv, **options):
        result = tally("report", "--format", "json", "-i", data, *argv,
                       env={"HOME": "/nonexistent"}, **options)
        assert result.status == 0, result.err
        doc = strict_json(result.out)
        rows = [row for row in doc["profiles"][0]["functions"] if row["samples"]]
        self.samples = {row["name"]: row["samples"] for row in rows}
        self.files = {row["name"]: row["file"] for row in rows}
        self.notes = "\n".join(doc["notes"])

    def of_lined(self):
        return self.samples.get("outer"), self.samples.get("hidden")


class Made(Synthetic):
    """A recording with any mappings, addresses and feature sections."""

    def __init__(self):
        super().__init__(chains=False)
        self.features = {}

    def maps(self, path, start, size, offset=0, mode=USER):
        pid = 10 if mode == USER else 2**32 - 1
        body = struct.pack("<IIQQQ", pid, pid, start, size, offset) + padded(str(path).encode())
        self.sideband(1, body, pid, pid, None, mode)
        return self

    def kernel(self, start):
        return self.maps("[kernel.kallsyms]_text", start, 1 << 24, start, KERNEL)

    def announces(self, name, start, size):
        body = struct.pack("<QIHH", start, size, 1, 0) + padded(name.encode())
        self.sideband(17, body, 0, 0, None, 0)
        return self

    def hits(self, addr, count=1, mode=USER):
        for _ in range(count):
            body = struct.pack("<QQIIQIIQ", 1, addr, 10, 10, self.when(None), 0, 0, 1)
            self.records.append(record(9, body, mode))
        return self

    def lists(self, path, hex_id, mode=USER):
        body = struct.pack("<i24s", -1, bytes.fromhex(hex_id)) + padded(str(path).encode())
        self.features[2] = self.features.get(2, b"") + record(0, body, mode)
        return self

    def write(self, path):
        data = bytearray(super().write(path).read_bytes())
        data[72:104] = sum(1 << bit for bit in self.features).to_bytes(32, "little")
        sections = [self.features[bit] for bit in sorted(self.features)]
        at = len(data) + 16 * len(sections)
        for section in sections:
            data += struct.pack("<QQ", at, len(section))
            at += len(section)
        path.write_bytes(data + b"".join(sections))
        return path
