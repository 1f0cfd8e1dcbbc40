"""The names of user code in perf's recordings: where they come from, and when they must not."""
import collections
import os
import random
import shutil
import struct

import pytest

from naming import FAULTS, Made, Named, build, build_id, must, perf_record
from profiles import parse_folded, share, split_shares
from screens import Screen
from support import TALLY, program, tally
from synthetic import BASE, address

PROFILED = program("tests/profiled")
RIGHT, NONE = (80, 20), (None, None)
TIMED = ("-e", "cpu-clock:u", "-F", 999)


def record(folder, *flags, **options):
    return perf_record(folder, *FAULTS, *flags, folder / "app", **options)


@pytest.mark.parametrize("flags", [
    "-pie -fpie", "-no-pie", "-static", "-static-pie", "-fuse-ld=lld", "-fuse-ld=lld -no-pie",
    "-Wl,-z,noseparate-code", "-Wl,--section-start=.text=0x700000", "-Wl,--build-id=md5",
    "-Wl,--build-id=none"])
@pytest.mark.slow
def test_any_layout(scratch, flags):
    build(scratch / "app", *flags.split())
    assert Named(record(scratch)).of_lined() == RIGHT


def test_samples_per_function_equal_perfs(scratch):
    data = perf_record(scratch, "-e", "cpu-clock", "-F", 5000, "sh", "-c",
                       f"{PROFILED} clock 50; dd if=/dev/zero of=/dev/null bs=99 count=50000; "
                       "seq 100000 | sort -r >/dev/null", cached=True)

    def counts(*report):
        found = collections.Counter()
        for line in must(*report, "-i", data, "--stdio", "-n", "--sort", "sym").splitlines():
            words = line.split()
            # perf 6.1 takes the stubs of the PLT to be in the order of their relocations.
            if words and words[0] != "#" and "0x" not in words[3] and "@plt" not in words[3]:
                found[words[3].split("@")[0]] += int(words[1])
        return found

    # perf names the vDSO only from its cache.
    ours = counts(TALLY, "report")
    theirs = counts("perf", "--buildid-dir", scratch / "cache", "report")
    for stray in ("[unknown]", "_init"):
        del ours[stray], theirs[stray]
    assert ours == theirs and len(ours) > 5


def test_perfs_copies_of_stacks_are_unwound(scratch):
    data = perf_record(scratch, *TIMED, "--call-graph", "dwarf", PROFILED, "split", 500)
    stacks = parse_folded(must(TALLY, "report", "-i", data, "--format", "folded"))
    assert share(stacks, "_start") > 95
    assert split_shares(stacks) == pytest.approx([50, 30, 20], abs=10)


def test_stacks_are_unwound_through_the_vdso(scratch):
    data = perf_record(scratch, *TIMED, "--call-graph", "dwarf", PROFILED, "clock", 200)
    stacks = parse_folded(must(TALLY, "report", "-i", data, "--format", "folded"))
    assert share(stacks, "main", "clock_loop") > 95
    assert "[vdso]" in Named(data).files.values()


@pytest.mark.parametrize("flags", [(), ("-fuse-ld=lld",), ("-Wl,-z,now",)])
def test_stubs_are_named(scratch, flags):
    app = build(scratch / "app", *flags)
    stubs = {line.split()[1][1:-2]: int(line.split()[0], 16)
             for line in must("objdump", "-d", app).splitlines() if line.endswith("@plt>:")}
    _, offset, vaddr = next(line.split() for line in must("readelf", "-lW", app).splitlines()
                            if "LOAD" in line and " R E " in line)[:3]
    made = Made().maps(app, 1 << 40, 1 << 20).lists(app, build_id(app))
    for count, name in enumerate(("mmap@plt", "abort@plt"), 1):
        made.hits((1 << 40) + stubs[name] - int(vaddr, 16) + int(offset, 16), count)
    assert Named(made.write(scratch / "data")).samples == {"mmap@plt": 1, "abort@plt": 2}


