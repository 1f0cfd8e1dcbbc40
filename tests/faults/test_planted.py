"""What another user may put at a path that root's tally reads or writes."""
import os
import pathlib
import shutil
import stat
import subprocess

import pytest

from injection import injected
from naming import FAULTS, SOURCE, build, must, perf_record
from support import NOBODY, TALLY, WORKLOAD, needs_root, program, tally

pytestmark = [needs_root, pytest.mark.slow]
PROFILED = program("tests/profiled")
SECRET = "top secret"
KINDS = ["fifo", "device", "link to a device", "link to /proc"]


def plant(path, kind):
    """Returns what an open would reach. The device is a copy of /dev/null."""
    path.unlink(missing_ok=True)
    if kind == "fifo":
        os.mkfifo(path)
    elif kind == "device":
        os.mknod(path, stat.S_IFCHR | 0o666, os.makedev(1, 3))
    elif kind == "link to /proc":
        path.symlink_to("/proc/uptime")
    else:
        path.symlink_to(plant(path.with_name("node"), "device"))
    return path.resolve()


def never_opens(planted, *argv):
    run = injected(["-l"], (TALLY, *argv))
    assert "hung" not in run.log and run.status in (0, 125), run.err
    assert run.log["opened"] and str(planted) not in run.log["opened"]
    return run


def record(app):
    must(TALLY, "record", *FAULTS, "-o", app.with_name("data"), app)
    return app.with_name("data")


@pytest.fixture
def secret(scratch):
    path = scratch / "secret"
    path.write_text(f"{SECRET}\n" * 100)
    path.chmod(0o640)
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_a_recorded_binary_or_its_source(scratch, kind):
    source = scratch / "lined.c"
    shutil.copy(SOURCE, source)
    app = build(scratch / "app", source=source)
    data, perfs = record(app), perf_record(scratch, *FAULTS, app)
    annotated = never_opens(plant(source, kind), "annotate", "-i", data, "outer")
    assert "no regular file" in annotated.out
    page = never_opens(source, "report", "-i", data, "--format", "html", "--source")
    assert "no regular file" in page.out
    planted = plant(app, kind)
    assert "are missing" in never_opens(planted, "report", "-i", perfs).out
    assert never_opens(planted, "annotate", "-i", data, "outer").status == 125
    assert never_opens(planted, "explain", "-e", f"uprobe:{app}:outer", "true").status == 125


@pytest.mark.parametrize("kind", KINDS)
def test_a_debuglink_or_split_dwarf(scratch, kind):
    app, debug = build(scratch / "app"), scratch / "linked"
    must("objcopy", "--only-keep-debug", app, debug)
    must("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", app)
    perfs = perf_record(scratch, *FAULTS, app)
    assert "outer" in must(TALLY, "report", "-i", perfs)
    planted = plant(debug, kind)
    assert "outer" not in never_opens(planted, "report", "-i", perfs).out
    assert never_opens(planted, "record", *FAULTS, app).status == 0
    data = record(build(scratch / "split", "-gsplit-dwarf"))
    (dwo,) = scratch.glob("*.dwo")
    never_opens(plant(dwo, kind), "annotate", "-i", data, "outer")


@pytest.mark.parametrize("kind", [*KINDS[:2], "link", "hard link", "own"])
def test_the_map_of_another_users_process(scratch, secret, background, kind):
    """The process waits, so that its map can be planted before it generates code."""
    process = background("sh", "-c", f"read line; exec {PROFILED} jit 0", stdin=subprocess.PIPE,
                         user=NOBODY)
    path = pathlib.Path(f"/tmp/perf-{process.pid}.map")
    secret.write_text("".join(f"{start << 31:x} 7fffffff top secret\n"
                              for start in range(0x7e00 << 1, 0x8000 << 1)))
    try:
        if kind == "link":
            path.symlink_to(secret)
            os.lchown(path, NOBODY, NOBODY)
        elif kind == "hard link":
            os.link(secret, path)
        elif kind == "own":
            os.chown(shutil.copy(secret, path), NOBODY, NOBODY)
        else:
            os.chown(plant(path, kind), NOBODY, NOBODY)
        release = (f"echo >/proc/{process.pid}/fd/0; "
                   f"until grep -q zombie /proc/{process.pid}/status; do sleep 0.1; done")
        run = injected(["-l"], (TALLY, "record", "-p", process.pid, "sh", "-c", release))
        assert run.status == 0, run.err
        assert (b"top secret" in run.files["perf.data"]) == (kind == "own")
        assert (str(path.resolve()) in run.log["opened"]) == (kind == "own")
    finally:
        path.unlink()


