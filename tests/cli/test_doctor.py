"""`tally doctor`: the true cause of each failure. More is in guest/test_pmus.py."""
import errno
import pathlib
import subprocess

import pytest

from machines.sysfs import DEVICES, Sysfs, document
from support import (TALLY, WORKLOAD, needs_no_pmu, needs_paranoid_2, needs_root, run, tally)


def checks(*wrapper, **options):
    report = document(run(*wrapper, TALLY, "doctor", "--format", "json", **options))
    return {check["name"]: check for check in report["checks"]}


@needs_root
def test_root_can_count_everything_that_needs_no_hardware():
    found = checks()
    for name in ("system-call", "own-processes", "kernel-mode", "system-wide", "tracepoints",
                 "uprobes", "locked-memory"):
        assert found[name]["status"] == "ok" and "fix" not in found[name], found[name]


@needs_paranoid_2
def test_each_fix_is_the_smallest():
    found = checks(nobody=True)
    assert found["own-processes"]["status"] == "ok"
    assert found["kernel-mode"]["fix"] == "sudo sysctl kernel.perf_event_paranoid=1"
    assert found["system-wide"]["fix"] == "sudo sysctl kernel.perf_event_paranoid=0"


@needs_root
@pytest.mark.unsanitized
def test_cap_perfmon_is_enough_for_whole_cpus():
    found = checks("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                   "--inh-caps=+perfmon", "--ambient-caps=+perfmon")
    assert "with CAP_PERFMON" in found["user"]["detail"]
    assert found["system-wide"]["status"] == found["kernel-mode"]["status"] == "ok"


@needs_no_pmu
@pytest.mark.parametrize("nobody", [False, True])
def test_a_missing_pmu_is_not_blamed_on_permissions(nobody):
    hardware = checks(nobody=nobody)["hardware"]
    assert hardware["status"] == "no" and "no hardware PMU" in hardware["detail"]
    assert "paranoid" not in hardware["fix"]


@pytest.mark.parametrize("code", [errno.EPERM, errno.EACCES, errno.ENOSYS])
def test_seccomp_is_not_blamed_on_the_paranoid_level(code):
    found = checks(WORKLOAD, "deny", code, nobody=True)
    for name in ("system-call", "own-processes", "system-wide"):
        assert found[name]["status"] != "ok" and "seccomp" in found[name]["detail"], found[name]


def test_the_pause_sampler_needs_ptrace_and_no_perf_events():
    found = checks(WORKLOAD, "deny", errno.EPERM, nobody=True)
    assert found["sampler-perf"]["status"] == "no" != found["sampler-pause"]["status"]
    found = checks("strace", "-o", "/dev/null", "-e", "inject=ptrace:error=EPERM",
                   env={"ASAN_OPTIONS": "detect_leaks=0"})["sampler-pause"]
    assert found["status"] == "no" and "SYS_PTRACE" in found["fix"]


@pytest.mark.serial
def test_another_perf_session_is_named(background):
    has_others = "(pid " in checks()["holders"]["detail"]
    session = background(TALLY, "stat", "-q", "-e", "page-faults", WORKLOAD, "phases", 1,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert session.stdout.readline() == b"ready\n"
    detail = checks()["holders"]["detail"]
    assert f"(pid {session.pid})" in detail or (has_others and " more" in detail)


def test_the_msr_module_is_named(scratch):
    sysfs = Sysfs(scratch)
    assert "msr module is loaded" not in checks(env=sysfs.env)["holders"]["detail"]
    sysfs.write("class/msr/msr0/dev", "202:0")
    assert "msr module is loaded" in checks(env=sysfs.env)["holders"]["detail"]


def test_a_damaged_pmu_is_named(scratch):
    sysfs = Sysfs(scratch)
    sysfs.pmu("box", 20, {"cpumask": "all"})
    found = checks(env=sysfs.env)["other-pmus"]
    assert found["status"] == "no" and f"{DEVICES}/box/cpumask" in found["detail"]


@needs_root
@pytest.mark.serial
def test_it_changes_nothing():
    def state():
        sysctls = [path for path in pathlib.Path("/proc/sys/kernel").glob("perf_event_*")
                   if path.name != "perf_event_max_sample_rate"]  # the kernel lowers that itself
        mounts = pathlib.Path("/proc/mounts").read_text().count("tracefs")
        return mounts, [path.read_text() for path in sysctls]

    before = state()
    assert tally("doctor").status == 0
    assert state() == before


@pytest.mark.serial
def test_the_text_says_what_the_json_says():
    text = tally("doctor", nobody=True).out
    for name, check in checks(nobody=True).items():
        assert check["title"] in text
        if name != "holders":  # other sessions come and go
            assert check["detail"] in text
            assert "fix" not in check or f"fix: {check['fix']}" in text
