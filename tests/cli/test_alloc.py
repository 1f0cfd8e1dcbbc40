"""record --alloc: exact with -c 1, unbiased otherwise, and harmless to the program."""
import ctypes.util
import gzip
import json
import math
import os
import pathlib
import re
import shutil
import subprocess

import pytest

from support import TALLY, needs_root, program, run, tally

ALLOCATING = program("tests/allocating")
MB = 1 << 20
FAMILY_LIVE = {"by_malloc": 1000, "by_calloc": 2000, "by_realloc": 3000, "by_alignment": 4697,
               "fails_to_grow": 6000, "frees": 0}
OPERATORS = """
#include <new>
#include <cstdlib>
struct alignas(128) wide { char bytes[1280]; };
void *volatile kept;
extern "C" {
void keeps() { kept = new char[1000]; kept = new long; kept = new (std::nothrow) wide; }
void deletes() { kept = new wide[2]; delete[] (wide *)kept; kept = new int; delete (int *)kept; }
void throws() { try { kept = new char[1ul << 60]; abort(); } catch (std::bad_alloc &) {} }
void all() { throws(); keeps(); deletes(); }
}
int main() { all(); }
"""


@pytest.fixture(autouse=True)
def own_cache(scratch, monkeypatch):
    scratch.chmod(0o1777)
    (scratch / "cache").mkdir(0o755)
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch / "cache"))


def record(folder, *argv, status=0, **options):
    cache = folder if options.get("nobody") else folder / "cache"
    result = tally("record", "--alloc", *argv, cwd=folder,
                   env={"XDG_CACHE_HOME": str(cache), **options.pop("env", {})}, **options)
    assert result.status == status, result.err
    return result


def totals(folder):
    """The bytes allocated and the bytes live, each by function, with its callees."""
    doc = json.loads(tally("report", "--format", "json", "--percent-limit", "0", cwd=folder).out)
    assert doc["lost"] == doc["stacks"]["cut"] == 0
    found = {profile["event"]: {row["name"]: row["total"] for row in profile["functions"]}
             for profile in doc["profiles"]}
    return found["alloc-bytes"], found.get("live-bytes", {})


def has(found, expected):
    assert {name: found.get(name, 0) for name in expected} == expected


def build(folder, name, source, *flags, compiler="cc"):
    built = run(compiler, "-O0", "-x", "c++" if compiler == "g++" else "c", "-", "-o",
                folder / name, *flags, input=source.encode())
    assert built.status == 0, built.err
    return folder / name


@pytest.fixture(params=["libc", "jemalloc"])
def allocator(request):
    if request.param == "libc":
        return []
    library = ctypes.util.find_library("jemalloc") or pytest.skip("needs libjemalloc2")
    return ["sh", "-c", f'LD_PRELOAD=$LD_PRELOAD:{library} exec "$@"', "sh"]


def test_each_function_of_the_family_counts_once(scratch, allocator):
    record(scratch, "-c", "1", *allocator, ALLOCATING, "family", nobody=True)
    allocated, live = totals(scratch)
    has(live, FAMILY_LIVE)
    has(allocated, FAMILY_LIVE | {"by_malloc": 1111, "by_realloc": 5500, "frees": 9000})


def test_operator_new_counts_once_and_still_throws(scratch, allocator):
    record(scratch, "-c", "1", *allocator, build(scratch, "new", OPERATORS, compiler="g++"))
    allocated, live = totals(scratch)
    has(allocated, {"keeps": 2288, "deletes": 2564})
    has(live, {"keeps": 2288, "deletes": 0})


def test_a_c_program_can_load_cxx_later(scratch):
    library = build(scratch, "new.so", OPERATORS, "-shared", "-fPIC", "-Wl,-z,nodelete",
                    compiler="g++")
    record(scratch, "-c", "1", ALLOCATING, library, "all")
    has(totals(scratch)[1], {"keeps": 2288, "deletes": 0})


