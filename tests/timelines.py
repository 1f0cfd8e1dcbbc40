"""Synthetic --wall recordings, and sums over the JSON of `tally why`."""
import struct

from drawn import HOSTILE, IN_USER, MS, START, Recording, encoded, mapping, record, section
from wall_file import BY_INTERRUPT, BY_TASK, HAS_WAKEUPS, UNSEEN

LOCK = 0x601000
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


class Wall(Recording):
    """Times are in milliseconds from the exec of the first process. A stack is a list, or words."""

    FIELDS = Recording.FIELDS | 0x400  # and raw data
    FLAGS = 1 << 18  # sample_id_all

    def __init__(self, flags=HAS_WAKEUPS, pid=10, comm="app", argv=("app",)):
        self.pid, self.pids = pid, {pid: pid}
        super().__init__("on-cpu", "waiting", "preempted")
        self.records.append(section(8, struct.pack("<II", flags, pid)))
        self.exec(pid, 0, comm, argv)

    def sideband(self, kind, body, misc=0, ms=0):
        trailer = struct.pack("<IIQQ", self.pid, self.pid, at(ms), 1)
        return record(kind, body + bytes(-len(body) % 8) + trailer, misc)

    def put(self, kind, body, misc, ms):
        self.records.append(self.sideband(kind, body, misc, ms))
        return self

    def describe(self, kind, payload):
        self.records.append(section(kind, payload))
        return self

    def name(self, tid, ms, comm, misc=0):
        body = struct.pack("<II", self.pids[tid], tid) + encoded(comm) + b"\0"
        return self.put(3, body, misc, ms)

    def exec(self, pid, ms, comm, argv=()):
        self.name(pid, ms, comm, 0x2000).put(10, mapping(pid), 0x4002, ms)
        words = b"".join(encoded(word) + b"\0" for word in argv)
        return self.describe(10, struct.pack("<QII", at(ms), pid, len(words)) + words)

    def start(self, tid, ms, comm=None, creator=None, is_process=False):
        creator = creator or self.pid
        pid = self.pids[tid] = tid if is_process else self.pids[creator]
        self.put(7, struct.pack("<4IQ", pid, self.pids[creator], tid, creator, at(ms)), 0, ms)
        return self.name(tid, ms, comm) if comm else self

    def exit(self, tid, ms):
        return self.put(4, struct.pack("<4IQ", self.pids[tid], 1, tid, 1, at(ms)), 0, ms)

    def sample(self, event, tid, start, end, stack, details=bytes(20)):
        names = stack.split() if isinstance(stack, str) else stack
        frames = [self.address_of(name) for name in reversed(names)]
        chain = [IN_USER, *frames] if frames else []
        body = struct.pack(f"<QQIIQQQ{len(chain)}QI", event, frames[0] if frames else 0,
                           self.pids[tid], tid, at(end), at(end) - at(start), len(chain), *chain,
                           len(details))
        self.records.append(record(9, body + details, 0x102))
        return self

    def run(self, tid, start, end, stack):
        for ms in range(start, end):
            self.sample(RUNNING, tid, ms, ms + 1, stack)
        return self

    def wait(self, tid, start, end, stack, by=None, queued=0, on=0):
        ending = UNSEEN if by is None else BY_INTERRUPT if by == INTERRUPT else BY_TASK
        waker = by if ending == BY_TASK else 0
        details = struct.pack("<QIII", on, waker, round(queued * MS), ending)
        return self.sample(WAITING, tid, start, end, stack, details)

    def preempt(self, tid, start, end, stack):
        return self.sample(PREEMPTED, tid, start, end, stack)

    def lock(self, name):
        return self.describe(11, struct.pack("<QII", LOCK, self.pid, 0) + encoded(name) + b"\0")

    def gap(self, start, end):
        return self.describe(9, struct.pack("<QQII", at(start), at(end), 1, 0))

    def queued(self, tid, ms, queued_ms):
        return self.describe(12, struct.pack("<QQII", at(ms), round(queued_ms * MS), tid, 0))

    def pipe(self):
        return b"".join(self.records)


def handing_over(**options):
    """Thread 10 runs, waits for 11, stays on the run queue for 2 ms, and runs again."""
    return (Wall(**options).run(10, 0, 10, "main split").start(11, 10).run(11, 10, 40, "main work")
            .wait(10, 12, 42, "main nap", by=11, queued=2).run(10, 42, 50, "main burn")
            .wait(11, 41, 50, "main wall").exit(10, 50).exit(11, 50))


