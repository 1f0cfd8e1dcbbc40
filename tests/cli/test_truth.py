"""A figure is exact, or labelled, or absent with its true cause."""
import errno
import os
import resource
import shutil

import pytest

from support import (BUILD, GETPPID, NOBODY, TALLY, WORKLOAD, needs_no_pmu, needs_paranoid_2,
                     needs_root, program, run, stat, strict_json, tally)

PROFILED = program("tests/profiled")


def private_copy(scratch):
    """Copies /bin/true to a folder that only root and the user nobody can enter."""
    folder = scratch / "private"
    folder.mkdir(0o750)
    os.chown(folder, 0, NOBODY)
    return shutil.copy("/bin/true", folder / "copy")


@needs_paranoid_2
@pytest.mark.parametrize("event", ["cs", "cs:u"])
def test_an_ordinary_users_context_switches_come_from_rusage(event):
    counter = stat("-e", event, WORKLOAD, "sleeps", 100, nobody=True).counters[event]
    assert counter["value"] >= 100 and counter["source"] == "rusage"
    assert "(from rusage)" in tally("stat", "-e", event, "true", nobody=True).err


@needs_paranoid_2
@pytest.mark.parametrize("options, event", [
    ((), "migrations"), (("--per-thread",), "cs"), (("-I", 60000), "cs"), ((), "faults:k")])
def test_what_an_ordinary_user_cannot_see_is_never_zero(options, event):
    counter = stat(*options, "-e", event, WORKLOAD, "sleeps", 5, nobody=True).counters[event]
    assert (counter["state"], counter["value"]) == ("not-permitted", None)
    assert "perf_event_paranoid is 2" in counter["reason"]
    assert "perf_event_paranoid=1" in counter["reason"]


@needs_paranoid_2
def test_an_ordinary_user_gets_user_mode_and_the_name_says_so():
    result = stat("-e", "faults,task-clock", WORKLOAD, "faults", 1000, nobody=True)
    assert 1000 <= result.values["faults:u"] < 1200 and result.values["task-clock"] > 0
    assert "faults:u: user mode only" in result.notes and result.status == 0


@needs_paranoid_2
def test_an_ordinary_user_gets_a_row_for_each_thread():
    result = stat("--per-thread", "-e", "faults", WORKLOAD, "threads", 4, 1, nobody=True)
    rows = result.doc["counters"]
    assert {row["comm"] for row in rows} == {"workload", *(f"worker{i}" for i in range(1, 5))}


@needs_paranoid_2
@pytest.mark.serial
def test_rings_shrink_to_the_locked_memory_budget():
    def count(events):
        return stat("--per-thread", "-e", ",".join(["faults:u"] * events), "true", nobody=True,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)))

    assert count(8).doc["counters"][7]["value"] > 0
    refused = count(200)
    assert refused.status == 125 and "locked-memory" in refused.err and "ulimit -l" in refused.err


@needs_root
def test_context_switches_with_u_are_not_a_false_zero():
    result = stat("-e", "cs:u", WORKLOAD, "sleeps", 100)
    assert result.values["cs:u"] >= 100 and "modifier is ignored" in result.notes


def test_the_clocks_ignore_modifiers_and_a_note_says_so():
    result = stat("-e", "task-clock:u,task-clock:k", "true")
    assert result.values["task-clock:k"] > 0
    assert "task-clock:u, task-clock:k: the kernel ignores" in result.notes


@needs_root
def test_user_and_kernel_faults_add_up():
    values = stat("-e", "{faults:u,faults:k,faults}", "dd", "if=/dev/zero", "of=/dev/null",
                  "bs=1M", "count=1", "status=none").values
    assert values["faults:k"] > 0 and values["faults:u"] + values["faults:k"] == values["faults"]


@needs_no_pmu
@needs_root
@pytest.mark.parametrize("group", ["{cs,cycles}", "{cycles,cs}"])
def test_a_group_keeps_its_software_events_without_a_pmu(group):
    result = stat("-e", group, WORKLOAD, "sleeps", 10)
    assert result.values["cs"] >= 10 and result.counters["cycles"]["state"] == "not-supported"
    assert len(result.doc["notes"]) == 1 and "no hardware PMU" in result.notes


