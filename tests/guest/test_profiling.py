"""record on arm64: hardware cycles, the unwinder, and the targets that the host must not sample."""
import base64

import pytest

from profiles import parse_folded, share, split_shares
from support import GETPPID, GUEST_KERNELS, in_guest, strict_json
from wall_file import BY_INTERRUPT, BY_TASK, HAS_EVERY_TASK, HAS_WAKEUPS, WallFile

pytestmark = pytest.mark.guest
FOLDED = "tally report --format folded"
KPROBE = "kprobe:__arm64_sys_getppid"
V2 = "/sys/fs/cgroup"
CASES = {
    "split": f"tally record profiled split 1500 && {FOLDED}",
    "totals": "tally report --format json",
    "recursion": f"tally record profiled recurse 300 && {FOLDED}",
    "static": f"tally record profiled-static signal 100 && {FOLDED}",
    "signal": f"tally record profiled signal 100 && {FOLDED}",
    "vdso": f"tally record profiled clock 100 && {FOLDED}",
    "jit": f"tally record profiled jit 2 && {FOLDED}",
    "wall": f"tally record --wall profiled wall && {FOLDED}",
    **{f"woken by {way}": f"""ip link set lo up
        tally record --wall woken {way} 20 && base64 perf.data"""
       for way in ("tcp", "semaphore")},
    "woken from outside": """mkfifo fifo; cat <>fifo >/dev/null & reader=$!; sleep 0.1
        (for i in $(seq 200); do echo; sleep 0.01; done >fifo) & writer=$!
        tally record --wall -p $reader sleep 0.3 && base64 perf.data; kill $writer $reader""",
    "log of repeats": "tally record --wall sh -c 'grep -c bpf-map /proc/$PPID/maps'",
    "every waker": "tally record -a --wall woken pipe 20 && base64 perf.data",
    "repeats": "tally record --wall woken places 1000 && tally script -F event,ip,sym",
    "every cpu": f"profiled split 9999 & sleep 0.1; tally record -a sleep 0.3; kill $!; {FOLDED}",
    "last moments": f"""profiled split 9999 & sleep 0.1
        tally record -a -e cycles --overwrite --max-size 16K sleep 0.5; kill $!; {FOLDED}""",
    "set-gid": f"""cp profiled gains; chgrp 1 gains; chmod g+s gains
        tally record -a --wall ./gains wall && {FOLDED} | grep ^gains""",
    "cgroup": f"""mkdir {V2}/job; workload busy >/dev/null & tally record -G job sh -c \\
        'echo 0 >{V2}/job/cgroup.procs; exec profiled split 200'; kill $!; {FOLDED}""",
    "deep": f"tally record -c 2003000 deep thread 300 200 && {FOLDED}",
    "deep's totals": "tally report --format json",
    "fixed copy": f"tally record --sampler perf profiled recurse 300 && {FOLDED}",
    "deep tracepoint": f"tally record --sampler bpf -e {GETPPID} deep calls 100 20 && {FOLDED}",
    "deep kprobe": f"tally record --sampler bpf -e {KPROBE} deep calls 100 20 && {FOLDED}",
    "deep bystander": f"""tally stat -x, -e {GETPPID} -a tally record -q --sampler bpf \\
        -e {GETPPID} -a deep calls 100 20 && {FOLDED} | grep ^deep""",
    "names hidden": f"""echo 2 >/proc/sys/kernel/kptr_restrict; tally record -e {KPROBE} \\
        deep calls 1 4; echo 0 >/proc/sys/kernel/kptr_restrict; {FOLDED}""",
    "ordinary user": f"""echo 2 >/proc/sys/kernel/perf_event_paranoid; rm perf.data*
        su nobody -c 'tally record profiled split 200 && {FOLDED}'""",
    "refused": """echo 3 >/proc/sys/kernel/perf_event_paranoid
        su nobody -c 'tally record --sampler perf true'""",
}


@pytest.fixture(scope="module", params=GUEST_KERNELS)
def guest(request):
    return in_guest(CASES, "--icount", "--cpus", 1, env={"GUEST_KERNEL": request.param},
                    programs=("tests/profiled", "tests/profiled-static", "tests/deep",
                              "tests/woken"))


def stacks(guest, case):
    assert guest[case].status == 0, guest[case].err
    return parse_folded(guest[case].out)


def test_time_is_split_between_three_callers_on_hardware_cycles(guest):
    assert split_shares(stacks(guest, "split")) == pytest.approx([50, 30, 20], abs=4)
    doc = strict_json(guest["totals"].out)
    assert doc["events"][0]["event"] == "cycles"
    assert doc["events"][0]["period"] == pytest.approx(1.5e9, rel=0.05)


