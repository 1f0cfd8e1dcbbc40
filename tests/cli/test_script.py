"""tally script: exact text for made-up recordings, and the same bytes as perf for real ones."""
import os
import random
import re
import select
import signal
import struct
import subprocess

import pytest

import drawn
from support import (CORPUS, GETPPID, ROOT, TALLY, WORKLOAD, needs_corpus, needs_root, program, run,
                     tally)

PROFILED = program("tests/profiled")
EVERY_RECORD = "--show-task-events --show-mmap-events --show-switch-events --show-lost-events"


def script(path, *options):
    result = tally("script", "-i", path, *options)
    assert result.status == 0, result.err
    return result.out


def assert_as_perf(path, options):
    theirs = run("perf", "script", "-f", "-i", path, *options.split(),
                 env={"HOME": "/nonexistent"})
    assert theirs.status == 0 and theirs.out.strip(), theirs.err
    assert script(path, *options.split()).split("\n") == theirs.out.split("\n")


@pytest.fixture
def small(scratch):
    return (drawn.Recording("cpu-clock", "page-faults").add("main work sys_read")
            .add("start", thread=("two words", 101), event="page-faults", period=25)
            .save(scratch / "small.data"))


def test_the_default_text(small):
    assert script(small) == (
        "app   100     5.001000:    1000000   cpu-clock: \n"
        "\tffffffff81000018 sys_read+0x8 ([kernel.kallsyms])\n"
        "\t              28 work+0x8 (/no/such/app)\n"
        "\t              38 main+0x8 (/no/such/app)\n\n"
        "two words   101     5.001000:         25 page-faults: \n"
        "\t              48 start+0x8 (/no/such/app)\n\n")


@pytest.mark.parametrize("options, text", [
    ("-G -F tid,comm", "             app   100 \n       two words   101 \n"),
    ("-F pid,tid,time --ns", "  100/100       5.001000000: \n  100/101       5.001000025: \n"),
    ("-F time --ns --reltime", "    0.000000000: \n    0.000000025: \n"),
    ("-F tid -F +period -F -tid", "   1000000 \n        25 \n"),
    ("-F tid -F sw:misc", "K     \nU     \n"),
    ("-F tid -F hw:misc", "  100 \n  101 \n"),
    ("-F sw:", ""),
    ("-F ip,sym --max-stack 1", "\n\tffffffff81000018 sys_read\n\n\n\t              48 start\n\n"),
    ("-G -F ip,dso", " ffffffff81000018 ([kernel.kallsyms])\n           400048 (/no/such/app)\n"),
    ("-F tid --tid 101", "  101 \n"),
    ("-F tid --comms app", "  100 \n"),
    ("-F tid --symbols start", "  101 \n"),
    ("-F tid --dsos app", "  101 \n"),
    ("-F tid --time 5.00100001,", "  101 \n"),
    ("-F tid --pid 101", "")])
def test_fields_and_filters(small, options, text):
    assert script(small, *options.split()) == text


@pytest.mark.parametrize("options, words", [
    ("-F tmie", "did you mean 'time'"), ("-F insn", "does not have perf's field 'insn'"),
    ("-F comm,+pid", "cannot both"), ("-F soft:comm", "hw:, sw:"), ("--fields=", "at least one"),
    ("-F", "needs an argument"), ("-F cpu", "--sample-cpu"), ("-F +brstack", "record -b"),
    ("--max-stack many", "whole number"), ("--reltime --deltatime", "cannot be combined"),
    ("report stackcollapse", "--format folded"), ("-i /etc/passwd", "not a perf.data file")])
def test_errors(small, options, words):
    result = tally("script", "-i", small, *options.split())
    assert (result.status, result.out) == (125, "") and words in result.err


def test_the_header_is_comments_before_the_same_text():
    kept = ROOT / "tests/formats/recording-1.data"
    header = script(kept, "--header-only")
    assert all(line.startswith("#") for line in header.splitlines())
    assert re.search(r"^# cmdline : .*record", header, re.MULTILINE)
    assert script(kept, "--header") == header + script(kept)


def test_a_cut_stack_is_reported_and_marked_on_request(scratch):
    path = drawn.Recording().add("main").add("deep", cut=True).save(scratch / "cut.data")
    plain, marked = (tally("script", "-i", path, "-F", f"ip,sym{more}") for more in ("", ",cut"))
    assert "[cut]" not in plain.out and "of 1 stack are missing" in plain.err
    assert marked.out.split()[1::2] == ["main", "deep", "[cut]"] and marked.err == ""


def test_lost_records_are_reported_and_shown_on_request(scratch):
    recording = drawn.Recording().add("main")
    recording.records.append(drawn.record(2, struct.pack("<QQ", 1, 37)))
    result = tally("script", "-i", recording.save(scratch / "lost.data"), "--show-lost-events")
    assert "PERF_RECORD_LOST lost 37\n" in result.out and "lost 37 records" in result.err


