"""Lines and inlined calls from DWARF that is compressed or split, and the limits on its cost."""
import shutil

import pytest

from naming import FAULTS, SOURCE, Made, Named, build, must
from support import TALLY, run, tally
from synthetic import Synthetic

FIRST_UNIT = "int earlier(int n) { static volatile int sum; while (n--) sum += n; return sum; }\n"


def recorded(scratch, app):
    must(TALLY, "record", *FAULTS, app, cwd=scratch)
    return scratch / "perf.data"


def sources(data):
    """Each frame in lined.c with its line, inlined ones too, and how often it appears."""
    lines = must(TALLY, "script", "-i", data, "--inline", "-F", "ip,sym,srcline").splitlines()
    frames = [(above.split()[1], line.strip()) for above, line in zip(lines, lines[1:])
              if "lined.c:" in line]
    return {frame: frames.count(frame) for frame in frames
            if frame[0] not in ("main", "_start")}


def check_like_plain(scratch, app, *flags, **options):
    found = sources(recorded(scratch, app))
    assert "missing" not in Named(scratch / "perf.data", "--inline", "-d", "app").notes
    assert found == sources(recorded(scratch, build(scratch / "plain", *flags, **options)))
    assert any("(inlined)" in line for _, line in found)


@pytest.mark.parametrize("separate", [False, True], ids=["in the binary", "in a debug file"])
def test_sections_compressed_with_zstd(scratch, separate):
    app = build(scratch / "app")
    must("objcopy", "--compress-debug-sections=zstd", app)
    if separate:
        must("objcopy", "--only-keep-debug", app, scratch / "app.debug")
        must("strip", app)
    check_like_plain(scratch, app)


def split(scratch, compiler, *flags):
    """lined.c is the second unit, so none of its tables starts its section."""
    (scratch / "first.c").write_text(FIRST_UNIT)
    for source in scratch / "first.c", SOURCE:
        must(compiler, "-O1", "-g", "-gsplit-dwarf", *flags, "-c", source, cwd=scratch)
    must(compiler, "-Wl,--build-id", "-o", "app", "first.o", "lined.o", cwd=scratch)
    return scratch / "app"


@pytest.mark.parametrize("compiler, version, packer", [
    ("cc", 5, None), ("cc", 4, None), ("clang", 5, None), ("cc", 4, "dwp"),
    ("clang", 5, "llvm-dwp")])
def test_split_dwarf(scratch, compiler, version, packer):
    if not shutil.which(compiler) or not shutil.which(packer or "cc"):
        pytest.skip(f"needs {compiler} and {packer}")
    flags = ("-O2", f"-gdwarf-{version}")
    app = split(scratch, compiler, *flags)
    if packer:
        must(packer, "-o", "app.dwp", "first.dwo", "lined.dwo", cwd=scratch)
        (scratch / "lined.dwo").unlink()
    check_like_plain(scratch, app, *flags, compiler=compiler)


def test_a_dwo_of_another_build_is_refused_with_a_note(scratch):
    data = recorded(scratch, split(scratch, "cc"))
    (scratch / "first.dwo").rename(scratch / "lined.dwo")
    assert "inlined calls are missing" in Named(data, "--inline").notes
    assert sources(data) and not any("(inlined)" in line for _, line in sources(data))


def test_damaged_debug_information_is_not_blamed_on_the_build(scratch):
    app = build(scratch / "app")
    must("objcopy", "--compress-debug-sections=zstd", app)
    app.write_bytes(app.read_bytes().replace(b"\x28\xb5\x2f\xfd", bytes(4)))
    result = tally("annotate", "-i", recorded(scratch, app), "outer")
    assert "damaged" in result.out + result.err and "with -g" not in result.out + result.err


def overlapping_tables(units, rows):
    """Each unit's line table runs to the end of the section, through all the later ones."""
    code = "".join(f".globl f{n}\n.type f{n},%function\nf{n}: .skip 16\n" for n in range(units))
    info = "".join(f".long 28\n.short 4\n.long 0\n.byte 8,1\n.long table{n}\n.quad f{n},16\n"
                   for n in range(units))
    tables = "".join(f"table{n}: .long end-.-4\n.short 2\n.long 12\n.byte 1,1,0,1,1,0\n"
                     '.asciz "a"\n.byte 0,0,0,0\n' for n in range(units))
    return (f".text\n{code}.section .debug_abbrev\n.byte 1,0x11,0,0x10,0x17,0x11,1,0x12,7,0,0,0\n"
            f".section .debug_info\n{info}.section .debug_line\n{tables}.skip {rows},2\nend:\n")


@pytest.mark.unsanitized
def test_line_tables_that_overlap(scratch):
    (scratch / "bomb.s").write_text(overlapping_tables(400, 200000))
    must("cc", "-shared", "-nostdlib", "-Wl,--build-id=none", "-o", "bomb", "bomb.s", cwd=scratch)
    first = next(int(row[:16], 16) for row in must("nm", scratch / "bomb").splitlines()
                 if row.endswith(" f0"))
    made = Made().name(b"app", 10).maps("/bomb", 0x100000, 1 << 20)
    for n in range(400):
        made.hits(0x100000 + first + 16 * n)
    result = run("prlimit", f"--as={1 << 30}", TALLY, "report", "--inline", "--symfs", scratch,
                 "-i", made.write(scratch / "data"))
    assert result.status == 0 and "line tables overlap" in result.out + result.err, result.err


@pytest.mark.unsanitized
def test_folded_stacks_beyond_the_limit_are_refused(scratch):
    (scratch / "tmp").mkdir()
    (scratch / "tmp/perf-10.map").write_text(f"1000 10 {'n' * 4000}\n")
    made = Synthetic().name(b"app", 10).map(10, "//anon", start=0)
    for depth in range(1, 800):
        made.samples([0x1001] * depth)
    report = ("prlimit", f"--as={1 << 30}", TALLY, "report", "--format", "folded", "--symfs",
              scratch, "-i", made.write(scratch / "data"))
    result = run(*report)
    assert result.status == 125 and "over 1024 MiB" in result.err and "--max-stack" in result.err
    assert must(*report, "--max-stack", 3).count("\n") in (3, 4)
