"""The readers under the name perf, and the tables and listings that perf's clients ask for."""
import itertools
import os
import re
import struct

import pytest

import drawn
import naming
from interpreted import Interpreted, py
from support import CORPUS, GETPPID, TALLY, WORKLOAD, needs_corpus, needs_root, run, tally
from synthetic import PROGRAM, Synthetic

NO_CACHE = {"HOME": "/nonexistent"}


@pytest.fixture
def link(scratch):
    (scratch / "perf").symlink_to(TALLY)
    return scratch / "perf"


def output(*argv, **options):
    return naming.must(*argv, env=NO_CACHE, **options)


def refusal(*argv):
    result = run(*argv)
    assert (result.status, result.out) == (125, "")
    return result.err


def rows(text):
    return [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]


def table(text):
    """From the titles on, without the comments and the padding that carry nothing."""
    text = re.sub(r"(?s).*?^(?=# (Samples|Event ')|Aggregated)", "", text, 1, re.M)
    return [line.rstrip() for line in text.splitlines()
            if line.strip("# ") and not line.startswith("# (")]


@pytest.fixture
def phases(scratch):
    return drawn.phases().save(scratch / "phases.data")


@pytest.fixture
def runs(scratch):
    """Three recordings of 100 samples each, in which no two changes are the same size."""
    def made(name, **counts):
        recording = Synthetic(chains=False).process()
        for function, count in counts.items():
            recording.samples(function, count)
        recording.write(scratch / name)
        return scratch / name

    return (made("0.data", work=60, half=30, split=10), made("1.data", work=25, half=55, main=20),
            made("2.data", work=58, half=37, split=5))


def test_the_version_parses_as_perfs_and_names_tally(link):
    own = tally("--version").out.split()[1]
    for words in ["--version"], ["version"], ["-v"], ["--no-pager", "version"]:
        assert output(link, *words) == f"perf version 6.1.0-tally-{own}\n"
    options = output(link, "version", "--build-options")
    assert re.search(r"libpython: \[ OFF \]", options) and output(link, "-vv") == options
    assert [run(link, "check", "feature", "-q", names).status
            for names in ("libtraceevent,zstd", "zstd,libperl", "nothing")] == [0, 1, 1]


def test_every_command_of_perfs_runs_or_says_what_does_its_job(link):
    newer = {"check", "kwork"}
    own = output(link, "--list-cmds").split()
    assert {"record", "evlist", "buildid-list"} < set(own)
    for command in (set(output("perf", "--list-cmds").split()) | newer) - set(own):
        error = refusal(link, command)
        assert f"perf's command '{command}'" in error
        assert re.search("nothing here|not needed|'tally ", error)
        for named in re.findall(r"'tally ([a-z-]+)", error):
            assert named in own


def test_a_piped_report_has_perfs_layout_and_every_row(link, scratch):
    recording = drawn.Recording()
    names = [f"function{n}" for n in range(200)] + ["f<" + "long, " * 30 + "int>"]
    for name in names:
        recording.add([name])
    data = recording.save(scratch / "many.data")
    text = output(link, "report", "-i", data)
    assert text.startswith("#") and "# Children      Self  Command" in text
    assert sorted(re.findall(r"\[\.\] (.*)", text)) == sorted(names)
    assert "which --percent-limit 0 shows" in tally("report", "-i", data).out


def test_to_perf_a_word_is_part_of_a_name(link, phases):
    shown = rows(output(link, "report", "-i", phases, "-g", "none", "-e", "cpu-clock", "s"))
    assert [row[-1] for row in shown] == ["parse", "solve", "start", "store", "sys_read"]
    assert shown == rows(output(TALLY, "report", phases, "-g", "none", "-e", "cpu-clock",
                                "--symbol-filter", "s"))


def test_perf_reads_a_pipe_rather_than_an_old_recording(link, scratch):
    drawn.Recording("page-faults").add("main").save(scratch / "perf.data")
    piped = dict(cwd=scratch, input=b"".join(drawn.Recording().add("main").records))
    assert output(link, "evlist", **piped) == "cpu-clock\n"
    assert output(TALLY, "evlist", **piped) == "page-faults\n"


def columns(data, *options):
    return rows(output(TALLY, "report", data, "-e", "cpu-clock", "-g", "none", *options))


