"""Synthetic perf.data files whose samples fall in the functions of a real program."""
import functools
import os
import struct

from support import program, run

PROGRAM = program("tests/profiled")
BASE = 0x550000000000
START = 100_000_000_000
IP, TID, TIME, READ, CHAIN, CPU, PERIOD, IDENTIFIER = 1, 2, 4, 16, 32, 128, 256, 1 << 16
USER_CONTEXT = 2**64 - 512
SOFTWARE = {"cpu-clock": 0, "task-clock": 1, "page-faults": 2}


@functools.lru_cache(maxsize=None)
def address(name):
    """An address one byte into the function, so that it also works as a return address."""
    symbols = {line.split()[-1]: line.split()[0] for line in run("nm", PROGRAM).out.splitlines()}
    return BASE + int(symbols[name], 16) + 1


def padded(text):
    return text + b"\0" * (8 - len(text) % 8)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class Synthetic:
    """Records are written in the order of the calls, each 1 ms after the last unless told."""

    def __init__(self, events=("cpu-clock",), chains=True, group=False, attr_size=128):
        self.events, self.attr_size, self.group = events, attr_size, group
        self.kind = (IDENTIFIER | IP | TID | TIME | CPU | PERIOD | (CHAIN if chains else 0)
                     | (READ if group else 0))
        self.records, self.time = [], START

    def when(self, time):
        self.time = self.time + 1_000_000 if time is None else time
        return self.time

    def sideband(self, kind, body, pid, tid, time, misc=2):
        trailer = struct.pack("<IIQIIQ", pid, tid, self.when(time), 0, 0, 1)
        self.records.append(record(kind, body + trailer, misc))

    def name(self, comm, pid, tid=None, time=None):
        self.sideband(3, struct.pack("<II", pid, tid or pid) + padded(comm), pid, tid or pid, time)
        return self

    def map(self, pid, path=PROGRAM, time=None, start=BASE):
        inode = os.stat(path).st_ino if os.path.exists(path) else 0
        body = struct.pack("<IIQQQ8xQ8xII", pid, pid, start, 1 << 20, 0, inode, 5, 2)
        self.sideband(10, body + padded(str(path).encode()), pid, pid, time)
        return self

    def fork(self, pid, parent):
        self.sideband(7, struct.pack("<4IQ", pid, parent, pid, parent, self.time), pid, pid, None)
        return self

    def process(self, comm=b"app", pid=10):
        return self.name(comm, pid).map(pid)

    def samples(self, stack, count=1, period=1000, pid=10, tid=None, cpu=0, event=0, time=None,
                counts=()):
        """`stack` is such as "main;split;work", or a list of addresses in that order."""
        addresses = list(map(address, stack.split(";"))) if isinstance(stack, str) else stack
        chain = [USER_CONTEXT, *reversed(addresses)]
        for _ in range(count):
            body = struct.pack("<QQIIQIIQ", event + 1, chain[1], pid, tid or pid, self.when(time),
                               cpu, 0, period)
            if self.group:
                pairs = [word for index, value in enumerate(counts) for word in (value, index + 1)]
                body += struct.pack(f"<{len(pairs) + 1}Q", len(counts), *pairs)
            if self.kind & CHAIN:
                body += struct.pack(f"<{len(chain) + 1}Q", len(chain), *chain)
            self.records.append(record(9, body, 2))
        return self

    def note(self, text):
        """Adds a note record, which also marks the file as written by tally."""
        return self.raw(78, b"tally\0\0\0" + struct.pack("<QII", 1, 3, 1) + padded(text.encode()))

    def raw(self, kind, body=b""):
        self.records.append(record(kind, body))
        return self

    def attr(self, name):
        sample_id_all, exclude_guest, id_and_group = 1 << 18, 1 << 20, 12
        return struct.pack("<IIQQQQQ", 1, self.attr_size, SOFTWARE[name], 1000, self.kind,
                           id_and_group if self.group else 0,
                           sample_id_all | exclude_guest).ljust(self.attr_size, b"\0")

    def pipe(self):
        attrs = [record(64, self.attr(name) + struct.pack("<Q", index + 1))
                 for index, name in enumerate(self.events)]
        return b"PERFILE2" + struct.pack("<Q", 16) + b"".join(attrs + self.records)

    def file(self):
        ids = b"".join(struct.pack("<Q", index + 1) for index in range(len(self.events)))
        attrs = b"".join(self.attr(name) + struct.pack("<QQ", 104 + 8 * index, 8)
                         for index, name in enumerate(self.events))
        data, at = b"".join(self.records), 104 + len(ids)
        header = struct.pack("<8s8Q32x", b"PERFILE2", 104, self.attr_size + 16, at, len(attrs),
                             at + len(attrs), len(data), 0, 0)
        return header + ids + attrs + data

    def write(self, path):
        path.write_bytes(self.file())
        return path


ADDR, BRANCHES, WEIGHT, DATA_SRC, PHYS_ADDR = 8, 1 << 11, 1 << 14, 1 << 15, 1 << 19
MISPREDICTED, PREDICTED = 1, 2
# Values of perf_mem_data_src: the operation, the level with its hit bit, and the snoop.
LOAD_L1, STORE_L1 = 2 | 0x0a << 5 | 2 << 19, 4 | 0x0a << 5 | 1 << 19
LOAD_HITM = 2 | 0x42 << 5 | 0x10 << 19
LOAD_REMOTE_RAM = 2 | 2 << 5 | 13 << 33 | 1 << 37


class Detailed(Synthetic):
    """Samples of a hardware event, with branch stacks and the details of an access."""

    def __init__(self):
        super().__init__(chains=False)
        self.kind |= ADDR | BRANCHES | WEIGHT | DATA_SRC | PHYS_ADDR

    def attr(self, name):
        return struct.pack("<I", 0) + super().attr(name)[4:]

    def map_data(self, pid, path, start, size=1 << 20, offset=0, shared_inode=0):
        body = struct.pack("<IIQQQ8xQ8xII", pid, pid, start, size, offset, shared_inode, 3,
                           1 if shared_inode else 2)
        self.sideband(10, body + padded(path.encode()), pid, pid, None, misc=2 | 1 << 13)
        return self

    def sample(self, function, data=0, source=0, weight=0, branches=(), count=1, pid=10, tid=None):
        """A branch is (from, to, flags, cycles)."""
        words = [word for start, end, flags, cycles in branches
                 for word in (start, end, flags | cycles << 4)]
        for _ in range(count):
            body = struct.pack("<QQIIQQIIQ", 1, address(function), pid, tid or pid,
                               self.when(None), data, 0, 0, 1000)
            body += struct.pack(f"<{len(words) + 4}Q", len(branches), *words, weight, source,
                                data & 0xfffff)
            self.records.append(record(9, body, 2))
        return self