@needs_no_pmu
@pytest.mark.parametrize("nobody", [False, True])
def test_the_default_set_without_a_pmu_has_one_line_for_the_rest(nobody):
    text = tally("stat", "-d", "true", nobody=nobody).err
    about, = [line for line in text.splitlines() if "cycles" in line]
    assert "no hardware PMU" in about and "paranoid" not in about
    assert "<not supported>" not in text and "task-clock" in text


@pytest.mark.parametrize("code", [errno.EPERM, errno.EACCES, errno.ENOSYS])
def test_with_the_system_call_blocked_rusage_still_prints(code):
    result = run(WORKLOAD, "deny", code, TALLY, "stat", "--format=json", WORKLOAD, "faults", 1000)
    assert result.status == 0 and result.doc["elapsed_ns"] > 0
    assert result.values["page-faults"] >= 1000
    for event in ("task-clock", "page-faults"):
        assert result.counters[event]["source"] == "rusage"
    assert result.counters["cpu-migrations"]["state"] == "not-permitted"
    assert "seccomp" in result.notes and "paranoid" not in result.notes


@pytest.mark.parametrize("code", [errno.EPERM, errno.EACCES, errno.ENOSYS])
def test_with_the_system_call_blocked_record_names_the_filter(code, scratch):
    result = run(WORKLOAD, "deny", code, TALLY, "record", "--sampler=perf", "true", cwd=scratch)
    assert result.status == 125 and "seccomp" in result.err and "PMU" not in result.err


@needs_root
def test_tracefs_modes_are_named_as_the_cause():
    script = ("mount -t tracefs none /sys/kernel/tracing 2>/dev/null; "
              "stat -c %a /sys/kernel/tracing; "
              'exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"')
    result = run("unshare", "-m", "sh", "-c", script, "-", TALLY, "stat", "--format", "json",
                 "-e", f"{GETPPID},faults:u", "true", cwd="/")
    if result.out.strip() != "700":
        pytest.skip("tracefs is open to other users here")
    counter = result.counters[GETPPID]
    assert counter["state"] == "not-permitted" and result.values["faults:u"] > 0
    assert "tracefs" in counter["reason"] and "paranoid" not in counter["reason"]


@needs_root
@needs_paranoid_2
def test_another_users_process_is_named_as_the_cause(background):
    target = background("sleep", 600)
    result = tally("stat", "-e", "faults", "-p", target.pid, nobody=True)
    assert result.status == 125
    assert "belongs to another user" in result.err and "paranoid" not in result.err


@needs_root
@needs_paranoid_2
def test_a_level_of_3_is_not_said_to_refuse_what_it_lets_through(scratch):
    (scratch / "level").write_text("3\n")
    script = (f"mount --bind {scratch}/level /proc/sys/kernel/perf_event_paranoid && "
              'exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"')
    result = run("unshare", "-m", "sh", "-c", script, "-", TALLY, "stat", "--format", "json",
                 "-e", "faults", "true", cwd="/")
    assert result.values["faults:u"] > 0 and "is 3, which hides the kernel" in result.notes


@needs_root
@needs_paranoid_2
def test_the_level_that_a_tracepoints_payloads_need(scratch):
    plan = tally("explain", "--format", "json", "-e", "sched:sched_switch", "true")
    config = strict_json(plan.out)["events"][0]["opens"][0]["config"]
    result = tally("record", "-o", scratch / "data", "-e", f"tracepoint/config={config}/", "true",
                   nobody=True)
    assert result.status == 125 and "perf_event_paranoid=-1" in result.err


@needs_root
@needs_paranoid_2
@pytest.mark.parametrize("mode", [0o755, 0o711, 0o4755, 0o2755], ids=oct)
@pytest.mark.parametrize("prefix", [(), ("setpriv", "--no-new-privs")])
def test_no_false_zero_if_the_kernel_stops_following_the_command(scratch, mode, prefix):
    copy = private_copy(scratch)
    os.chown(copy, NOBODY - 1, NOBODY - 1)
    copy.chmod(mode)
    env = {"PATH": f"{os.environ['PATH']}:{copy.parent}"}

    def count(*command):
        return run(*prefix, TALLY, "stat", "--format", "json", "--strict", "-e",
                   "faults:u,task-clock", *command, nobody=True, env=env)

    # With env as the command tally cannot predict the loss, so this shows the kernel's answer.
    lost = count("env", "copy").values["faults:u"] < count("env", "true").values["faults:u"] - 20
    assert lost == (mode == 0o711 or (mode != 0o755 and not prefix))
    result = count("copy")
    assert ("copy is hidden from perf events" in result.notes, result.status != 0) == (lost, lost)
    assert result.values["faults:u"] is None if lost else result.values["faults:u"] > 0
    assert result.values["task-clock"] > 0
    compared = run(*prefix, TALLY, "compare", "-r", 2, "-e", "faults:u", "true", "copy",
                   nobody=True, env=env)
    assert ("copy is hidden from perf events" in compared.out + compared.err) == lost


