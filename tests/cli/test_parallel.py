"""Parallel jobs: the ranks' files, tally merge, and reports of several recordings."""
import json

import pytest

from profiles import parse_folded
from support import (GETPPID, TALLY, WORKLOAD, needs_root, program, run, stat, strict_json, tally)
from synthetic import PROGRAM, Synthetic

STEPS = program("tests/library/steps")
LAUNCHERS = {
    "Open MPI": dict(OMPI_COMM_WORLD_RANK="3", OMPI_COMM_WORLD_SIZE="8", PMIX_NAMESPACE="77.1"),
    "PMI": dict(PMI_RANK="3", PMI_SIZE="8", PMI_JOBID="77.1"),
    "PMIx under Slurm": dict(PMIX_RANK="3", PMIX_NAMESPACE="77.1", SLURM_PMIX_MAPPING_SERV="x",
                             SLURM_STEP_NUM_TASKS="8"),
    "Slurm": dict(SLURM_PROCID="3", SLURM_STEP_NUM_TASKS="8", SLURM_JOB_ID="77", SLURM_STEP_ID="1"),
    "mpirun in an allocation": dict(SLURM_PROCID="0", SLURM_STEP_NUM_TASKS="1", PMI_RANK="3",
                                    PMI_SIZE="8", PMI_JOBID="77.1"),
}


def mpirun(folder, *argv):
    """Four ranks; in a shell that they start, $R is the rank."""
    result = run("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca",
                 "oob_tcp_if_include", "lo", "-n", 4, *argv, cwd=folder)
    assert result.status == 0, result.err


def ranked(script):
    return "sh", "-c", f"R=$OMPI_COMM_WORLD_RANK; exec {script}"


def merged(*argv):
    result = tally("merge", "--format", "json", *argv)
    assert result.status == 0, result.err
    doc = strict_json(result.out)
    assert all(problem["message"] in result.err for problem in doc["problems"])
    return doc


def counters(doc):
    return {counter["event"]: counter for counter in doc["counters"]}


def figures(counter):
    return [counter[key] for key in ("sum", "min", "mean", "max")]


def problems(doc):
    return [(problem["kind"], problem["message"]) for problem in doc["problems"]]


@pytest.fixture
def rank_file(scratch):
    def write(rank, *counts, name=None, **members):
        doc = {"schema": 1, "host": "a", "rank": rank, "exit_status": 0, "elapsed_ns": 10**9,
               "counters": [{"event": "e", "scope": "task", "state": "counted", "unit": "",
                             **(count if isinstance(count, dict) else {"value": count})}
                            for count in counts], **members}
        path = scratch / (name or f"run-{rank}.json")
        path.write_text(json.dumps(doc, indent=1))
        return path

    return write


@pytest.mark.parametrize("env", LAUNCHERS.values(), ids=LAUNCHERS)
def test_the_rank_comes_from_the_launcher(scratch, env):
    stat("-o", scratch / "run-%r.json", "true", env=env)
    run(STEPS, "begin=a", "end=a", env={**env, "TALLY_OUTPUT": str(scratch / "regions-%r.json")})
    for name in ("run-3.json", "regions-3.json"):
        doc = strict_json((scratch / name).read_text())
        assert (doc["rank"], doc["ranks"], doc["job"]) == (3, 8, "77.1")


def test_outside_a_job_there_is_no_rank():
    assert not {"rank", "ranks", "job"} & set(stat("true").doc)


@needs_root
def test_four_real_ranks(scratch):
    mpirun(scratch, TALLY, "stat", "--format", "json", "-o", "run-%r.json", "-e", GETPPID,
           *ranked(f"{WORKLOAD} calls $((R == 2 ? 5000 : 1000))"))
    doc = merged(*scratch.glob("run-*.json"))
    calls = counters(doc)[GETPPID]
    # The shell asks for its parent once.
    assert figures(calls) == [8004, 1001, 2001, 5001] and (doc["ranks"], doc["hosts"]) == (4, 1)
    assert calls["imbalance"] == pytest.approx(3000 / 2001) and not doc["problems"]
    assert [outlier["rank"] for outlier in calls["outliers"]] == [2]
    assert "outlying: rank 2 (+400%)" in tally("merge", scratch).out
    (scratch / "run-3.json").unlink()
    assert problems(merged(scratch)) == [("missing", "rank 3 is missing")]


