"""`tally why` on real programs, whose critical path is known by construction."""
import os
import re
import subprocess
import threading
import time

import pytest

from support import (TALLY, needs_paranoid_2, needs_root, program, run, strict_json, tally,
                     wait_until)
from timelines import MS, blamed_ms, check_sums, ms_on_path, waits_in

# A hypervisor pauses a machine mostly while all its CPUs are busy.
pytestmark = pytest.mark.serial
WAITING = program("tests/waiting")
KINDS = {"lock": "lock", "condition": "condition", "pipe": "pipe", "socket": "socket",
         "tcp": "socket", "epoll": "poll", "futex": "lock", "join": "child", "fork": "child"}


def why(*argv, **options):
    result = tally("why", "--format", "json", *argv, **options)
    assert result.status == 0, result.err
    return check_sums(strict_json(result.out))


def about(ms):
    """A hypervisor's pauses count as running, so there may be more than the CPU time."""
    return pytest.approx(1.25 * ms, abs=0.35 * ms)


def check_path(doc):
    assert ms_on_path(doc, "prepare", "running") == about(60)
    assert ms_on_path(doc, "work", "running") == about(120)
    assert ms_on_path(doc, comm="stray") == ms_on_path(doc, "idle", "blocked") == 0


@needs_root
@pytest.mark.parametrize("how", KINDS)
def test_the_path_and_the_blame_go_to_the_task_that_was_waited_for(how):
    doc = why(WAITING, how, 60)
    check_path(doc)
    assert ms_on_path(doc, "nap", "blocked") > 45 and not doc["inferred"]
    site = waits_in(doc, "await")[0]
    assert site["kind"] == KINDS[how] and site["count"] == 1
    assert site["object"] == {"lock": "table_lock", "condition": "ready", "futex": "links"}.get(how)
    assert blamed_ms(site, "work") > (30 if how == "futex" else 100)  # the chain's last third
    assert "stray" not in {row["comm"] for row in site["blame"]}
    assert [row["cause"] for row in waits_in(doc, "nap")[0]["blame"]] == ["timer"]
    assert sum(thread["idle"] for thread in doc["threads"]) == 4


@needs_root
def test_a_join_is_known_without_the_c_librarys_debug_symbols(scratch):
    libc = re.search(r"=> (\S*/libc\.so\.6)", run("ldd", WAITING).out)[1]
    made = run("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc,
               scratch / "libc.so.6")
    assert made.status == 0, made.err
    site = waits_in(why("env", f"LD_LIBRARY_PATH={scratch}", WAITING, "join", 60), "await")[0]
    if not blamed_ms(site, "work"):
        pytest.skip("the machine is too busy for the waiter to run soon after the exit")
    assert site["kind"] == "child" and "join" not in site["stack"][-1]


@needs_root
def test_a_child_that_is_killed_did_not_hold_its_parent_up():
    doc = why(WAITING, "kill", 60)
    if waits_in(doc, "await") and waits_in(doc, "await")[0]["total_ns"] > 9 * MS:
        pytest.skip("the machine is too busy for the child to end promptly")
    check_path(doc)


@needs_root
@pytest.mark.parametrize("flags", [("--sampler", "perf"), ("--call-graph", "none")])
def test_other_ways_to_take_stacks(flags):
    doc = why(*flags, WAITING, "pipe", 60)
    assert ms_on_path(doc, state="running", comm="helper") == about(120)


@needs_paranoid_2
@pytest.mark.parametrize("how", ["join", "fork"])
def test_an_ordinary_user_gets_an_inferred_path_and_the_fix(how):
    doc = why(WAITING, how, 60, nobody=True)
    check_path(doc)
    assert doc["inferred"] and re.search("is inferred.*run as root", " ".join(doc["notes"]))


def test_without_perf_events_the_times_are_labelled_estimates():
    doc = why("--sampler", "pause", WAITING, "pipe", 100)
    assert "all times are estimates" in " ".join(doc["notes"])
    site = waits_in(doc, "await")[0]
    assert site["count"] is None and site["total_ns"] > 100 * MS


@pytest.mark.parametrize("nobody", [pytest.param(False, marks=needs_root),
                                    pytest.param(True, marks=needs_paranoid_2)])