def test_a_hierarchy_adds_up_its_levels(phases):
    assert columns(phases, "--hierarchy", "-s", "comm,sym", "-n", "--percent-limit", 15) == [
        ["80.00%", "800", "app"], ["60.00%", "600", "[.]", "copy"],
        ["20.00%", "200", "writer"], ["20.00%", "200", "[.]", "store"]]


def test_the_kernels_share_of_a_row(phases):
    assert columns(phases, "--showcpuutilization", "--no-children", "-s", "comm") == [
        ["80.00%", "10.00%", "70.00%", "app"], ["20.00%", "0.00%", "20.00%", "writer"]]


def test_time_off_the_cpu_is_in_neither_mode(scratch):
    data = drawn.wall().save(scratch / "wall.data")
    for layout in "--no-children", "--hierarchy":
        assert rows(output(TALLY, "report", data, "--showcpuutilization", "-g", "none",
                           "-s", "comm", layout)) == [["100.00%", "0.00%", "20.00%", "app"]]


def test_fields_in_another_order_sort_the_rows(phases):
    assert columns(phases, "-F", "sym,sample") == [
        ["[.]", "copy", "600"], ["[.]", "parse", "100"], ["[.]", "store", "200"],
        ["[k]", "sys_read", "100"]]
    assert columns(phases, "-F", "overhead_sys,comm") == [["10.00%", "app"], ["0.00%", "writer"]]


def test_whole_source_paths(runs):
    (short,), (whole,) = (columns(runs[0], "-s", "srcfile", *flag)
                          for flag in ([], ["--full-source-path"]))
    assert short[1] == "profiled.c" and whole[1].endswith("/workloads/profiled.c")


@pytest.mark.parametrize("options", [
    "--hierarchy", "--hierarchy -n -s dso,sym --percent-limit 20", "--hierarchy -t,",
    "--showcpuutilization", "-F comm,dso,sym", "-F sym,period,overhead", "--symbol-filter l",
    "--stats"])
def test_report_as_perf(link, runs, options):
    ours, theirs = (table(output(perf, "report", "-i", runs[0], *options.split()))
                    for perf in (link, "perf"))
    assert ours == theirs and len(ours) > 3


@pytest.mark.parametrize("options, count", [("-c wdiff:2,9 -F", 2), ("-o 2", 3), *itertools.product(
    ["", "-c delta -F", "-c ratio -p", "-t, -p", "-q -s comm,sym", "-o 0", "-C app -s comm,sym"],
    [2, 3])])
def test_diff_as_perf(link, runs, options, count):
    ours, theirs = (table(output(perf, "diff", *options.split(), *runs[:count]))
                    for perf in (link, "perf"))
    assert ours == theirs and len(ours) > 3


def test_three_recordings_are_compared_by_share(runs):
    assert rows(output(TALLY, "diff", "--order", 2, "-s", "sym", "-b", *runs)) == [
        ["30.00%", "+25.00%", "+7.00%", "[.]", "half"], ["10.00%", "-5.00%", "[.]", "split"],
        ["60.00%", "-35.00%", "-2.00%", "[.]", "work"]]


def test_an_event_that_one_recording_lacks_is_named(link, scratch, phases):
    other = drawn.Recording().add("main").save(scratch / "other.data")
    result = run(link, "diff", phases, other)
    assert result.status == 0 and "other.data has no event page-faults" in result.err
    assert re.findall("Event '(.*)'", result.out) == ["cpu-clock", "page-faults"]


def test_annotate_takes_every_function_in_turn(link, runs):
    def functions(*argv):
        return re.findall(r"(\d+) samples.*\n.*\n.*\n.*<(\w+)>:", output(*argv, "-i", runs[0]))

    every = [("60", "work"), ("30", "half"), ("10", "split")]
    assert functions(link, "annotate") == functions(TALLY, "annotate", "--all") == every
    assert functions(link, "annotate", "--percent-limit", 20) == every[:2]
    assert functions(link, "annotate", "half") == every[1:2]


@pytest.mark.parametrize("words, error", [
    ("report --stats --pid 1", "filters"), ("report --tasks --stats", "cannot be combined"),
    ("report -D --format json", "--format"), ("report --tasks -s sym", "perf's layout"),
    ("report --hierarchy --children", "--children"), ("report -b --hierarchy", "--hierarchy"),
    ("report -s comm --symbol-filter a", "add sym"), ("script -D -F time", "--fields"),
    ("evlist -g -v", "--group"), ("evlist a.data", "with -i"), ("annotate --all main", "--all"),
    ("annotate --percent-limit 5", "--all"), ("diff --compute cycles", "wdiff"),
    ("diff --order 2 a b", "0 to 1"), ("diff -p --fail-above 5% a b", "--fail-above"),
    ("report -H -F overhead_children,overhead,sym", "overhead_children"),
    ("report --stats --percent-limit 5", "--percent-limit"),
    ("report --tasks --source", "--source"),
    ("report -D --max-stack 1", "--max-stack"), ("report -D --fold-kernel", "--fold-kernel"),
    ("report -T -i -", "read twice"), ("diff --format json a b c", "--before")])