@pytest.mark.unsanitized
@pytest.mark.parametrize("launch", [
    ("-x", "TALLY_OUTPUT=regions-%r.json", "-x", "TALLY_EVENTS=page-faults:u"),
    (TALLY, "stat", "--regions", "-e", "page-faults:u", "--format", "json", "-o", "run-%r.json")],
    ids=["library", "stat"])
def test_the_regions_of_four_real_ranks(scratch, launch):
    mpirun(scratch, *launch, *ranked(f"{STEPS} repeat=$((R + 1)) [ begin=solve touch=1000 "
                                     "end=solve ] begin=io touch=500 end=io"))
    solve, io = merged(scratch)["regions"]
    assert (solve["name"], figures(solve["calls"])) == ("solve", [10, 1, 2.5, 4])
    assert figures(solve["counters"][0]) == pytest.approx([10000, 1000, 2500, 4000], abs=20)
    assert figures(io["counters"][0]) == pytest.approx([2000, 500, 500, 500], abs=20)
    assert "Region solve" in tally("merge", scratch).out


def test_the_recordings_of_four_real_ranks(scratch):
    mpirun(scratch, TALLY, "record", "-o", "run-%r.data", PROGRAM, "split", 300)
    paths = [scratch / f"run-{rank}.data" for rank in range(4)]
    apart = [parse_folded(tally("report", "--format", "folded", "-i", path).out) for path in paths]
    together = parse_folded(tally("report", "--format", "folded", *paths).out)
    assert all(apart)
    assert together == {stack: sum(one.get(stack, 0) for one in apart)
                        for one in apart for stack in one}
    assert "and 3 more recordings" in tally("report", *paths).out
    for form in ("html", "firefox", "svg"):
        assert tally("report", "--format", form, *paths).status == 0


def test_recordings_pair_by_event_and_function(scratch):
    one = Synthetic(("cpu-clock", "page-faults")).process().samples("main;work", 3)
    one = one.samples("half", event=1).write(scratch / "one")
    two = Synthetic(("page-faults",)).process(pid=20).samples("half", 2, pid=20)
    two = two.write(scratch / "two")
    result = tally("report", "--format", "folded", "-e", "page-faults", "-i", one, "-i", two, one)
    assert result.out == "app;half 3000\n" and "given twice" in result.err
    (scratch / "cut").write_bytes(two.read_bytes()[:-9])
    assert "cut is incomplete" in tally("report", one, scratch / "cut").err
    absent = tally("report", one, scratch / "absent")
    assert absent.status == 125 and "absent" in absent.err


def test_sums_are_exact(rank_file):
    assert counters(merged(rank_file(0, 2**60 + 1), rank_file(1, 2)))["e"]["sum"] == 2**60 + 3


def test_a_system_wide_event_counts_once_for_each_host(rank_file):
    def wide(value, enabled):
        return {"event": "imc", "scope": "cpu", "value": value, "time_enabled_ns": enabled}

    doc = merged(rank_file(0, 1, wide(100, 5)), rank_file(1, 2, wide(110, 6)),
                 rank_file(2, 3, wide(50, 5), host="b"), rank_file(3, 4, wide(49, 4), host="b"))
    assert figures(counters(doc)["imc"]) == [160, 50, 80, 110]
    assert (counters(doc)["imc"]["state"], counters(doc)["e"]["sum"]) == ("counted", 10)


def test_ranks_that_watch_their_own_cpus_all_count(rank_file):
    paths = [rank_file(rank, {"scope": "cpu", "value": 10**rank, "cpu_list": cpus})
             for rank, cpus in enumerate(["0-1", "2-3", "3"])]
    assert counters(merged(*paths))["e"]["sum"] == 11


