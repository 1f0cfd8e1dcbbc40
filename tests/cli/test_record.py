"""Recordings of programs whose profiles are known by construction."""
import errno
import os
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest

from profiles import parse_folded, parse_perf_script, share, split_shares
from support import (GETPPID, ROOT, TALLY, WORKLOAD, needs_no_pmu, needs_paranoid_2, needs_root,
                     program, run, strict_json, tally, wait_until)

PROFILED = program("tests/profiled")
STATIC = program("tests/profiled-static")
QUERY = ("sqlite3", ":memory:", f".read {ROOT}/bench/query.sql")
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
USERS = pytest.mark.parametrize("nobody", [False, pytest.param(True, marks=needs_paranoid_2)],
                                ids=["self", "ordinary user"])


class Recording:
    def __init__(self, path, result=None):
        self.path, self.result = path, result

    def report(self, *options):
        result = tally("report", "-i", self.path, *options)
        assert result.status == 0, result.err
        return result

    @property
    def stacks(self):
        return parse_folded(self.report("--format", "folded").out)

    @property
    def doc(self):
        return strict_json(self.report("--format", "json").out)

    @property
    def samples(self):
        return sum(event["samples"] for event in self.doc["events"])

    @property
    def complete(self):
        return 100 * self.doc["stacks"]["complete"] / self.samples

    def perf(self, *argv):
        result = run("perf", *argv, "-f", "-i", self.path, env={"HOME": str(self.path.parent)})
        assert result.status == 0, result.err
        return result.out

    @property
    def perf_stacks(self):
        return parse_perf_script(self.perf("script", "--no-inline", "-F", "comm,ip,sym"))


@pytest.fixture
def record(scratch):
    def make(*argv, status=0, **options):
        result = tally("record", *argv, cwd=scratch, **options)
        assert result.status == status, result.err
        return Recording(scratch / "perf.data", result)

    return make


@USERS
def test_time_is_split_between_three_callers(record, nobody):
    recording = record(PROFILED, "split", 3000, nobody=nobody)
    assert split_shares(recording.stacks) == pytest.approx([50, 30, 20], abs=4)
    assert split_shares(recording.perf_stacks) == pytest.approx([50, 30, 20], abs=4)
    assert sum(recording.perf_stacks.values()) == recording.samples
    assert recording.path.stat().st_mode & 0o777 == 0o600
    assert re.search(rf"{recording.samples} samples; stacks [\d.]+% complete", recording.result.err)


def test_sample_cpu_lets_a_report_sort_and_filter_by_cpu(scratch):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    script = "; ".join(f"taskset -c {cpu} {PROFILED} split 200" for cpu in cpus)
    data = scratch / "perf.data"
    assert tally("record", "--sample-cpu", "-o", data, "sh", "-c", script).status == 0

    def shares(*options):
        done = tally("report", "-i", data, "--sort", "cpu", "--no-children", "-g", "none", *options)
        rows = re.findall(r"^ *([\d.]+)% +(\d+)", done.out, re.M)
        return {int(cpu): float(part) for part, cpu in rows}

    assert [shares()[cpu] for cpu in cpus] == pytest.approx([100 / len(cpus)] * len(cpus), abs=10)
    assert list(shares("-C", cpus[-1])) == cpus[-1:]
    assert tally("record", "-o", data, PROFILED, "split", 20).status == 0
    assert "--sample-cpu" in tally("report", "-i", data, "--sort", "cpu").err


def test_the_table_gives_self_and_total(record):
    recording = record(PROFILED, "split", 1000)
    rows = [line.split() for line in recording.report().out.splitlines() if line[0] != "#"]
    shares = {row[-1]: (float(row[0][:-1]), float(row[1][:-1])) for row in rows}
    assert rows[0][-1] == "work" and shares["work"][0] > 80
    assert shares["main"][0] < 1 and shares["main"][1] > 98
    assert " main" not in recording.report("--stdio", "--no-children", "-g", "none").out
    assert "work" in recording.perf("report", "--stdio", "--no-children", "-g", "none")


@pytest.mark.parametrize("binary", [PROFILED, STATIC], ids=["pie", "static"])
@pytest.mark.parametrize("argv, frames", [
    (("recurse", 300), ("main", "recurse", *["descend"] * 301, "burn")),
    (("clock", 300), ("main", "clock_loop")),
    (("signal", 300), ("handler", "burn"))], ids=["recursion", "vdso", "signal"])
