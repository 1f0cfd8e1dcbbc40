"""Builds PAPI's own C tests from Debian's papi-examples, and writes the scripts that run them."""
import pathlib
import re
import subprocess

EXAMPLES = pathlib.Path("/usr/share/doc/papi-examples/examples")
GUEST_PACKAGES = {"GUEST_PACKAGES": "libpapi-dev papi-tools"}

# Programs that PAPI's Makefile builds from another's source.
VARIANTS = {"sdsc2-mpx": ["sdsc2.c", "-DMPX"],
            "sdsc2-mpx-noreset": ["sdsc2.c", "-DMPX", "-DSTARTSTOP"],
            "profile_force_software": ["profile.c", "-DSWPROFILE"]}
# What these tests start.
HELPERS = ["burn", "attach_target"]
SUPPORT = ["testlib/test_utils.c", "testlib/do_loops.c", "testlib/clockcore.c",
           "ctests/prof_utils.c", "validation_tests/flops_testcode.c",
           "validation_tests/instructions_testcode.c", "validation_tests/display_error.c",
           "validation_tests/busy_work.c"]


def names():
    """The tests that PAPI's Makefile builds and that its own runner does not exclude."""
    makefile = (EXAMPLES / "ctests/Makefile").read_text().replace("\\\n", " ")
    lists = dict(re.findall(r"^(\w+)\s*= *(.*)$", makefile, re.M))
    built = {name for group in re.findall(r"\$\((\w+)\)", lists["_ALL"])
             for name in lists.get(group, "").split()}
    excluded = (EXAMPLES / "run_tests_exclude.txt").read_text().split()
    return sorted(name for name in built if f"ctests/{name}" not in excluded)


def build(tests, folder, compiler=("cc",)):
    """Builds the tests against Debian's libpapi, as a user's programs were."""
    folder.mkdir(parents=True, exist_ok=True)
    flags = [*compiler, "-O1", "-w", "-pthread", "-DPAPI_NUM_COMP=5",
             f"-I{EXAMPLES}/testlib", f"-I{EXAMPLES}/validation_tests"]
    subprocess.run([*flags, "-c", *(EXAMPLES / path for path in SUPPORT)], cwd=folder,
                   check=True)
    objects = [pathlib.Path(path).with_suffix(".o").name for path in SUPPORT]
    subprocess.run(["ar", "rcs", "support.a", *objects], cwd=folder, check=True)
    for name in [*tests, *HELPERS]:
        source, *options = VARIANTS.get(name, [f"{name}.c"])
        options += ["-fopenmp"] if "omp" in name.split("_") else []
        subprocess.run([*flags, *options, EXAMPLES / "ctests" / source, "support.a", "-lpapi",
                        "-lm", "-o", name], cwd=folder, check=True)
    for name in [*objects, "support.a"]:
        (folder / name).unlink()


def verdict(result):
    """"passed", "skipped" or "failed", from what a test printed and its status."""
    if result.status != 0 or "FAILED" in result.out:
        return "failed"
    return "passed" if "PASSED" in result.out else "skipped"
