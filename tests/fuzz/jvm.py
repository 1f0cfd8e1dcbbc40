"""A made-up JVM's memory, as hotspot.c lays it out, with three methods on its stack."""
import collections
import re
import struct

from support import ROOT

BASE, STACK = 0x10000, 256
WANTED = re.findall(r'WANT\((\w+), "(.+?)", "(.*?)"(?:, IN_(\w+))?\)',
                    (ROOT / "src/stacks/hotspot/vmstructs.c").read_text())
SIZES = {"JVMFlag": 16, "HeapBlock": 16, "nmethod": 192, "ConstMethod": 64, "ConstantPool": 16}


class Jvm:
    """Each field that the reader wants has a word of its own."""

    def __init__(self, version):
        self.memory, self.layout, self.version = bytearray(512), {}, version
        self.wanted = [entry[:3] for entry in WANTED
                       if entry[3] != ("OLDER" if version > 22 else "NEWER")]
        used = collections.Counter()
        for member, kind, field in self.wanted:
            kind = re.sub("CodeBlob|CompiledMethod", "nmethod", kind).split("Array")[0]
            if member.endswith("_at"):
                self.layout[member] = self.add(bytes(8))
            elif not field:
                self.layout[member] = SIZES[kind]
            elif member not in self.layout:
                self.layout[member] = used[kind]
                used[kind] += 16 if kind == "CodeHeap" else 8
        self.layout.update(symbol_length=4, symbol_body=6)

    def add(self, data):
        self.memory += data.ljust(-len(data) // 8 * -8, b"\0")
        return BASE + len(self.memory) + len(data) // -8 * 8

    def put(self, address, *values):
        struct.pack_into(f"<{len(values)}Q", self.memory, address - BASE, *values)

    def fill(self, address, **fields):
        for member, value in fields.items():
            self.put(address + self.layout[member], value)
        return address

    def make(self, size, **fields):
        return self.fill(self.add(bytes(size)), **fields)

    def words(self, *values):
        return self.add(struct.pack(f"<{len(values)}Q", *values))

    def text(self, text):
        return self.add(text.encode() + b"\0")

    def symbol(self, text):
        return self.add(struct.pack("<IH", 1, len(text)) + text.encode())

    def numbers(self, *values):
        return bytes(value + (self.version >= 20) for value in values)

    def method(self, name):
        holder = self.make(8, class_name=self.symbol("pkg/Hot"))
        names = self.symbol(name), self.symbol("Hot.java")
        pool = self.make(16, holder=holder, source_index=1)
        self.words(*names)
        constant = self.make(64, constants=pool, const_size=10, const_flags=1, code_size=4)
        self.add(bytes(4) + b"\xff" + self.numbers(0, 40) + b"\x11\0")
        return self.make(8, const_method=constant)

    def compiled(self, inner, outer):
        """Returns its block, and an address that a call in it returns to."""
        start = self.add(bytes(16 + 192)) + 16
        code = self.add(b"\x90" * 11 + b"\xe8\0\0\0\0")
        metadata = self.words(outer, inner)
        scopes = b"\xff" + self.numbers(0, 1, 1, 1, 2, 3)
        pcs = struct.pack("<4I", 16, 4, 0, 0)
        tables = self.add(pcs + scopes if self.version > 22 else scopes + b"\0" + pcs)
        self.fill(start, blob_size=tables + 24 - start, header_size=192, frame_size=4, method=outer)
        if self.version > 22:
            self.fill(start, code_offset=192, immutable=tables, scopes_offset=16, immutable_size=24,
                      mutable=metadata, mutable_size=16)
        else:
            self.fill(start, code_begin=code, metadata_offset=metadata - start, scopes_begin=tables,
                      pcs_offset=tables + 8 - start, pcs_end=tables + 24 - start)
        return start - 16, code + 16

    def describe(self):
        texts = {text: self.text(text) for text in sorted({text for entry in self.wanted
                                                           for text in entry[1:]})}
        rows = [(texts[kind], texts[field], self.layout[member])
                for member, kind, field in self.wanted]
        for table, is_type in enumerate((False, True)):
            entries = self.words(*(word for row in rows if (row[1] == texts[""]) == is_type
                                   for word in row), 0)
            self.put(BASE + 64 * table, entries, 24, 0, 8, 0, 16, 16, 16)


def jvm_memory(version):
    jvm = Jvm(version)
    inner, outer, main = map(jvm.method, ("inner", "outer", "main"))
    interpreter = jvm.make(32, codelet_size=32, codelet_description=jvm.text("invoke"))
    block, returns = jvm.compiled(inner, outer)
    # The heap's segments are of one word, and the interpreter's code lies in it.
    segments = jvm.add(b"\xff" * ((block - interpreter) // 8) + bytes(range(34)))
    heap = jvm.words(interpreter, segments, segments, 0, 3)
    flag = jvm.make(32, flag_name=jvm.text("DebugNonSafepoints"), flag_value=jvm.words(1))
    jvm.fill(0, version_at=version, flags_at=flag, flag_count_at=2,
             heaps_at=jvm.make(16, array_length=1, array_data=jvm.words(heap)),
             interpreter_at=jvm.make(24, queue_buffer=interpreter, queue_end=32, queue_limit=32),
             java_heap_at=jvm.make(8, collections=1), newest_loader_at=jvm.words(inner))
    jvm.describe()
    frame = BASE + STACK + 128
    jvm.put(BASE + 128, returns, 0, returns - 8, 0)
    jvm.put(BASE + STACK + 16, frame, interpreter + 24)
    jvm.put(frame - 24, main, 0, frame + 16)
    return bytes(jvm.memory)