def test_stacks_are_complete(record, binary, argv, frames):
    recording = record(binary, *argv)
    assert recording.complete >= 99
    assert share(recording.stacks, *frames) > 95 and share(recording.stacks, "main") > 95


def test_a_recursive_function_counts_once_in_its_total(record):
    profile, = record(PROFILED, "recurse", 300).doc["profiles"]
    descend, = [row for row in profile["functions"] if row["name"] == "descend"]
    assert 0.95 * profile["period"] < descend["total"] <= profile["period"]


def test_large_frames_are_skipped_without_harm(record):
    stacks = record(PROFILED, "roomy").stacks
    assert share(stacks, "main", "roomy", "narrow", *["descend"] * 4, "burn") == pytest.approx(
        66.7, abs=3)
    assert share(stacks, "main", "roomy", "wide", "descend", "descend", "burn") == pytest.approx(
        33.3, abs=3)


@pytest.mark.parametrize("argv", [("huge",), ("recurse", 5000)])
def test_a_stack_that_cannot_be_completed_is_marked(record, argv):
    recording = record("--sampler", "perf", PROFILED, *argv)
    assert share(recording.stacks, "profiled", "[cut]") > 90
    assert {stack[1] for stack in recording.stacks if "burn" in stack} == {"[cut]"}
    assert "a stack is cut where" in recording.result.err


@pytest.mark.unsanitized
@USERS
@pytest.mark.slow
def test_debians_sqlite3(record, scratch, nobody):
    shutil.copy(ROOT / "bench/query.sql", scratch)
    recording = record("sqlite3", ":memory:", ".read query.sql", nobody=nobody)
    assert recording.complete >= 99 and share(recording.stacks, "sqlite3_step") > 90


@pytest.mark.unsanitized
@pytest.mark.slow
def test_frames_agree_with_perfs_unwinder(record, scratch):
    theirs = Recording(scratch / "theirs.data")
    assert run("perf", "record", "-N", "-F", 499, "-e", "cpu-clock:u", "--call-graph",
               "dwarf,65528", "-o", theirs.path, *QUERY).status == 0
    ours = record("-e", "cpu-clock:u", "-F", 4000, *QUERY)

    def callers(recording):
        """Each sample's return addresses in sqlite3's library. Neither tool names them all."""
        text = recording.perf("script", "--no-inline", "-F", "ip,dso")
        samples = [sample.strip().splitlines()[1:] for sample in text.split("\n\n")]
        return [tuple(frame.split()[0] for frame in frames if "libsqlite3" in frame)
                for frames in samples if frames]

    known, wanted = set(callers(ours)), callers(theirs)
    assert len(wanted) > 100 and max(map(len, wanted)) > 5
    assert sum(chain in known for chain in wanted) > 0.97 * len(wanted)


@pytest.mark.unsanitized
@pytest.mark.slow
def test_a_run_of_gcc(record):
    sources = sorted((ROOT / "src/lib/counter").glob("*.c"))[:6]
    recording = record("gcc", "-O2", "-c", "-w", "-D_GNU_SOURCE", f"-I{ROOT}/src",
                       f"-I{ROOT}/include", *sources)
    assert recording.complete >= 90 and {"cc1", "as"} <= {stack[0] for stack in recording.stacks}


@pytest.mark.parametrize("how, name", [(1, "from a map"), (2, "from a dump")])
def test_generated_code_is_named_and_unwound(record, how, name):
    recording = record(PROFILED, "jit", how)
    for path in recording.result.out.split():
        os.unlink(path)
    assert share(recording.stacks, "main", "jit", name, "burn") > 95


def test_unnamed_generated_code_gets_the_runtimes_flag(record, scratch):
    node = shutil.copy(PROFILED, scratch / "node")
    assert "--perf-basic-prof" in record(node, "jit", 0).result.err


def test_cpp_names_are_plain(record, scratch):
    (scratch / "a.cpp").write_text("""namespace n { template <class T> __attribute__((noipa))
        void spin(T left) { while (left--) asm volatile(""); } }
        int main() { n::spin(500000000L); return 0; }""")
    assert run("g++", "-O1", "a.cpp", cwd=scratch).status == 0
    assert share(record("./a.out").stacks, "main", "n::spin<long>") > 90


