"""`tally latency` and USDT events, on calls whose number and least duration are known."""
import pathlib
import platform
import subprocess

import pytest

from go_programs import build_go
from support import BUILD, ROOT, TALLY, needs_root, run, strict_json, tally, wait_until

MS = 1_000_000
pytestmark = needs_root


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    path = tmp_path_factory.mktemp("latency") / "calls"
    built = run("g++", "-O2", "-pthread", "-o", path, ROOT / "tests/workloads/calls.cpp")
    assert built.status == 0, built.err
    return path


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("the workload is x86-64 assembly")
    path = tmp_path_factory.mktemp("latency") / "awkward"
    built = run("gcc", "-O2", "-o", path, ROOT / "tests/workloads/awkward_code.c")
    assert built.status == 0, built.err
    return path


def latency(*argv):
    result = tally("latency", "--format", "json", *argv)
    assert result.status == 0, result.err
    doc = strict_json(result.out)
    assert doc["schema"] == 1 and doc["lost"] == 0
    return {row["name"]: row for row in doc["functions"]}, " ".join(doc["notes"])


def timed(calls, case, *names):
    return latency(*(f"{calls}:{name}" for name in names), "--", calls, case)


def counts(functions):
    return {name: (row["calls"], row["unfinished"]) for name, row in functions.items()}


def time_in(row, frame):
    return sum(cause["ns"] for cause in row["slow"]["causes"] if frame in cause["stack"])


def test_the_causes_of_slow_calls_are_on_and_off_the_cpu(calls):
    functions, notes = latency("--slower-than", "15ms", f"{calls}:handle", "--", calls, "slow", 400)
    row = functions["handle"]
    slow = row["slow"]
    assert row["calls"] == sum(bar["calls"] for bar in row["histogram"]) == 400
    assert 50_000 <= row["p50_ns"] < 15 * MS < row["p99_ns"] <= row["max_ns"]
    assert slow["threshold_ns"] == 15 * MS and 8 <= slow["calls"] < 50
    assert time_in(row, "rehash") > 60 * MS and time_in(row, "refresh") > 70 * MS
    assert sum(cause["ns"] for cause in slow["causes"]) == pytest.approx(slow["total_ns"], rel=0.01)
    below = [cause["stack"][cause["stack"].index("main"):][:3] for cause in slow["causes"][:2]]
    assert sorted(below) == [["main", "handle", "refresh"], ["main", "handle", "rehash"]]
    assert "a probe costs" in notes


def test_the_text_names_the_causes_without_a_threshold(calls):
    result = tally("latency", f"{calls}:handle", calls, "slow", 100)
    assert result.status == 0 and "handle > re" in result.out and "p99" in result.out


def test_the_probes_own_time_is_named_as_that(calls):
    row = latency("--slower-than", "1ns", f"{calls}:twice", f"{calls}:empty",
                  "--", calls, "many", 3000)[0]
    assert row["twice"]["calls"] == 3000 and time_in(row["twice"], "[probes]") > 0


def test_recursion_in_threads(calls):
    row = timed(calls, "threads", "descend")[0]["descend"]
    assert (row["calls"], row["unfinished"]) == (40, 0)
    assert row["min_ns"] >= MS and row["total_ns"] >= 4 * 55 * MS


def test_a_call_that_is_jumped_or_thrown_out_of_has_no_duration(calls):
    functions, notes = timed(calls, "escapes", "may_*", "catches")
    assert counts(functions) == {"may_jump": (5, 5), "may_throw": (5, 5), "catches": (10, 0)}
    assert "may_jump: 5 more calls began" in notes


def test_calls_on_other_stacks_pair_up(calls):
    assert counts(timed(calls, "coroutines", "yields")[0]) == {"yields": (19, 1)}


def test_a_tail_call_is_part_of_the_call_or_is_labelled(calls):
    functions, notes = timed(calls, "tails", "tail_*")
    assert counts(functions) == {"tail_inside": (1, 0), "tail_outside": (2, 0),
                                 "tail_by_pointer": (1, 0)}
    assert all(row["max_ns"] >= 20 * MS for row in functions.values())
    assert [name for name, row in functions.items() if row["cut_short"]] == ["tail_outside"]
    assert "tail_outside: the time of 1 call ends at a tail call" in notes


def test_timing_the_target_of_a_tail_call_does_not_shorten_the_caller(calls):
    row = timed(calls, "tails", "tail_by_pointer", "refresh")[0]["tail_by_pointer"]
    assert (row["calls"], row["cut_short"]) == (1, 0) and row["min_ns"] >= 20 * MS


def test_a_file_with_two_names_is_probed_once(calls):
    link = calls.with_name("link")
    link.hardlink_to(calls)
    functions = latency(f"{calls}:twice", f"{link}:twice", "--", calls, "many", 3)[0]
    assert counts(functions) == {"twice": (3, 0)}


@pytest.mark.parametrize("name", ["odd_reads_itself", "odd_points_at_itself", "odd_labe[l]"])
def test_data_among_the_code_gets_no_probe(awkward, name):
    result = tally("latency", f"{awkward}:{name}", "--", awkward)
    assert result.status == 125 and "known code" in result.err


def test_a_glob_leaves_data_alone_and_says_so(awkward):
    functions, notes = latency(f"{awkward}:odd_*", "--", awkward)  # it checks its own data
    assert list(functions) == ["odd_plain"] and "not timed" in notes and "odd_label" in notes


