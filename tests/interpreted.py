"""Synthetic recordings in which a runtime's frames stand among native ones."""
import collections
import struct

from drawn import (IN_KERNEL, IN_USER, KERNEL_BASE, MS, Recording, encoded, image_key, record,
                   section)

PYTHON, HOTSPOT, V8 = 1, 2, 3
JIT_BASE = 0x7000 << 32

Frame = collections.namedtuple("Frame", "runtime name source line author", defaults=(0, 0))


def py(name, line=0, source="/app/hot.py", author=0):
    return Frame(PYTHON, name, source, line, author)


def java(name, line=0, source="pkg/Hot.java"):
    return Frame(HOTSPOT, name, source, line)


def js(name, line=0, source="/app/hot.js"):
    return Frame(V8, name, source, line)


class Interpreted(Recording):
    """A frame is a Frame, an address, "FILE:NAME", "jit:NAME", "jit:" or a kernel's "sys_NAME"."""

    def __init__(self, comm="app"):
        super().__init__()
        self.functions, self.files = {}, {}
        self.records.append(record(3, struct.pack("<II", 100, 100) + encoded(comm) + b"\0"))
        anonymous = struct.pack("<IIQQQ24xII", 100, 100, JIT_BASE, 1 << 20, 0, 7, 2)
        self.records.append(record(10, anonymous + b"//anon\0", 2))

    def follow(self, runtime, pid=100):
        self.records.append(section(14, struct.pack("<II", runtime, pid)))
        return self

    def runtime_address(self, frame):
        function = frame._replace(line=0)
        if function not in self.functions:
            self.functions[function] = number = len(self.functions) + 1
            head = struct.pack("<IIII", number, frame.runtime, 1, frame.author)
            texts = encoded(frame.name) + b"\0" + encoded(frame.source) + b"\0"
            self.records.append(section(13, head + texts))
        return 1 << 61 | self.functions[function] << 24 | frame.line

    def place_of(self, file):
        """Its address, its key, and the address that its names' offsets count from."""
        if file == "jit":
            return JIT_BASE, (2 << 32) + 100, 0
        if file not in self.files:
            base, build_id = (len(self.files) + 1) << 32, bytes([len(self.files) + 1] * 20)
            self.files[file] = base, image_key(build_id), base
            body = struct.pack("<IIQQQI20sII", 100, 100, base, 1 << 20, 0, 20, build_id, 5, 2)
            self.records.append(record(10, body + f"/no/such/{file}\0".encode(), 0x4002))
        return self.files[file]

    def address_of(self, frame):
        if isinstance(frame, int):
            return frame
        if isinstance(frame, Frame):
            return self.runtime_address(frame)
        if ":" in frame and frame not in self.addresses:
            file, name = frame.split(":", 1)
            base, key, origin = self.place_of(file)
            self.addresses[frame] = start = base + 16 * (len(self.addresses) + 1)
            if name:
                entry = struct.pack("<QQI", key, start - origin, 16) + name.encode() + b"\0"
                self.records.append(section(2, entry))
        return super().address_of(frame)

    def add(self, stack, count=1, cut=False, precise=False):
        """The stack is from the root. The sampled address is that of its last native frame."""
        frames = [self.address_of(frame) for frame in reversed(stack)]
        kernel = [address for address in frames if address >= KERNEL_BASE]
        chain = ([IN_KERNEL] + kernel if kernel else []) + [IN_USER] + frames[len(kernel):]
        ip = next(address for address in frames if address >> 61 != 1)
        misc = (1 if kernel else 2) | (3 if cut else 1) << 8 | precise << 14
        for _ in range(count):
            self.time += MS
            body = struct.pack(f"<QQIIQQQ{len(chain)}Q", 1, ip, 100, 100, self.time, MS,
                               len(chain), *chain)
            self.records.append(record(9, body, misc))
        return self

    def pipe(self):
        """With the section that begins a recording of tally's, and the one that ends it."""
        head, attr, *rest = self.records
        return b"".join([head, attr, section(4, bytes(4)), *rest, section(5, bytes(4))])

    def save(self, path):
        path.write_bytes(self.pipe())
        return path


EVAL = "python3.11:_PyEval_EvalFrameDefault"
PYTHON_START = ["python3.11:_start", "libc.so.6:__libc_start_main", "libc.so.6:",
                "python3.11:Py_RunMain", EVAL]


def python_program(source="/app/hot.py"):
    """100 samples: 60 in Parser.parse's own lines, 30 in an extension below it, 10 in a read."""
    def parse(line):
        return [*PYTHON_START, py("handle", 2, source), py("Parser.parse", line, source)]

    return (Interpreted().follow(PYTHON).add(parse(4), 40)
            .add([*parse(5), "python3.11:PyNumber_Add", "python3.11:"], 20)
            .add([*parse(5), "python3.11:cfunction_call", "ext.so:PyArray_Sum"], 30)
            .add([*PYTHON_START, py("handle", 1, source), "python3.11:_Py_read", "libc.so.6:read",
                  "sys_read"], 10))


def three_languages():
    return (python_program()
            .add(["libjvm.so:call_helper", "jit:", java("pkg.Hot.run", 3), "libjvm.so:allocate"], 5)
            .add(["node:main", "node:Builtins_JSEntry", "jit:JS:*f /a.js:1", js("f", 7)], 5))
