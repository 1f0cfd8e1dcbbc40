"""Synthetic --wall recordings, and sums over the JSON of `tally why`."""
import struct

from synthetic import START, USER_CONTEXT, Synthetic, address, padded, record
from wall_file import BY_INTERRUPT, BY_TASK, HAS_WAKEUPS, UNSEEN

MS = 1_000_000
RAW = 1 << 10
RUNNING, WAITING, PREEMPTED = 1, 2, 3  # the events' ids, and also their roles
INTERRUPT = "interrupt"


def ms_on_path(doc, function=None, state=None, comm=None):
    return sum(row["ns"] for row in doc["path"]
               if function in (None, *row["stack"]) and state in (None, row["state"])
               and comm in (None, row["comm"])) / MS


def waits_in(doc, function):
    return [site for site in doc["waits"] if function in site["stack"]]


def blamed_ms(site, function=None, cause="thread"):
    return sum(row["ns"] for row in site["blame"]
               if function in (None, *row["stack"]) and row["cause"] == cause) / MS


def check_sums(doc):
    assert sum(row["ns"] for row in doc["path"]) == doc["elapsed_ns"]
    assert sum(process["path_ns"] for process in doc["processes"]) == doc["elapsed_ns"]
    for site in doc["waits"]:
        assert sum(row["ns"] for row in site["blame"]) == site["total_ns"]
    assert sum(site["total_ns"] for site in doc["waits"]) >= sum(
        thread["blocked_ns"] for thread in doc["threads"])
    return doc


def at(ms):
    return START + round(ms * MS)


class Wall(Synthetic):
    """Times are in milliseconds from the exec of the command, which is process 10."""

    def __init__(self, flags=HAS_WAKEUPS, command=10, comm=b"app", argv=b"app\0"):
        super().__init__(events=("cpu-clock", "task-clock", "page-faults"))
        self.pids = {10: 10}
        for role in (RUNNING, WAITING, PREEMPTED):
            self.section(1, struct.pack("<I", role), event=role)
        self.section(8, struct.pack("<II", flags, command))
        self.exec(10, 0, comm, argv)

    def attr(self, name):
        attr = bytearray(super().attr(name))
        struct.pack_into("<QQ", attr, 16, MS, self.kind | (RAW if name == "task-clock" else 0))
        return bytes(attr)

    def section(self, kind, payload, event=1):
        return self.raw(78, b"tally\0\0\0" + struct.pack("<QII", event, kind, 1) + padded(payload))

    def exec(self, pid, ms, comm, argv=None):
        self.sideband(3, struct.pack("<II", pid, pid) + padded(comm), pid, pid, at(ms), 1 << 13)
        self.map(pid, time=at(ms))
        if argv:
            self.section(10, struct.pack("<QII", at(ms), pid, len(argv)) + argv)
        return self

    def start(self, tid, ms, creator=10, is_process=False):
        pid = self.pids[tid] = tid if is_process else self.pids[creator]
        body = struct.pack("<4IQ", pid, self.pids[creator], tid, creator, at(ms))
        self.sideband(7, body, pid, tid, at(ms))
        return self

    def exit(self, tid, ms):
        pid = self.pids[tid]
        self.sideband(4, struct.pack("<4IQ", pid, 1, tid, 1, at(ms)), pid, tid, at(ms))
        return self

    def sample(self, event, tid, start, end, stack, raw=b""):
        chain = [USER_CONTEXT, *reversed(list(map(address, stack.split(";"))))]
        body = struct.pack(f"<QQIIQIIQ{len(chain) + 1}Q", event, chain[1], self.pids[tid], tid,
                           at(end), 0, 0, at(end) - at(start), len(chain), *chain)
        self.records.append(record(9, body + raw, 2))
        return self

    def run(self, tid, start, end, stack):
        for ms in range(start, end):
            self.sample(RUNNING, tid, ms, ms + 1, stack)
        return self

    def wait(self, tid, start, end, stack, by=None, queued=0, on=0):
        ending = UNSEEN if by is None else BY_INTERRUPT if by == INTERRUPT else BY_TASK
        raw = struct.pack("<IQIII", 20, on, by if ending == BY_TASK else 0, round(queued * MS), ending)
        return self.sample(WAITING, tid, start, end, stack, raw)

    def preempt(self, tid, start, end, stack):
        return self.sample(PREEMPTED, tid, start, end, stack)

    def gap(self, start, end):
        return self.section(9, struct.pack("<QQII", at(start), at(end), 1, 0))

    def queued(self, tid, ms, queued_ms):
        return self.section(12, struct.pack("<QQII", at(ms), round(queued_ms * MS), tid, 0))


def handing_over(**options):
    """Thread 10 runs, waits for 11, stays on the run queue for 2 ms, and runs again."""
    return (Wall(**options).run(10, 0, 10, "main;split").start(11, 10).run(11, 10, 40, "main;work")
            .wait(10, 12, 42, "main;nap", by=11, queued=2).run(10, 42, 50, "main;burn")
            .wait(11, 41, 50, "main;wall").exit(10, 50).exit(11, 50))
