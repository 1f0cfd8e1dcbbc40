"""`serve --profile`, read by the real `go tool pprof`."""
import errno
import http.client
import os
import pathlib
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
import types

import pytest

from exporters import Profile, check_with_promtool
from support import (NOBODY, ROOT, TALLY, WORKLOAD, needs_bpf, needs_paranoid_2, needs_root,
                     program, run, tally, wait_until)

pytestmark = pytest.mark.skipif(not shutil.which("go"), reason="needs Go, for its pprof")
PATH = "/debug/pprof/profile"
PROFILED = program("tests/profiled")
SPLIT = (PROFILED, "split", 600_000)
LONG = 300


@pytest.fixture
def profiling(serve):
    return lambda *argv, **options: serve("--profile", "-e", "cs", *argv, **options)


@pytest.fixture
def idle(profiling, background):
    """An exporter whose target sleeps."""
    target = background("sleep", 600)
    exporter = profiling("-p", target.pid)
    exporter.target = target
    return exporter


def ask(exporter, query, method="GET"):
    connection = http.client.HTTPConnection(*exporter.address, timeout=60)
    connection.request(method, PATH + query)
    return connection


def answer(connection):
    reply = connection.getresponse()
    body = reply.read()
    connection.close()
    return reply.status, body


def takers(exporter):
    found = run("pgrep", "-P", exporter.pid).out
    return [int(pid) for pid in found.split()]


def begin(exporter):
    """Asks for a long profile, and returns once its process has begun to wait for samples."""
    before = set(takers(exporter))
    connection = ask(exporter, f"?seconds={LONG}")
    wait_until(lambda: set(takers(exporter)) - before, "the profile has a process")
    (connection.taker,) = set(takers(exporter)) - before
    wait_until(lambda: "poll" in pathlib.Path(f"/proc/{connection.taker}/wchan").read_text(),
               "sampling has begun")
    return connection


def read(connection, scratch):
    return parse(answer(connection), scratch)


def parse(reply, scratch):
    status, body = reply
    assert status == 200, body
    (scratch / "profile").write_bytes(body)
    return Profile(scratch / "profile")


def cut_short(connection, scratch):
    os.kill(connection.taker, signal.SIGTERM)
    return read(connection, scratch)


def cpu_seconds(process):
    return time.clock_gettime((~process.pid << 3) | 2)


def let_run(seconds, *processes):
    ends = [cpu_seconds(process) + seconds for process in processes]
    wait_until(lambda: all(cpu_seconds(process) > end for process, end in zip(processes, ends)),
               "the workloads have run", 120)


def outcomes(exporter):
    counts = exporter.scrape().by("outcome", "tally_profiles_total")
    return {outcome: count for outcome, count in counts.items() if count}


def in_cgroup(cgroups, name, *argv):
    return "sh", "-c", 'echo 0 >"$0"/cgroup.procs && exec "$@"', cgroups.path / name, *argv


def await_exec(process, name):
    wait_until(lambda: pathlib.Path(f"/proc/{process.pid}/comm").read_text().startswith(name),
               "the workload has started")


def foreign_flags(profile):
    """Those in its comments that serve lacks."""
    def flags(text):
        return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))
    return flags(profile.comments) - flags(tally("serve", "--help").out)


def assert_split(profile):
    total = profile.count()
    assert total > 300 and profile.count("main", "split") > 0.97 * total
    for name, share in ("half", 0.5), ("three_tenths", 0.3), ("fifth", 0.2):
        assert profile.count("split", name, "work") / total == pytest.approx(share, abs=0.1)


def test_pprof_pulls_a_profile_with_the_types_and_the_time_that_stores_need(profiling, background):
    busy = background(*SPLIT)
    exporter = profiling("-p", busy.pid, env={"TZ": "UTC"})
    before = time.time()
    profile = Profile("http://{}:{}{}?seconds=1".format(*exporter.address, PATH))
    assert profile.types == ["samples/count", "cpu/nanoseconds[dflt]"]
    assert f"PeriodType: cpu nanoseconds\nPeriod: {10**9 // 19}\n" in profile.head
    began = re.search(r"^Time: (\S+ \S+ \S+)", profile.head, re.M)[1]
    assert before <= float(run("date", "-d", began, "+%s.%N").out) <= time.time() - 1
    assert float(re.search(r"([\d.]+) s\n", profile.comments)[1]) >= 1
    assert "0 lost" in profile.comments and "shorter" not in profile.comments
    assert outcomes(exporter) == {"served": 1}
    check_with_promtool(exporter.scrape().text)


