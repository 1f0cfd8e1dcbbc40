"""Synthetic recordings with stored names and exact figures, for flame graphs and exports."""
import struct

MS = 1000000
START = 5000 * MS
BUILD_ID = bytes(range(20))
USER_BASE, KERNEL_BASE = 0x400000, 0xffffffff81000000
IN_USER, IN_KERNEL = 2**64 - 512, 2**64 - 128
EVENTS = {"cpu-clock": (0, 0), "page-faults": (2, 0),
          "on-cpu": (0, 1), "waiting": (9, 2), "preempted": (9, 3)}

# Each name with how it must be shown.
HOSTILE = {
    b"</script><script>document.title='run'</script>":
        "</script><script>document.title='run'</script>",
    b"<!--<script>": "<!--<script>",
    b"<img src=x onerror=\"document.title='run'\">": "<img src=x onerror=\"document.title='run'\">",
    b"]]></title>&amp;'\"\\": "]]></title>&amp;'\"\\",
    b"bell\x07\x1b[2Jline\n": "bell\\x07\\x1b[2Jline\\n",
    b"bad\xff\xc0\xed\xa0\x80": "bad\\xff\\xc0\\xed\\xa0\\x80",
    "apart\u2028\u202e".encode(): "apart\\xe2\\x80\\xa8\\xe2\\x80\\xae",
    "名前 @PROFILE@ %s".encode(): "名前 @PROFILE@ %s",
}


def record(kind, body, misc=0):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def section(kind, payload, event=1):
    return record(78, struct.pack("<QQII", 0x796c6c6174, event, kind, 1) + payload)


def encoded(name):
    return name if isinstance(name, bytes) else name.encode()


def image_key(build_id):
    key = 0xcbf29ce484222325
    for byte in build_id:
        key = (key ^ byte) * 0x100000001b3 % 2**64
    return key


def mapping(pid, program="app"):
    body = struct.pack("<IIQQQI20sII", pid, pid, USER_BASE, 1 << 28, 0, 20, BUILD_ID, 5, 2)
    return body + b"/no/such/" + encoded(program) + b"\0"


class Recording:
    """One process, in perf.data's pipe form. Names in `kernel`, and sys_*, are the kernel's."""

    # The sample's identifier, address, thread, time, period and call chain.
    FIELDS = 0x10127
    FLAGS = 0
    pid = 100

    def __init__(self, *events, program="app", kernel=()):
        self.kernel = kernel
        self.events = events or ("cpu-clock",)
        self.time = START
        self.addresses = {}
        self.threads = set()
        self.records = [b"PERFILE2" + struct.pack("<Q", 16)]
        for number, name in enumerate(self.events, 1):
            config, role = EVENTS[name]
            attr = struct.pack("<IIQQQQQ", 1, 128, config, MS, self.FIELDS, 0, self.FLAGS)
            attr = attr.ljust(128, b"\0")
            self.records.append(record(64, attr + struct.pack("<Q", number)))
        for number, name in enumerate(self.events, 1):
            self.records.append(record(78, struct.pack("<QQ", 2, number) + name.encode() + b"\0"))
            self.records.append(section(1, struct.pack("<I", EVENTS[name][1]), number))
        self.records.append(self.sideband(10, mapping(self.pid, program), 0x4002))

    def sideband(self, kind, body, misc=0):
        return record(kind, body, misc)

    def note(self, text):
        self.records.append(section(3, encoded(text) + b"\0"))
        return self

    def address_of(self, name):
        if name not in self.addresses:
            offset = 16 * (len(self.addresses) + 1)
            in_kernel = encoded(name).startswith(b"sys_") or name in self.kernel
            self.addresses[name] = (KERNEL_BASE if in_kernel else USER_BASE) + offset + 8
            place = (3 << 32, KERNEL_BASE + offset) if in_kernel else (image_key(BUILD_ID), offset)
            self.records.append(section(2, struct.pack("<QQI", *place, 16) + encoded(name) + b"\0"))
        return self.addresses[name]

    def add(self, stack, count=1, thread=("app", 100), event=None, period=MS, cut=False):
        """Adds samples one after the other. The stack is a list, or words, from the root."""
        name, tid = thread
        if thread not in self.threads:
            self.threads.add(thread)
            self.records.append(record(3, struct.pack("<II", 100, tid) + encoded(name) + b"\0"))
        names = stack.split() if isinstance(stack, str) else stack
        frames = [self.address_of(name) for name in reversed(names)]
        kernel = [address for address in frames if address >= KERNEL_BASE]
        chain = ([IN_KERNEL] + kernel if kernel else []) + [IN_USER] + frames[len(kernel):]
        number = self.events.index(event or self.events[0]) + 1
        misc = (1 if kernel else 2) | (3 if cut else 1) << 8
        for _ in range(count):
            self.time += period
            body = struct.pack(f"<QQIIQQQ{len(chain)}Q", number, frames[0], 100, tid, self.time,
                               period, len(chain), *chain)
            self.records.append(record(9, body, misc))
        return self

    def save(self, path):
        path.write_bytes(b"".join(self.records))
        return path


def phases():
    """1,000 samples of 1 ms: 50% parse, then 30% solve, and last 20% in a second thread."""
    return (Recording("cpu-clock", "page-faults")
            .add("main parse copy", 400).add("main parse", 100)
            .add("main solve solve solve copy", 200).add("main solve sys_read", 100)
            .add("start store", 200, thread=("writer", 101))
            .add("main parse grow", 4, event="page-faults", period=25))


def wall():
    """200 ms on the CPU, half with a cut stack; 600 ms asleep in one piece; 200 ms preempted."""
    return (Recording("on-cpu", "waiting", "preempted")
            .add("main work", 100).add("deep", 100, cut=True)
            .add("main nap sys_sleep", event="waiting", period=600 * MS)
            .add("main work", event="preempted", period=200 * MS))


def hostile():
    recording = Recording(program="<b>&file").note(b"</li><script>note()</script>\x01")
    for name in HOSTILE:
        recording.add([name], 50, thread=(b"<i>\xff</script>", 100))
    return recording
