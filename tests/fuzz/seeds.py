"""The corpus that fuzzing starts from and the tests replay. usage: seeds.py FOLDER"""
import json
import pathlib
import random
import re
import struct
import sys
import tempfile

from interpreted import three_languages
from jvm import jvm_memory
from naming import build, must
from support import ROOT
from synthetic import BASE, LOAD_HITM, USER_CONTEXT, Detailed, Synthetic, padded, record
from timelines import LOCK, Wall, tangle

ODD = b"</script>\x1b[2J\xc2\x9b\xff;\"'\n"
KERNEL, KERNEL_CONTEXT, STACK = 0xffffffff81000000, 2**64 - 128, 0x7ffc00000000
CODE = 0x1000  # of the program in program.h, whose functions have 32 bytes each


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def sized(data, size="<I"):
    return struct.pack(size, len(data)) + data


def plain():
    made = Synthetic(("cpu-clock", "page-faults")).process().name(ODD, 10, 11)
    made.samples("main;split;work", 3).raw(68).samples("main;half", 2, tid=11, event=1, cpu=1)
    made.fork(12, 10).sideband(2, words(1, 41), 10, 10, None)
    return made.samples("main;work", pid=12)


def inferred_waits():
    made = Wall(flags=0).lock(ODD).start(30, 0, is_process=True).exec(30, 1, ODD, [ODD, "-c"])
    for tid in range(11, 23):
        made.start(tid, 0).wait(tid, 1, tid, "pthread_mutex_lock", by=tid - 1, on=LOCK)
        made.exit(tid, tid)
    return made.preempt(30, 2, 3, "").exit(30, 24).wait(10, 23, 24.5, "wait4").exit(10, 25)


def grouped():
    made = Synthetic(("cpu-clock", "page-faults"), group=True).process()
    return made.samples("work", counts=(1000, 5)).samples("half", counts=(3000, 12))


def tracing_data():
    text = (b"name: made\nID: 7\nformat:\n"
            b"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
            b"\tfield:int fd;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: \"fd=%d\", REC->fd\n")
    return padded(b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096) + b"header_page\0"
                  + words(0) + b"header_event\0" + words(0) + struct.pack("<II", 0, 1) + b"up\0"
                  + struct.pack("<I", 1) + sized(text, "<Q") + bytes(8))


def detailed(kind, config):
    """Samples with every field that tally reads, in the program, the kernel and generated code."""
    made = Synthetic().name(ODD, 10).map(10, "/app")
    made.sideband(1, struct.pack("<II", 10, 10) + words(0x7000, 0x1000, 0) + padded(b"//anon"),
                  10, 10, None)
    for start, name in ((KERNEL, b"[kernel.kallsyms]_text"), (KERNEL + 2**24, b"/lib/xfs.ko")):
        made.sideband(1, struct.pack("<ii", -1, 0) + words(start, 2**24, start) + padded(name),
                      0, 0, None, misc=1)
    made.sideband(17, struct.pack("<QIHH", KERNEL + 2**26, 64, 1, 0) + padded(b"bpf_prog"),
                  0, 0, None)
    for ip in (BASE + CODE + 40, 0x7010, 0x7110, KERNEL + 16, KERNEL + 2**24, KERNEL + 2**26):
        registers = [0] * 6 + [STACK, STACK, ip] + [0] * 8
        made.records.append(record(9, b"".join((
            words(1, ip, 10 << 32 | 10, made.when(None), STACK, 0, 1000),
            words(4, KERNEL_CONTEXT, KERNEL + 32, USER_CONTEXT, ip),
            sized(struct.pack("<QI", 7, 3)), words(1, ip, BASE + CODE, 2), words(2, *registers),
            words(16, BASE + CODE + 70, BASE + CODE + 2, 16), words(30, 0x68100142),
        )), 1 if ip >= KERNEL else 2))
    fields = made.kind | 1 << 3 | 0b111111 << 10
    attr = struct.pack("<IIQQQQQ24xQQI", kind, 128, config, 1000, fields, 0, 1 << 18, 8, 0xff01ff,
                       16).ljust(128, b"\0")
    features = {3: sized(padded(ODD)), 6: sized(padded(b"x86_64")), 7: struct.pack("<II", 2, 2),
                11: struct.pack("<I", 1) + sized(padded(ODD))}
    return b"".join((b"PERFILE2", words(16), record(64, attr + words(1)),
                     *(record(80, words(bit) + body) for bit, body in features.items()),
                     record(78, words(2, 1) + padded(ODD)),
                     record(66, words(len(tracing_data()))), tracing_data(), *made.records))


