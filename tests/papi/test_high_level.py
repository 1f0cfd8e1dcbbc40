"""PAPI's high-level regions and their JSON, which PAPI's own script must be able to read."""
import json
import sys

import pytest

from papi.client import ECOUNT, EINVAL, ENOTRUN, EPERM, FAULTS, Pages, steps
from support import run, strict_json


def measure(folder, text, events=FAULTS, **variables):
    return steps(text, cwd=folder, env={"PAPI_EVENTS": events, **variables})


def reports(folder):
    return [strict_json(path.read_text()) for path in sorted(folder.glob("papi_hl_output/*"))]


def passes(report, thread=0):
    return {int(number): (region["name"], int(region["parent_region_id"]), region[FAULTS])
            for number, region in report["threads"][str(thread)]["regions"].items()}


def test_nested_and_repeated_regions_in_two_threads(tmp_path):
    done = measure(tmp_path, "begin=outer touch=1000 begin=inner touch=300 end=inner begin=inner "
                   "touch=500 end=inner end=outer thread begin=inner touch=2000 end=inner join")
    assert (done.failures, done.err) == ([], "")
    report, = reports(tmp_path)
    assert report["event_definitions"] == {FAULTS: {"component": "perf_event", "type": "delta"}}
    assert passes(report) == {0: ("outer", -1, Pages(1800)), 1: ("inner", 0, Pages(300)),
                              2: ("inner", 0, Pages(500))}
    assert passes(report, 1) == {0: ("inner", -1, Pages(2000))}

    summed = run(sys.executable, "/usr/bin/papi_hl_output_writer", "--source", "papi_hl_output",
                 "--type", "summary", cwd=tmp_path)
    assert summed.status == 0, summed.err
    assert json.loads(summed.out)["inner"][FAULTS]["total"] == Pages(2800, more=100)


def test_reads_inside_a_region_and_instant_values(tmp_path):
    measure(tmp_path, "begin=a touch=1000 end=a begin=b touch=200 mark=b touch=200 mark=b "
            "touch=200 end=b", events=f" {FAULTS}=delta, minor-faults=instant,")
    region = reports(tmp_path)[0]["threads"]["0"]["regions"]["1"]
    assert region[FAULTS] == {"region_value": Pages(600), "read_1": Pages(200),
                              "read_2": Pages(400)}
    assert region["minor-faults"]["region_value"] == Pages(1600)


def test_the_default_events_work_on_any_machine(tmp_path):
    assert steps("begin=a spin=20 end=a", cwd=tmp_path, env={"PAPI_EVENTS": ""}).err == ""
    region = reports(tmp_path)[0]["threads"]["0"]["regions"]["0"]
    assert min(int(region[key]) for key in ("perf::TASK-CLOCK", "real_time_nsec", "cycles")) > 10**7


def test_an_event_that_cannot_be_counted_is_named_and_left_out(tmp_path):
    done = measure(tmp_path, "begin=a end=a", events=f"nonsense,{FAULTS}")
    assert "leaving out nonsense" in done.err
    assert list(reports(tmp_path)[0]["event_definitions"]) == [FAULTS]


def test_regions_that_can_count_nothing_say_why_once(tmp_path):
    done = steps("begin=a end=a begin=a end=a", denied=True, cwd=tmp_path, env={"PAPI_EVENTS": ""})
    assert done.codes("begin") == [EPERM] * 2 and done.err.count("seccomp") == 1


def test_an_event_with_terms_is_not_split_at_its_commas(tmp_path):
    event = "software/config=2,config1=0/"
    assert measure(tmp_path, "begin=a touch=300 end=a", events=f"{event},{FAULTS}").err == ""
    region = reports(tmp_path)[0]["threads"]["0"]["regions"]["0"]
    assert region[event] == Pages(300) and region[FAULTS] == Pages(300)


def test_none_turns_regions_off(tmp_path):
    assert measure(tmp_path, "begin=a mark=a end=a", events="NONE").failures == []
    assert list(tmp_path.iterdir()) == []


def test_mismatched_calls_lose_nothing_else(tmp_path):
    done = measure(tmp_path, "end=a begin=a begin=b touch=100 end=a mark=c end=b regions-stop "
                   "begin=c touch=200 end=c shutdown")
    assert done.failures == [("end", ENOTRUN), ("end", EINVAL), ("mark", EINVAL)]
    assert "1 region that never ended, the first named 'a'" in done.err
    assert passes(reports(tmp_path)[0]) == {1: ("b", 0, Pages(100)), 2: ("c", -1, Pages(200))}


def test_the_limit_of_nesting(tmp_path):
    done = measure(tmp_path, ["begin=a"] * 1025 + ["end=a"] * 1024)
    assert done.failures == [("begin", ECOUNT)] and len(passes(reports(tmp_path)[0])) == 1024


def test_names_stay_text(tmp_path):
    name = 'a"\\\n</b>é'
    measure(tmp_path, [f"begin={name}", f"end={name}"])
    assert passes(reports(tmp_path)[0])[0][0] == name


@pytest.mark.parametrize("rank", [{}, {"SLURM_PROCID": "7"}])
def test_a_forked_child_reports_only_its_own(tmp_path, rank):
    measure(tmp_path, "begin=a end=a fork begin=b touch=400 end=b join fork join", **rank)
    assert sorted(passes(report)[0][0] for report in reports(tmp_path)) == ["a", "b"]
    assert not rank or (tmp_path / "papi_hl_output/rank_000007.json").exists()


def test_earlier_results_are_moved_aside(tmp_path):
    for name in "abc":
        measure(tmp_path, f"begin={name} end={name}", PAPI_OUTPUT_DIRECTORY="new/place")
    assert [passes(report)[0][0] for report in reports(tmp_path / "new/place")] == ["c"]
    assert len(list(tmp_path.glob("new/place/papi_hl_output-*/rank_*.json"))) == 2


def test_results_that_cannot_be_written_go_to_stderr(tmp_path):
    (tmp_path / "file").touch()
    done = measure(tmp_path, "begin=a touch=100 end=a", PAPI_OUTPUT_DIRECTORY="file")
    message, _, document = done.err.partition("\n")
    assert "Not a directory" in message
    assert passes(strict_json(document)) == {0: ("a", -1, Pages(100))}