def test_the_last_moments_of_every_cpu_have_their_names(guest):
    # The very last samples are of tally and sleep, as they end.
    own = {stack: weight for stack, weight in stacks(guest, "last moments").items()
           if stack[0] == "profiled"}
    assert own and share(own, "main", "split") > 80
    assert "holds only the last" in guest["last moments"].err
    assert "not cycles" not in guest["last moments"].err


@pytest.mark.parametrize("case, frames", [
    ("recursion", ("recurse", *["descend"] * 301, "burn")), ("static", ("handler", "burn")),
    ("fixed copy", ("recurse", *["descend"] * 301, "burn")),
    ("signal", ("handler", "burn")), ("vdso", ("main", "clock_loop")),
    ("jit", ("jit", "from a dump", "burn")), ("ordinary user", ("main", "split"))],
    ids=lambda value: value if isinstance(value, str) else "")
def test_stacks_reach_the_root(guest, case, frames):
    found = stacks(guest, case)
    assert share(found, *frames) > 95 and share(found, "_start") > 95


def deep_shares(found, depth):
    return [share(found, "both", caller, *["descend"] * depth, "spin")
            for caller in ("quarter", "three_quarters")]


def test_bpf_copies_a_threads_deep_stack(guest):
    assert strict_json(guest["deep's totals"].out)["sampler"] == "bpf"
    assert deep_shares(stacks(guest, "deep"), 300) == pytest.approx([25, 75], abs=6)


@pytest.mark.parametrize("case", ["deep tracepoint", "deep kprobe", "deep bystander"])
def test_bpf_copies_the_stack_at_each_hit(guest, case):
    found = stacks(guest, case)
    assert sum(found.values()) == 20 and deep_shares(found, 100) == [25, 75]
    assert all("el0_svc" in stack for stack in found) == (case == "deep kprobe")


def test_the_program_hides_no_hit_from_another_session(guest):
    assert int(guest["deep bystander"].rows()[0][0]) >= 20


def test_bpf_does_not_reveal_names_that_the_kernel_hides(guest):
    assert "kptr_restrict hides" in guest["names hidden"].err
    assert not any("el0_svc" in stack for stack in stacks(guest, "names hidden"))


def test_wall_time(guest):
    found = stacks(guest, "wall")
    assert [share(found, "burn"), share(found, "wall", "nap")] == pytest.approx([25, 75], abs=2)


def wall_file(guest, case, folder):
    assert guest[case].status == 0, guest[case].err
    (folder / "perf.data").write_bytes(base64.b64decode(guest[case].out))
    return WallFile(folder / "perf.data")


@pytest.mark.parametrize("case", ["woken by tcp", "woken by semaphore", "every waker"])
def test_a_wait_names_the_thread_that_ended_it(guest, case, tmp_path):
    file = wall_file(guest, case, tmp_path)
    assert file.flags == HAS_WAKEUPS | (HAS_EVERY_TASK if case == "every waker" else 0)
    assert [wait.waker for wait in file.waits_of("waiter")].count(file.tid("waker")) >= 19
    named = "global_semaphore" in [name for _, _, name in file.objects]
    assert named == (case == "woken by semaphore")
    if case == "every waker":
        assert [wait.ending for wait in file.waits_of("waker")].count(BY_INTERRUPT) >= 20


def test_a_waker_outside_the_target_is_never_taken_for_one_inside(guest, tmp_path):
    file = wall_file(guest, "woken from outside", tmp_path)
    assert len(file.waits) > 5
    assert not [wait for wait in file.waits if wait.ending == BY_TASK and wait.waker in file.names]


def test_quick_waits_keep_their_own_stacks(guest):
    waits = [sample for sample in guest["repeats"].out.split("\n\n") if "off-cpu-waiting" in sample]
    counts = [sum(f" {place}\n" in sample for sample in waits)
              for place in ("often", "sometimes", "seldom")]
    assert counts == pytest.approx([600, 300, 100], rel=0.1)
    assert guest["log of repeats"].out == "1\n"


def test_every_cpu_with_a_process_that_was_there_before(guest):
    assert share(stacks(guest, "every cpu"), "main", "split") > 80


def test_every_cpu_follows_a_program_past_the_exit_that_its_exec_reports(guest):
    assert share(stacks(guest, "set-gid"), "wall", "nap") == pytest.approx(75, abs=2)


def test_a_cgroup_leaves_out_its_neighbour(guest):
    found = stacks(guest, "cgroup")
    assert share(found, "main", "split") > 90 and share(found, "workload") == 0


def test_a_refusal_gives_its_cause(guest):
    assert guest["refused"].status == 125 and "paranoid is 3" in guest["refused"].err