def accesses():
    made = Detailed().process().map_data(10, "[stack]", 1 << 40).map(10, "/app", start=1 << 20)
    made.map_data(10, "/dev/shm/ring", 1 << 30, shared_inode=7).fork(20, 10)
    for pid, data in (10, 1 << 30), (20, 1 << 30 | 8), (10, (1 << 40) - 8), (10, 1 << 20 | 64):
        made.sample("work", data, LOAD_HITM, 90, [(1 << 20, 2**64 - 99, 1, 5)], pid=pid)
    return made


def recordings():
    inner = b"".join(plain().records)
    stored = b"\x28\xb5\x2f\xfd\x00\x38" + (len(inner) << 3 | 1).to_bytes(3, "little") + inner
    return {
        "file": plain().file(),
        "pipe": plain().pipe(),
        "compressed": Synthetic(("cpu-clock", "page-faults")).raw(81, stored).file(),
        "group": grouped().pipe(),
        "details": detailed(0, 0),
        "accesses": accesses().file(),
        "tracepoint": detailed(2, 7),
        "tally": (ROOT / "tests/formats/recording-1.data").read_bytes(),
        "counts": (ROOT / "tests/formats/counts-1.data").read_bytes(),
        "waits": Wall().start(11, 1).run(11, 1, 3, "work").wait(10, 2, 5, "nap", by=11, on=1 << 20)
        .queued(10, 5, 1).gap(0, 0.5).wait(11, 4, 6, "wall").exit(11, 7).exit(10, 8).pipe(),
        "runtimes": three_languages().pipe(),
        "inferred-waits": inferred_waits().pipe(),
        "tangled-waits": tangle(random.Random(1)).pipe(),
        "periods-that-overflow": plain().samples("work", period=2**64 - 1).pipe(),
    }


def unwinding(*functions, stack, pc=(1, 40), fp=(2, 0), code=b""):
    """As unwind.c takes it: (1, N) is an address in the code, (2, N) one on the stack."""
    root = b"\x07\x10"
    tables = [root, *functions, b"", b"", b""][:4] + [code]
    return b"".join(sized(table, "B") for table in tables) + bytes(sum((pc, fp, *stack), ()))


def stacks():
    zero, root = (0, 0), (1, 2)
    return {
        "calls": unwinding(stack=[(1, 70), (1, 40), root]),
        "saved-registers": unwinding(b"\x0e\x10\x86\x02\x0d\x06", stack=[(2, 4), root]),
        "large-frames": unwinding(b"\x0e\x80\x10", stack=([zero] * 255 + [(1, 40)]) * 2
                                  + [zero] * 255 + [root]),
        "plt": unwinding(b"\x0f" + sized(b"\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22", "B"),
                         stack=[root, root]),
        "signal": unwinding(b"", b"", b"\x0f\x03\x77\x00\x06\x10\x10\x02\x77\x08",
                            stack=[(1, 98), (2, 3), (1, 64), root]),
        # No decoder knows this instruction.
        "frame-pointer": unwinding(pc=(1, 200), stack=[zero, root], code=bytes(198) + b"\x0f\x04"),
        # push %rbx; sub $8, %rsp; add $8, %rsp; pop %rbx; ret
        "empty-table": unwinding(pc=(1, 37), stack=[zero, zero, root],
                                 code=bytes(30) + bytes.fromhex("534883ec084883c4085bc3")),
        # gcc's realigned frame
        "realigned": unwinding(pc=(1, 128), stack=[root], code=bytes(126) + bytes.fromhex(
            "4c8d5424084883e4c041ff72f8554889e541524c8b55f8c9498d62f8c3")),
    }


