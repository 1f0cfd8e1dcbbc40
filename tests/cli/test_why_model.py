"""`tally why` on synthetic recordings, whose every figure is known to the nanosecond."""
import random
import re

import pytest

from profiles import parse_folded
from support import ROOT, strict_json, tally
from synthetic import Synthetic
from timelines import (INTERRUPT, LOCK, MS, Wall, blamed_ms, check_sums, handing_over,
                       ms_on_path, tangle, waits_in)


def why(recording, *flags):
    result = tally("why", "--input", "-", *flags, input=recording.pipe())
    assert result.status == 0, result.err
    return result.out


def answer(recording):
    return check_sums(strict_json(why(recording, "--format", "json")))


def rows(doc):
    return {(row["stack"][-1] if row["stack"] else "", row["state"]): row["ns"] / MS
            for row in doc["path"]}


def test_the_path_follows_the_waker_back_to_its_creator():
    doc = answer(handing_over())
    assert doc["elapsed_ns"] == 50 * MS
    assert rows(doc) == {("split", "running"): 10, ("work", "running"): 30,
                         ("nap", "runnable"): 2, ("burn", "running"): 8}
    main = doc["threads"][0]
    assert [main[f"{state}_ns"] / MS for state in ("running", "runnable", "blocked")] == [20, 2, 28]
    assert [ns / MS for ns in doc["ns_by_running_threads"]] == [1, 47, 2]
    site, = waits_in(doc, "nap")
    assert (site["count"], site["total_ns"], blamed_ms(site, "work")) == (1, 28 * MS, 28)


def test_the_path_is_a_profile():
    assert parse_folded(why(handing_over(), "--format", "folded")) == {
        ("app", "main", "split"): 10 * MS, ("app", "main", "work"): 30 * MS,
        ("app", "main", "nap", "[runnable]"): 2 * MS, ("app", "main", "burn"): 8 * MS}
    assert "[runnable]" in why(handing_over(), "--format", "svg")


def test_percentiles_are_by_nearest_rank_and_pieces_are_one_wait():
    recording, now = Wall(), 0
    for length in range(200, 0, -1):
        now += length + 1
        recording.wait(10, now - length, now, "main nap", by=INTERRUPT)
    for piece in range(3):
        recording.wait(10, now + 1 + 100 * piece, now + 101 + 100 * piece, "main nap")
    site, = answer(recording.exit(10, now + 302))["waits"]
    assert (site["count"], site["total_ns"]) == (201, 20400 * MS)
    assert [site[key] / MS for key in ("p50_ns", "p99_ns", "max_ns")] == [101, 199, 300]


@pytest.mark.parametrize("by, cause", [(INTERRUPT, "interrupt"), (None, "outside")])
def test_a_bystander_is_not_blamed(by, cause):
    doc = answer(Wall().start(11, 0).run(11, 0, 30, "main work").wait(10, 0, 30, "main nap", by=by)
                 .exit(10, 30).exit(11, 30.5))
    assert rows(doc) == {("nap", "blocked"): 30}
    assert blamed_ms(doc["waits"][0], cause=cause) == 30


def test_lost_records_make_a_stretch_unknown():
    doc = answer(handing_over().gap(20, 25))
    assert (ms_on_path(doc, state="unknown"), ms_on_path(doc, "work")) == (5, 25)
    assert doc["threads"][0]["unknown_ns"] == 5 * MS and "were lost" in " ".join(doc["notes"])
    assert sum(doc["ns_by_running_threads"]) == 45 * MS


def test_a_wait_whose_waker_was_lost_is_not_blamed_on_an_exit():
    def cause(recording):
        recording.start(11, 0, is_process=True).exit(11, 29).wait(10, 1, 30, "main nap")
        site, = answer(recording.exit(10, 31))["waits"]
        return {(row["cause"], row.get("inferred")) for row in site["blame"]}

    assert cause(Wall()) == {("thread", True)} and cause(Wall().gap(20, 25)) == {("unknown", None)}