def test_stripped_code_is_grouped_by_function(record, scratch):
    assert run("strip", "-o", scratch / "bare", PROFILED).status == 0
    functions = record("./bare", "split", 300).doc["profiles"][0]["functions"]
    assert re.fullmatch(r"bare\+0x[0-9a-f]+", functions[0]["name"])
    assert functions[0]["samples"] > 0.8 * sum(row["samples"] for row in functions)


def test_a_separate_debug_file_gives_names(record, scratch):
    for options in (("--only-keep-debug", PROFILED, "bare.debug"),
                    ("-S", "--add-gnu-debuglink=bare.debug", PROFILED, "bare")):
        assert run("objcopy", *options, cwd=scratch).status == 0
    assert share(record("./bare", "split", 300).stacks, "split", "half") > 30


def without_preemption(stacks):
    """How long a busy machine keeps a thread waiting for a CPU is not known by construction."""
    return {stack: weight for stack, weight in stacks.items() if stack[-1] != "[preempted]"}


@USERS
def test_wall_time_on_and_off_the_cpu(record, nobody):
    recording = record("--wall", PROFILED, "wall", nobody=nobody)
    stacks = without_preemption(recording.stacks)
    assert [share(stacks, "burn"), share(stacks, "[waiting]")] == pytest.approx([25, 75], abs=4)
    has_stacks = os.geteuid() == 0 and not nobody
    assert share(stacks, "main", "wall", "nap") > 70 or not has_stacks
    assert ("without its stacks" in recording.result.err) != has_stacks
    assert "off-cpu-waiting" in recording.perf("script", "-F", "event")


@needs_root
@pytest.mark.serial
def test_wall_time_is_weighted_by_length_not_by_switches(record):
    stacks = without_preemption(record("--wall", PROFILED, "locks").stacks)
    lock, naps = [sum(weight for stack, weight in stacks.items()
                      if stack[0] == "waiter" and frame in stack) for frame in ("take_lock", "nap")]
    assert lock == pytest.approx(6e8, rel=0.15) and 3e8 <= naps < 6e8


@needs_root
@pytest.mark.skipif(not os.path.exists("/proc/self/ns/time"), reason="needs time namespaces")
@pytest.mark.parametrize("seconds", [1000, -10])
def test_wall_time_in_a_time_namespace(scratch, seconds):
    start = time.monotonic()
    run("unshare", "--fork", "--time", f"--monotonic={seconds}", TALLY, "record", "--wall",
        PROFILED, "wall", cwd=scratch)
    times = re.findall(r"([\d.]+):", tally("script", "-F", "time", cwd=scratch).out)
    assert start < min(map(float, times)) and max(map(float, times)) < time.monotonic()
    stacks = without_preemption(Recording(scratch / "perf.data").stacks)
    assert [share(stacks, "burn"), share(stacks, "[waiting]")] == pytest.approx([25, 75], abs=4)


def test_being_preempted_is_not_waiting(record, background):
    cpu = min(os.sched_getaffinity(0))
    background("taskset", "-c", cpu, WORKLOAD, "busy", **PIPES).stdout.readline()
    stacks = record("--wall", "taskset", "-c", cpu, PROFILED, "split", 500).stacks
    assert share(stacks, "[preempted]") > 30 and share(stacks, "[waiting]") < 10


def test_wall_time_of_a_thread_that_never_wakes(record, background):
    target = background(PROFILED, "prompted", 1, **PIPES)
    target.stdout.readline()
    wait_until(lambda: "State:\tS" in open(f"/proc/{target.pid}/status").read(), "it sleeps")
    recording = record("--wall", "-p", target.pid, "sleep", 0.3)
    assert sum(weight for stack, weight in recording.stacks.items()
               if stack[-1] == "[waiting]") >= 3e8
    unwound = share(recording.stacks, "main") == 100
    assert unwound or re.search("have no stack|without its stacks", recording.result.err)


def test_a_note_tells_of_time_off_the_cpu(record):
    recording = record("sleep", 0.5)
    assert re.search(r"(9\d|100)% of its time off the CPU", recording.result.err)
    assert "--wall" in recording.report().out


def test_time_off_the_cpu_gets_no_note_when_faults_are_sampled(record):
    assert "off the CPU" not in record("-e", "page-faults", "sleep", 0.2).result.err


def test_a_recording_without_samples_says_why(record):
    assert "too little CPU time" in record("-e", "cpu-clock", "-F", 1, "true").report().out


def test_a_note_tells_of_tasks_too_short_to_be_sampled(record):
    script = f"for i in $(seq 20); do {PROFILED} split 10; done"
    assert "raise -F" in record("-e", "cpu-clock", "-F", 10, "sh", "-c", script).result.err


