"""What `serve` counts, for processes and cgroups that the tests make."""
import os
import pathlib
import resource
import signal
import time

import pytest

from exporters import Page, Parked, check_with_promtool
from machines.sysfs import Sysfs
from support import (CPUS, GETPPID, needs_no_pmu, needs_paranoid_2, needs_root, tally,
                     wait_until)

ME = ("-e", "task-clock", "-p", os.getpid())
ONLINE = os.sysconf("SC_NPROCESSORS_ONLN")


@needs_root
def test_a_process_is_counted_exactly_and_stays_after_it_exits(serve, background):
    parked = Parked(background, 3, 400)
    exporter = serve("-e", f"{GETPPID},task-clock,{GETPPID}", "-p", parked.pid)
    assert exporter.scrape().value(event=GETPPID) == 0
    parked.finish()
    for page in exporter.scrape(), exporter.scrape():
        assert page.find("tally_events_total", event=GETPPID) == [({"event": GETPPID}, 1200)]
        assert page.value("tally_event_running_ratio", event=GETPPID) == 1
    assert page.value("tally_scrapes_total") == 3
    check_with_promtool(page.text)


def test_time_is_in_seconds(serve):
    exporter = serve(*ME)
    start = time.monotonic()
    before = exporter.scrape().value(unit="seconds")
    end = time.process_time() + 0.1
    while time.process_time() < end:
        pass
    assert 0.09 < exporter.scrape().value(unit="seconds") - before < time.monotonic() - start


@needs_root
def test_a_process_by_cpu(serve, background):
    parked = Parked(background, 2, 50)
    for tid in os.listdir(f"/proc/{parked.pid}/task"):
        os.sched_setaffinity(int(tid), CPUS[-1:])
    exporter = serve("-e", GETPPID, "-A", "-p", parked.pid)
    parked.finish()
    counts = exporter.scrape().by("cpu")
    assert len(counts) == ONLINE and counts[str(CPUS[-1])] == sum(counts.values()) == 100


@needs_root
def test_filters_tell_series_apart(serve):
    write = ("-e", "syscalls:sys_enter_write", "--filter")
    exporter = serve(*write, "count == 77", *write, "count == 78", "-p", os.getpid())
    with open(os.devnull, "wb", buffering=0) as null:
        for size in (77, 78, 78):
            null.write(bytes(size))
    assert exporter.scrape().by("filter") == {"count == 77": 1, "count == 78": 2}


@needs_no_pmu
def test_an_event_that_cannot_be_counted_is_absent_with_its_reason(serve):
    exporter = serve("-e", "cycles", *ME)
    page = exporter.scrape()
    assert list(page.by("event")) == ["task-clock"]
    ((labels, value),) = page.find("tally_event_absent")
    assert (labels["event"], labels["state"], value) == ("cycles", "not-supported", 1)
    assert "PMU" in labels["reason"] and "cycles: not supported" in exporter.err
    check_with_promtool(page.text)


@needs_root
@needs_paranoid_2
def test_a_refusal_names_its_fix(serve, cgroups):
    cgroups.path.chmod(0o755)
    page = serve("-e", "cs", "-G", cgroups.name, user=65534, cwd="/").scrape()
    ((labels, _),) = page.find("tally_event_absent", state="not-permitted")
    assert "perf_event_paranoid" in labels["reason"] and not page.find("tally_events_total")


def test_energy_wraps_between_scrapes_and_is_absent_while_unreadable(serve, scratch):
    sysfs = Sysfs(scratch)
    zone = "class/powercap/intel-rapl:0"
    sysfs.write(f"{zone}/name", "package-0")
    sysfs.write(f"{zone}/max_energy_range_uj", 10_000_000)
    counter = sysfs.write(f"{zone}/energy_uj", 8_000_000)
    exporter = serve("-e", "energy-pkg", "-p", os.getpid(),
                     env={"SYSFS_PATH": str(counter.parents[3])})

    def reads():
        return int(pathlib.Path(f"/proc/{exporter.pid}/io").read_text().split()[5])

    def show(joules):
        sysfs.write(f"{zone}/new", joules * 1_000_000).rename(counter)
        seen = reads()
        wait_until(lambda: reads() > seen + 6, "the counter has been polled")

    for joules in (9, 3, 7, 2, 5):
        show(joules)
    assert exporter.scrape().value(unit="joules") == 17
    counter.unlink()
    page = exporter.scrape()
    assert not page.find("tally_events_total") and "energy_uj" in page.text
    show(6)
    assert exporter.scrape().value(unit="joules") == 18


