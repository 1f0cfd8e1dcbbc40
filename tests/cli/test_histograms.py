"""report -b, --mem-mode, --cache-lines and --group, and the names of data addresses."""
import collections
import os
import re
import shutil
import subprocess

import pytest

from support import (CORPUS, TALLY, needs_corpus, needs_root, program, run, strict_json, tally,
                     wait_until)
from synthetic import (LOAD_HITM, LOAD_L1, LOAD_REMOTE_RAM, MISPREDICTED, PREDICTED, STORE_L1,
                       Detailed, Synthetic, address)

HEAP = 0x7f0000000000
FAULTS = ("-d", "-e", "page-faults:u", "-c", 1)
needs_perf = pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")


def report(path, *argv):
    result = tally("report", "-i", path, "--format", "json", *argv)
    assert result.status == 0, result.err
    return strict_json(result.out)


def rows(path, view, keys, *fields):
    """The first table, as {keys: fields}."""
    table = report(path, view, "--sort", keys)["tables"][0]
    return {tuple(row[key] for key in keys.split(",")): tuple(row[field] for field in fields)
            for row in table["rows"]}


def perf_rows(path, *argv):
    out = run("perf", "report", "-f", "-i", path, "--stdio", "-q", "-t", ";", "-g", "none",
              "--no-children", *argv).out
    return [[field.strip() for field in line.split(";")] for line in out.splitlines() if line]


@pytest.fixture
def branches(tmp_path):
    call = (address("main"), address("work") - 1)
    back = (address("work") + 2, address("main") + 1)
    made = Detailed().process()
    made.sample("work", count=3, branches=[(*call, PREDICTED, 10), (*back, MISPREDICTED, 0),
                                           (*call, MISPREDICTED, 20), (0, 0, 0, 0)])
    made.sample("work", branches=[(address("split"), 2**64 - 4096, 0, 0)])
    return made.write(tmp_path / "perf.data")


def test_branches_have_their_ends_mispredictions_and_cycles(branches):
    assert rows(branches, "-b", "addr_from,addr_to", "branches", "mispredicted", "mean_cycles") == {
        ("main+0x1", "work+0x0"): (6, 3, 15), ("work+0x3", "main+0x2"): (3, 3, None),
        ("split+0x1", "0xfffffffffffff000"): (1, None, None)}
    shares = rows(branches, "-b", "symbol_to,mispredict,cycles", "percent")
    assert shares["work", "yes", 20] == (30,)
    text = tally("report", "-b", "-i", branches).out.splitlines()
    assert text[0].startswith("# 10 taken branches in 4 samples") and "66.67% mispred" in text[0]
    assert text[2].split() == ["60.00%", "6", "3", "15.0", "profiled", "main+0x1", "work+0x0"]


def test_text_is_short_unless_asked(tmp_path):
    made = Detailed().process().sample("work", branches=[(n, n, 0, 0) for n in range(1, 51)])
    path = made.write(tmp_path / "perf.data")
    assert "# 20 more rows" in tally("report", "-b", "-i", path).out
    assert len(tally("report", "-b", "-q", "-t", ",", "-i", path).out.splitlines()) == 50


def test_accesses_weigh_their_latency(tmp_path):
    made = Detailed().process().map_data(10, "[heap]", HEAP).map_data(10, "/db/\x1bx", 2 * HEAP)
    made.sample("work", HEAP + 8, LOAD_L1, 5, count=10).sample("work", count=7)
    made.sample("split", 2 * HEAP, LOAD_REMOTE_RAM, 400)
    made.sample("split", 2 * HEAP, LOAD_REMOTE_RAM, 500)
    made.sample("main", 4096, STORE_L1, count=50)
    path = made.write(tmp_path / "perf.data")
    assert rows(path, "--mem-mode", "op,mem,dso_daddr,symbol", "percent", "mean_latency") == {
        ("load", "remote RAM hit", "\x1bx", "split"): (90, 450),
        ("load", "L1 hit", "[heap]", "work"): (5, 5),
        ("store", "L1 hit", "[unknown]", "main"): (5, None)}
    assert ("0x8",) in rows(path, "--mem-mode", "phys_daddr")
    text = tally("report", "--mem-mode", "-i", path).out
    assert "7 samples with no data address" in text and "\x1b" not in text
    assert "50 samples in no known mapping" in text