def binaries():
    """Small, so that a change is likely to fall on something that is read."""
    small = ("-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro")
    kinds = {"dwarf-5": ["-gdwarf-5"], "packed": ["-gz"], "stripped": ["-s"],
             "dwarf-4": ["-gdwarf-4", "-O2", "-fno-asynchronous-unwind-tables"],
             "relocatable": ["-c"]}
    with tempfile.TemporaryDirectory() as folder:
        made = {name: build(pathlib.Path(folder, name), *small, *flags).read_bytes()
                for name, flags in kinds.items()}
        listing = must("readelf", "-SW", pathlib.Path(folder, "dwarf-5"))
    endless = bytearray(made["dwarf-5"])
    for place in re.findall(r"debug_(?:line_)?str +PROGBITS +\w+ (\w+) (\w+)", listing):
        start, size = (int(number, 16) for number in place)
        endless[start:start + size] = b"x" * size
    return {**made, "endless-strings": bytes(endless)}


def jitdump(*names):
    loads = (words(0, 0, 0, 0x7000 + 64 * at, 64, at) + name + b"\0"
             for at, name in enumerate(names))
    return (struct.pack("<3I28x", 0x4a695444, 1, 40)
            + b"".join(struct.pack("<II", 0, 8 + len(load)) + load for load in loads))


def table(*entries, more=""):
    return json.dumps(entries) + more


def kept(name):
    return (ROOT / "tests" / name).read_text()


EVENTS = {
    "generic": "cycles:u,instructions:kpp,L1-dcache-load-misses,r1a8,duration_time",
    "groups": "name{cs,faults:H}:uW, {task-clock,cpu-clock/period=10/}",
    "terms": "cpu_core/event=0x1c0,umask=1,edge,name='a,b'/u,cpu_atom/cycles/,cpu_core/config1=5/",
    "uncore": "imc/reads/,uncore_imc_0::by_chip:chip=2,uncore_imc_*/event=4/,reads,energy-pkg",
    "libpfm4s-own-levels": "cycles:K,faults:u=1",
    "tracepoints": "sched:sched_*:k,tracepoint::syscalls:sys_enter_read",
    "probes": "mem:0x1000/8:rw:u,kprobe:vfs_read+4,uretprobe:/bin/sh:main",
}
SYSFS = {
    "uncore": "20\nconfig:0-7,32-35\nconfig1:8\nevent=0x13c,umask=0\n2.5e-10\nJoules\n0\n1\n0,2-3\n"
              "\nother\ndram\n1000\n999\n4\n77",
    "core": "21\nconfig:0-63\nconfig2:1,3\nconfig=0x3c\n\n\n1\n\n\n0-1",
}
METRICS = {
    "arithmetic": "-(faults + 1e3) * 2 / duration_time - cs % 3",
    "functions": "max(d_ratio(cs, task\\-clock), min(1, 2)) if #num_cpus > 1 & 2<3 | 0 ^ 1 else 0",
    "machine": "imc@reads@ / source_count(reads) + has_event(slots) + strcmp_cpuid_str(Gen.*)",
    "no-inputs": "1",
    "metric-file": table(
        {"MetricName": "a", "MetricExpr": "b * cpu_core@event\\=1@", "ScaleUnit": "100%",
         "MetricThreshold": "a > 0.2 & b > 1", "MetricGroup": "g;TopdownL1", "Unit": "cpu_core"},
        {"MetricName": "b", "MetricExpr": "topdown\\-retiring / slots + ipc",
         "MetricConstraint": "NO_GROUP_EVENTS"}),
    "vendor": table(
        {"EventName": "A.B", "EventCode": "0xb7, 0xbb", "UMask": "1", "CounterMask": "2",
         "MSRIndex": "0x1a6", "MSRValue": "0x10", "Unit": "cpu_core"},
        {"EventName": "U", "EventCode": "4", "Unit": "iMC", "Compat": "0x3.", "PerPkg": "1",
         "ScaleUnit": "64Bytes", "Filter": "chip=1"},
        {"ArchStdEvent": "S"}, {"MetricName": "m", "MetricExpr": "A.B / S + U"},
        more="\f# CPU\nGenuineIntel-6-(97|9A),v1,model,core\n\f"
        + table({"EventName": "S", "EventCode": "8"})),
}
NAMES = {
    "map": b"7000 40 first\n7040 0x10 " + ODD + b"7000 20 again\r\n8000 8 half",
    "map-with-a-huge-size": "7000 100000000 huge\n7080 8 last\n" + "\n" * 40 + "7040 8 next\n",
    "map-after-a-long-line": "0 0 " + "x" * 70000 + "\n7000 8 next\n",
    "jitdump-with-a-long-name": jitdump(b"x" * 5000),
    "jitdump-with-no-nul": jitdump(b"first").replace(b"first\0", b"firsts") + b"y" * 102,
    "jitdump": jitdump(b"first", ODD, b"third"),
    "kallsyms": "ffffffff81000000 T _text\nffffffff81000040 T _etext\n"
                "ffffffffc0000000 t f\t[xfs]\n",
}
# Regression inputs that a target must refuse.
REFUSED = {"metrics": {"ends-inside-terms": b"a@b\\@c"}}