def test_no_flag_is_ignored(words, error):
    assert error in refusal(TALLY, *words.split())


@pytest.mark.parametrize("words", [
    "report", "report -H", "report -T --header", "report --tasks", "report --stats", "report -D",
    "script -D", "evlist -v", "buildid-list -H", "annotate", "diff"])
def test_names_reach_no_terminal_unescaped(link, scratch, words):
    recording = drawn.Recording(program="pro\x1bgram").note(b"no\x1bte")
    data = recording.add(["func\x1btion"], thread=(b"thr\x1bead", 100)).save(scratch / "fi\x1ble")
    result = run(link, *words.split(), *([data] * 3 if words == "diff" else ["-i", data]))
    assert result.status == 0 and "\x1b" not in result.out + result.err != ""


def test_tasks_are_a_tree_in_which_an_id_may_be_used_again(scratch):
    (Synthetic().process(b"make", 10).fork(11, 10).name(b"sh", 11).fork(12, 11).name(b"cc", 12)
     .fork(13, 10).fork(12, 13).name(b"\x1bld", 12).write(scratch / "tasks.data"))
    assert output(TALLY, "report", "--tasks", scratch / "tasks.data") == (
        "#      pid      tid     ppid  comm\n"
        "         0        0       -1 |swapper\n"
        "        10       10       -1 |make\n"
        "        11       11       10 | sh\n"
        "        12       12       11 |  cc\n"
        "        13       13       10 | make\n"
        "        12       12       13 |  \\x1bld\n")


def test_tasks_may_come_before_their_parents_but_make_no_cycle(scratch):
    Synthetic().fork(3, 2).fork(2, 1).fork(1, 3).fork(4, 4).write(scratch / "tasks.data")
    text = output(TALLY, "report", "--tasks", scratch / "tasks.data")
    assert [(int(tid), len(indent)) for tid, indent in re.findall(r"(\d+) +\S+ \|( *)", text)] == [
        (0, 0), (1, 0), (2, 1), (3, 2), (1, 3), (4, 0), (4, 1)]


def test_a_threads_counts_add_up_over_its_cpus(scratch):
    made = Synthetic(("cpu-clock", "page-faults")).process().samples("main")
    for tid, event, count in (10, 1, 5), (11, 2, 7), (10, 1, 100), (10, 2, 1):
        made.raw(8, struct.pack("<IIQIIQIIQ", 10, tid, count, 10, tid, made.time, 0, 0, event))
    text = output(TALLY, "report", "-T", made.write(scratch / "counts.data"))
    assert text.endswith("#   PID    TID  cpu-clock  page-faults\n"
                         "     10     10        105            1\n"
                         "     10     11          0            7\n")


def test_a_dump_has_every_byte_at_its_offset(phases):
    data = phases.read_bytes()
    text = output(TALLY, "script", "-D", "-i", phases)
    dumped = bytes.fromhex("".join(re.findall(r"^\.  \w{4}: (.{48})", text, re.M)))
    assert dumped == data[16:]
    found = re.findall(r"^(0x\w+)@.* \[(0x\w+)\]: event: (\d+)", text, re.M)
    assert text.count("PERF_RECORD_SAMPLE(") == 1004 < len(found)
    for offset, size, kind in found:
        assert struct.unpack_from("<I2xH", data, int(offset, 16)) == (int(kind), int(size, 16))


def test_a_dump_decodes_records_as_perf_does(scratch):
    Synthetic().process().fork(11, 10).samples("main;work", 2).write(scratch / "few.data")
    ours, theirs = (re.findall(r"^(?:.*PERF_RECORD_.*|\.\.\. FP.*|\.{5} .*)$",
                               output(perf, "report", "-D", "-i", scratch / "few.data"), re.M)
                    for perf in (TALLY, "perf"))
    assert ours == theirs and len(ours) == 13