def test_names_stay_text(scratch):
    recording = drawn.Recording(program=b"a\x1b\npp")
    for name in drawn.HOSTILE:
        recording.add([name], thread=(b"x\n\x1b[2J", 100))
    text = script(recording.save(scratch / "bad.data"), "-F", "comm,ip,sym,dso", *(
        EVERY_RECORD.split()))
    assert "\x1b" not in text
    assert re.findall(r"^x\\n\\x1b\[2J \n\t +\w+ (.*) \(/no/such/a\\x1b\\npp\)$", text,
                      re.MULTILINE) == list(drawn.HOSTILE.values())


def test_more_addresses_than_the_cache_holds(scratch):
    recording = drawn.Recording()
    names = [f"f{number}" + "_" * 4000 for number in range(5000)]
    for name in names + names[:10]:
        recording.add([name])
    assert script(recording.save(scratch / "big.data"), "-F", "ip,sym").split()[1::2] == (
        names + names[:10])


def test_a_pipe_is_shown_as_it_comes(background):
    reader = background(TALLY, "script", "-i", "-", "-F", "period", stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE, bufsize=0)
    finished_round = drawn.record(68, b"")
    reader.stdin.write(b"".join(drawn.Recording().add("main").records) + finished_round)
    assert select.select([reader.stdout], [], [], 60)[0]
    assert reader.stdout.read(100) == b"   1000000 \n"
    reader.stdin.close()
    assert reader.wait(60) == 0


@pytest.mark.parametrize("keep_sigpipe_ignored, status", [(False, -signal.SIGPIPE), (True, 0)])
def test_a_closed_pipe_ends_it_quietly(small, keep_sigpipe_ignored, status):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as closed:
        done = subprocess.run([TALLY, "script", "-i", small], stdout=closed, timeout=60,
                              stderr=subprocess.PIPE, restore_signals=not keep_sigpipe_ignored)
    assert (done.returncode, done.stderr) == (status, b"")


def test_a_full_disk_is_an_error(small):
    result = run("sh", "-c", f"{TALLY} script -i {small} >/dev/full")
    assert result.status == 125 and "No space left" in result.err


def test_a_file_that_ends_early_is_shown_as_far_as_it_goes(small):
    small.write_bytes(small.read_bytes()[:-8])
    result = tally("script", "-i", small, "-F", "tid")
    assert (result.status, result.out) == (0, "  100 \n") and "is incomplete" in result.err


FIELDS = """format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:int count;\toffset:4;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] word;\toffset:8;\tsize:4;\tsigned:0;

"""
GOOD = FIELDS + 'print fmt: "%d of %s", REC->count, __get_str(word)\n'


def traced(*formats, counts=(7,), word=b"a\x1bc", location=4 << 16 | 12):
    """A pipe with a tracepoint for each format, and for each count a sample of each."""
    texts = [f"name: point\nID: {number}\n{text}".encode("latin-1")
             for number, text in enumerate(formats, 1)]
    data = (b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096)
            + b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
            + struct.pack("<II", 0, 1) + b"made\0" + struct.pack("<I", len(texts))
            + b"".join(struct.pack("<Q", len(text)) + text for text in texts) + bytes(16))
    data += bytes(-len(data) % 8)
    parts = [b"PERFILE2" + struct.pack("<Q", 16)]
    numbers = range(1, len(formats) + 1)
    for number in numbers:
        attr = struct.pack("<IIQQQ", 2, 128, number, 1, 0x10402).ljust(128, b"\0")
        parts.append(drawn.record(64, attr + struct.pack("<Q", number)))
    parts.append(drawn.record(66, struct.pack("<I", len(data))) + data)
    parts += [drawn.record(9, struct.pack("<QIIIHxxiI8s", number, 1, 1, 20, number, count, location,
                                          word))
              for count in counts for number in numbers]
    return b"".join(parts)


def payloads(data):
    result = tally("script", "-i", "-", "-F", "trace", input=data)
    assert result.status == 0, result.err
    return result.out.splitlines(), result.err


def test_payloads_follow_their_format_and_keep_their_order():
    other = FIELDS + 'print fmt: "%s", __print_flags(REC->count & 3, "|", { 1, "A" }, { 2, "B" })\n'
    lines, notes = payloads(traced(GOOD, other, counts=range(40000)))
    assert lines[::2] == [f"{count} of a\\x1bc" for count in range(40000)] and notes == ""
    assert lines[1::2] == ["", "A", "B", "A|B"] * 10000


@pytest.mark.parametrize("bad", [
    FIELDS + 'print fmt: "%d", REC->count / 0\n',
    FIELDS + 'print fmt: "%d", ' + "(" * 200000 + "1" + ")" * 200000 + "\n",
    FIELDS + 'print fmt: "%2000000000d", REC->count\n',
    GOOD.replace("offset:4", "offset:4000000"),
    "nonsense"], ids=["division", "nesting", "width", "offset", "nonsense"])
def test_a_damaged_format_costs_only_its_own_payloads(bad):
    lines, notes = payloads(traced(GOOD, bad, counts=(1, 2)))
    assert len(lines) == 4 and lines[::2] == ["1 of a\\x1bc", "2 of a\\x1bc"]
    assert ("raw=" in lines[1]) == ("shown in hex" in notes)