def test_a_count_that_some_ranks_lack_is_partial(rank_file):
    none = {"value": None, "state": "not-permitted", "reason": "paranoid"}
    paths = rank_file(0, 5), rank_file(1, none), rank_file(2, {"value": 7, "state": "estimated"})
    counter = counters(merged(*paths))["e"]
    assert [counter[key] for key in ("state", "sum", "count", "reason")] == [
        "partial", 12, 2, "paranoid"]
    assert "estimated; only 2 of 3 ranks" in tally("merge", *paths).out
    assert figures(counters(merged(paths[1]))["e"]) == [None] * 4


def test_metrics_are_of_the_sums(rank_file):
    def rank(number, work, cost, elapsed):
        return rank_file(
            number, {"event": "work-done", "value": work},
            {"event": "task-clock", "value": cost, "unit": "msec"}, elapsed_ns=elapsed,
            metrics=[{"name": "speed", "unit": "", "formula": r"work\-done / task\-clock * 1e6"}],
            regions=[{"name": "a", "counters": [{"event": "work-done", "value": 3}]}])

    paths = rank(0, 900, 100, 2 * 10**9), rank(1, 100, 400, 4 * 10**9)
    doc = merged(*paths, "--metric", "pace=work-done/duration_time",
                 "--metric", "twice=2*work-done", "--metric", "lost=other+1")
    assert [(metric["name"], metric["value"]) for metric in doc["metrics"]] == [
        ("speed", 2), ("pace", 250), ("twice", 2000), ("lost", None)]
    assert [(metric["name"], metric["value"]) for metric in doc["regions"][0]["metrics"]] == [
        ("twice", 12)]
    assert "2.00      speed" in tally("merge", *paths).out
    assert "only some" in merged(*paths, rank_file(2, 1))["metrics"][0]["reason"]


@pytest.mark.parametrize("nobody", [False, True])
def test_stats_metrics_are_computed_anew(scratch, nobody):
    for rank, pages in enumerate((1000, 9000)):
        stat("-o", scratch / "%r.json", "--metric", "cost=task-clock/page-faults", WORKLOAD,
             "faults", pages, env={"PMI_RANK": str(rank)}, nobody=nobody)
    doc = merged(scratch)
    sums = {event.split(":")[0]: counter["sum"] for event, counter in counters(doc).items()}
    assert (doc["metrics"][0]["name"], doc["metrics"][0]["value"]) == (
        "cost", pytest.approx(sums["task-clock"] * 1e6 / sums["page-faults"]))


def test_an_event_that_is_counted_twice_has_two_rows(rank_file):
    doc = merged(rank_file(0, 1, 10), rank_file(1, 2, 20))
    assert [counter["sum"] for counter in doc["counters"]] == [3, 30]


def test_a_breakdown_counts_by_its_totals(scratch):
    stat("--per-thread", "-e", "page-faults:u", "-o", scratch / "a.json", WORKLOAD, "threads", 3)
    total = strict_json((scratch / "a.json").read_text())["totals"][0]["value"]
    assert [counter["sum"] for counter in merged(scratch)["counters"]] == [total]


def test_the_processes_of_a_rank_add_up(scratch):
    for rank in (0, 0, 1):
        run(STEPS, "begin=a", "end=a",
            env={"PMI_RANK": str(rank), "TALLY_OUTPUT": str(scratch / "%r-%p.json")})
    doc = merged(scratch)
    assert figures(doc["regions"][0]["calls"]) == [3, 1, 1.5, 2] and not doc["problems"]


def test_each_kind_of_trouble_is_named(scratch, rank_file):
    paths = [rank_file(0, 1, ranks=9), rank_file(1, 10), rank_file(1, 7, name="again"),
             rank_file(2, 7), rank_file(3, 100, exit_status=139), rank_file(4, 1000, job="old"),
             scratch / "nowhere", "/etc/passwd", rank_file(5, 7, schema=2)]
    paths[3].write_text(paths[3].read_text()[:-30])
    doc = merged(*paths, paths[0])
    assert counters(doc)["e"]["sum"] == 1111
    assert [(problem["kind"], problem["file"]) for problem in doc["problems"]] == [
        *((kind, str(paths[at])) for kind, at in (
            ("repeated", 2), ("cut", 3), ("failed", 4), ("mixed", 5), ("missing", 6),
            ("unreadable", 7), ("unreadable", 8), ("repeated", 0))), ("missing", None)]
    assert problems(doc)[-1][1] == "ranks 2, 5-8 are missing"
    strict = tally("merge", "--strict", *paths)
    assert strict.status == 125 and "1111" in strict.out