def begun(comm="app", argv=("/bin/app", "--fast")):
    return Wall(pid=100, comm=comm, argv=argv).sample(RUNNING, 100, 0, 0, "main prepare")


def every_state():
    """The path: prepare 200 ms, the helper's flush 400, runnable 100, a sleep 200, and 100 lost."""
    return (begun().lock("table_lock").run(100, 0, 200, "main prepare")
            .start(101, 200, "helper").run(101, 200, 600, "serve flush")
            .wait(100, 200, 700, "main bump __pthread_mutex_lock", by=101, queued=100, on=LOCK)
            .wait(101, 600, 1000, "serve rest __usleep", by=INTERRUPT)
            .wait(100, 700, 900, "main nap __usleep", by=INTERRUPT).gap(900, 1000).exit(100, 1000))


def rally(turns):
    """Two threads take turns: 3 us of the first, then 1 us of the second, which started it."""
    recording = begun().start(101, 0, "echo")
    for turn in range(turns):
        ms = turn * 0.004
        recording.wait(101, ms, ms + 0.003, "echo __read", by=100)
        recording.wait(100, ms + 0.003, ms + 0.004, "main __read", by=101)
    return recording.exit(100, turns * 0.004)


def crowd(count):
    """Threads that sleep throughout, and two that run. The first thread waits for the last."""
    recording = begun()
    for tid in range(101, 101 + count):
        recording.start(tid, 0, f"idle{tid}").wait(tid, 0, 100, "serve __usleep", by=INTERRUPT)
    recording.start(8000, 0, "bystander").run(8000, 0, 100, "serve spin")
    recording.start(9000, 0, "worker").run(9000, 0, 100, "serve work")
    return recording.wait(100, 0, 100, "main __pthread_join", by=9000).exit(100, 100)


def hostile():
    """Each name runs for 10 ms in the second thread, which the first waits for."""
    name = b"<i>\xff</script>"
    end = 10 * len(HOSTILE)
    recording = begun(name, list(HOSTILE)).lock(b"</pre>\x1b\"").start(101, 0, name)
    for number, function in enumerate(HOSTILE):
        recording.run(101, 10 * number, 10 * number + 10, [function])
    recording.wait(100, 0, end, "main __pthread_mutex_lock", by=101, on=LOCK)
    return recording.exit(100, end)


def build():
    """Two compilers, one after the other, with long command lines."""
    recording = begun("make", ["make", "-j2"])
    for pid, source, start, end in (201, "lex.c", 0, 30), (202, "parse.c", 31, 100):
        argv = ["/usr/lib/cc1", *["-DSOMETHING_LONG"] * 5, f"src/{source}"]
        recording.start(pid, start, is_process=True).exec(pid, start + 0.5, "cc1", argv)
        recording.run(pid, start, end, "main compile").exit(pid, end)
        recording.wait(100, start, end, "main __wait4", by=pid)
    return recording.exit(100, 100)


def tangle(rng):
    """Records at random: wakers that are asleep or gone, ids that are used again, and gaps."""
    recording, ms = Wall(flags=rng.choice([0, HAS_WAKEUPS])), 0
    calls = ["", "work", "sleep", "wait4", "pthread_join", "pthread_mutex_lock", "read"]
    for _ in range(rng.randrange(10, 300)):
        ms += rng.choice([0, 0.001, 0.1, 1, 30])
        tid, other = (rng.choice(list(recording.pids)) for _ in range(2))
        start, stack = max(ms - rng.choice([0.01, 2, 200]), 0), rng.choice(calls)
        step = rng.randrange(20)
        if step < 3:
            recording.start(rng.randrange(11, 30), ms, creator=tid, is_process=not step)
        elif step < 5:
            recording.exit(tid, ms)
        elif step == 5:
            recording.exec(recording.pids[tid], ms, "next")
        elif step == 6:
            recording.gap(start, start + 1).queued(tid, ms, rng.random() * ms)
        elif step < 10:
            recording.sample(rng.choice([RUNNING, PREEMPTED]), tid, start, ms, stack)
        else:
            recording.wait(tid, start, ms, stack, rng.choice([None, INTERRUPT, other, other]),
                           rng.choice([0, 0.5]), rng.choice([0, LOCK]))
    return recording