@needs_paranoid_2
def test_an_ordinary_user_is_told_what_the_kernel_hides(record):
    text = record("-g", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=200",
                  nobody=True).result.err
    assert re.search(r"(9\d|100)% of the CPU time was in the kernel, and is not visible", text)


@needs_no_pmu
def test_the_clock_stands_in_for_cycles_but_for_no_other_event(record):
    assert "sampling the CPU clock" in record("true").result.err
    assert "no hardware PMU" in record("-e", "instructions", "true", status=125).result.err


@needs_root
def test_names_are_stored_in_the_file(record, scratch):
    copy = shutil.copy(PROFILED, scratch / "mine")
    recording = record("sh", "-c", "./mine split 200; head -c 100000000 /dev/urandom >/dev/null")
    shutil.copy("/bin/true", copy)
    recording.path.chmod(0o644)
    stacks = parse_folded(tally("report", "--format", "folded", "-i", recording.path,
                                nobody=True).out)
    assert share(stacks, "split", "half", "work") > 0 and share(stacks, "vfs_read") > 0


@USERS
@pytest.mark.serial
def test_a_binary_that_is_replaced_while_it_runs(record, scratch, nobody):
    shutil.copy(PROFILED, scratch / "mine")
    script = "./mine split 500 & sleep 0.05; rm -f mine; cp /bin/true mine; wait"
    assert share(record("sh", "-c", script, nobody=nobody).stacks, "split", "half", "work") > 30


@needs_root
def test_a_process_in_its_own_mount_and_pid_namespaces(record, scratch):
    script = f"mount -t tmpfs none /mnt && cp {PROFILED} /mnt/inner && /mnt/inner split 500"
    assert share(record("unshare", "-mpf", "sh", "-c", script).stacks, "split", "half") > 30


def test_attaching_to_a_process_whose_binary_is_gone(scratch, background):
    target = background(shutil.copy(PROFILED, scratch / "mine"), "split", 60000)
    (scratch / "mine").unlink()
    assert tally("record", "-p", target.pid, "sleep", 0.5, cwd=scratch).status == 0
    assert share(Recording(scratch / "perf.data").stacks, "mine", "_start") > 95


@needs_root
def test_every_hit_of_a_tracepoint(record):
    recording = record("-e", GETPPID, "-e", "faults/period=1/", WORKLOAD, "calls", 50)
    assert recording.doc["events"][0] == {"event": GETPPID, "samples": 50, "period": 50, "unit": ""}
    assert recording.perf("script", "-G").count(GETPPID) == 50


@needs_root
def test_every_call_of_a_function(record):
    recording = record("-e", f"uprobe:{WORKLOAD}:probed_function", WORKLOAD, "function", 20, 1)
    assert recording.samples == 40 == sum(recording.perf_stacks.values())
    assert share(recording.stacks, "run_function", "probed_function") == 100


def test_a_period_and_data_addresses(record):
    recording = record("-e", "faults:u", "-c", 10, "-d", "--call-graph", "none",
                       WORKLOAD, "faults", 5000)
    event, = recording.doc["events"]
    assert 495 <= event["samples"] <= 520 and event["period"] == 10 * event["samples"]
    assert len(set(recording.perf("script", "-F", "addr").split())) > 490
    assert {len(stack) for stack in recording.stacks} == {2}


@needs_root
def test_kept_and_lost_make_the_count(record):
    doc = record("-m", 1, "-e", GETPPID, WORKLOAD, "calls", 1000000).doc
    assert doc["lost"] > 0 and doc["events"][0]["samples"] + doc["lost"] == 1000000


def test_frame_pointer_stacks_are_said_to_be_unchecked(record):
    recording = record("--call-graph", "fp", PROFILED, "split", 100)
    assert recording.doc["stacks"]["complete"] == 0 and share(recording.stacks, "work") > 50
    assert "cannot be checked" in recording.result.err


@needs_root
def test_frame_pointer_stacks_are_cut_at_this_kernels_limit(scratch):
    (scratch / "limit").write_text("1\n")
    script = 'mount --bind limit /proc/sys/kernel/perf_event_max_stack && exec "$@"'
    run("unshare", "-m", "sh", "-c", script, "-", TALLY, "record", "--call-graph", "fp", PROFILED,
        "split", 50, cwd=scratch)
    recording = Recording(scratch / "perf.data")
    assert recording.doc["stacks"]["cut"] == recording.samples > 0