def test_instructions_that_the_kernel_cannot_probe_are_avoided(awkward, background):
    subjects = [f"{awkward}:{name}" for name in ("locks", "locks_in_a_loop", "switches", "leaves")]
    expected = {"locks": (5, 0), "locks_in_a_loop": (5, 0), "switches": (5, 0), "leaves": (5, 0)}
    assert counts(latency(*subjects, "--", awkward)[0]) == expected
    # Only a file that is mapped already makes the kernel say that it refuses.
    process = background(awkward, "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    assert list(latency(*subjects, "-p", process.pid, "--", "true")[0]) == list(expected)


def test_a_return_that_the_kernel_cannot_probe_is_refused(awkward):
    result = tally("latency", f"{awkward}:prefixed_return", "--", awkward)
    assert result.status == 125 and "probe" in result.err


@pytest.mark.parametrize("name, expected", [("shop::price", 3), ("shop::price(double)", 2),
                                            ("_ZN4shop5priceEi", 1), ("shop::*", 3)])
def test_names_are_those_of_a_report(calls, name, expected):
    assert list(counts(timed(calls, "names", name)[0]).values()) == [(expected, 0)]


def test_usdt_probes_make_spans_and_events(calls):
    row = latency(f"usdt:{calls}:shop:order", "--", calls, "marks")[0]["shop:order"]
    assert row["calls"] == 6 and row["min_ns"] >= 20 * MS and time_in(row, "refresh") >= 19 * MS
    for target in [], ["-i"]:
        result = tally("stat", "-x,", *target, "-e", f"usdt:{calls}:shop:order__start", "-e",
                       f"usdt:{calls}:shop:order__done", calls, "marks")
        assert [line.split(",")[0] for line in result.err.splitlines()[:2]] == ["6", "6"]
    result = tally("stat", "-e", f"usdt:{calls}:shop:order_done", "true")
    assert result.status == 125 and "did you mean 'shop:order__done'" in result.err


def test_regions_are_timed_by_name(scratch):
    library = next((BUILD / "test").rglob("libtally.a"))
    source = """#include <tally.h>
        #include <unistd.h>
        int main(void) { TALLY_REGION("all");
            for (int i = 0; i < 3; i++) { TALLY_REGION("step"); usleep(2000); }
            TALLY_REGION("other"); }"""
    app = scratch / "app"
    built = run("gcc", "-xc", "-", "-xnone", f"-I{ROOT}/include", library, "-lm", "-o", app,
                input=source.encode())
    assert built.status == 0, built.err
    functions = latency(f"region:{app}:st*", f"region:{app}:all", "--", app)[0]
    assert counts(functions) == {"all": (1, 0), "step": (3, 0)}
    assert functions["all"]["total_ns"] > functions["step"]["total_ns"] >= 6 * MS


def test_go_survives_and_its_calls_pair_up(scratch):
    app = build_go(scratch / "app", source=ROOT / "tests/workloads/calls.go")
    row = latency("--slower-than", "1ms", "--call-graph", "fp", f"{app}:main.descend",
                  "--", app)[0]["main.descend"]
    assert time_in(row, "[not sampled]") > 1600 * MS
    assert (row["calls"], row["unfinished"]) == (1600, 0) and row["min_ns"] >= 5 * MS


def test_a_running_process(calls, background):
    process = background(calls, "wait", 500, stdin=subprocess.PIPE)
    release = f"echo > /proc/{process.pid}/fd/0; tail -s 0.05 --pid {process.pid} -f /dev/null"
    reaper = subprocess.Popen([TALLY, "latency", "-j", f"{calls}:twice", "-p", str(process.pid),
                               "--", "sh", "-c", release], stdout=subprocess.PIPE)
    assert process.wait(60) == 0
    assert strict_json(reaper.communicate(timeout=60)[0])["functions"][0]["calls"] == 500


def test_no_probe_outlives_kill_9(calls, background):
    listing = pathlib.Path("/sys/kernel/tracing/uprobe_events")
    if not listing.exists():
        pytest.skip("tracefs is not mounted")
    target = background(calls, "wait", stdin=subprocess.PIPE)
    process = background(TALLY, "latency", f"{calls}:handle", "-i", "-p", target.pid)
    wait_until(lambda: f"tally_{process.pid}/" in listing.read_text(), "the probes")
    process.kill()
    wait_until(lambda: f"tally_{process.pid}/" not in listing.read_text(), "their removal")


@pytest.mark.parametrize("words, message", [
    ("{}:handel -- true", "did you mean 'handle'"),
    ("{}:price -- true", "did you mean 'shop::price'"),
    ("{}:usleep -- true", "it only calls it"),
    ("{}: -- true", "does not name a file and then"),
    ("{}:handle", "nothing to run"),
    ("true", "no function to time"),
    ("--slower-than 15 {}:handle true", "give a unit"),
    ("usdt:{}:shop:refund true", "no pair of USDT probes"),
    ("region:{}:solve true", "libtally's code"),
    ("/etc/passwd:main true", "not an ELF"),
])
def test_a_bad_request_says_what_is_wrong(calls, words, message):
    result = tally("latency", *words.format(calls).split())
    assert result.status == 125 and message in result.err


def test_the_status_is_the_commands_and_a_user_is_told_what_is_missing(calls):
    result = tally("latency", f"{calls}:handle", "--", "sh", "-c", "exit 3")
    assert result.status == 3 and "no probe was hit" in result.out
    result = tally("latency", f"{TALLY}:main", "--", "true", nobody=True)
    assert result.status == 125 and "root" in result.err