@pytest.mark.parametrize("user", [
    pytest.param({}, id="as is"),
    pytest.param({"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}, id="nobody",
                 marks=[needs_root, needs_paranoid_2])])
def test_shares_and_labels(profiling, background, scratch, user):
    busy = background(*SPLIT, **user)
    connection = begin(profiling("-p", busy.pid, "-F", 999, **user))
    let_run(0.7, busy)
    profile = cut_short(connection, scratch)
    assert_split(profile)
    assert all(ns == count * (10**9 // 999) for count, ns, _, _ in profile.samples)
    assert set(profile.by("process", "thread", "pid")) == {("profiled", "profiled", str(busy.pid))}
    assert not user or "kernel not sampled" in profile.comments


def test_a_second_profile_has_the_same_process_and_only_its_own_samples(profiling, background,
                                                                        scratch):
    first, second = background(*SPLIT), background(sys.executable, "-c", "while 1: pass")
    second.send_signal(signal.SIGSTOP)
    exporter = profiling("-p", f"{first.pid},{second.pid}", "-F", 499)
    reply = answer(ask(exporter, "?seconds=1"))  # an idle process does not wait for pprof
    (taker,) = takers(exporter)
    let_run(0.1, first)
    first.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, first.pid, os.WSTOPPED)
    second.send_signal(signal.SIGCONT)
    next_reply = answer(ask(exporter, "?seconds=1"))
    assert takers(exporter) == [taker]
    before, after = parse(reply, scratch), parse(next_reply, scratch)
    assert [set(profile.by("pid")) for profile in (before, after)] == [
        {(str(first.pid),)}, {(str(second.pid),)}]
    assert after.count() <= 500


def test_a_cgroup_that_is_made_again_is_sampled_again(profiling, background, cgroups, scratch):
    cgroups.make("a")
    exporter = profiling("-G", f"{cgroups.name}/a", "-F", 499)
    assert read(ask(exporter, "?seconds=1"), scratch).samples == []
    cgroups.remove("a")
    cgroups.make("a")
    busy = background(*in_cgroup(cgroups, "a", *SPLIT))
    let_run(0.05, busy)
    profile = read(ask(exporter, "?seconds=1"), scratch)
    busy.kill()
    busy.wait()
    assert profile.count("main", "split")


def test_a_child_that_came_between_two_requests_is_sampled(profiling, background, scratch):
    shell = background("sh", "-c", 'read _; "$@" & echo $!; read _; kill $!', "sh", *SPLIT,
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    exporter = profiling("-p", shell.pid, "-F", 999)
    shell.stdin.write(b"\n")
    child = types.SimpleNamespace(pid=int(shell.stdout.readline()))
    try:
        connection = begin(exporter)
        let_run(0.1, child)
    finally:
        shell.communicate(b"\n")
    assert read(connection, scratch).by("pid")[str(child.pid),] > 20


@needs_bpf
def test_python_has_its_own_frames(profiling, background, scratch):
    busy = background(sys.executable, ROOT / "tests/workloads/shares.py", 10**7)
    let_run(0.2, busy)
    connection = begin(profiling("-p", busy.pid, "-F", 999))
    let_run(0.7, busy)
    profile = cut_short(connection, scratch)
    assert profile.count("main", "handle", "parse", "hot_a") / profile.count() == pytest.approx(
        0.75, abs=0.15)
    assert "are folded" in profile.comments and not foreign_flags(profile)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_javascript_has_its_own_frames_at_a_low_rate(profiling, background, scratch):
    busy = background("node", ROOT / "tests/workloads/shares.js", 10**9)
    let_run(0.4, busy)
    connection = begin(profiling("-p", busy.pid, "-F", 99))
    let_run(0.6, busy)
    profile = cut_short(connection, scratch)
    assert profile.count("hot_a") + profile.count("hot_b") > profile.count() / 2 > 10


def test_cgroups_that_match_are_sampled_once_even_if_they_come_later(profiling, background, cgroups,
                                                                     scratch):
    cgroups.make("a/web/inner", "a/other")
    exporter = profiling("-G", f"{cgroups.name}/**/web*,{cgroups.name}/a/web", "-F", 499)
    connection = begin(exporter)
    cgroups.make(os.fsdecode(b'web "\xff'))
    names = "a/web/inner", os.fsdecode(b'web "\xff'), "a/other"
    busy = [background(*in_cgroup(cgroups, name, *SPLIT)) for name in names]
    let_run(0.4, *busy)
    profile = cut_short(connection, scratch)
    used = cpu_seconds(busy[0])
    for process in busy:
        process.kill()
        process.wait()
    counts = profile.by("cgroup", "pid")
    inner = f"{cgroups.name}/a/web/inner", str(busy[0].pid)
    assert set(counts) == {inner, (f'{cgroups.name}/web "\\xff', str(busy[1].pid))}
    assert 100 < counts[inner] < 1.5 * 499 * used


def test_tasks_that_exit_at_once_get_their_parents_cgroup(profiling, background, cgroups, scratch):
    cgroups.make("a")
    connection = begin(profiling("-G", f"{cgroups.name}/*", "-F", 999))
    os.kill(connection.taker, signal.SIGSTOP)
    script = 'for n in 1 2 3; do "$0" split 5; done; exec sleep 600'
    shell = background(*in_cgroup(cgroups, "a", "sh", "-c", script, PROFILED))
    await_exec(shell, "sleep")
    os.kill(connection.taker, signal.SIGCONT)
    profile = cut_short(connection, scratch)
    shell.kill()
    shell.wait()
    assert profile.by("process", "cgroup")["profiled", f"{cgroups.name}/a"] > 0
    assert "the cgroup is the parent's" in profile.comments


def test_a_cgroup_that_is_not_there_yet(profiling, cgroups, scratch):
    exporter = profiling("-G", f"{cgroups.name}/later")
    status, body = answer(ask(exporter, "?seconds=1"))
    assert status == 503 and b"no cgroup" in body
    cgroups.make("later")
    assert cut_short(begin(exporter), scratch).samples == []


def test_lost_samples_reach_the_comments(profiling, background, scratch):
    busy = background(*SPLIT)
    connection = begin(profiling("-p", busy.pid, "-F", 5000, "--sampler", "perf"))
    os.kill(connection.taker, signal.SIGSTOP)
    let_run(0.3, busy)
    os.kill(connection.taker, signal.SIGCONT)
    let_run(0.1, busy)
    profile = cut_short(connection, scratch)
    assert re.search(r"[1-9]\d* lost", profile.comments) and not foreign_flags(profile)


def test_a_sleeping_target_gets_no_advice_to_use_wall(idle, scratch):
    assert not foreign_flags(read(ask(idle, "?seconds=1"), scratch))


def test_it_is_off_by_default(serve):
    exporter = serve("-e", "cs", "-t", os.getpid())
    status, body = answer(ask(exporter, "?seconds=1"))
    assert status == 404 and b"--profile" in body
    assert "profile" not in exporter.scrape().text


@pytest.mark.parametrize("argv, words", [
    (("-F", 20), "-F needs --profile"), (("--sampler", "perf"), "--sampler needs --profile"),
    (("--profile", "-F", 0), "from 1")])
def test_bad_options(argv, words):
    result = tally("serve", "--listen", ":0", "-t", os.getpid(), *argv)
    assert result.status == 125 and words in result.err


def test_it_pauses_nothing_unless_told(profiling, background, scratch):
    busy = background(*SPLIT)
    blocked = WORKLOAD, "deny", errno.EPERM
    result = run(*blocked, TALLY, "serve", "--profile", "--listen", ":0", "-p", busy.pid)
    assert result.status == 125 and re.search("--profile: .*seccomp", result.err)
    if os.geteuid() == 0:
        connection = begin(profiling("-p", busy.pid, "--sampler=pause", "-F", 99, prefix=blocked))
        let_run(0.3, busy)
        profile = cut_short(connection, scratch)
        assert "pause sampler" in profile.comments and profile.count("main", "split")


def test_bad_queries(idle):
    queries = ["0", "301", "-1", "1.5", "", "1s", "9" * 30]
    for query in [f"?seconds={text}" for text in queries] + ["?seconds"]:
        status, body = answer(ask(idle, query))
        assert status == 400 and b"from 1 to 300" in body, query
    assert answer(ask(idle, "", "HEAD")) == (200, b"")
    assert outcomes(idle) == {"refused": 8} and not takers(idle)


def test_a_fifth_request_is_refused_while_metrics_go_on(idle, scratch):
    connections = [begin(idle) for _ in range(4)]
    status, body = answer(ask(idle, "?seconds=1"))
    assert status == 429 and b"at most 4" in body
    crowd = [idle.connect() for _ in range(70)]
    assert idle.scrape().value("tally_connections_dropped_total") > 0
    assert "shorter" in cut_short(connections[0], scratch).comments
    for client in crowd + connections:
        client.close()


@pytest.mark.parametrize("resets", [False, True])
def test_a_client_that_hangs_up_ends_its_profile(idle, resets):
    connection = begin(idle)
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
    connection.close()
    wait_until(lambda: not takers(idle), "the profile's process has gone")
    assert outcomes(idle) == {"abandoned": 1}


def test_a_request_behind_a_profile_waits_its_turn(idle):
    with idle.connect() as client:
        client.sendall(f"GET {PATH}?seconds=1&gc=1 HTTP/1.1\r\n\r\n".encode())
        wait_until(lambda: takers(idle) or outcomes(idle), "the first request has been read")
        client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        replies = client.makefile("rb").read()
    assert replies.count(b" 200 OK\r\n") == 2 and b'{outcome="served"} 1' in replies


def test_a_target_that_exits(idle, scratch):
    connection = begin(idle)
    idle.target.kill()
    assert "since the target exited" in read(connection, scratch).comments
    for _ in ("a zombie", "reaped"):
        assert answer(ask(idle, "?seconds=1")) == (410, b"the target has exited\n")
        idle.target.wait()


def test_sigterm_sends_what_has_been_sampled(profiling, background, scratch):
    busy = background(*SPLIT)
    exporter = profiling("-p", busy.pid, "-F", 999)
    connection = begin(exporter)
    let_run(0.1, busy)
    exporter.stop()
    profile = read(connection, scratch)
    assert profile.count("split") > 20 and "since tally was told to end" in profile.comments


def test_a_profile_whose_process_dies_costs_one_reply(idle, scratch):
    connection = begin(idle)
    os.kill(connection.taker, signal.SIGKILL)
    status, body = answer(connection)
    assert status == 500 and b"signal 9" in body and "signal 9" in idle.err
    cut_short(begin(idle), scratch)
    assert outcomes(idle) == {"failed": 1, "served": 1}


@pytest.mark.slow
def test_sampling_stops_when_nobody_asks(idle):
    assert answer(ask(idle, "?seconds=1"))[0] == 200
    wait_until(lambda: not takers(idle), "the profile's process has gone")
    assert answer(ask(idle, "?seconds=1"))[0] == 200


@pytest.mark.unsanitized
def test_nothing_is_left_of_many_profiles_under_churn(profiling, background):
    shell = background("sh", "-c", "while :; do sleep 0.01; done")
    exporter = profiling("-p", shell.pid, "--tree", "--sampler", "perf")

    def usage(requests):
        for _ in range(requests):
            connection = begin(exporter)
            os.kill(connection.taker, signal.SIGTERM)
            assert answer(connection)[0] == 200
        wait_until(lambda: exporter.descriptors("socket") == sockets, "the clients have gone")
        status = pathlib.Path(f"/proc/{exporter.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]), exporter.descriptors("")

    sockets = exporter.descriptors("socket")
    (kb, descriptors), (later_kb, later_descriptors) = usage(5), usage(25)
    assert later_kb <= kb + 16 and later_descriptors == descriptors and not takers(exporter)
