"""Helpers for all tests: the built programs, ways to run them, and the guest."""
import atexit
import csv
import dataclasses
import functools
import io
import json
import os
import pathlib
import shutil
import subprocess
import tempfile
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = pathlib.Path(os.environ.get("TALLY_BUILD", ROOT / "build"))
VARIANT = os.environ.get("TALLY_VARIANT", "test")
SANITIZED = VARIANT == "sanitized"
NOBODY = 65534
GUEST_KERNELS = ["6.12", "default"]  # the second is 6.1

os.environ["ASAN_OPTIONS"] = "exitcode=99"
os.environ["UBSAN_OPTIONS"] = "halt_on_error=1:print_stacktrace=1:exitcode=99"
os.environ["LC_ALL"] = "C"
for variable in ("SYSFS_PATH", "TALLY_EVENTS", "TALLY_EVENTS_DIR", "PERF_CPUID",
                 "TALLY_OUTPUT", "NO_COLOR"):
    os.environ.pop(variable, None)
# These are searched before the folders that a test names, so they must not lead to another tally.
for variable, pattern in ("LD_LIBRARY_PATH", "libtally.so*"), ("PKG_CONFIG_PATH", "tally.pc"):
    if variable in os.environ:
        os.environ[variable] = ":".join(folder for folder in os.environ[variable].split(":")
                                        if not any(pathlib.Path(folder).glob(pattern)))

_PUBLIC = pathlib.Path(tempfile.mkdtemp(prefix="tally-programs-"))
_PUBLIC.chmod(0o755)
atexit.register(shutil.rmtree, _PUBLIC)


@functools.lru_cache(maxsize=None)
def program(path):
    """A program of the build under test, copied to where the ordinary user can run it too."""
    return shutil.copy(BUILD / VARIANT / path, _PUBLIC)


TALLY = program("tally")
WORKLOAD = program("tests/workload")
GETPPID = "syscalls:sys_enter_getppid"
PARANOID = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())
HAS_PMU = any(path.name == "cpu" or (path / "cpus").exists()
              for path in pathlib.Path("/sys/bus/event_source/devices").iterdir())
CPUS = sorted(os.sched_getaffinity(0))
CORPUS = pathlib.Path(os.environ.get("TALLY_TEST_CORPUS", "/nonexistent"))

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(),
                                  reason="TALLY_TEST_CORPUS names no recordings")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_bpf = pytest.mark.skipif(
    os.geteuid() != 0 or int(os.uname().release.split(".")[0]) < 6
    or not os.path.exists("/sys/kernel/btf/vmlinux"), reason="needs root, Linux 6.0 and BTF")
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
needs_no_pmu = pytest.mark.skipif(HAS_PMU, reason="needs a machine without a hardware PMU")
needs_paranoid_2 = pytest.mark.skipif(PARANOID != 2, reason="needs perf_event_paranoid 2")


@dataclasses.dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def doc(self):
        """The JSON document of `stat --format json`, which is on stderr."""
        return strict_json(self.err)

    @property
    def counters(self):
        return {counter["event"]: counter for counter in self.doc["counters"]}

    @property
    def values(self):
        return {event: counter["value"] for event, counter in self.counters.items()}

    @property
    def notes(self):
        return "\n".join(self.doc["notes"])

    def rows(self, separator=","):
        """The CSV on stderr, without the comments."""
        rows = csv.reader(io.StringIO(self.err, newline=""), delimiter=separator, strict=True)
        return [row for row in rows if not row[0].startswith("# ")]


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def run(*argv, env=None, nobody=False, timeout=120, **options):
    """Runs a program to its end. Its output must be UTF-8, and the sanitizers must be silent."""
    if nobody and os.geteuid() == 0:
        options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        options.setdefault("cwd", "/")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    words = [word if isinstance(word, bytes) else str(word) for word in argv]
    done = subprocess.run(words, env={**os.environ, **(env or {})}, capture_output=True,
                          timeout=timeout, **options)
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert "Sanitizer" not in result.err and "runtime error" not in result.err, result.err
    return result


def tally(*argv, **options):
    return run(TALLY, *argv, **options)


def stat(*argv, **options):
    return tally("stat", "--format", "json", *argv, **options)


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)


def times(count, event="instructions:u"):
    """An event list that has the event so many times."""
    return ",".join([event] * count)


def in_guest(cases, *options, programs=(), env=None):
    """Boots the guest once, runs each case's shell script in order, and returns their Results.

    `tally` and `workload` are in PATH there, with any further programs of the arm64 build.
    """
    with tempfile.TemporaryDirectory() as folder:
        work = pathlib.Path(folder)
        (work / "cases").mkdir()
        for number, script in enumerate(cases.values()):
            (work / "cases" / f"{number:03}").write_text(script)
        adds = [work / "cases"] + [BUILD / "arm64" / path
                                   for path in ("tally", "tests/workload", *programs)]
        loop = ('for n in $(ls cases); do sh cases/$n >/out/$n.out 2>/out/$n.err; '
                'echo $? >/out/$n.status; done')
        booted = run(ROOT / "tests/guest/guest-run", *options, "--out", work / "out",
                     *(word for path in adds for word in ("--add", path)), "--", "sh", "-c", loop,
                     env=env, timeout=900)
        assert booted.status == 0, booted.err

        def part(number, suffix):
            return (work / "out" / f"{number:03}.{suffix}").read_text()

        return {name: Result(int(part(n, "status")), part(n, "out"), part(n, "err"))
                for n, name in enumerate(cases)}