@needs_root
def test_cgroups_come_and_go(serve, cgroups):
    cgroups.make("pod-a/inner", "pod-idle", "other")
    exporter = serve("-e", GETPPID, "-G", f"{cgroups.name}/pod-*", "-G", cgroups.path / "pod-a")

    def counts():
        return {name.split("/")[1]: n for name, n in exporter.scrape().by("cgroup").items()}

    cgroups.call("pod-a/inner", 11)
    cgroups.call("other", 5)
    assert counts() == {"pod-a": 11, "pod-idle": 0}
    held = exporter.descriptors()
    cgroups.make("pod-b")
    wait_until(lambda: exporter.descriptors() == held + ONLINE, "it is noticed with no scrape")
    exporter.scrape()
    cgroups.call("pod-b", 7)
    cgroups.remove("pod-b")
    wait_until(lambda: exporter.descriptors() == held, "its events are closed with no scrape")
    assert counts() == {"pod-a": 11, "pod-idle": 0, "pod-b": 7}
    assert counts() == {"pod-a": 11, "pod-idle": 0}


@needs_root
@pytest.mark.parametrize("seen_gone", [False, True])
def test_a_cgroup_made_again_carries_on(serve, cgroups, seen_gone):
    cgroups.make("web")
    exporter = serve("-e", GETPPID, "-G", f"{cgroups.name}/web")
    cgroups.call("web", 100)
    if seen_gone:
        cgroups.remove("web")
        assert exporter.scrape().value() == 100
        assert not exporter.scrape().find("tally_events_total")
        cgroups.make("web")
    else:
        exporter.process.send_signal(signal.SIGSTOP)
        cgroups.remove("web")
        cgroups.make("web")
        exporter.process.send_signal(signal.SIGCONT)
    assert exporter.scrape().value() == 100
    cgroups.call("web", 20)
    assert exporter.scrape().value() == 120


@needs_root
def test_two_stars_match_at_any_depth_and_leave_no_watch_behind(serve, cgroups):
    exporter = serve("-e", "cs", "--for-each-cgroup", f"{cgroups.name}/**/*.scope")
    assert "matches yet" in exporter.err

    def watches():
        return sum(path.read_text().count("inotify wd")
                   for path in pathlib.Path(f"/proc/{exporter.pid}/fdinfo").iterdir())

    before = watches()
    cgroups.make("a.scope", "b/c/d.scope", "b/e")
    assert set(exporter.scrape().by("cgroup")) == {f"{cgroups.name}/a.scope",
                                                   f"{cgroups.name}/b/c/d.scope"}
    cgroups.remove("a.scope", "b/c/d.scope", "b/c", "b/e", "b")
    exporter.scrape()
    wait_until(lambda: exporter.descriptors("socket") == 2, "the connection is closed")
    assert watches() == before


@needs_root
def test_names_from_outside_stay_text(serve, cgroups):
    names = {'a"} 1': 'a"} 1', "b\\x2dc": "b\\x2dc", "é\x1b[2J": "é\\x1b[2J",
             os.fsdecode(b"\xff"): "\\xff", "\\xff": "\\xff"}
    cgroups.make(*names)
    page = serve("-e", "cs", "-G", f"{cgroups.name}/*").scrape()
    assert set(page.by("cgroup")) == {f"{cgroups.name}/{label}" for label in names.values()}
    assert page.value("tally_cgroups_left_out", reason="error") == 1
    check_with_promtool(page.text)


@needs_root
def test_cgroups_beyond_the_cap_wait_for_room(serve, cgroups):
    cgroups.make("b", "c", "d")
    exporter = serve("-e", "cs,faults", "-G", f"{cgroups.name}/*", "--max-series", 9)
    cgroups.make("a")
    page = exporter.scrape()
    assert [name[-1] for name in page.by("cgroup")] == ["b", "c"]
    assert page.value("tally_series") == page.text.count("cgroup=") == 8
    assert page.value("tally_cgroups_left_out", reason="series") == 2
    assert exporter.err.count("--max-series") == 1
    cgroups.remove("b")
    assert [name[-1] for name in exporter.scrape().by("cgroup")] == ["a", "c"]