def syscalls():
    """A call's format, and its sample with each kind of file."""
    def name(kind, text):
        return struct.pack("<IHBB", 7, len(text), kind, 0) + text + bytes(-len(text) % 8)

    fields = ["int __syscall_nr", "int dfd", "const char * filename", "umode_t mode"]
    text = "".join(f"\tfield:{field};\toffset:8;\tsize:8;\tsigned:0;\n" for field in fields)
    head = text.encode() + b"\0" + struct.pack("<QQq6QIIQ", 5, 900, -2, 3, 4096, *[0] * 7)
    files = {"tree": name(2, b"b\0a\0"), "pipe": name(4, b""),
             "socket": name(5, struct.pack("<4H", 10, 6, 80, 80) + bytes(144))}
    return {kind: head + file + name(1, b"./c\0") + name(0, b"") for kind, file in files.items()}


# A step's byte says what comes: a piece (2), with its number, offset, shift, size and missing
# bytes; a sample (0); or a loss (1).
PIECES = {
    "two-with-a-gap": bytes([2, 0, 0, 0, 64, 0, 2, 1, 1, 12, 200, 0, 0]),
    "lost-and-of-another-thread": bytes([2, 0, 0, 0, 64, 0, 1, 0, 6, 0, 0, 0, 64, 0, 0,
                                         2, 0, 0, 0, 64, 0, 0]),
    "after-a-snapshot": bytes([2, 128, 0, 0, 64, 0, 2, 128, 64, 0, 8, 0, 2, 0, 0, 0, 64, 0, 0]),
    "a-higher-sp": bytes([2, 0, 0, 0, 64, 0, 8]),
    "kernel-name": b"__pfx_dm_map+0x3/0x10 [dm_mod]",
}
PROC = {
    "stat": "7 (a) R (b) S 1 7 7 0 -1 4194368 9 0 1 0 3 4 0 0 20 0 1 0 5 4096 1" + " 17" * 28,
    "schedstat": "481413 108724 1\n",
    "status": "Name:\tTgid:\nTgid:\t7\nPPid:\t1\nSigPnd:\t0100\nSigCgt:\t10000\n",
    "syscall": "232 0x3 0x7ffc10 0x1 0xffffffff 0x0 0x0 0x7ffc00 0x401000\n",
    "blocked-outside-a-call": "-1 0x7ffc00 0x401000\n",
    "maps": "1000-2000 r--p 00000000 fe:01 42   /a b (deleted)\n2000-3000 r-xp 00000000 00:00 0\n"
            "4000-5000 ---p 00000000 00:00 0\n5000-900000 rw-p 00000000 00:00 0\n"
            "6000-7000 r-xs 00001000 00:01 9 /overlaps\n",
}
SYMBOLS = {
    "c++": "_ZNSt6vectorIS_IiSaIiEESaIS1_EE9push_backERKS1_@plt",
    "c++-operator": "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc",
    "c++-lambda": "_ZZ1fIJiiEEDTcl1gspfp_EEDpT_ENKUlvE_clEv.constprop.0",
    "rust": "_RINvNtC3std3mem8align_ofFUKCRL_hEuE",
    "rust-empty-name": "_RNvC03foo",
    "rust-legacy": "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE",
}


