"""Synthetic --wall recordings with wakers, for the page and the trace of `tally why`."""
import struct

from drawn import HOSTILE, IN_USER, MS, START, Recording, encoded, record, section

BY_TASK, BY_INTERRUPT = 2, 3
LOCK = 0x601000


class Waits(Recording):
    """The command is process 100. Times are milliseconds from its start."""

    FIELDS = Recording.FIELDS | 0x400  # and raw data
    FLAGS = 1 << 18  # sample_id_all

    def __init__(self, name="app", argv=("/bin/app", "--fast")):
        super().__init__("on-cpu", "waiting", "preempted")
        self.timed = []
        self.pids = {100: 100}
        self.records += [section(8, struct.pack("<II", 1, 100)), self.comm(100, name)]
        self.arguments(100, argv)

    def sideband(self, kind, body, misc=0, time=0):
        trailer = struct.pack("<IIQQ", 100, 100, START + round(time * MS), 1)
        return record(kind, body + bytes(-len(body) % 8) + trailer, misc)

    def comm(self, tid, name, time=0):
        body = struct.pack("<II", self.pids[tid], tid) + encoded(name) + b"\0"
        return self.sideband(3, body, time=time)

    def arguments(self, pid, argv, time=0):
        """With a time, they are of an exec then."""
        if time:
            body = struct.pack("<II", pid, pid) + encoded(argv[0]).split(b"/")[-1] + b"\0"
            self.timed.append((time, self.sideband(3, body, 0x2000, time)))
        when = START + round(time * MS) if time else 0
        words = b"".join(encoded(word) + b"\0" for word in argv)
        self.records.append(section(10, struct.pack("<QII", when, pid, len(words)) + words))

    def lock(self, name):
        self.records.append(section(11, struct.pack("<QII", LOCK, 100, 0) + encoded(name) + b"\0"))
        return self

    def task(self, kind, tid, time):
        body = struct.pack("<IIIIQ", self.pids[tid], 100, tid, 100, START + round(time * MS))
        self.timed.append((time, self.sideband(kind, body, time=time)))
        return self

    def start(self, tid, name, time, pid=100):
        self.pids[tid] = pid
        self.task(7, tid, time).timed.append((time, self.comm(tid, name, time)))
        return self

    def exit(self, tid, time):
        return self.task(4, tid, time)

    def sample(self, event, tid, stack, start, end, details=bytes(20)):
        names = stack.split() if isinstance(stack, str) else stack
        chain = [IN_USER] + [self.address_of(name) for name in reversed(names)]
        start, time = round(start * MS), round(end * MS)
        body = struct.pack(f"<QQIIQQQ{len(chain)}QI", event, chain[1], self.pids[tid], tid,
                           START + time, time - start, len(chain), *chain, len(details))
        self.timed.append((end, record(9, body + details, 0x102)))
        return self

    def run(self, tid, stack, start, end):
        for time in range(start, end):
            self.sample(1, tid, stack, time, time + 1)
        return self

    def wait(self, tid, stack, start, end, waker=None, queued=0, on=0):
        details = struct.pack("<QIII", on, waker or 0, round(queued * MS),
                              BY_TASK if waker else BY_INTERRUPT)
        return self.sample(2, tid, stack, start, end, details)

    def gap(self, start, end):
        self.records.append(section(9, struct.pack("<QQII", START + start * MS, START + end * MS,
                                                   1, 0)))
        return self

    def save(self, path):
        self.records += [data for _, data in sorted(self.timed, key=lambda entry: entry[0])]
        self.timed = []
        return super().save(path)


def begun(**options):
    """The first sample fixes the start."""
    return Waits(**options).sample(1, 100, "main prepare", 0, 0)


def handover():
    """The path: prepare 200 ms, the helper's flush 400, runnable 100, a sleep 200, and 100 lost."""
    return (begun().lock("table_lock").run(100, "main prepare", 0, 200)
            .start(101, "helper", 200).run(101, "serve flush", 200, 600)
            .wait(100, "main bump __pthread_mutex_lock", 200, 700, waker=101, queued=100, on=LOCK)
            .wait(101, "serve rest __usleep", 600, 1000)
            .wait(100, "main nap __usleep", 700, 900).gap(900, 1000).exit(100, 1000))


def rally(turns):
    """Two threads take turns: 3 us of the first, then 1 us of the second, which started it."""
    recording = begun().start(101, "echo", 0)
    for turn in range(turns):
        time = turn * 0.004
        recording.wait(101, "echo __read", time, time + 0.003, waker=100)
        recording.wait(100, "main __read", time + 0.003, time + 0.004, waker=101)
    return recording.exit(100, turns * 0.004)


def crowd(count):
    """Threads that sleep throughout, and two that run. The first thread waits for the last."""
    recording = begun()
    for tid in range(101, 101 + count):
        recording.start(tid, f"idle{tid}", 0).wait(tid, "serve __usleep", 0, 100)
    recording.start(8000, "bystander", 0).run(8000, "serve spin", 0, 100)
    recording.start(9000, "worker", 0).run(9000, "serve work", 0, 100)
    return recording.wait(100, "main __pthread_join", 0, 100, waker=9000).exit(100, 100)


def hostile():
    """Each name runs for 10 ms in the second thread, which the first waits for."""
    name = b"<i>\xff</script>"
    end = 10 * len(HOSTILE)
    recording = begun(name=name, argv=list(HOSTILE)).lock(b"</pre>\x1b\"").start(101, name, 0)
    for number, function in enumerate(HOSTILE):
        recording.run(101, [function], 10 * number, 10 * number + 10)
    recording.wait(100, "main __pthread_mutex_lock", 0, end, waker=101, on=LOCK)
    return recording.exit(100, end)


def build():
    """Two compilers, one after the other, with long command lines."""
    recording = begun(name="make", argv=["make", "-j2"])
    for pid, source, start, end in (201, "lex.c", 0, 30), (202, "parse.c", 31, 100):
        recording.start(pid, "cc1", start, pid).run(pid, "main compile", start, end).exit(pid, end)
        argv = ["/usr/lib/cc1", *["-DSOMETHING_LONG"] * 5, f"src/{source}"]
        recording.arguments(pid, argv, start + 0.5)
        recording.wait(100, "main __wait4", start, end, waker=pid)
    return recording.exit(100, 100)