@pytest.mark.unsanitized
def test_a_note_tells_that_the_pmu_refused_precision(scratch):
    def inject(*options):
        return run(program("tests/faults/inject"), "log", *options, TALLY, "record",
                   "--sampler", "perf", "-e", "cpu-clock:upp", "true", cwd=scratch)

    inject("-l")
    opening = re.search(r"^call (. perf_event_open.*)", (scratch / "log").read_text(), re.M)[1]
    result = inject("-c", opening, "-n", 1, "-f", errno.EOPNOTSUPP)
    assert result.status == 0 and "refuses that precision" in result.err, result.err


def test_a_frequency_above_the_limit_is_lowered(record):
    assert "perf_event_max_sample_rate" in record("-F", 100000000, "true").result.err


def test_a_clocks_samples_stand_for_the_period_that_its_timer_has(record):
    recording = record("-e", "cpu-clock", "-c", 1000, "--call-graph", "none", PROFILED, "split", 20)
    assert recording.doc["events"][0]["period"] == 10000 * recording.samples > 0
    assert "the period is raised to 10000 ns" in recording.result.err


@needs_paranoid_2
@pytest.mark.serial
def test_rings_fit_a_locked_memory_limit_of_zero(record):
    recording = record(PROFILED, "split", 300, nobody=True,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)))
    assert recording.complete >= 99 and recording.samples > 50


@needs_paranoid_2
@pytest.mark.serial
def test_rings_that_had_to_shrink_still_wake_their_reader(record):
    """Without wake-ups, the reader would keep 7 of the 25 samples between two of its polls."""
    recording = record("-m", 16384, "-F", 250, PROFILED, "split", 600, nobody=True,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)))
    assert "allows rings of only" in recording.result.err
    assert recording.doc["lost"] < recording.samples / 4


@needs_paranoid_2
def test_a_note_names_a_program_that_the_kernel_stops_following(record, scratch):
    shutil.copy(PROFILED, scratch / "unreadable").chmod(0o111)
    said = record("sh", "-c", "/bin/true; ./unreadable split 100; :", nobody=True).result.err
    assert re.findall(r"(\w+) and what it starts are missing", said) == ["unreadable"]
    assert "raise -F" not in said


def test_the_highest_precision_is_not_claimed(record):
    assert "the modifier P is ignored" in record("-e", "cpu-clock:P", "true").result.err


def test_compression(record):
    plain = record(PROFILED, "recurse", 300).path.stat().st_size
    recording = record("-z", PROFILED, "recurse", 300)
    assert recording.path.stat().st_size < plain / 10
    assert share(recording.stacks, "descend", "burn") > 95
    assert sum(recording.perf_stacks.values()) == recording.samples


@pytest.mark.parametrize("options", ["", "-z", pytest.param(f"-e cpu-clock,{GETPPID}",
                                                            marks=needs_root)])
def test_a_pipe_carries_only_the_recording(options):
    recorder = f"{TALLY} record -q {options} -o - sh -c 'echo noise; {PROFILED} split 300'"
    ours = run("sh", "-c", f"{recorder} | {TALLY} report -i - --format folded")
    assert share(parse_folded(ours.out), "split", "half") > 30 and ours.err.startswith("noise\n")
    theirs = run("sh", "-c", f"{recorder} | perf script -i - -F comm,ip,sym")
    assert share(parse_perf_script(theirs.out), "split", "half") > 30


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_the_exit_status_is_the_workloads(record, script, status):
    assert record("-q", "sh", "-c", script, status=status).result.err == ""


def test_a_command_that_does_not_exist_leaves_the_earlier_file(record, scratch):
    earlier = record("true").path.read_bytes()
    for _ in range(2):
        record("no-such-program", status=127)
    assert os.listdir(scratch) == ["perf.data"] and (scratch / "perf.data").read_bytes() == earlier
    record("true")
    assert (scratch / "perf.data.old").read_bytes() == earlier


def test_a_link_is_written_through(record, scratch):
    (scratch / "real").write_text("earlier")
    (scratch / "perf.data").symlink_to("real")
    assert record("true").doc["lost"] == 0 and (scratch / "perf.data").is_symlink()
    assert (scratch / "real.old").read_text() == "earlier"


