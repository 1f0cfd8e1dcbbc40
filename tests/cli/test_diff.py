"""tally diff."""
import random
import shutil
import subprocess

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
                        ((clock, clock, clock, "--lines"), "two recordings"),
                        ((clock, clock, "-e", "cycles"), "no event 'cycles'")):
        result = tally("diff", *argv)
        assert (result.status, result.out) == (125, "") and words in result.err


def gated(old, new, *gates):
    return tally("diff", *(word for gate in gates for word in ("--fail-above", gate)), old, new)


def test_a_gate_trips_only_above_its_limit_and_the_noise(scratch):
    old = recording(scratch / "old", {"work": 10000, "half": 10000, "split": 20})
    new = recording(scratch / "new", {"work": 15000, "half": 10000, "split": 26})
    limits = ["10%", "30%", "work=40%", "work=50%", "half=0%", "split=1%"]
    assert [gated(old, new, gate).status for gate in limits] == [1, 0, 1, 0, 0, 0]
    assert gated(new, old, "0%", "work=0%").status == 0
    both = gated(old, new, "half=5%", "work=5%")
    assert both.status == 1
    assert "# passed: half changed by +0.0%" in both.out
    assert "# FAILED: work changed by +50.0%" in both.out
    result = tally("diff", "--fail-above", "work=5", "--format", "json", old, new)
    assert strict_json(result.out)["gates"] == [{"name": "work", "percent": 5, "tripped": True}]
    assert result.status == 1 and "FAILED: work" in result.err


@pytest.mark.parametrize("gate, said", [
    ("wrok=5%", "did you mean 'work'"), ("main=5%", "self cost in 'main'"), ("=5%", "takes"),
    ("work", "takes"), ("-3%", "takes"), ("nan", "takes")])
def test_a_gate_that_could_never_trip_is_an_error(scratch, gate, said):
    old = recording(scratch / "old", {"work": 100})
    result = gated(old, recording(scratch / "new", {"work": 900}), gate)
    assert result.status == 125 and said in result.err


def test_a_gate_does_not_pass_a_recording_with_no_sample(scratch):
    old = recording(scratch / "old", {"work": 100})
    result = tally("diff", "--fail-above", "5%", "-c", "nosuch", old, old)
    assert result.status == 125 and "no sample" in result.err


def test_markdown_has_the_gates_and_a_table_and_keeps_names_as_text(scratch):
    old = recording(scratch / "old", {"work": 100})
    new = recording(scratch / "a|<b>*", {"work": 900})
    result = tally("diff", "--format", "markdown", "--fail-above", "5%", old, new)
    lines = result.out.splitlines()
    assert result.status == 1 and lines[0].startswith("- FAILED")
    cells = [[cell.strip().replace("\\", "") for cell in line.split("|")[1:-1]]
             for line in lines if line.startswith("|")]
    assert cells[0][:3] == ["Before", "After", "Change"]
    assert (cells[3][2], cells[3][-1]) == ("+800.0", "work")
    assert "<b>" not in result.out and "a|" not in result.out


TOUCHES = """#include <sys/mman.h>
%s
int main(void)
{
    volatile char *pages = mmap(0, 1 << 26, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, 1 << 26, MADV_NOHUGEPAGE);
    for (int i = 0; i < 100; i++) pages[i << 16] = 1;
    for (int i = 0; i < %d; i++) pages[(200 + i) << 16] = 1;
}
"""


def test_lines_are_paired_although_the_function_has_moved(scratch):
    for side, above, faults in (("old", "", 50), ("new", "\n\n\n", 450)):
        (scratch / side).mkdir()
        source = scratch / side / "touch.c"
        source.write_text(TOUCHES % (above, faults))
        subprocess.run(["cc", "-g", "-o", scratch / side / "touch", source], check=True)
        made = tally("record", "-e", "page-faults:u", "-c", "1", "-o", scratch / f"{side}.data",
                     scratch / side / "touch")
        assert made.status == 0, made.err
    files = [scratch / "old.data", scratch / "new.data"]
    rows = strict_json(tally("diff", "--lines", "--format", "json", *files).out)["lines"]
    found = {(row["line_before"], row["line_after"]): (row["before"], row["after"])
             for row in rows if row["name"] == "main" and row["after"] > 10}
    assert found == {(7, 10): (100, 100), (8, 11): (50, 450)}
    result = tally("diff", "--lines", "--fail-above", "main=100%", *files)
    assert result.status == 1 and "touch.c:11 (was 8)" in result.out
    (scratch / "old" / "touch").unlink()
    rows = strict_json(tally("diff", "--lines", "--format", "json", *files).out)["lines"]
    (whole,) = [row for row in rows if row["name"] == "main"]
    assert "source" not in whole and 398 <= whole["after"] - whole["before"] <= 402