def split_off(folder, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    must("objcopy", "--only-keep-debug", folder / "app", debug)
    must("strip", folder / "app")
    return debug


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_stripped_code_is_grouped_by_function(scratch, flags):
    must("strip", build(scratch / "app", *flags))
    named = Named(record(scratch))
    assert {80, 20} <= {count for name, count in named.samples.items() if "app+0x" in name}
    assert f"{scratch}/app" in named.notes and "-dbgsym" in named.notes


@pytest.mark.parametrize("place", ["app.dbg", ".debug/app.dbg"])
@pytest.mark.parametrize("style", ["sha1", "none"])
@pytest.mark.slow
def test_a_debug_link_is_followed_only_to_the_same_build(scratch, place, style):
    build(scratch / "app", f"-Wl,--build-id={style}")
    debug = split_off(scratch, scratch / place)
    must("objcopy", f"--add-gnu-debuglink={debug}", scratch / "app")
    data = record(scratch)
    assert Named(data).of_lined() == RIGHT
    build(debug, f"-Wl,--build-id={style}", "-Dhidden=impostor")
    assert not {"outer", "impostor"} & set(Named(data).samples)


@pytest.mark.parametrize("recorder", ["perf", "tally"])
def test_a_debug_file_is_found_by_build_id_after_the_run(scratch, recorder):
    known = build_id(build(scratch / "app"))
    split_off(scratch, scratch / f"root/usr/lib/debug/.build-id/{known[:2]}/{known[2:]}.debug")
    data = scratch / "perf.data"
    must(*(["perf", "record", "-N"] if recorder == "perf" else [TALLY, "record"]), *FAULTS,
         "-o", data, scratch / "app")
    assert Named(data).of_lined() == NONE
    assert Named(data, "--symfs", scratch / "root").of_lined() == RIGHT


def test_names_packed_into_the_binary(scratch):
    build(scratch / "app")
    must("xz", split_off(scratch, scratch / "mini"))
    must("objcopy", "--add-section", f".gnu_debugdata={scratch}/mini.xz", scratch / "app")
    assert Named(record(scratch)).of_lined() == RIGHT


@pytest.mark.parametrize("flags, words", [
    ((), "build id differs"), (("--buildid-mmap",), "build id differs"), (("-B",), "no build id")])
def test_never_a_name_from_another_build(scratch, flags, words):
    (scratch / "kept").mkdir()
    shutil.copy(build(scratch / "app"), scratch / "kept")
    data = record(scratch, *flags)
    shutil.copyfile(build(scratch / "other", "-Dhidden=impostor"), scratch / "app")
    named = Named(data)
    assert not {"outer", "impostor"} & set(named.samples)
    assert words in named.notes and "--symfs" in named.notes
    copy = scratch / "root" / scratch.relative_to("/")
    shutil.copytree(scratch / "kept", copy)
    assert Named(data, "--symfs", scratch / "root").of_lined() == RIGHT


def test_a_recording_that_tells_nothing_of_its_files_gets_no_names(scratch):
    made = Made().maps(PROFILED, BASE, 1 << 20).hits(address("work")).maps("[vdso]", 1 << 40, 8192)
    for offset in range(0, 8192, 64):
        made.hits((1 << 40) + offset)
    samples = Named(made.write(scratch / "data")).samples
    assert sum(samples.values()) == 129 and all("+0x" in name for name in samples)


def test_a_binary_replaced_while_perf_ran(scratch):
    if must("stat", "-c", "%W", scratch).strip() == "0":
        pytest.skip("needs a file system that keeps the time of creation")
    app, other = build(scratch / "app"), build(scratch / "other", "-Dhidden=impostor")
    named = Named(perf_record(scratch, *FAULTS, "sh", "-c", f"{app}; mv {other} {app}"))
    assert "impostor" not in named.samples and "replaced while it ran" in named.notes


def test_a_deleted_binary_is_in_perfs_cache(scratch):
    app = build(scratch / "app")
    data = record(scratch, cached=True)
    app.unlink()
    assert f"{app}: not on this machine" in Named(data).notes
    assert Named(data, "--buildid-dir", scratch / "cache").of_lined() == RIGHT


def test_a_path_is_not_followed_into_a_fifo(scratch):
    app = build(scratch / "app")
    data = record(scratch)
    app.unlink()
    os.mkfifo(app)
    assert Named(data, timeout=30).of_lined() == NONE


def test_a_damaged_binary_never_crashes(scratch):
    app = build(scratch / "app")
    data, whole, rng = record(scratch), app.read_bytes(), random.Random(1)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(rng.randint(1, 60)):
            damaged[rng.randrange(len(whole))] = rng.choice([0, 255, rng.randrange(256)])
        app.write_bytes(damaged)
        assert tally("report", "-i", data, "--inline", "-d", "app", "-s", "srcline").status == 0


@pytest.mark.parametrize("how, name", [(1, "from a map"), (2, "from a dump")])
def test_generated_code(scratch, how, name):
    data = scratch / "perf.data"
    left = must("perf", "record", "-N", *TIMED, "--call-graph", "dwarf", "-o", data, PROFILED,
                "jit", how, cwd=scratch).split()
    try:
        stacks = parse_folded(must(TALLY, "report", "-i", data, "--format", "folded"))
    finally:
        for path in left:
            (scratch / path).unlink()
    assert share(stacks, name, "burn") > 90


def with_map(folder, names, comm=b"app"):
    """A sample for each name, which a perf map gives."""
    made = Made().name(comm, 10).maps("//anon", 0x10000, 1 << 20)
    (folder / "tmp").mkdir()
    (folder / "tmp/perf-10.map").write_text(
        "".join(f"{0x10000 + 16 * n:x} 10 {name}\n" for n, name in enumerate(names)))
    for n in range(len(names) or 1):
        made.hits(0x10000 + 16 * n)
    return made.write(folder / "data"), "--symfs", folder


@pytest.mark.parametrize("comm, flag", [
    (b"node", "--perf-basic-prof"), (b"MainThread", "--perf-basic-prof"),
    (b"java", "DumpPerfMapAtExit"), (b"python3", "-X perf")])
def test_the_runtimes_flag_is_named(scratch, comm, flag):
    assert flag in Named(*with_map(scratch, [], comm)).notes


def test_pythons_interpreter_alone_names_the_flag(scratch):
    assert "-X perf" in Named(*with_map(scratch, ["_PyEval_EvalFrameDefault"])).notes
    shutil.rmtree(scratch / "tmp")
    assert not Named(*with_map(scratch, ["_PyEval_EvalFrameDefault", "py::f:a.py"])).notes


def test_a_link_in_place_of_a_map_is_not_read(scratch):
    arguments = with_map(scratch, ["secret"])
    (scratch / "tmp/perf-10.map").rename(scratch / "private")
    (scratch / "tmp/perf-10.map").symlink_to(scratch / "private")
    name, = Named(*arguments).samples
    assert name != "secret"


@pytest.mark.parametrize("mangled, plain, full", [
    ("_ZN2ns3BoxIiE3putERKi", "ns::Box<int>::put", "ns::Box<int>::put(int const&)"),
    ("_Z4workl@plt", "work@plt", "work(long)@plt"),
    ("_Z4workl.cold", "work", "work(long) [clone .cold]"),
    ("_ZN3app4spin17h0123456789abcdefE", "app::spin", "app::spin::h0123456789abcdef"),
    ("_RNvCs1_3app4spin", "app::spin", "app[3]::spin"),
    ("_Z2000" + "x" * 2000 + "v", "x" * 2000, "x" * 2000 + "()"),
    ("_Znot", "_Znot", "_Znot")], ids=lambda text: text[:20])
def test_demangling(scratch, mangled, plain, full):
    arguments = with_map(scratch, [mangled])
    assert Named(*arguments).samples == {plain: 1}
    assert Named(*arguments, "--full-names").samples == {full: 1}


def test_a_name_that_would_never_end_stays_mangled(scratch):
    doubling = "_Z1fI1AIiiE" + "".join(f"S0_IS{n}_S{n}_E" for n in "123456789ABCDEFGHIJKLMNOPQRS")
    names = [doubling + "Evv", "_Z1fI" + "P" * 4000 + "iEvv"]
    assert set(Named(*with_map(scratch, names), timeout=30).samples) == set(names)


def test_templates_are_shortened_to_fit_the_terminal(scratch):
    name = "ns::Tree<" + "std::pair<long, " * 80 + "int" + ">" * 81 + "::operator<<"
    data, *flags = with_map(scratch, [name])
    screen = Screen(scratch, columns=80)
    try:
        screen.start(TALLY, "report", "--format", "text", "-i", data, *flags)
        screen.wait(r"100\.00%.* ns::Tree<[^\n]*\.\.\.>+::operator<<$")
    finally:
        screen.close()


LONG = "ns::Tree<" + "std::pair<long, " * 80 + "int" + ">" * 81 + "::insert"
BRIEF = "ns::Tree<" + "std::pair<long, " * 2 + "std::pair<...>>>>::insert"


@pytest.mark.parametrize("options, shown", [
    ("", BRIEF), ("--stdio", BRIEF), (f"--callers|{BRIEF}", BRIEF), ("--full-names", LONG),
    ("--stdio|--full-names", LONG), ("-t,", LONG.replace(",", ".")), ("--format=json", LONG),
    ("--format=folded", LONG)], ids=range(8))
def test_templates_are_shortened_in_piped_text_but_not_for_programs(scratch, options, shown):
    data, *flags = with_map(scratch, [LONG, "short<pair<int, int> >::f"])
    text = must(TALLY, "report", "-i", data, *flags, *filter(None, options.split("|")))
    assert shown in text and (shown != BRIEF or LONG not in text)
    assert "short<pair<int" in text or "callers" in options


@pytest.mark.parametrize("layout", ["--format=text", "--stdio"])
@pytest.mark.parametrize("name, shown, options", [
    (LONG, BRIEF, ()), ("_Z4workl", "work(long)", ("--full-names",))], ids=range(2))
def test_a_filter_takes_a_name_as_it_is_shown(scratch, layout, name, shown, options):
    data, *flags = with_map(scratch, [name, "other"])
    text = must(TALLY, "report", "-i", data, *flags, *options, layout, "-g", "none", "-S", shown)
    assert len([line for line in text.splitlines() if line and line[0] != "#"]) == 1


def test_templates_are_shortened_in_a_diff(scratch):
    data, *flags = with_map(scratch, [LONG])
    assert BRIEF in must(TALLY, "diff", data, data, *flags)
    assert LONG in must(TALLY, "diff", data, data, "--full-names", *flags)


def test_no_demangle(scratch):
    assert Named(*with_map(scratch, ["_ZN2ns1fEi"]), "--no-demangle").samples == {"_ZN2ns1fEi": 1}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    return b"".join(varint(n << 3 | 2) + varint(len(value)) + value if isinstance(value, bytes)
                    else varint(n << 3) + varint(value) for n, value in fields)


@pytest.mark.parametrize("bit, entry", [
    (128, b"/system/lib.so\0" + struct.pack("<IQIQI", 2, 0x5000, 1, 0x5100, 32) + b"draw\0"
     + struct.pack("<Q", 0x4000)),
    (132, message((1, b"/system/lib.so"), (2, 2), (3, 0x5000),
                  (4, message((1, 0x5100), (2, 32), (3, b"draw"))), (6, message((1, 0x4000)))))],
    ids=["plain", "protobuf"])
def test_simpleperfs_own_symbols(scratch, bit, entry):
    made = Made().maps("/system/lib.so", 0x70000, 0x1000, 0x4000).hits(0x70110, 2).hits(0x70120)
    made.features[bit] = struct.pack("<I", len(entry)) + entry
    assert Named(made.write(scratch / "data")).samples == {"draw": 2, "lib.so+0x4120": 1}
    for size in range(1, len(entry), 5):
        made.features[bit] = struct.pack("<I", size) + entry[:size]
        assert sum(Named(made.write(scratch / "data")).samples.values()) == 3