def results():
    regions = kept("library/regions-schema-1.json")
    counts = json.loads(kept("formats/stat-1.json"))
    counts["counters"][0].update(scope="cpu", cpu_list="0-1", cgroup="a", state="estimated")
    counts["metrics"] = [{"name": "m", "unit": "%", "formula": "faults:u / task\\-clock"}]
    return {
        "ranks": "\f".join(json.dumps({**counts, "rank": rank, "ranks": 5, "job": "7",
                                       "elapsed_ns": 10**rank}) for rank in (0, 1, 2, 4, 4)),
        "baseline": kept("formats/compare-1.json"),
        "regions": regions + "\f" + regions,
    }


def go_table(version):
    """One function of 16 bytes, whose second half was inlined. The inlined call ends the bytes."""
    names, files = b"main.outer\0main.inner\0", b"a.go\0"
    values = b"\0" + bytes([2, 16, 0]) + bytes([0, 8, 2, 8, 0])  # 0 throughout; -1 and then 0
    function = (struct.pack("<9I", 0, 0, 0, 0, 1, 1, 1, 3, 0) + bytes(4 * version) + b"\0\0\0\4"
                + struct.pack("<7I", 0, 0, 4, 0, 0, 0, 0))
    parts = [names, struct.pack("<I", 0), files, values, struct.pack("<3I", 0, 12, 16) + function]
    offsets = [72 + sum(map(len, parts[:i])) for i in range(5)]
    call = struct.pack("<4I", 0, 11, 2, 0) if version else struct.pack("<5I", 0, 0, 0, 11, 2)
    head = struct.pack("<IHBB8Q", 0xfffffff0 + version, 0, 1, 8, 1, 1, 0x1000, *offsets)
    return head + b"".join(parts) + call.ljust(64, b"\0")


def python_memory(minor):
    """A thread with one frame, as python.c lays memory out, after a byte for the version."""
    base, memory = 0x10000, bytearray(1024)
    interpreter, thread, frame, anchor, code, name, lines = 16, 128, 320, 448, 576, 768, 896
    threads, thread_id, current, previous, code_at, first_line, texts, text = {
        9: (8, 176, 24, 24, 32, 40, (112, 104, 120), 48),
        10: (8, 176, 24, 24, 32, 40, (112, 104, 120), 48),
        11: (16, 152, 56, 48, 32, 72, (128, 112, 136), 48),
        12: (72, 136, 56, 8, 0, 68, (128, 112, 136), 40)}[minor]
    pointers = {0: interpreter, interpreter + threads: thread, thread + thread_id: 0,
                thread + current: frame if minor < 11 else 96, frame + code_at: code,
                code + texts[0]: name, code + texts[1]: name, code + texts[2]: lines,
                **{11: {104: frame, 112: 64}, 12: {96: frame, frame + previous: anchor}}
                .get(minor, {})}
    for at, target in pointers.items():
        memory[at:at + 8] = words(base + target)
    memory[frame + 68], memory[anchor + 70], memory[code + first_line] = minor == 11, 3, 7
    memory[name + 16], memory[name + 32], memory[name + text] = 1, 0x64, ord("f")
    memory[lines + 16] = 4
    memory[lines + 32:lines + 36] = b"\2\1\4\1" if minor < 11 else b"\xe8\2\xd8\0"
    return bytes([minor - 9]) + memory


