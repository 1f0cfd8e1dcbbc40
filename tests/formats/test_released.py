"""This build reads the files of each release as that release did. README.md describes them."""
import json
import pathlib

import pytest

from profiles import parse_folded
from support import WORKLOAD, stat, strict_json, tally

RELEASES = sorted(path.parent for path in pathlib.Path(__file__).parent.glob("*/expected"))
RECORDINGS = ["plain", "compressed", "piped", "wall"]
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def read(*argv, **options):
    """A released file is whole, so reading it gives no warning."""
    result = tally(*argv, **options)
    assert (result.status, result.err) == (0, "")
    return result.out


def expected(release, name):
    return (release / "expected" / name).read_text()


def shared_part(new, old):
    """A document may gain keys, so this leaves out those that the old one lacks."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: shared_part(new[key], old[key]) for key in new if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(shared_part, new, old))
    return new


def assert_same_document(text, release, name):
    old = json.loads(expected(release, name))
    assert shared_part(strict_json(text), old) == old


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_gives_the_same_stacks_totals_and_samples(release, name):
    data = release / f"{name}.data"
    assert read("report", "-i", data, "--format", "folded") == expected(release, f"{name}.folded")
    assert_same_document(read("report", "-i", data, "--format", "json"), release, f"{name}.json")
    assert read("script", "-i", data, "-F", "comm,tid,time,period,event", "--ns") == expected(
        release, f"{name}.script")


@pytest.mark.parametrize("name", ["plain", "compressed", "piped"])
def test_a_recording_on_stdin_has_the_faults_that_its_program_makes(release, name):
    stacks = parse_folded(read("report", "-i", "-", "--format", "folded",
                               input=(release / f"{name}.data").read_bytes()))
    assert {stack[stack.index("main") + 1:]: count for stack, count in stacks.items()
            if "main" in stack} == {("outer",): 80, ("outer", "hidden"): 15,
                                    (*["recurse"] * 5, "hidden"): 5}


@pytest.mark.parametrize("files, name", [(("stat-0.json", "stat-1.json"), "merged-ranks.json"),
                                         (("stat-threads.json",), "merged-threads.json"),
                                         (("regions.json",), "merged-regions.json")])
def test_results_merge_to_the_same_figures(release, files, name):
    assert_same_document(read("merge", "--format", "json", *files, cwd=release), release, name)


def test_stat_reads_the_report_of_a_program_with_the_released_library(release):
    report = 'cp "$0" "${TALLY_OUTPUT%/*}/1.json"'
    doc = stat("--regions", "-e", "page-faults:u", "sh", "-c", report, release / "regions.json").doc
    assert [(region["name"], region["calls"], counter["value"], counter["exclusive"])
            for region in doc["regions"] for counter in region["counters"]] == [
                ("parse", 3, 1800, 1500), ("lex", 3, 300, 300)]


def test_a_baseline_gives_every_median_and_trips_a_gate(release):
    saved, = json.loads((release / "baseline.json").read_text())["commands"]
    result = tally("compare", "-r", 5, "--format", "json", "--baseline", release / "baseline.json",
                   "--fail-above", "page-faults:u=50%", f"{WORKLOAD} faults 2000")
    assert result.status == 1, result.err
    assert {row["event"]: (row["against"], row["against_median"])
            for row in strict_json(result.out)["comparisons"]} == {
                event["event"]: (saved["command"], event["median"]) for event in saved["events"]}


@pytest.mark.unsanitized
def test_each_option_and_its_shortest_abbreviation_are_still_taken(release):
    """src/cmd/cli/abbreviations.c keeps those that a new option would make ambiguous."""
    lines = map(str.split, (release / "options.txt").read_text().splitlines())
    refused = [(command, word) for command, *options in lines for option in options
               for word in {option.partition("[")[0], option.replace("[", "").rstrip("]")}
               if "unknown option" in tally(command, f"--{word}", "--help", "--help").err]
    assert refused == []
