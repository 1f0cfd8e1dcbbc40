"""`tally trace` on programs whose system calls are known by construction."""
import os
import re
import subprocess

import pytest

from support import TALLY, needs_bpf, needs_root, program, run, strict_json, tally, wait_until

CALLING = program("tests/calling")
SAMPLERS = [pytest.param("bpf", marks=needs_bpf), pytest.param("perf", marks=needs_root)]


def trace(folder, *argv, before=()):
    result = run(*before, TALLY, "trace", "--format", "json", "-o", folder / "out.json", *argv,
                 cwd=folder)
    assert result.status == 0, result.err
    return {**strict_json((folder / "out.json").read_text()), "stdout": result.out}


def by_name(doc):
    return {row["name"]: row for row in doc["syscalls"]}


def by_file(doc, call):
    return {row["file"]: (row["calls"], row["errors"], row.get("bytes"))
            for row in doc["files"] if row["name"] == call}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_calls_and_errors_are_exact(scratch, sampler):
    doc = trace(scratch, "-s", "--sampler", sampler, CALLING, "files", 2000)
    calls = by_name(doc)
    assert (doc["schema"], doc["lost"]) == (1, 0)
    assert (calls["write"]["calls"], calls["write"]["errors"]) == (8000, 0)
    errors = calls["faccessat"]["errors_by_name"]
    assert errors["ENOTDIR"] == 500 and errors["ENOENT"] in (1500, 1501)  # arm64's loader adds one
    nap, write = calls["nanosleep"], calls["write"]
    assert nap["total_ns"] == nap["p50_ns"] == nap["max_ns"] >= 30_000_000
    assert 0 < write["p50_ns"] < write["p99_ns"] <= write["max_ns"] < write["total_ns"]
    assert (calls["exit_group"]["calls"], calls["exit_group"]["p50_ns"]) == (1, None)
    assert any("must be read at the call" in note for note in doc["notes"]) == (sampler == "perf")


@needs_bpf
def test_files_are_named_at_the_call_and_stacks_are_estimated(scratch):
    doc = trace(scratch, "-s", CALLING, "files", 40000)
    assert by_file(doc, "write") == {f"{scratch}/log": (120000, 0, 120000),
                                     f"{scratch}/journal": (40000, 0, 160000)}
    assert by_file(doc, "faccessat")[f"{scratch}/log/below"] == (10000, 10000, None)
    assert by_file(doc, "faccessat")["/nonexistent/conf"] == (30000, 30000, None)
    assert by_file(doc, "openat")[f"{scratch}/journal"] == (1, 0, None)
    assert all(row["estimated"] for row in doc["stacks"])
    rows = [row for row in doc["stacks"] if "write_log" in row["stack"]]
    assert {row["name"] for row in rows} == {"write"}
    assert rows[0]["stack"].index("main") < rows[0]["stack"].index("write_log")
    assert sum(row["samples"] for row in rows) < 12000
    assert 50000 < sum(row["calls"] for row in rows) < 240000
    assert [row["calls"] for row in doc["stacks"] if "nap" in row["stack"]] == [1]


@needs_bpf
def test_the_summary_agrees_with_the_lines(scratch):
    doc = trace(scratch, "-S", "-e", "write", CALLING, "files", 500)
    times = sorted(call["ns"] for call in doc["calls"])
    (row,) = doc["syscalls"]
    assert (row["calls"], row["total_ns"], row["max_ns"]) == (2000, sum(times), times[-1])
    assert row["p50_ns"] == pytest.approx(times[999], rel=0.04)
    assert row["p99_ns"] == pytest.approx(times[1979], rel=0.04)


@needs_bpf
def test_sockets_pipes_and_anonymous_files_have_names(scratch):
    doc = trace(scratch, "-s", CALLING, "sockets")
    port, inode = doc["stdout"].split()
    written = by_file(doc, "write")
    assert {"unix:door", f"pipe:[{inode}]", "[eventfd]"} <= set(written)
    (tcp,) = (name for name in written if name.startswith("tcp:"))
    assert re.fullmatch(rf"tcp:127\.0\.0\.1:\d+->127\.0\.0\.1:{port}", tcp)
    assert set(by_file(doc, "connect")) == {tcp, "unix:door"}


@needs_bpf
@pytest.mark.parametrize("before", [(), ("unshare", "--pid", "--fork", "--mount-proc")])
@pytest.mark.parametrize("flags, threads", [((), 8), (("-i",), 1)])
def test_threads_and_children_count_and_bystanders_do_not(scratch, background, before, flags,
                                                          threads):
    background(CALLING, "only", 10**10)
    doc = trace(scratch, "-s", *flags, CALLING, "family", 50000, before=before)
    assert (by_name(doc)["getppid"]["calls"], doc["lost"]) == (50000 * threads, 0)
    assert by_name(doc)["execve"]["calls"] == 1


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_running_process_is_traced(scratch, background, sampler):
    os.mkfifo(scratch / "go")
    fd = os.open(scratch / "go", os.O_RDWR)
    target = background(CALLING, "told", 500, stdin=fd)
    os.close(fd)
    script = f"echo >go; until grep -q zombie /proc/{target.pid}/status; do sleep 0.01; done"
    doc = trace(scratch, "-s", "--sampler", sampler, "-p", target.pid, "sh", "-c", script)
    assert by_name(doc)["getppid"]["calls"] == 4000