def test_a_leak_is_not_blamed_on_the_library_that_took_its_place(scratch):
    words = []
    for name, size in ("first", 7000), ("other", 100):
        source = f"#include <stdlib.h>\nvoid *kept; void {name}(void) {{ kept = malloc({size}); }}"
        words += [build(scratch, f"{name}.so", source, "-shared", "-fPIC"), name]
    record(scratch, "-c", "1", ALLOCATING, *words)
    allocated, live = totals(scratch)
    has(allocated, {"first": 7000, "other": 100})
    has(live, {"other": 100})


def test_mappings_are_exact_through_holes_and_moves(scratch):
    record(scratch, ALLOCATING, "mappings")
    allocated, live = totals(scratch)
    has(allocated, {"holed": 10 * MB, "moved": MB, "moves": 4 * MB, "reserves": 0, "maps_file": 0})
    has(live, {"holed": 5 * MB, "moved": 0, "moves": 4 * MB})


@pytest.mark.parametrize("options, interval", [([], 512 << 10), (["-c", "131072"], 128 << 10)])
def test_estimates_are_unbiased_for_a_periodic_program(scratch, options, interval):
    result = record(scratch, *options, ALLOCATING, "periodic")
    allocated, live = totals(scratch)
    for name, size in ("small", 4000 * 683 * 96), ("large", 4000 * 65440):
        assert abs(allocated[name] - size) < 5 * math.sqrt(size * interval)
    assert "periodic" not in live
    error = float(re.search(r"estimates .*? \+/- ([\d.]+) MB allocated", result.err)[1]) * 1e6
    assert 0.5 < error / (2 * math.sqrt(allocated["periodic"] * interval)) < 1.05


def test_threads_free_each_others_blocks(scratch):
    record(scratch, "-c", "1", ALLOCATING, "threads")
    allocated, live = totals(scratch)
    assert (allocated["in_thread"], live["in_thread"]) == (8 * 101000, 8000)


def test_a_block_belongs_to_the_process_that_allocated_it(scratch):
    record(scratch, "-c", "1", ALLOCATING, "forks")
    has(totals(scratch)[1], {"in_parent": 5000, "in_child": 900, "by_calloc": 2000})


