"""PAPI's own C tests, from Debian's papi-examples.

The tests are built against Debian's libpapi, as a user's programs were. `make test` runs a few of
each kind. With TALLY_TEST_PAPI=all, every one runs on both libraries.
"""
import os
import pathlib
import re
import subprocess

import pytest

from support import ROOT

EXAMPLES = pathlib.Path("/usr/share/doc/papi-examples/examples")
WHOLE = os.environ.get("TALLY_TEST_PAPI") == "all"
needs_examples = pytest.mark.skipif(not EXAMPLES.is_dir(), reason="needs papi-examples' files")
whole_only = pytest.mark.skipif(not WHOLE, reason="takes many minutes; set TALLY_TEST_PAPI=all")

# Programs that PAPI's Makefile builds from another's source.
VARIANTS = {"sdsc2-mpx": ["sdsc2.c", "-DMPX"],
            "sdsc2-mpx-noreset": ["sdsc2.c", "-DMPX", "-DSTARTSTOP"],
            "profile_force_software": ["profile.c", "-DSWPROFILE"]}
STARTED_BY_TESTS = ["burn", "attach_target"]
SUPPORT = ["testlib/test_utils.c", "testlib/do_loops.c", "testlib/clockcore.c",
           "ctests/prof_utils.c", "validation_tests/flops_testcode.c",
           "validation_tests/instructions_testcode.c", "validation_tests/display_error.c",
           "validation_tests/busy_work.c"]


def names():
    """The C tests that PAPI's Makefile builds and that its own runner does not exclude."""
    makefile = (EXAMPLES / "ctests/Makefile").read_text().replace("\\\n", " ")
    lists = dict(re.findall(r"^(\w+)\s*= *(.*)$", makefile, re.M))
    built = {name for group in re.findall(r"\$\((\w+)\)", lists["_ALL"])
             for name in lists.get(group, "").split()}
    excluded = (EXAMPLES / "run_tests_exclude.txt").read_text().split()
    return sorted(name for name in built if f"ctests/{name}" not in excluded)


def counts_whole_cpus(name):
    return name.startswith("attach_cpu")


def build(tests, folder, compiler=("cc",)):
    folder.mkdir(parents=True, exist_ok=True)
    flags = [*compiler, "-O1", "-w", "-pthread", "-DPAPI_NUM_COMP=5",
             f"-I{EXAMPLES}/testlib", f"-I{EXAMPLES}/validation_tests"]
    subprocess.run([*flags, "-c", *(EXAMPLES / path for path in SUPPORT)], cwd=folder, check=True)
    objects = [pathlib.Path(path).with_suffix(".o").name for path in SUPPORT]
    subprocess.run(["ar", "rcs", "support.a", *objects], cwd=folder, check=True)
    for name in [*tests, *STARTED_BY_TESTS]:
        source, *options = VARIANTS.get(name, [f"{name}.c"])
        options += ["-fopenmp"] if "omp" in name.split("_") else []
        subprocess.run([*flags, *options, EXAMPLES / "ctests" / source, "support.a", "-lpapi",
                        "-lm", "-o", name], cwd=folder, check=True)
    for name in [*objects, "support.a"]:
        (folder / name).unlink()


def passed(result):
    """A test that skips itself ends with status 0 too."""
    return result.status == 0 and "PASSED" in result.out and "FAILED" not in result.out


def listed_differences():
    """The tests that docs/papi.md says PAPI passes and tally does not."""
    section = (ROOT / "docs/papi.md").read_text().split("### PAPI's own tests")[1].split("\n#")[0]
    return {name for cell in re.findall(r"^\| (`.*?) \|", section, re.M)
            for name in re.findall(r"`([\w-]+)`", cell)}
