"""Reads what `record --wall` stores about waits, independently of tally's own reader."""
import collections
import pathlib
import struct

UNSEEN, GOES_ON, BY_TASK, BY_INTERRUPT = range(4)
HAS_WAKEUPS, HAS_EVERY_TASK = 1, 2
WAITING, PREEMPTED = 2, 3  # the ids of the events
SAMPLE_CPU, SAMPLE_CHAIN = 1 << 7, 1 << 5

Wait = collections.namedtuple("Wait", "pid tid start end chain argument waker queued ending",
                              defaults=[None] * 4)


class WallFile:
    def __init__(self, path):
        data = pathlib.Path(path).read_bytes()
        attr_size, attrs, attrs_size, at, size = struct.unpack_from("<5Q", data, 16)
        self.event_count = attrs_size // attr_size
        self.sample_type, = struct.unpack_from("<Q", data, attrs + 24)
        self.waits, self.preemptions, self.gaps = [], [], []
        self.arguments, self.objects, self.names, self.forks = [], [], {}, {}
        self.queued = collections.defaultdict(list)
        self.flags = self.command = None
        self.lost = 0
        end = at + size
        while at < end:
            kind, _, size = struct.unpack_from("<IHH", data, at)
            body = data[at + 8:at + size]
            at += size
            if kind == 2:
                self.lost += struct.unpack_from("<Q", body, 8)[0]
            elif kind == 3:
                self.names[struct.unpack_from("<I", body, 4)[0]] = body[8:].split(b"\0")[0].decode()
            elif kind == 7:
                tid, _, time = struct.unpack_from("<IIQ", body, 8)
                self.forks[tid] = time
            elif kind == 9:
                self.take_sample(body)
            elif kind == 78 and body.startswith(b"tally"):
                self.take_section(struct.unpack_from("<I", body, 16)[0], body[24:])

    def take_sample(self, body):
        assert self.flags is not None
        event, _, pid, tid, time = struct.unpack_from("<QQIIQ", body)
        at = 40 if self.sample_type & SAMPLE_CPU else 32
        period, = struct.unpack_from("<Q", body, at)
        at += 8
        chain = ()
        if self.sample_type & SAMPLE_CHAIN:
            count, = struct.unpack_from("<Q", body, at)
            chain = struct.unpack_from(f"<{count}Q", body, at + 8)
            at += 8 + 8 * count
        if event == WAITING:
            details = struct.unpack_from("<QIII", body, at + 4)
            self.waits.append(Wait(pid, tid, time - period, time, chain, *details))
        elif event == PREEMPTED:
            self.preemptions.append(Wait(pid, tid, time - period, time, chain))

    def take_section(self, kind, body):
        if kind == 8:
            self.flags, self.command = struct.unpack_from("<II", body)
        elif kind == 9:
            self.gaps.append(struct.unpack_from("<QQI", body))
        elif kind == 10:
            time, pid, size = struct.unpack_from("<QII", body)
            assert body[16 + size - 1] == 0
            self.arguments.append((pid, time, body[16:16 + size - 1].decode().split("\0")))
        elif kind == 11:
            address, pid = struct.unpack_from("<QI", body)
            self.objects.append((pid, address, body[16:].split(b"\0")[0].decode()))
        elif kind == 12:
            for time, queued, tid, _ in struct.iter_unpack("<QQII", body):
                self.queued[tid].append((time, queued))

    def tid(self, name):
        tid, = (tid for tid, known in self.names.items() if known == name)
        return tid

    def waits_of(self, name):
        tid = self.tid(name)
        return [wait for wait in self.waits if wait.tid == tid]