@needs_bpf
def test_a_line_has_arguments_and_the_result(scratch):
    out = tally("trace", "-e", "open*,write", "-e", "faccessat", CALLING, "files", cwd=scratch).out
    lines = [re.fullmatch(r" +\d+\.\d{3} \( *\d+\.\d{3} ms\): calling/\d+ (.*)", line)[1]
             for line in out.splitlines()]
    assert lines[-3] == (f'openat(dfd: CWD<{scratch}>, filename: "./journal", flags: 0x41, '
                         'mode: 0600) = 3')
    assert re.fullmatch(rf"write\(fd: 3<{scratch}/journal>, buf: 0x\w+, count: 4\) = 4", lines[-2])
    assert lines[-1].endswith('filename: "log/below", mode: 0) = -1 ENOTDIR (Not a directory)')


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_filters_choose_the_lines(scratch, sampler):
    def calls(*flags):
        return trace(scratch, "--sampler", sampler, *flags, CALLING, "files", 8)["calls"]

    slow = calls("--duration", "29.5")
    assert "nanosleep" in {call["name"] for call in slow}
    assert all(call["ns"] >= 29_500_000 for call in slow)
    failed = calls("--failure", "-e", "!open*")
    assert [call["error"] for call in failed[-8:]] == 2 * (["ENOTDIR"] + 3 * ["ENOENT"])
    assert all(call["result"] < 0 and call["name"] != "openat" for call in failed)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_loss_is_stated(scratch, sampler):
    doc = trace(scratch, "--sampler", sampler, "-m", 1, "-e", "getppid", CALLING, "only", 50000)
    assert doc["lost"] and any(note.startswith(f"{doc['lost']} ") for note in doc["notes"])
    assert len(doc["calls"]) < 50000 <= len(doc["calls"]) + doc["lost"]
    assert sampler == "perf" or len(doc["calls"]) + doc["lost"] == 50000


@needs_bpf
def test_odd_calls(scratch):
    result = tally("trace", "-S", CALLING, "odd", 5, cwd=scratch)
    assert r'filename: "/untouched\x1b[0m"' in result.out and "\033" not in result.out
    assert "filename: 0x8, mode: 0) = -1 EFAULT" in result.out
    assert re.search(r"syscall_1000\(.*ENOSYS", result.out) and "syscall_N" in result.err
    assert result.out.count("getppid(...) = -1 EPERM") == 5
    assert re.search(r"^getppid +5 +5 +- .* EPERM 5$", result.out, re.M)


@needs_bpf
def test_no_program_outlives_a_kill(background):
    tracing = background(TALLY, "trace", "cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert b"execve" in tracing.stdout.readline()
    folder = f"/proc/{tracing.pid}/fdinfo"
    ids = set(re.findall(r"prog_id:\s+(\d+)", run("grep", "-rh", "prog_id", folder).out))
    assert len(ids) == 3
    tracing.kill()
    wait_until(lambda: all(run("bpftool", "prog", "show", "id", id).status for id in ids),
               "the programs are gone")


@needs_root
def test_a_closed_pipe_does_not_send_the_lines_to_stderr():
    result = run("sh", "-c", f"{TALLY} trace {CALLING} only 20000 | head -n 1")
    assert result.out.count("\n") == result.err.count("\n") == 1 and "Broken pipe" in result.err


@needs_root
def test_it_exits_as_stat_does():
    assert tally("trace", "-s", "sh", "-c", "exit 3").status == 3
    assert tally("trace", "-s", "/nonexistent").status == 127


@pytest.mark.parametrize("argv, words", [
    (["-e", "opnat", "true"], "did you mean 'openat'?"),
    (["--duration", "soon", "true"], "milliseconds"),
    (["-s"], "nothing to trace"),
    (["--call-graph", "fp", "true"], "lines have no stacks"),
])
def test_bad_requests_are_refused(argv, words):
    result = tally("trace", *argv)
    assert result.status == 125 and words in result.err


@needs_root
def test_an_ordinary_user_is_told_what_is_lacking():
    result = tally("trace", "-s", "true", nobody=True)
    assert result.status == 125 and "tracefs" in result.err and "root" in result.err


@needs_bpf
def test_advice_names_no_flag_that_trace_lacks(scratch):
    doc = trace(scratch, "-s", "/usr/bin/python3", "-c",
                "import os\nfor _ in range(100000): os.getppid()")
    about_python, = [note for note in doc["notes"] if "Python" in note]
    assert "tally why" in about_python
    doc = trace(scratch, "-s", "--sampler", "perf", "-m", 1, CALLING, "only", 300000)
    assert doc["lost"] and not re.search("less often|-F", " ".join(doc["notes"]))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_an_exec_by_a_second_thread_returns(scratch, sampler):
    doc = trace(scratch, "--sampler", sampler, "-e", "execve", "/usr/bin/python3", "-c",
                "import os, threading\n"
                "threading.Thread(target=os.execl, args=('/bin/true', 'true')).start()\n"
                "threading.Event().wait()")
    assert doc["calls"][-1]["result"] == 0 and doc["calls"][-1]["ns"] > 0
    assert "had not returned" not in " ".join(doc["notes"])