def test_a_killed_program_has_its_live_bytes(scratch):
    record(scratch, "-c", "1", ALLOCATING, "killed", status=137)
    has(totals(scratch)[1], FAMILY_LIVE)


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_program_notices_nothing_even_if_tally_is_killed(scratch, background, is_killed):
    recorder = background(TALLY, "record", "-q", "--alloc", "-c", "1", "sh", "-c",
                          f"{ALLOCATING} unharmed && {ALLOCATING} family && echo again",
                          cwd=scratch, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    assert recorder.stdout.readline() == "3\n"
    if is_killed:
        recorder.kill()
    assert recorder.communicate("", timeout=60)[0] == "done\nagain\n"


def test_python_functions_are_named(scratch):
    (scratch / "app.py").write_text("def hoard():\n    return bytearray(50_000_000)\nhoard()\n")
    record(scratch, "/usr/bin/python3", "app.py")
    assert totals(scratch)[0]["hoard"] == pytest.approx(50e6, rel=0.01)


def test_a_programs_own_malloc_is_named_and_its_mappings_count(scratch):
    source = """#include <sys/mman.h>
        void *malloc(unsigned long size) { return mmap(0, size, 3, 0x22, -1, 0); }
        void free(void *block) {}
        int main(void) { return !malloc(1 << 20); }"""
    assert "own defines malloc() itself" in record(scratch, build(scratch, "own", source)).err
    has(totals(scratch)[1], {"main": MB})


def test_a_descendant_without_the_library_is_named(scratch):
    if not os.path.exists(f"/proc/self/task/{os.getpid()}/children"):
        pytest.skip("the kernel does not list a task's children")
    source = """#include <stdlib.h>
        #include <unistd.h>
        int main(void) { if (malloc(1 << 20)) execle("/bin/sleep", "sleep", "2", NULL, NULL); }"""
    assert "sleep ran without tally's library" in record(scratch, build(scratch, "app", source)).err
    allocated, live = totals(scratch)
    assert allocated["main"] == MB and "main" not in live


def test_another_pid_namespace_is_lost_and_said_to_be(scratch):
    if run("unshare", "-rpf", "true").status:
        pytest.skip("needs a pid namespace")
    result = record(scratch, "unshare", "-rpf", ALLOCATING, "mappings")
    assert "another pid namespace" in result.err
    assert "holed" not in tally("report", cwd=scratch).out


def test_views_show_bytes(scratch):
    record(scratch, ALLOCATING, "mappings")

    def report(*words):
        return tally("report", *words, cwd=scratch).out

    assert re.search(r"live-bytes, standing for an estimated 9\.4\d MB", report())
    assert re.search(r"5\.24 MB .* holed", report())
    events = json.loads(report("--format", "json"))["events"]
    assert [event["unit"] for event in events] == ["bytes", "bytes"]
    assert "10.5 MB" in report("--format", "svg")
    assert '"weightType":"bytes"' in report("--format", "firefox").replace(" ", "")
    report("--format", "pprof", "-o", "out.gz")
    assert b"\x05bytes" in gzip.decompress((scratch / "out.gz").read_bytes())


@pytest.mark.parametrize("words, reason", [
    ([program("tests/profiled-static")], "statically linked"),
    (["-p", os.getpid()], "cannot attach to a running program"),
    (["--wall", "true"], "cannot be combined with --wall"),
    (["-e", "page-faults", "true"], "cannot be combined with -e"),
    (["--no-inherit", "true"], "all its descendants"),
], ids=["static", "running", "wall", "events", "no-inherit"])
def test_what_it_cannot_serve_is_refused(scratch, words, reason):
    assert reason in record(scratch, *words, status=125).err
    assert not (scratch / "perf.data").exists()


@needs_root
def test_a_set_id_program_is_refused(scratch):
    if os.statvfs(scratch).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    os.chmod(shutil.copy("/bin/true", scratch), 0o4755)
    assert "set-ID" in record(scratch, "./true", status=125, nobody=True).err


def library_path(folder, cache):
    result = record(folder, "printenv", "LD_PRELOAD",
                    env={"XDG_CACHE_HOME": str(cache), "TMPDIR": str(folder / "cache")})
    return pathlib.Path(result.out.strip().split(":")[0])


@pytest.mark.parametrize("name, mode, owner", [
    ("outer/inner", 0o777, -1), ("outer", 0o775, -1),
    pytest.param("outer", 0o755, 65534, marks=needs_root),
    pytest.param("outer/inner", 0o1777, -1, marks=needs_root)])
def test_the_library_is_not_stored_where_another_user_could_replace_it(scratch, name, mode, owner):
    cache = scratch / "outer/inner"
    for folder in cache.parent, cache:
        folder.mkdir(0o755)
    assert cache in library_path(scratch, cache).parents
    (scratch / name).chmod(mode)
    os.chown(scratch / name, owner, -1)
    assert cache not in library_path(scratch, cache).parents


def test_the_path_of_the_library_has_no_link(scratch):
    (scratch / "link").symlink_to("cache")
    assert scratch / "cache" in library_path(scratch, scratch / "link").parents


def test_a_library_that_others_can_write_is_replaced(scratch):
    library_path(scratch, scratch / "cache").chmod(0o666)
    assert library_path(scratch, scratch / "cache").stat().st_mode & 0o777 == 0o644


def test_an_undumpable_program_is_not_said_to_lack_the_library(scratch):
    source = """#include <stdlib.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(void) { return !malloc(1 << 20) || prctl(PR_SET_DUMPABLE, 0) || sleep(1); }"""
    result = record(scratch, build(scratch, "app", source), nobody=True)
    assert "ran without" not in result.err
    has(totals(scratch)[1], {"main": MB})