def test_a_field_outside_its_sample_is_not_followed():
    lines, notes = payloads(traced(GOOD, word=b"abc", location=4 << 16 | 9000))
    assert lines == ["[FAILED TO PARSE] raw=0100000007000000282304006162630000000000"]
    assert "do not fit the format" in notes


@pytest.mark.parametrize("whole", [traced(GOOD, GOOD, counts=(1, 2)),
                                   (ROOT / "tests/formats/recording-1.data").read_bytes()],
                         ids=["tracepoints", "stacks"])
def test_damage_never_crashes(scratch, whole):
    rng = random.Random(1)
    for _ in range(60):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 8)):
            data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
        (scratch / "bad").write_bytes(data)
        result = tally("script", "-i", scratch / "bad", "--header", *EVERY_RECORD.split())
        assert result.status in (0, 125)


def perf_record(path, *argv):
    result = run("perf", "record", "-q", "-N", "-o", path, *argv)
    assert result.status == 0, result.err
    return path


# Where code has several names, the two tools may choose differently. This program's has one.
OWN_CODE = "--symbols work"


@pytest.mark.parametrize("how, variants", [
    ("-e cpu-clock:u", [OWN_CODE, f"-F +pid,+misc --ns {OWN_CODE}", f"-F ip,srcline {OWN_CODE}",
                        f"-F comm,tid,time {EVERY_RECORD}", "-F time --deltatime"]),
    ("-e cpu-clock:u -g", [f"--max-stack 1 {OWN_CODE}", f"-G {OWN_CODE}", "-F comm,period,event"]),
    ("-e cpu-clock:u --call-graph dwarf -F 500", [f"--max-stack 3 {OWN_CODE}"]),
    ("-e cpu-clock:u,page-faults:u -d --sample-cpu --switch-events",
     ["-F -sym,-symoff,-dso --show-switch-events", "-F event,addr,data_src"]),
    ("-e {cpu-clock,page-faults}:Su", ["-F event,period,ip"])])
@pytest.mark.slow
def test_the_same_bytes_as_perf(scratch, how, variants):
    path = perf_record(scratch / "perf.data", *how.split(), PROFILED, "split", 60)
    for options in variants:
        assert_as_perf(path, options)


@needs_root
@pytest.mark.parametrize("recorder", ["perf", "tally"])
def test_tracepoints_as_perf_shows_them(scratch, recorder):
    path = scratch / "perf.data"
    words = ("-g", "-e", f"{GETPPID},sched:sched_switch,sched:sched_process_exec,kmem:kmalloc",
             "--", "sh", "-c", f"sleep 0.01; {WORKLOAD} calls 5")
    if recorder == "perf":
        perf_record(path, *words)
    else:
        assert tally("record", "-o", path, *words).status == 0
    text = script(path, "-G")
    assert text.count(GETPPID) >= 5 and f"filename={WORKLOAD} " in text
    for options in ("-G", "-F +pid", "-F trace:event,trace", "-F event,ip --max-stack 1"):
        assert_as_perf(path, options)


# Where a file has no build ids, perf takes names from the machine that reads it; so no `sym` there.
@needs_corpus
@pytest.mark.parametrize("name, options", [
    ("quipper-armv7-3.4", ""), ("quipper-i686-3.4", ""), ("quipper-hw_and_sw-3.4", ""),
    ("quipper-group_desc-4.14", ""), ("quipper-hybrid_topology", ""),
    ("quipper-callgraph-3.8", "-F -sym,-symoff,-dso"),
    ("quipper-callgraph-3.4", "-F comm,time,ip --max-stack 127"),
    ("quipper-piped.target-3.8", "-F -sym,-symoff,-dso"),
    ("quipper-forkexit-3.8", f"-F comm,pid,tid,time {EVERY_RECORD}"),
    ("quipper-ctx_switch_namespaces-4.14", f"-F +misc {EVERY_RECORD}"),
    ("autofdo-perf-kernel", "-F tid,time --show-task-events --show-mmap-events"),
    ("quipper-branch-4.14", "-F +brstack"), ("quipper-branch_stack_spec", "-F brstacksym"),
    ("quipper-raw_callgraph_branch-3.4", "-F ip,brstack"),
    ("autofdo-propeller_sample_1", "-F pid,brstackoff --show-mmap-events"),
    ("quipper-weight_struct", "-F addr,data_src,weight,ins_lat")])
def test_other_machines_recordings_as_perf_shows_them(name, options):
    assert_as_perf(CORPUS / f"{name}.data", options)


def test_the_manual_has_every_option_and_field():
    page = (ROOT / "man/tally-script.1.scd").read_text()
    usage = tally("script", "--help").out
    fields = re.split(r",\s+|\s+and\s+", re.search(r"Fields: (.*?)\.", usage, re.DOTALL)[1])
    for word in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", usage, re.MULTILINE) + fields:
        assert f"*{word}*" in page.replace("\\_", "_")