@needs_root
@needs_paranoid_2
@pytest.mark.parametrize("granted, lost", [("i", False), ("p", True)])
def test_a_capability_matters_only_if_it_is_gained(scratch, granted, lost):
    copy = private_copy(scratch)
    assert run("/sbin/setcap", f"cap_wake_alarm={granted}", copy).status == 0
    faults = stat("-e", "faults:u", copy, nobody=True).values["faults:u"]
    assert faults is None if lost else faults > 0


@needs_root
@needs_paranoid_2
def test_what_is_said_of_a_program_that_is_not_followed(scratch):
    shutil.copy(PROFILED, scratch / "hidden").chmod(0o111)
    (scratch / "first" / "hidden").mkdir(parents=True)
    env = {"PATH": f"{scratch}/first:{scratch}:{os.environ['PATH']}"}

    def said(command, *argv):
        result = tally(command, "-e", "task-clock,faults:u", *argv, "split", 300, nobody=True,
                       env=env)
        return " ".join((result.out + result.err).split())

    assert "hidden with all its threads and child processes" in said("stat", "hidden")
    assert "hidden is hidden from perf events" in said("explain", "hidden")
    assert "under half of the user time" in said("stat", "env", "hidden")
    assert "under half of the user time" not in said("stat", "env", PROFILED)


def test_rusage_survives_a_timeout():
    result = run(WORKLOAD, "deny", errno.EPERM, TALLY, "stat", "--format=json", "--timeout", 500,
                 "-e", "faults", "sleep", 600)
    assert result.values["faults"] > 0


@pytest.mark.parametrize("options", [("-I", 60000), ("-D", 1), ("--timeout", 60000)])
def test_cpu_times_of_part_of_a_run_are_labelled(options):
    counter = stat(*options, "-e", "user_time", "sleep", 0.1).counters["user_time"]
    assert counter["state"] == "estimated" and "waited for" in counter["note"]


def test_strict_passes_when_nothing_is_missing():
    assert tally("stat", "--strict", "-e", "faults:u", "sh", "-c", "exit 3").status == 3


@needs_no_pmu
def test_strict_fails_on_a_missing_event_and_still_prints():
    result = stat("--strict", "-e", "faults:u,cycles", "true")
    assert result.status == 125 and result.values["faults:u"] > 0


@needs_paranoid_2
@pytest.mark.parametrize("event", ["faults", "cs"])
def test_strict_fails_on_a_substitute(event):
    assert tally("stat", "--strict", "-e", event, "true", nobody=True).status == 125


def test_tool_events_agree_with_the_kernels_clock():
    result = stat("-e", "duration_time,user_time,system_time,task-clock",
                  WORKLOAD, "spin", 500000000)
    values = result.values
    assert (values["user_time"], values["system_time"]) == (
        result.doc["user_ns"], result.doc["system_ns"])
    assert values["duration_time"] >= values["task-clock"] * 1e6 > 0


@pytest.mark.unsanitized
@needs_root
@pytest.mark.slow
def test_the_static_build_runs_in_an_empty_chroot(scratch):
    (scratch / "tally").write_bytes((BUILD / "tally-static").read_bytes())
    (scratch / "tally").chmod(0o755)
    for options in ((), ("--per-thread",)):
        result = run("chroot", scratch, "/tally", "stat", "--format", "json", *options,
                     "/tally", "--version")
        assert result.out.startswith("tally ") and result.values["page-faults"] > 0
    assert os.listdir(scratch) == ["tally"]


def test_a_tasks_user_time_does_not_pass_for_the_first_cpus():
    assert "not kept by CPU" in stat("-A", "-e", "user_time", "true").notes
    assert "not kept by CPU" not in stat("-e", "user_time", "true").notes