def test_an_exit_long_before_the_end_of_a_wait_did_not_end_it():
    doc = answer(Wall(flags=0).start(11, 0, is_process=True).run(11, 0, 20, "main work")
                 .exit(11, 20).wait(10, 0, 100, "main nap").exit(10, 100))
    assert rows(doc) == {("nap", "blocked"): 100}
    assert doc["inferred"] and "run as root" in " ".join(doc["notes"])


def test_the_kernels_sum_of_queued_time_is_spread_over_unseen_wakeups():
    recording = Wall(flags=0).queued(10, 0, 7).wait(10, 0, 10, "main nap")
    recording.wait(10, 11, 41, "main work").preempt(10, 42, 45, "main burn")
    doc = answer(recording.queued(10, 50, 7 + 3 + 20).exit(10, 50))
    assert [ms_on_path(doc, name, "runnable") for name in ("nap", "work", "burn")] == [5, 15, 3]
    assert "20.0 ms of the runnable time is an estimate" in " ".join(doc["notes"])


@pytest.mark.parametrize("turns, is_inferred", [(20, True), (3, False)])
def test_threads_that_take_turns_are_inferred_to_wake_each_other(turns, is_inferred):
    recording = Wall(flags=0).start(11, 0)
    for now in range(0, 4 * turns, 4):
        recording.run(11, now, now + 3, "main work").wait(10, now, now + 3, "main nap")
        recording.run(10, now + 3, now + 4, "main burn").wait(11, now + 3, now + 4, "main wall")
    doc = answer(recording.exit(10, 4 * turns).exit(11, 4 * turns))
    assert ms_on_path(doc, "work") == (3 * turns if is_inferred else 0)


def test_wakers_that_form_a_circle_do_not_hang():
    doc = answer(Wall().start(11, 0).wait(10, 1, 5, "main nap", by=11)
                 .wait(11, 1, 5, "main wall", by=10).exit(10, 6).exit(11, 6))
    assert ms_on_path(doc, state="blocked") == 4


def test_a_busy_waker_is_looked_at_in_a_bounded_number_of_instants():
    recording = Wall().start(11, 0).run(11, 0, 1000, "main work").run(11, 1000, 4000, "main burn")
    site, = answer(recording.wait(10, 0, 4000, "main nap", by=11).exit(10, 4000))["waits"]
    assert (blamed_ms(site, "work"), blamed_ms(site, "burn")) == (1000, 3000)


def build():
    recording = Wall(comm="make", argv=["make"])
    flags = [f"-fan-option-{number}" for number in range(20)]
    for number in range(4):
        pid, start = 20 + number, 20 * number
        recording.start(pid, start, is_process=True)
        recording.exec(pid, start, "cc1", ["/lib/cc1", *flags, "-c", "-MQ", "x", f"file{number}.c"])
        recording.run(pid, start, start + 20, "main work").exit(pid, start + 20)
        recording.wait(10, start + 0.5, start + 20, "main nap")
    return recording.exit(10, 80)


def test_runs_of_one_program_are_told_apart_by_their_arguments():
    lines = why(build()).partition("Processes")[2].splitlines()
    assert [line.split("  ")[-1] for line in lines[2:6]] == [f"cc1 ... file{n}.c" for n in range(4)]
    second = answer(build())["processes"][2]
    assert second["argv"][-1] == "file1.c" and second["ppid"] == 10
    assert [second[f"{key}_ns"] / MS for key in ("start", "end", "cpu", "path")] == [20, 40, 20, 20]


def test_a_later_programs_arguments_are_not_taken_from_an_earlier_one():
    process, = answer(Wall().exec(10, 1, b"next").run(10, 0, 3, "main").exit(10, 3))["processes"]
    assert (process["argv"], process["argv_known"]) == (["next"], False)