def test_only_contended_lines_are_listed_with_their_kind_of_sharing(tmp_path):
    made = Detailed().process().map_data(10, "//anon", HEAP)
    for tid, offset in (11, 0), (12, 56):
        made.sample("work", HEAP + offset, LOAD_HITM, 90, count=4, tid=tid)
        made.sample("work", HEAP + offset, STORE_L1, tid=tid)
        made.sample("split", HEAP + 64, LOAD_HITM, 70, count=2, tid=tid)
        made.sample("main", HEAP + 128, LOAD_L1, 4, count=20, tid=tid)
    path = made.sample("main", HEAP + 192, LOAD_HITM, 50).write(tmp_path / "perf.data")
    lines = report(path, "--cache-lines")["lines"]
    assert [(int(line["address"], 16) - HEAP, line["hitm"], line["threads"], line["sharing"])
            for line in lines] == [(0, 8, 2, "false"), (64, 4, 2, "true"), (192, 1, 1, "unknown")]
    assert [(one["offset"], one["tid"], one["loads"], one["stores"], one["mean_latency"])
            for one in lines[0]["accesses"]] == [(0, 11, 4, 1, 90), (56, 12, 4, 1, 90)]
    assert "61.54% of HITM: line 0x7f0000000000 in [anon], 2 threads; no address" in tally(
        "report", "--cache-lines", "-i", path).out


def test_processes_share_a_line_only_in_a_shared_mapping(tmp_path):
    made = Detailed()
    for pid, shared_at in (10, 2 * HEAP), (20, 3 * HEAP):
        made.process(pid=pid).map_data(pid, "//anon", HEAP)
        made.map_data(pid, "/dev/shm/ring", shared_at, shared_inode=7)
        made.sample("work", HEAP, LOAD_HITM, 9, pid=pid)
        made.sample("work", shared_at + 64, LOAD_HITM, 9, pid=pid)
    lines = report(made.write(tmp_path / "perf.data"), "--cache-lines")["lines"]
    assert [(line["dso_daddr"], line["threads"]) for line in lines] == [
        ("ring", 2), ("[anon]", 1), ("[anon]", 1)]


def test_a_groups_events_are_side_by_side(tmp_path):
    made = Synthetic(("cpu-clock", "page-faults"), group=True).process()
    made.samples("main;work", counts=(300, 1)).samples("main;split", counts=(400, 10))
    path = made.write(tmp_path / "perf.data")
    assert rows(path, "--group", "symbol", "periods") == {("work",): ([300, 1],),
                                                          ("split",): ([100, 9],)}
    assert [line.split() for line in tally("report", "--group", "-qs", "sym", "-i", path).out
            .splitlines()] == [["75.00%", "10.00%", "work"], ["25.00%", "90.00%", "split"]]


@pytest.mark.parametrize("argv, words", [
    (["-b"], "has no branch stacks"), (["--mem-mode"], "has no data addresses"),
    (["-b", "--group"], "-b and --group cannot"), (["-b", "--format", "svg"], "text and json"),
    (["-s", "mem", "-b"], "-b cannot sort by 'mem'"), (["--cache-lines", "-s", "sym"], "no --sort"),
    (["--group", "--callers", "f"], "--callers"), (["--group", "other.data"], "several"),
    (["--group", "-n"], "with -n"), (["--percentage", "absolute", "-b"], "with --percentage")])
def test_what_cannot_be_shown_is_refused(tmp_path, argv, words):
    path = Synthetic().process().samples("main").write(tmp_path / "perf.data")
    result = tally("report", "-i", path, *argv)
    assert result.status == 125 and words in result.err


def check_places(path, name):
    found = rows(path, "--mem-mode", "symbol,dso_daddr,variable", "samples")
    assert {key[1:]: value[0] for key, value in found.items() if key[0] in ("touch", "peek")} == {
        (name, "zeroed"): 40, (name, "filled"): 20, (name, "constant"): 10, ("[anon]", None): 300,
        ("[stack]", None): pytest.approx(50, abs=2)}
    assert ("zeroed+0x10000",) in rows(path, "--mem-mode", "symbol_daddr")


@pytest.mark.parametrize("name", ["touching", "touching-fixed"])
def test_page_faults_name_variables_after_the_program_has_gone(tmp_path, name):
    copy, path = shutil.copy(program(f"tests/{name}"), tmp_path), tmp_path / "perf.data"
    assert tally("record", "-o", path, *FAULTS, "--call-graph", "none", copy).status == 0
    os.unlink(copy)
    check_places(path, name)
    assert "from which cache" in tally("report", "--cache-lines", "-i", path).err