@pytest.mark.parametrize("kind", [*KINDS, "link", "hard link"])
def test_the_jitdump_of_a_recording(scratch, kind):
    must("perf", "record", "-q", "-N", "--call-graph", "dwarf", "-F", 99, "-e", "cpu-clock:u",
         "-o", "perf.data", PROFILED, "jit", 2, cwd=scratch)
    (dump,) = scratch.glob("jit-*.dump")
    assert str(dump) in never_opens(None, "report", "-i", scratch / "perf.data").log["opened"]
    if kind in KINDS:
        planted = plant(dump, kind)
    else:
        planted = dump.rename(scratch / "private")
        (os.symlink if kind == "link" else os.link)(planted, dump)
    run = never_opens(planted, "report", "-i", scratch / "perf.data")
    assert run.status == 0 and str(dump) not in run.log["opened"]


def test_another_users_binary_cannot_name_roots_file_as_its_source(scratch, secret):
    source = scratch / "src/lined.c"
    source.parent.mkdir()
    shutil.copy(SOURCE, source)
    app = build(scratch / "app", source=source)
    os.chown(app, NOBODY, NOBODY)
    annotate = (TALLY, "annotate", "-i", record(app), "outer")
    assert "/* OWN */" in must(*annotate)
    source.parent.chmod(0o700)
    assert "/* OWN */" not in must(*annotate)
    assert "/* OWN */" in must(*annotate, "--source-dir", source.parent)
    source.parent.chmod(0o755)
    source.unlink()
    source.symlink_to(secret)
    for flags in ((), ("--source-dir", source.parent)):
        out = must(*annotate, *flags, extra_groups=[0])
        assert "top secret" not in out and "the owner of the binary" in out
        page = must(TALLY, "report", "-i", annotate[3], "--format", "html", "--source", *flags,
                    extra_groups=[0])
        assert "top secret" not in page and "the owner of the binary" in page


COMMANDS = {
    "stat": ("stat", "-o", "out", "true"), "record": ("record", "-o", "out", "true"),
    "compare": ("compare", "-r", 2, "--save", "out", f"{WORKLOAD} calls 1")}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("kind", ["link", "dangling link", "FIFO"])
def test_another_users_link_or_fifo_at_an_output(scratch, secret, command, kind):
    if kind == "FIFO":
        os.mkfifo(scratch / "out")
    else:
        (scratch / "out").symlink_to(secret if kind == "link" else "new")
    os.lchown(scratch / "out", NOBODY, NOBODY)
    result = tally(*COMMANDS[command], cwd=scratch)
    assert result.status == 125 and "that another user has made" in result.err
    assert secret.read_text().startswith(SECRET)
    assert sorted(os.listdir(scratch)) == ["out", "secret"]


def test_a_users_link_to_their_own_file_is_followed_and_the_file_stays_theirs(scratch, secret):
    (scratch / "out").symlink_to(secret)
    os.lchown(scratch / "out", NOBODY, NOBODY)
    os.chown(secret, NOBODY, NOBODY)
    assert tally(*COMMANDS["stat"], cwd=scratch).status == 0
    assert "task-clock" in secret.read_text() and SECRET not in secret.read_text()
    assert (secret.stat().st_uid, secret.stat().st_mode & 0o777) == (NOBODY, 0o640)
