"""What `report --format html` takes, and times as its page shows them."""
import shutil

import pytest

import drawn
from naming import FAULTS, SOURCE, build, must
from support import TALLY, tally


@pytest.fixture
def data(scratch):
    return drawn.phases().save(scratch / "a.data")


@pytest.mark.parametrize("times, samples", [
    ("+0,+0.0995", 100), ("+0.1,0.2", 101), (",+0.01", 11), ("+0.99,", 10),
    ("+0,+0.001 5.5,5.501", 4)])
def test_a_plus_sign_counts_from_the_start(data, times, samples):
    out = must(TALLY, "report", "-i", data, "--format", "folded", "--time", times)
    assert sum(int(line.split()[-1]) for line in out.splitlines()) == samples * drawn.MS


@pytest.mark.parametrize("times, ms", [
    ("+0.2,+0.3", 100), ("+0.9,", 100), ("+0.5,+0.7 +0.1,+0.2 +0.6,+0.8", 400), ("10%-35%", 250)])
def test_a_wait_is_cut_to_the_times(scratch, times, ms):
    made = drawn.Recording("on-cpu", "waiting").add("main work")
    made.add("main sleep", event="waiting", period=1000 * drawn.MS)
    out = must(TALLY, "report", "-i", made.save(scratch / "a.data"), "--format", "folded",
               "--time", times)
    assert int(out.split()[-1]) == pytest.approx(ms * drawn.MS, abs=2 * drawn.MS)


def test_times_outside_the_recording_get_a_hint(data):
    hint = "--time +0,+0.999"
    for command in "report --format text", "report --format html", "report --group", "script":
        result = tally(*command.split(), "-i", data, "--time", "0.5,0.6")
        assert hint in result.out + result.err
    assert "filters leave none" in tally("annotate", "-i", data, "--time", "0.5,0.6").err
    assert hint not in must(TALLY, "report", "-i", data, "--time", "5.5,5.6")


@pytest.mark.parametrize("flags, reason", [
    ("--source", "is for --format html"),
    ("--format html --source-dir .", "add --source"), ("--time 5.5,+1", "--time takes")])
def test_what_would_be_ignored_is_refused(data, flags, reason):
    result = tally("report", "-i", data, *flags.split())
    assert result.status == 125 and reason in result.err


def test_source_is_embedded_only_on_request_and_only_near_samples(scratch):
    source = scratch / SOURCE.name
    source.write_text(SOURCE.read_text() + "\n" * 9 + "/* FAR AWAY */\n")
    must(TALLY, "record", *FAULTS, "-o", scratch / "data", build(scratch / "app", source=source))
    report = (TALLY, "report", "-i", scratch / "data", "--format", "html")
    assert "/* OWN */" not in must(*report) + must(*report, "--inline")
    page = must(*report, "--source")
    assert "/* OWN */" in page and "FAR AWAY" not in page
    assert "/* OWN */" not in must(*report, "--source", "-c", "nosuch")
    (scratch / "moved").mkdir()
    shutil.move(source, scratch / "moved")
    assert "/* OWN */" not in must(*report, "--source")
    assert "/* OWN */" in must(*report, "--source", "--source-dir", scratch / "moved")