def test_the_mappings_of_a_running_process_have_names(tmp_path, background):
    path = tmp_path / "perf.data"
    child = background(program("tests/touching"), "places", "wait", stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE)
    child.stdout.readline()
    recorder = background(TALLY, "record", "-o", path, *FAULTS, "--call-graph", "none", "-p",
                          child.pid, "--", "sh", "-c", f"touch {tmp_path}/on; exec cat",
                          stdin=subprocess.PIPE)
    wait_until((tmp_path / "on").exists, "the recorder")
    child.communicate(b"\n")
    recorder.communicate()
    check_places(path, "touching")


@needs_perf
def test_variables_are_named_in_perfs_recording_and_perf_reads_ours(tmp_path):
    path = tmp_path / "perf.data"
    run("perf", "record", "-N", "-o", path, *FAULTS, program("tests/touching"))
    check_places(path, "touching")
    tally("record", "-o", path, *FAULTS, "-W", program("tests/touching"))
    assert any(
        "filled+0x10000" in row[1] for row in perf_rows(path, "--mem-mode", "-s", "symbol_daddr"))


@needs_root
def test_physical_addresses_keep_the_place_in_the_page(tmp_path):
    path = tmp_path / "perf.data"
    tally("record", "-o", path, "-d", "--phys-data", "-e", "minor-faults:u", "-c", 1,
          program("tests/touching"), "apart")
    pairs = [[int(word, 16) for word in key]
             for key in rows(path, "--mem-mode", "daddr,phys_daddr") if key[1]]
    assert len(pairs) > 10 and all(one % 4096 == other % 4096 for one, other in pairs)


@needs_root
def test_physical_addresses_need_the_right_to_sample_the_kernel():
    if open("/proc/sys/kernel/perf_event_paranoid").read() != "2\n":
        pytest.skip("kernel.perf_event_paranoid is not 2")
    result = tally("record", "-o", "/dev/null", "--phys-data", *FAULTS, "true", nobody=True)
    assert result.status == 125 and "--phys-data needs the right" in result.err


@needs_corpus
@needs_perf
@pytest.mark.parametrize("name", ["quipper-branch-4.14", "quipper-branch_stack_spec",
                                  "quipper-branch_stack_hw_index", "autofdo-propeller_sample_1"])
def test_branches_agree_with_perf(name):
    path, expected = CORPUS / f"{name}.data", collections.Counter()
    for entry in run("perf", "script", "-f", "-i", path, "-F", "brstack").out.split():
        start, end, flag, _, _, cycles = entry.split("/")[:6]
        if int(start, 16) or int(end, 16):
            expected[{"M": "yes", "P": "no"}.get(flag[0]), int(cycles) or None] += 1
    assert expected and rows(path, "-b", "mispredict,cycles", "branches") == {
        key: (count,) for key, count in expected.items()}
    files = {(start, end): (int(count),) for _, count, start, end in
             perf_rows(path, "-b", "-n", "-s", "dso_from,dso_to", "-w", "9,9,99,99")
             if "[unknown]" not in (start, end)}
    assert files.items() <= rows(path, "-b", "dso_from,dso_to", "branches").items()


@needs_corpus
@needs_perf
def test_accesses_agree_with_perf():
    path = CORPUS / "quipper-weight_struct.data"
    theirs = perf_rows(path, "--mem-mode", "-s", "local_weight,mem,snoop,tlb,locked,symbol_daddr")
    expected = {(int(weight), re.sub(r".* or ", "", level), snoop, tlb, locked.lower(),
                 hex(int(data.split()[1], 16))): (pytest.approx(float(share[:-1]), abs=0.006),)
                for share, weight, level, snoop, tlb, locked, data, *_ in theirs}
    assert len(expected) == 14
    assert expected == rows(path, "--mem-mode", "local_weight,mem,snoop,tlb,locked,daddr",
                            "percent")


@needs_corpus
@needs_perf
@pytest.mark.parametrize("name", ["quipper-group_desc-4.14", "quipper-hw_and_sw-3.4"])
def test_groups_agree_with_perf(name):
    path = CORPUS / f"{name}.data"
    ours = tally("report", "--group", "-q", "-t", ";", "-s", "comm", "-i", path).out
    assert ours and sorted(line.split(";") for line in ours.splitlines()) == sorted(
        [*re.findall(r"[\d.]+%", " ".join(row[:-1])), row[-1]]
        for row in perf_rows(path, "--group", "-s", "comm"))