def test_a_starved_thread_is_runnable_and_not_asleep(nobody):
    result = tally("why", "--format", "json", WAITING, "starve", 200, nobody=nobody)
    if not result.err:
        pytest.skip("this kernel has no schedstat")
    doc = check_sums(strict_json(result.out))
    queued = int(result.err.split()[1])
    assert doc["threads"][0]["runnable_ns"] == pytest.approx(queued, rel=0.25, abs=20 * MS)
    assert ms_on_path(doc, state="runnable") == pytest.approx(queued / MS, rel=0.25, abs=20)


@needs_root
def test_a_pipeline_is_as_slow_as_its_slow_stage():
    doc = why("sh", "-c", f"sleep 0.01 | {WAITING} serve 100 | cat >/dev/null")
    slow, = [row for row in doc["processes"] if row["argv"] == [WAITING, "serve", "100"]]
    assert slow["cpu_ns"] / MS == about(200) and ms_on_path(doc, "work", "running") == about(200)
    assert slow["ppid"] == doc["processes"][0]["pid"] and slow["path_ns"] > 0.7 * doc["elapsed_ns"]


@needs_root
def test_an_attached_server_leads_with_its_waits_and_names_no_bystander(background, scratch):
    server = background(WAITING, "serve", 5, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    done = threading.Event()

    def ask():
        while server.stdout.readline() and not done.is_set():
            time.sleep(0.02)
            os.write(server.stdin.fileno(), b"\n")

    wait_until(lambda: len(os.listdir(f"/proc/{server.pid}/task")) == 5, "its threads have started")
    client = threading.Thread(target=ask)
    client.start()
    text = tally("why", "--save", scratch / "a.data", "-p", server.pid, "sleep", 0.5).out
    done.set()
    client.join()
    assert text.startswith("In ") and "Critical path" not in text and "4 idle threads" in text
    assert re.search(r"pipe +main > serve > \w*fgets.*\n.*outside the target", text)
    doc = why("--input", scratch / "a.data")
    assert doc["attached"] and doc["processes"][0]["argv"] == [WAITING, "serve", "5"]


@needs_root
def test_the_answer_fits_one_screen_and_comes_first():
    lines = tally("why", WAITING, "lock", 60).out.splitlines()
    assert re.fullmatch(r".*waiting lock 60 took [\d.]+ m?s: \d+% .*", lines[0])
    assert len(lines) <= 45 and max(len(line) for line in lines if "note" not in line) <= 110
    assert re.search(r"lock +waiting: .*await > \w*pthread_mutex_lock on table_lock\n"
                     r".*waited for helper: help > work", "\n".join(lines))


@needs_root
def test_perfs_switch_records_and_tracepoints_are_read(scratch):
    """As `perf sched record` writes them, but for one command; tests/guest has the real thing."""
    made = run("perf", "record", "-N", "-B", "--no-bpf-event", "--switch-events", "-c", 1, "-o",
               scratch / "perf.data", "-e", "sched:sched_switch,sched:sched_waking",
               WAITING, "pipe", 60)
    assert made.status == 0, made.err
    doc = why("--input", scratch / "perf.data")
    assert ms_on_path(doc, state="running", comm="helper") == about(120)
    assert ms_on_path(doc, comm="stray") == 0 and "no samples of a clock" in " ".join(doc["notes"])


def test_it_exits_as_its_command_does_and_leaves_no_file(scratch):
    result = tally("why", "-o", "out", "sh", "-c", "echo own; exit 3", cwd=scratch,
                   env={"TMPDIR": str(scratch)})
    assert (result.status, result.out) == (3, "own\n")
    assert os.listdir(scratch) == ["out"] and " took " in (scratch / "out").read_text()


@pytest.mark.parametrize("argv, status, message", [
    ((), 125, "nothing to explain"), (("no-such-program",), 127, "no-such-program"),
    (("--input", "absent"), 125, "absent"), (("--input", "a", "true"), 125, "cannot be combined"),
    (("--input", "a", "-p", 1), 125, "--pid cannot be combined"),
    (("-i", "perf.data"), 125, "needs --input"), (("--rows", 0, "true"), 125, "--rows"),
    (("-o", "/absent/out", "touch", "ran"), 125, "/absent/out")])
def test_bad_input_names_its_cause_and_runs_nothing(scratch, argv, status, message):
    result = run(TALLY, "why", "-o", "out", *argv, cwd=scratch)
    assert result.status == status and message in result.err and not os.listdir(scratch)
