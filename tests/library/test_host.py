"""libtally needs only libc, and its report is the same in any host program."""
import os

import pytest

from support import ROOT, program, run, strict_json

pytestmark = pytest.mark.unsanitized
ARCHIVE = program("libtally.a")
HOST = """
    #include <locale.h>
    #include <stdio.h>
    #include <tally.h>
    int main(int argc, char **argv)
    {
        if (!setlocale(LC_ALL, argv[1]))
            return 2;
        for (int i = 2; i < argc; i++)
            if (tally_region_begin(argv[i]) < 0 || tally_region_end(argv[i]) < 0)
                return 3;
        if (tally_region_report("out.json", NULL) < 0)
            return 4;
        printf("%.1f", 0.5);
    }"""
LOCALES = {"C": "0.5", "C.UTF-8": "0.5", "de_DE.ISO-8859-1": "0,5"}
# Each name, with how the table shows it and the columns that it then takes.
NAMES = {
    b"plain": ("plain", 5),
    "漢字".encode(): ("漢字", 4),
    "\u231a\U0001f680".encode(): ("\u231a\U0001f680", 4),
    "e\u0301\u0e01\u0e31".encode(): ("e\u0301\u0e01\u0e31", 2),
    b"\xc2\x9b": (r"\xc2\x9b", 8),  # a C1 control
    b"\xc0\xaf": (r"\xc0\xaf", 8),  # overlong
    b"\xed\xa0\x80": (r"\xed\xa0\x80", 12),  # a surrogate
    b"\xf4\x90\x80\x80": (r"\xf4\x90\x80\x80", 16),  # beyond U+10FFFF
    b"\xe6\xbc": (r"\xe6\xbc", 8),  # cut short
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A program that links every function of the archive, and no library but libc."""
    folder = tmp_path_factory.mktemp("host")
    (folder / "host.c").write_text(HOST)
    built = run("cc", "-I", ROOT / "include", "host.c", "-Wl,--whole-archive", ARCHIVE,
                "-Wl,--no-whole-archive", "-nodefaultlibs", "-lc", "-lgcc", cwd=folder)
    assert built.status == 0, built.err
    made = run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE.ISO-8859-1")
    assert made.status == 0, made.err
    return folder / "a.out"


@pytest.mark.parametrize("locale", LOCALES)
def test_the_report_ignores_the_hosts_locale(host, scratch, locale):
    result = run(host, locale, *map(os.fsdecode, NAMES), cwd=scratch,
                 env={"LOCPATH": str(host.parent), "TALLY_EVENTS": "task-clock"})
    assert (result.status, result.out) == (0, LOCALES[locale]), result.err

    rows = [line for line in result.err.splitlines() if line.endswith("msec")]
    widest = max(columns for _, columns in NAMES.values())
    assert [row[:row.index("1  task-clock")] for row in rows] == [
        " " + shown + " " * (widest - columns + 6) for shown, columns in NAMES.values()]
    assert all(row.count(".") == 5 and "," not in row for row in rows)

    regions = strict_json((scratch / "out.json").read_text(encoding="utf-8"))["regions"]
    valid = [name.decode() for name in list(NAMES)[:5]]
    assert [region["name"] for region in regions] == valid + ["\ufffd" * n for n in (2, 3, 4, 2)]