def test_ended_runtimes_keep_no_descriptors(record):
    script = (f"for i in 1 2 3 4; do {PROFILED} jit 2 & done; wait; sleep 2; "
              "readlink /proc/$PPID/fd/*")
    descriptors = record("sh", "-c", script).result.out
    assert "[perf_event]" in descriptors and ".dump" not in descriptors


def start_recording(background, scratch, *options):
    process = background(TALLY, "record", "-q", *options, PROFILED, "prompted", 200, cwd=scratch,
                         **PIPES)
    assert process.stdout.readline() == b"ready\n"

    def burn():
        process.stdin.write(b"x")
        assert process.stdout.readline() == b"done\n"

    return process, burn, Recording(scratch / "perf.data")


def burnt_ms(recording):
    return sum(weight for stack, weight in recording.stacks.items() if "burn" in stack) / 1e6


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_a_killed_recorder_leaves_its_samples_and_the_workload(background, scratch, options):
    process, burn, recording = start_recording(background, scratch, "-e", "cpu-clock", *options)
    burn()
    wait_until(lambda: burnt_ms(recording) > 180, "the samples are in the file")
    time.sleep(1)
    process.kill()
    burn()
    assert burnt_ms(recording) == pytest.approx(200, abs=30)
    assert share(recording.perf_stacks, "burn") > 90


def test_sigterm_finishes_the_file(background, scratch):
    process, burn, recording = start_recording(background, scratch, "-e", "cpu-clock")
    burn()
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 143 and burnt_ms(recording) == pytest.approx(200, abs=30)


def test_control_and_delay(background, scratch):
    for name in ("ctl", "ack"):
        os.mkfifo(scratch / name)
    process, burn, recording = start_recording(background, scratch, "-e", "cpu-clock", "-D", -1,
                                               "--control", "fifo:ctl,ack")
    with open(scratch / "ack", "rb", 0) as ack:
        for command in ("ping", "enable", "disable", "stop"):
            burn()
            (scratch / "ctl").write_text(command + "\n")
            assert ack.read(5) == b"ack\n\0"
    assert process.wait(30) == 0 and burnt_ms(recording) == pytest.approx(200, abs=30)


def test_a_cut_file_is_read_as_far_as_it_goes(record):
    recording = record(PROFILED, "split", 1000)
    whole, samples = recording.path.read_bytes(), recording.samples
    recording.path.write_bytes(whole[:len(whole) * 96 // 100])
    assert "incomplete" in recording.report().err and recording.doc["incomplete"]
    assert 0.9 * samples < recording.samples < samples
    assert share(recording.stacks, "split", "half", "work") > 30


def test_a_full_disk_keeps_what_was_written_and_lets_the_workload_finish(record):
    recording = record("sh", "-c", f"{PROFILED} split 2000; echo finished", status=125,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100000,) * 2))
    assert recording.result.out == "finished\n" and "File too large" in recording.result.err
    assert "File too large" in recording.report().err and recording.samples > 100
    assert sum(recording.perf_stacks.values()) == recording.samples


def test_names_stay_text_in_folded_stacks(record, scratch):
    recording = record(shutil.copy(PROFILED, scratch / "a;b\x1b[2J\nc"), "split", 100)
    assert "a:b\\x1b[2J\\nc" in {stack[0] for stack in recording.stacks}
    assert "\x1b" not in recording.report().out


@pytest.mark.parametrize("argv, words", [
    (("-F", 9, "-c", 9), "give one"),
    (("--call-graph", "lbx"), "dwarf[,BYTES], fp[,FRAMES], lbr or none"),
    (("-m", "3X"), "-m takes"), (("-e", "duration_time"), "cannot be sampled"),
    (("--wall", "-e", "cs"), "drop -e"), (("-o", "/no/such/file"), "/no/such/file"),
    (("-o", "/dev/full"), "No space left"), (("-e", "cylces"), "did you mean 'cycles'")])
def test_bad_options_run_nothing(record, scratch, argv, words):
    result = record(*argv, "echo", "ran", status=125).result
    assert words in result.err and result.out == "" and os.listdir(scratch) == []


def test_perfs_flags_for_what_is_done_anyway(scratch):
    def record_with(flags):
        return tally("record", *flags.split(), "true", cwd=scratch)

    assert record_with("-k mono -k 1 -R --buildid-all --buildid-mmap --no-bpf-event").status == 0
    assert "only be monotonic" in record_with("-k realtime").err
    assert record_with("--off-cpu").status == 0
    assert "off-cpu-waiting" in tally("report", "--format", "json", cwd=scratch).out