def test_names_stay_text():
    recording = handing_over(comm=b"\x1b[2J\"\xff", argv=["a\x1b[31m\n", "</b>"])
    assert "\x1b" not in why(recording) and "\\x1b[2J" in why(recording)
    assert answer(recording)["processes"][0]["argv"] == ["a\x1b[31m\n", "</b>"]


def test_a_released_recording_opens_and_says_what_it_lacks():
    result = tally("why", "--input", ROOT / "tests/formats/0.1.0/wall.data", "--format", "json")
    doc = check_sums(strict_json(result.out))
    assert "older tally" in " ".join(doc["notes"]) and not doc["attached"]
    assert ms_on_path(doc, "nap", "blocked") == pytest.approx(900, abs=5)


def test_a_recording_without_switches_is_refused_with_the_fix():
    result = tally("why", "--input", "-", input=Synthetic().process().samples("main").pipe())
    assert result.status == 125 and "tally record --wall" in result.err


def test_a_long_queue_for_a_lock_is_blamed_on_its_holder():
    recording, tids = Wall().run(10, 0, 100, "main work"), range(11, 2011)
    for tid in tids:
        end = 100 + (tid - 11) / 1000
        recording.start(tid, 0).wait(tid, 0, end, "bump pthread_mutex_lock", by=tid - 1, on=LOCK)
        recording.exit(tid, end + 0.001)
    site, = waits_in(answer(recording.exit(10, 103)), "bump")
    assert blamed_ms(site, "work") == pytest.approx(100 * len(tids), rel=0.005)


@pytest.mark.parametrize("left, stack, elapsed", [(200, "work", 250), (2, "nap", 52),
                                                  (200, "nap", 200)])
def test_a_thread_that_outlives_the_first_sets_the_end_unless_it_was_being_killed(left, stack,
                                                                                  elapsed):
    recording = Wall().run(10, 0, left, "main").start(11, 1).exit(10, left).exit(11, left + 50)
    (recording.run if stack == "work" else recording.wait)(11, 1, left + 50, stack)
    assert answer(recording)["elapsed_ns"] == elapsed * MS


@pytest.mark.parametrize("how", ["exit", "exec"])
def test_a_sleep_that_a_workers_exit_or_exec_cut_short_is_not_the_timers(how):
    recording = Wall(flags=0).start(11, 0).run(11, 0, 60, "work")
    recording.wait(10, 0, 60.1, "main sleep").exit(10, 60.2)
    if how == "exit":
        recording.exit(11, 60)
    else:
        recording.exit(11, 60.3).exec(10, 60.3, "next").run(10, 61, 70, "main").exit(10, 70)
    doc = answer(recording)
    assert ms_on_path(doc, "work") == pytest.approx(60, abs=0.2)
    assert blamed_ms(waits_in(doc, "sleep")[0], cause="timer") == 0


def test_a_thread_that_was_not_followed_is_not_said_to_run():
    doc = answer(Wall().start(11, 1).wait(10, 1, 300, "main nap").exit(10, 300))
    assert [thread["tid"] for thread in doc["threads"]] == [10]


def test_a_file_that_is_cut_short_does_not_say_what_came_after_a_threads_last_record():
    cut = Wall().run(10, 0, 10, "main").start(11, 10).run(11, 10, 41, "work").pipe()[:-4]
    doc = check_sums(strict_json(tally("why", "--input", "-", "-j", input=cut).out))
    assert doc["incomplete"] and rows(doc) == {("main", "running"): 10, ("", "unknown"): 30}
    assert not doc["waits"]
    text = tally("why", "--input", "-", input=cut).out
    assert text.startswith("app had run for 40.0 ms when the recording ended")
    assert re.search(r"10.0 ms +0 +0 +30.0 ms +app \(main\)", text)