def test_a_cut_file_is_counted_as_far_as_it_goes(phases):
    phases.write_bytes(phases.read_bytes()[:-4])
    for flag in "--stats", "-D":
        result = tally("report", flag, phases)
        assert re.search(r"SAMPLE events: +1003 ", result.out) and "incomplete" in result.err


@needs_root
def test_listings_of_perfs_own_recording(link, scratch):
    data = naming.perf_record(scratch, "-z", "-c", 1, "-e",
                              f"{{page-faults,minor-faults:u}},{GETPPID}", WORKLOAD, "faults", 50)
    for words in ("evlist", "evlist -v", "evlist -F --trace-fields", "evlist -g", "report --stats",
                  "buildid-list -H", "buildid-list -k"):
        ours, theirs = (sorted(line for line in output(perf, *words.split(), "-i", data).split("\n")
                               if not line.startswith("# Tip")) for perf in (link, "perf"))
        assert ours == theirs and len(ours) > 1, words
    wanted = r"^# (?:captured on|time of|sample duration|group|compressed).*"
    ours, theirs = (re.findall(wanted, output(perf, "script", "--header-only", "-i", data), re.M)
                    for perf in (link, "perf"))
    assert ours == theirs and len(ours) == 6


@needs_corpus
@pytest.mark.parametrize("name", ["branch-4.14", "group_desc-4.14", "hybrid_topology",
                                  "lost_samples-4.4"])
def test_listings_of_public_recordings(name):
    data = CORPUS / f"quipper-{name}.data"
    for words in "evlist -v", "report --stats", "buildid-list":
        ours, theirs = (sorted(table(output(perf, *words.split(), "-f", "-i", data)))
                        for perf in (TALLY, "perf"))
        assert ours == [line for line in theirs if not line.startswith("# Tip")] and ours


def test_build_ids_of_tallys_own_recording(scratch):
    output(TALLY, "record", "-o", scratch / "own.data", *naming.FAULTS, WORKLOAD, "faults", 50)
    listed = dict(row[::-1] for row in rows(output(TALLY, "buildid-list", "-H", "-i",
                                                   scratch / "own.data")))
    assert listed[WORKLOAD] == naming.build_id(WORKLOAD)
    assert output(TALLY, "buildid-list", "-i", PROGRAM) == naming.build_id(PROGRAM) + "\n"


def test_the_header_has_the_samples_times_and_survives_a_copy(scratch):
    data = scratch / "own.data"
    output(TALLY, "record", "-o", data, *naming.FAULTS, WORKLOAD, "faults", 50)
    header = output(TALLY, "report", "--header-only", data)
    times = output(TALLY, "script", "-F", "time", "-i", data).replace(":", "").split()
    assert re.findall(r"# time of (?:first|last) sample : (.*)", header) == [times[0], times[-1]]
    assert re.search(r"# captured on    : \w{3} \w{3} +\d+ [\d:]{8} 2\d{3}\n", header)
    os.utime(data, (0, 0))
    assert output(TALLY, "report", "--header-only", data) == header


def test_jmh_gets_a_line_for_each_sample(link, scratch):
    """It reads both streams, and wants 'TIME: EVENT[:MODIFIER]: ADDRESS SYMBOL (FILE)'."""
    data = scratch / "jmh.data"
    output(link, "record", "--count", 1, "--event", "page-faults", "--output", data, WORKLOAD,
           "faults", 100)
    result = run(link, "script", "--fields", "time,event,ip,sym,dso", "--input", data)
    files = [re.fullmatch(r" *[\d.]+: +page-faults(?::u)?: +[0-9a-f]+ .+ \((.+)\)", line)[1]
             for line in result.out.splitlines()]
    assert len(files) >= 100 and WORKLOAD in files


def test_frames_of_runtimes_match_what_the_clients_of_script_look_for(link, scratch):
    """The Firefox Profiler, 0x and inferno want no space in the file, and know a map's name."""
    stack = ["app:main", py("load", 3, "<frozen importlib._bootstrap>"), "jit:compiled"]
    data = Interpreted().add(stack).save(scratch / "frames.data")

    def files(perf):
        return re.findall(r"\t.* \((.*)\)\n", output(perf, "script", "-F", "+pid", "-i", data))

    assert files(link) == ["/tmp/perf-100.map", "<frozen_importlib._bootstrap>", "/no/such/app"]
    assert files(TALLY) == ["[jit]", "<frozen importlib._bootstrap>", "/no/such/app"]