@needs_root
def test_cgroups_beyond_the_descriptors_are_left_out(serve, cgroups):
    limit = 48 + 8 * ONLINE
    cgroups.make(*(f"{number:02}" for number in range(40)))
    exporter = serve("-e", f"{GETPPID},cs", "-G", f"{cgroups.name}/*",
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    cgroups.call("00", 9)
    page = exporter.scrape()
    left_out = page.value("tally_cgroups_left_out", reason="descriptors")
    assert 0 < left_out == 40 - len(page.by("cgroup")) and "ulimit -n" in exporter.err
    assert page.value(event=GETPPID, cgroup=f"{cgroups.name}/00") == 9
    assert page.value("tally_descriptors") == exporter.descriptors()


@needs_root
def test_more_removals_than_are_remembered(serve, cgroups):
    exporter = serve("-e", "cs", "-G", f"{cgroups.name}/*")
    held = exporter.descriptors()
    names = [str(number) for number in range(260)]
    for start in range(0, 260, 20):
        cgroups.make(*names[start:start + 20])
        assert exporter.scrape().value("tally_cgroups") == 20
        cgroups.remove(*names[start:start + 20])
    exporter.scrape()
    assert not exporter.scrape().find("tally_events_total") and exporter.descriptors() == held


def test_the_textfile_is_always_whole(serve, scratch):
    path = scratch / "tally.prom"
    exporter = serve(*ME, "--textfile", path, "-I", 10, listen=None, umask=0o077)
    assert exporter.descriptors("socket") == 0 and path.stat().st_mode & 0o777 == 0o644
    with path.open() as first:
        text = first.read()
        while Page(path.read_text()).value("tally_scrapes_total") < 30:
            assert "tally_scrape_duration_seconds" in path.read_text().splitlines()[-1]
            assert list(scratch.glob("*.prom")) == [path]
        first.seek(0)
        assert first.read() == text
    exporter.stop()
    assert list(scratch.iterdir()) == [path]
    check_with_promtool(path.read_text())


def test_the_textfile_gets_the_last_counts(serve, scratch):
    serve(*ME, "--textfile", scratch / "t.prom", "-I", 600000, listen=None).stop()
    assert Page((scratch / "t.prom").read_text()).value("tally_scrapes_total") == 2


def test_a_textfile_that_fails_is_tried_again(serve, scratch):
    (scratch / "in").mkdir()
    path = scratch / "in/t.prom"
    exporter = serve(*ME, "--textfile", path, "-I", 10, listen=None)
    path.parent.rename(scratch / "away")
    wait_until(lambda: "cannot write" in exporter.err, "it is told")
    path.parent.mkdir()
    wait_until(path.exists, "it is written")
    assert Page(path.read_text()).value("tally_errors_total", stage="textfile") >= 1
    exporter.stop()


def test_a_textfile_replaces_nothing_but_a_file(scratch):
    os.mkfifo(scratch / "fifo")
    result = tally("serve", *ME, "--textfile", scratch / "fifo")
    assert result.status == 125 and "no regular file" in result.err
    assert (scratch / "fifo").is_fifo()


@pytest.mark.parametrize("argv, words", [
    (("--listen", "127.0.0.1:65536"), "numeric address"), (("--listen", "::1"), "[::1]"),
    (("--listen", "127.0.0.1"), "and a port"), (("--listen", "x" * 500 + ":1"), "numeric"),
    (("--textfile", "/no/such/t.prom"), "cannot write"), (("--textfile", ""), "names no file"),
    (("-I", "1000"), "needs --textfile"), (("-G", "a"), "two targets"), (("ls",), "no command"),
    (("--listen", ":0", "--max-series", "1"), "need 2 series"), (("-e", "cylces"), "^~~~~~"),
    (("--listen", ":0", "-p", "2147483647"), "no process")])
def test_bad_options(argv, words):
    result = tally("serve", *ME, *argv)
    assert result.status == 125 and words in result.err


@pytest.mark.parametrize("glob, words", [("", "is empty"), ("a/../b", "'..'")])
def test_bad_globs(cgroups, glob, words):
    result = tally("serve", "--listen", ":0", "-G", f"{cgroups.name},{glob}")
    assert result.status == 125 and words in result.err


@needs_root
def test_a_metric_for_each_cgroup(serve, cgroups):
    cgroups.make("busy", "idle")
    exporter = serve("--metric", f"share={GETPPID}/syscalls:sys_exit_getppid/4", "-G",
                     f"{cgroups.name}/*")
    cgroups.call("busy", 50)
    page = exporter.scrape()
    assert page.by("cgroup", "tally_metric", metric="share") == {f"{cgroups.name}/busy": 0.25}
    assert list(page.by("cgroup", "tally_metric_absent")) == [f"{cgroups.name}/idle"]
    check_with_promtool(page.text)