def python_snapshot():
    def entry(kind, text=0, width=0, data=b""):
        head = struct.pack("<BBBxI3Q", kind, text, width, len(data), 0x7010, 1, 7)
        return head + data.ljust(-len(data) // 8 * -8, b"\0")

    return (b"\3" + entry(0) + entry(2, 0, 2, "計".encode("utf-16-le")) + entry(2, 1, 1, b"a.py")
            + entry(2, 2, 1, b"\xe8\2") + entry(1) + entry(3))


def v8_memory(tier):
    """Code of V8 13.6 for a function that calls itself, as v8.c lays memory out."""
    base, memory = 0x40000, bytearray(32)

    def add(*fields, tail=b""):
        address = base + len(memory) + 1
        memory.extend(words(*fields) + tail)
        memory.extend(bytes(-len(memory) % 16))
        return address

    meta = add(base + len(memory) + 1, 0)

    def thing(kind, *fields, tail=b""):
        return add(add(meta, kind << 32), *fields, tail=tail)

    def array(data):
        return add(0, len(data) << 32, tail=data)

    def text(data):
        return thing(8, len(data) << 32, tail=data)

    bytecode_type, code_type, stream_type, _, scope_type, script_type, shared_type = range(129, 136)
    script = thing(script_type, text(b"\nfunction f() {\n}"), text(b"file:///a%20b.js"), *[0] * 6)
    bytecode = thing(bytecode_type, 3 << 32, 0, array(b"\0\x08"), 0, 0, 0, 0, tail=b"\7\0\7")
    scope = thing(scope_type, 0, 0, 0, 2 << 32, 0, text(b"f"), 0, 0)
    shared = thing(shared_type, bytecode, 0, scope, 0, script)
    closure = add(0, 0, 0, 0, shared)
    # Two interpreted frames of literal 0, at the one point, whose exit ends at offset 20.
    descriptions = array(b"\x0e\0\2\2" + b"\1\0\0\0\0" * 2)
    data = add(0, 15 << 32, descriptions, 0, 0, add(0, 1 << 32, shared), 0, 0, 0, shared,
               array(words(4, 0)), 0, 1 << 32, 0, 0, 0, 16 << 32)
    kind, own_data, positions = {"baseline": (10, bytecode, b"\4\4\4"), "maglev": (11, data, b""),
                                 "turbofan": (12, data, b"\0\x88\x80\x80\x80\x10")}[tier]
    code = thing(code_type, own_data, array(positions), 0, 0, 0, kind << 32, 32)
    start = thing(stream_type, code, 0, 0, tail=b"\x90" * 32) - 1 + 32
    memory[:24] = words(start + 20, bytecode, closure)
    return b"\3" + memory


def alloc_messages():
    """A block and its free, then a mapping that gets a hole and moves."""
    changes = [(0, 7, 0, 100, 4096, 0, 0), (3, 7, 0, 0, 0, 0, 0), (1, 0, 4096, 20480, 0, 0, 0),
               (4, 0, 0, 0, 0, 8192, 4096), (2, 0, 65536, 8192, 0, 16384, 4096)]
    return b"".join(struct.pack("<2I11Q4I16s", kind, slot, number, *rest, number, 1, 0, 4096, 0,
                                1, 1, 0, 64, b"app")
                    for number, (kind, slot, *rest) in enumerate(changes))


USDT_NOTE = (struct.pack("<III", 8, 36, 3) + b"stapsdt\0" + struct.pack("<QQQ", 0x1000, 0, 0x4000)
             + b"shop\0order\0\0")


def corpus():
    """For each target, inputs that it accepts."""
    made = {"binary": binaries(), "events": EVENTS, "metrics": METRICS, "names": NAMES,
            "go": {"1.18": go_table(0), "1.20": go_table(1)}, "pieces": PIECES, "proc": PROC,
            "alloc": {"messages": alloc_messages()},
            "probes": {"note": USDT_NOTE, **binaries()},
            "hotspot": {str(version): jvm_memory(version) for version in (17, 21, 25)},
            "python": {"snapshot": python_snapshot(),
                       **{f"3.{minor}": python_memory(minor) for minor in range(9, 13)}},
            "recording": recordings(), "results": results(), "symbols": SYMBOLS,
            "syscalls": syscalls(), "sysfs": SYSFS, "unwind": stacks(),
            "v8": {tier: v8_memory(tier) for tier in ("baseline", "maglev", "turbofan")}}
    return {target: {name: seed.encode() if isinstance(seed, str) else seed
                     for name, seed in seeds.items()} for target, seeds in made.items()}


def write(folder, inputs):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in inputs.items():
        (folder / name).write_bytes(data)
    return [folder / name for name in inputs]


if __name__ == "__main__":
    for target, seeds in corpus().items():
        write(pathlib.Path(sys.argv[1], target), seeds)
