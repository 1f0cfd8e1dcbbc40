"""The noise of `tally diff`: that of a clock's total, and that between runs."""
import pytest

from support import needs_root, strict_json, tally
from synthetic import PROGRAM, START, Synthetic

TICK = 1000  # the period of a Synthetic's clock


def recording(path, stacks):
    """One tick for each item. The ticks of None are not in the recording."""
    made = Synthetic().process()
    for tick, stack in enumerate(stacks):
        if stack:
            made.samples(f"main;{stack}", period=TICK, time=START + 10**9 + tick * TICK)
    return made.write(path)


def changes(*argv):
    result = tally("diff", "--format", "json", *argv)
    assert result.status == 0, result.err
    doc = strict_json(result.out)
    return {"[all]": doc["all"], **{change["name"]: change for change in doc["functions"]}}


def sides(scratch, before, after):
    return [word for flag, runs in (("--before", before), ("--after", after))
            for number, stacks in enumerate(runs)
            for word in (flag, recording(scratch / f"{flag[2:]}{number}", stacks))]


def test_a_clocks_total_has_almost_no_noise(scratch):
    old = recording(scratch / "old", ["work", "half"] * 300)
    new = recording(scratch / "new", ["work", "half"] * 300 + ["work"] * 12)
    found = changes("--children", old, new)
    assert found["[all]"]["noise"] < 4 * TICK
    assert {name: change["verdict"] for name, change in found.items()} == {
        "[all]": "higher", "main": "higher", "work": "no-difference", "half": "no-difference"}


def test_a_filtered_total_has_the_noise_of_its_share(scratch):
    old = recording(scratch / "old", ["work", "half"] * 300)
    new = recording(scratch / "new", ["work", "half"] * 312)
    assert changes("-S", "work", old, new)["[all]"]["verdict"] == "no-difference"


@needs_root
def test_a_rise_of_eight_percent_is_found_in_real_recordings(scratch):
    for milliseconds in (500, 540):
        tally("record", "-e", "cpu-clock", PROGRAM, "split", milliseconds, cwd=scratch)
    found = changes(scratch / "perf.data.old", scratch / "perf.data")["[all]"]
    assert found["noise"] < 0.02 * found["before"]


def test_several_runs_give_their_variation(scratch):
    def total(before, after):
        return changes(*sides(scratch, *([["work"] * n for n in runs]
                                         for runs in (before, after))))["[all]"]

    steady = total((990, 1000, 1010), (1070, 1080, 1090))
    assert (steady["before"], steady["after"], steady["verdict"]) == (10**6, 1080 * TICK, "higher")
    # Student's t is 3.4954 for a tail of 1.25% and 4 degrees of freedom, and both sides vary by 10.
    assert steady["noise"] == pytest.approx(3.4954 * 10 * (2 / 3) ** 0.5 * TICK, rel=1e-3)
    assert total((900, 1000, 1100), (980, 1080, 1180))["verdict"] == "no-difference"


def test_a_function_that_a_run_lacks_costs_nothing_there(scratch):
    argv = sides(scratch, [["work"] * 90, ["work"] * 90 + ["half"] * 60], [["work"] * 90])
    half = changes(*argv)["half"]
    assert (half["before"], half["after"], half["verdict"]) == (30 * TICK, 0, "no-difference")
    assert "the means of 2 and 1 runs" in tally("diff", *argv).out


def test_a_recording_that_is_given_twice_is_one_run(scratch):
    argv = sides(scratch, [["work"]], [["work"]])
    result = tally("diff", *argv, *argv)
    assert "counts once" in result.err and "not of the runs" in result.out


def test_sides_that_cannot_be_compared(scratch):
    argv = sides(scratch, [["work"]] * 2, [["work"]])
    for words, message in ((argv[:4], "use both"), ((*argv, argv[1]), "its own --before"),
                           ((*argv, "--format", "svg"), "only two")):
        result = tally("diff", *words)
        assert result.status == 125 and message in result.err
