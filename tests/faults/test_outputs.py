"""Real full disks, size limits and closed descriptors, with no injector."""
import os
import resource
import subprocess

import pytest

from injection import EARLIER
from support import TALLY, WORKLOAD, needs_root, run, tally

WRITERS = {
    "stat": lambda inputs: ("stat", "-o", "out", "true"),
    "record": lambda inputs: ("record", "-o", "out", "true"),
    "report": lambda inputs: ("report", "-i", inputs.data, "--format", "html", "-o", "out"),
    "merge": lambda inputs: ("merge", "-o", "out", *inputs.results),
    "compare": lambda inputs: ("compare", "-r", 2, "-o", "out", f"{WORKLOAD} calls 1"),
}


@needs_root
@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_keeps_the_earlier_file(inputs, scratch, name):
    script = """mount -t tmpfs -o size=64k none "$0" && cd "$0" && echo earlier >out || exit 77
        cat /dev/zero >filler 2>/dev/null; "$@"; echo $? $(ls) $(cat out)"""
    result = run("unshare", "-m", "sh", "-c", script, scratch, TALLY, *WRITERS[name](inputs))
    if result.status:
        pytest.skip(f"cannot mount a tmpfs: {result.err}")
    assert result.out == "125 filler out earlier\n" and "No space left" in result.err


@pytest.mark.parametrize("name", WRITERS)
def test_a_limit_on_file_size_keeps_the_earlier_file(inputs, scratch, name):
    (scratch / "out").write_bytes(EARLIER)
    result = tally(*WRITERS[name](inputs), cwd=scratch,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)))
    assert result.status == 125 and "File too large" in result.err
    assert os.listdir(scratch) == ["out"] and (scratch / "out").read_bytes() == EARLIER


def test_a_file_with_other_names_or_an_open_descriptor_is_written_in_place(scratch):
    path = scratch / "out"
    path.write_bytes(EARLIER * 100)
    with open(path, "r+") as file:
        tally("stat", "-o", f"/dev/fd/{file.fileno()}", "true", pass_fds=[file.fileno()])
        assert "task-clock" in (text := file.read()) and "earlier" not in text
    os.link(path, scratch / "other")
    tally("stat", "-e", "cs", "-o", path, "true")
    assert "task-clock" not in path.read_text() and path.samefile(scratch / "other")


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_never_takes_the_place_of_a_closed_stderr(inputs, scratch, name):
    result = run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", TALLY, *WRITERS[name](inputs),
                 cwd=scratch)
    written = (scratch / "out").read_bytes()
    assert result.status == 0 and written and b"tally: " not in written[:2000]
    assert b"[ tally record" not in written


@pytest.mark.parametrize("argv", [("stat", "--log-fd", 1), ("record", "-o", "-"), ("top", "-b")])
def test_a_closed_pipe_leaves_no_command_behind(scratch, argv):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([TALLY, *map(str, argv), "sh", "-c", "echo $$ >pid; exec sleep 0.2"],
                          stdout=writer, stderr=subprocess.PIPE, cwd=scratch, timeout=60)
    os.close(writer)
    # top ends as a filter does, as in `tally top | head`.
    assert done.returncode == 141 if argv[0] == "top" else (
        done.returncode == 125 and b"Broken pipe" in done.stderr)
    pid = (scratch / "pid").read_text().strip() if (scratch / "pid").exists() else ""
    assert not pid or not os.path.exists(f"/proc/{pid}")
