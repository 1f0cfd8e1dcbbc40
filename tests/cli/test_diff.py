"""tally diff."""
import random
import shutil

import pytest

from drawn import Recording
from support import strict_json, tally
from synthetic import PROGRAM, Synthetic

MS = 1_000_000


def recording(path, counts, period=MS, program=PROGRAM, events=("cpu-clock",)):
    made = Synthetic(events).name(b"app", 10).map(10, program)
    for name, count in counts.items():
        made.samples(f"main;{name}", count, period)
    return made.write(path)


def changes(*argv):
    result = tally("diff", "--format", "json", *argv)
    assert result.status == 0, result.err
    doc = strict_json(result.out)
    return {"[all]": doc["all"], **{change["name"]: change for change in doc["functions"]}}


def test_one_faster_function_leaves_the_others_unchanged(scratch):
    other = shutil.copy(PROGRAM, scratch / "another-name")
    old = recording(scratch / "old", {"work": 600, "half": 400, "split": 50})
    new = recording(scratch / "new", {"work": 200, "half": 410, "fifth": 50}, program=other)
    assert {name: (change["change"] / MS, change["verdict"])
            for name, change in changes(old, new).items()} == {
        "[all]": (-390, "lower"), "work": (-400, "lower"), "half": (10, "no-difference"),
        "split": (-50, "lower"), "fifth": (50, "higher")}
    lines = [line.split() for line in tally("diff", old, new).out.splitlines() if line[0] != "#"]
    assert [(line[2], line[4], line[-1]) for line in lines] == [
        ("-390.0", "-37.1%", "[all]"), ("-400.0", "-66.7%", "work"), ("+50.0", "new", "fifth"),
        ("-50.0", "gone", "split"), ("+10.0", "within", "half")]
    assert changes("--children", old, new)["main"]["change"] == -390 * MS


def test_the_noise_is_that_of_the_samples(scratch):
    # Two rows share a 5% chance of a false alarm, so each side of each has 1.25%: z is 2.2414.
    old, new = (recording(scratch / name, {"work": 200}) for name in "ab")
    assert changes(old, new)["work"]["noise"] == pytest.approx(2.2414 * 20 * MS, rel=1e-4)


def test_another_rate_is_no_change(scratch):
    old = recording(scratch / "old", {"work": 100})
    new = recording(scratch / "new", {"work": 1000}, MS // 10)
    assert changes(old, new)["work"]["change"] == 0


def test_events_that_were_all_seen_have_no_noise(scratch):
    old, new = (recording(scratch / str(count), {"work": count}, 1, events=("page-faults",))
                for count in (500, 501))
    work = changes(old, new)["work"]
    assert (work["noise"], work["verdict"]) == (0, "higher")


def test_long_waits_do_not_drown_a_change_in_wall_time(scratch):
    def made(name, working, waiting):
        return (Recording("on-cpu", "waiting", "preempted").add("main work", working)
                .add("main nap", event="waiting", period=waiting * MS).save(scratch / name))

    found = changes(made("old", 50, 900), made("new", 200, 300))
    assert (found["work"]["verdict"], found["[waiting]"]["verdict"]) == ("higher", "lower")


def test_chance_alone_seldom_gives_a_verdict(scratch):
    rng, names = random.Random(1), ("work", "half", "fifth", "split", "three_tenths")

    def draw(name):
        picks = rng.choices([*names, None], [40, 20, 10, 5, 1, 2000], k=4000)
        return recording(scratch / name, {name: picks.count(name) for name in names})

    alarms = sum(any(change["verdict"] != "no-difference"
                     for change in changes(draw("a"), draw("b")).values()) for _ in range(100))
    assert alarms <= 5


def test_the_last_two_recordings_are_the_default(scratch):
    for milliseconds in (100, 600):
        tally("record", PROGRAM, "split", milliseconds, cwd=scratch)
    doc = strict_json(tally("diff", "--format", "json", cwd=scratch).out)
    assert (doc["functions"][0]["name"], doc["functions"][0]["verdict"]) == ("work", "higher")
    assert "<svg" in tally("diff", "--format", "svg", cwd=scratch).out


def test_errors(scratch):
    clock = recording(scratch / "clock", {"work": 1})
    faults = recording(scratch / "faults", {"work": 1}, events=("page-faults",))
    late = Synthetic(("page-faults",) * 64 + ("cpu-clock",)).process()
    for event in range(65):
        late.samples("work", event=event)
    late = late.write(scratch / "late")
    assert tally("diff", late, clock, "-e", "cpu-clock").status == 0
    for argv, words in (((late, clock), "none of the first 64 events"),
                        ((clock, faults), "cannot be compared"), ((clock, "/no/such"), "/no/such"),
                        ((clock, clock, clock), "two recordings"),
                        ((clock, clock, "-e", "cycles"), "no event 'cycles'")):
        result = tally("diff", *argv)
        assert (result.status, result.out) == (125, "") and words in result.err
