"""The one file of `make static`, and the notices that each build carries."""
import json
import re
import shutil

import pytest

from support import BUILD, ROOT, needs_root, run

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]


@needs_root
def test_it_records_and_reports_in_an_empty_chroot(scratch):
    def inside(*argv):
        result = run("chroot", scratch, "/tally", *argv)
        assert result.status == 0, result.err
        return result.out

    shutil.copy(BUILD / "tally-static", scratch / "tally")
    inside("record", "-e", "page-faults", "-c", 1, "/tally", "--licenses")
    assert re.search(r"^tally;_start;.*;main;buf_", inside("report", "--format", "folded"), re.M)
    assert json.loads(inside("report", "--format", "json"))["events"][0]["samples"] > 0
    assert " main\n" in inside("report")
    assert "__libc_start_main" in inside("report", "--format", "svg")
    assert inside("report", "--format", "html").rstrip().endswith("</html>")
    assert "GNU C Library" in inside("--licenses")
    assert sorted(path.name for path in scratch.iterdir()) == ["perf.data", "tally"]


@pytest.mark.parametrize("variant", ["test", "static"])
def test_every_archive_that_is_linked_has_its_notice(variant):
    link = run("ninja", "-C", BUILD / variant, "-t", "commands", "-s", "tally").out
    archives = set(re.findall(r"/(lib[\w-]+)\.a\b", link))
    text = run(BUILD / variant / "tally", "--licenses").out
    listed = dict(re.findall(r"^  (\w+) \((lib.*)\): ", text, re.M))
    assert "libdw" in archives
    assert archives <= {archive for names in listed.values() for archive in names.split(", ")}
    assert ("glibc" in listed) == (variant == "static")
    assert text.startswith((ROOT / "LICENSE").read_text())
    if not shutil.which("dpkg"):
        pytest.skip("only Debian's packages are sure to have the notices")
    sections = dict(re.findall(r"^======== ([^\n]*) ========\n(.*?)(?=^======== |\Z)", text,
                               re.M | re.S))
    for name in listed:
        assert "copyright" in sections[name].lower(), name
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in sections["Full text: LGPL-2.1"]