def test_a_preemption_without_a_stack_takes_that_of_the_sample_beside_it():
    doc = answer(Wall(flags=0).run(10, 0, 5, "main work").preempt(10, 5.5, 15.5, "")
                 .wait(10, 15.6, 20, "main nap").preempt(10, 20.1, 22.1, "").exit(10, 22.2))
    assert [ms_on_path(doc, name, "runnable") for name in ("work", None)] == [10, 12]


@pytest.mark.parametrize("first, on_path", [("read", "gzip"), ("sleep", "head")])
def test_of_stages_that_end_together_an_ordinary_user_gets_the_one_that_explains_the_time(
        first, on_path):
    recording = Wall(flags=0).start(11, 0, "head", is_process=True)
    recording.start(12, 0, "gzip", is_process=True).run(12, 0, 203, "work").exit(12, 203)
    recording.wait(11, 1, 199, first).exit(11, 200).wait(10, 0, 200, "main wait4")
    doc = answer(recording.wait(10, 200.1, 203, "main wait4").exit(10, 203))
    assert ms_on_path(doc, comm=on_path) >= 200


def test_a_parent_whose_waits_are_unexplained_did_not_wait_for_the_child_that_it_kills():
    recording = Wall(flags=0).start(11, 0, "hog", is_process=True).run(11, 0, 201, "work")
    recording.exit(11, 201).wait(10, 0, 199, "").wait(10, 200, 201, "main wait4")
    assert ms_on_path(answer(recording.exit(10, 201)), comm="hog") == 1


def test_rows_are_not_named_by_the_c_librarys_insides():
    recording = Wall().start(11, 0)
    for number in range(10):
        recording.run(11, 10 * number, 10 * number + 10, f"clone3 start_thread job{number}")
    text = why(recording.wait(10, 0, 100, "main __pthread_clockjoin_ex", by=11).exit(10, 100))
    assert "main > pthread_join\n" in text and "100% waited for app, running" in text


def test_time_without_a_stack_is_called_that():
    text = why(Wall(flags=0).run(10, 0, 10, "main").wait(10, 10, 50, "").exit(10, 50))
    assert re.search(r"blocked +app \(no stack\)\n", text)
    assert re.search(r"other +app \(main, no stack\)\n", text)


def test_long_command_lines_among_many_processes_are_shortened():
    recording = Wall()
    for pid in range(11, 3000):
        objects = [f"{number}.o" for number in range(5000)] if pid < 30 else []
        recording.start(pid, 0, is_process=True)
        recording.exec(pid, 0, "ld", ["ld" if objects else "cc", *objects, f"out{pid}"])
        recording.exit(pid, 2 if objects else 1)
    assert "ld ... out" in why(recording.exit(10, 3))


@pytest.mark.parametrize("call", ["wait4", "pthread_join", "futex_wait"])
def test_threads_that_end_while_a_waiter_is_queued_did_not_wake_it(call):
    recording = Wall().start(11, 0, is_process=call == "wait4").run(11, 0, 100, "work")
    recording.exit(11, 100).start(12, 0).wait(12, 0, 110, "churn")
    for tid in range(20, 60):
        recording.start(tid, 50, "stray", creator=12).exit(tid, 101 + tid / 20)
    doc = answer(recording.wait(10, 0, 105, f"main {call}").exit(10, 110))
    assert (ms_on_path(doc, "work"), ms_on_path(doc, comm="stray")) == (100, 0)


def test_a_join_that_times_out_was_not_ended_by_an_early_exit():
    doc = answer(Wall().start(11, 0).exit(11, 5).wait(10, 0, 100, "main pthread_timedjoin_np")
                 .exit(10, 100))
    assert rows(doc) == {("pthread_timedjoin_np", "blocked"): 100}


@pytest.mark.parametrize("seed", range(12))
def test_the_sums_hold_whatever_the_records_say(seed):
    recording = tangle(random.Random(seed))
    doc = answer(recording)
    assert sum(parse_folded(why(recording, "--format", "folded")).values()) == doc["elapsed_ns"]