def test_every_prefix_of_a_file_is_cut(scratch):
    stat("-o", scratch / "whole", "-e", "task-clock,cycles", "true")
    whole = (scratch / "whole").read_bytes().rstrip()
    for size in range(len(whole)):
        (scratch / f"{size}.json").write_bytes(whole[:size])
    result = tally("merge", "--format", "json", scratch, scratch / "whole")
    assert [kind for kind, _ in problems(strict_json(result.out))] == ["cut"] * len(whole)


def test_names_stay_text(rank_file):
    path = rank_file(0, {"event": "\x1b[2J", "value": 1}, notes=["\x1b[2J"],
                     regions=[{"name": "\x1b[2J", "calls": 1}])
    assert tally("merge", path).out.count("\\x1b[2J") == 3


@pytest.mark.parametrize("argv, words", [
    ((), "nothing to merge"), (("/etc/passwd",), "none of the files"),
    (("--format", "csv", "x"), "text or json"), (("--metric", "x", "x"), "NAME=EXPR"),
    (("--metric", " =1", "x"), "NAME=EXPR"),
    (("--metric", "a=1", "--metric", "b=1+", "x"), "--metric b: expected")])
def test_errors(argv, words):
    result = tally("merge", *argv)
    assert (result.status, result.out) == (125, "") and words in result.err


def test_spaces_round_a_metrics_name_are_dropped_as_in_stat(rank_file):
    (metric,) = merged("--metric", " half = e / 2", rank_file(0, 10))["metrics"]
    assert (metric["name"], metric["value"]) == ("half", 5)


def test_a_merged_formula_has_times_in_seconds_as_in_stat(rank_file):
    path = rank_file(0, {"event": "duration_time", "unit": "ns", "value": 10**9},
                     {"event": "user_time", "unit": "ns", "value": 5 * 10**8})
    doc = merged("--metric", "wall=duration_time", "--metric", "user=1/user_time", "--metric",
                 "none=page-faults/2", path)
    assert [metric["value"] for metric in doc["metrics"]] == [1, 2, None]
    assert doc["metrics"][2]["reason"] == "page-faults: no file has this event"


def test_merged_text_keeps_small_metrics_kinds_of_core_and_missing_ranks(rank_file):
    path = rank_file(0, 2, ranks=4, metrics=[{"name": "m", "pmu": "cpu_atom", "formula": "e/1e4"}])
    text = tally("merge", path).out
    assert "Merged: 1 of 4 ranks" in text and "0.000200      m [cpu_atom]" in text
    assert merged(path)["metrics"][0]["pmu"] == "cpu_atom"


def test_a_value_that_is_no_number_is_named(rank_file):
    path = rank_file(0, "n/a")
    assert problems(merged(path)) == [("unreadable", f"in {path}, the value of e is not a count")]


@pytest.mark.parametrize("hosts, busy", [("aa", 100), ("ab", 200)])
def test_a_rate_of_several_hosts_says_that_it_is_their_sum(rank_file, hosts, busy):
    metrics = [{"name": "busy", "unit": "%", "formula": "100 * e / duration_time"},
               {"name": "ratio", "formula": "e / e"}]
    paths = [rank_file(rank, {"value": 1, "scope": "cpu"}, host=host, metrics=metrics)
             for rank, host in enumerate(hosts)]
    assert [(one["value"], "summed_over_hosts" in one) for one in merged(*paths)["metrics"]] == [
        (busy, busy == 200), (1, False)]
    assert ("busy  summed over the hosts" in tally("merge", *paths).out) == (busy == 200)
