"""Runs perf's own shell tests, one check at a time, against tally or a real perf.

The scripts are read from the kernel's source. Only those named here are ever run, and a check that
looks beyond its own processes runs only in the guest.
"""
import dataclasses
import os
import pathlib
import re
import shlex
import shutil
import signal
import subprocess
import tempfile

from kernel_source import perf_source
from support import BUILD, ROOT, VARIANT, in_guest, run

REAL_PERF = "/usr/bin/perf"
HOST, GUEST = "host", "guest"
SLOW = "slow guest"  # only in the whole suite
SLOW_PER_BOOT = 8  # so that a busy machine ends each boot in time

OUTPUT_CHECKS = {
    **dict.fromkeys(["check_no_args", "check_interval", "check_per_thread"], HOST),
    **dict.fromkeys(["check_system_wide", "check_system_wide_no_aggr", "check_per_core",
                     "check_per_cache_instance", "check_per_cluster", "check_per_die",
                     "check_per_socket", "check_per_node"], GUEST)}

# Where each script runs, or each of its functions if it has several independent ones.
SCRIPTS = {
    "annotate.sh": HOST,
    "diff.sh": {"test_two_files": HOST, "test_three_files": HOST},
    "list.sh": HOST,
    "perftool-testsuite_report.sh": SLOW,
    "pipe_test.sh": {"test_record_report": HOST, "test_inject_bids": None},
    "record+zstd_comp_decomp.sh": HOST,
    "record.sh": {"test_per_thread": HOST, "test_workload": HOST, "test_system_wide": SLOW,
                  "test_cgroup": SLOW, "test_register_capture": None, "test_branch_counter": None},
    "record_bpf_filter.sh": SLOW,
    "record_offcpu.sh": {"test_offcpu_basic": SLOW, "test_offcpu_child": SLOW},
    "record_sideband.sh": GUEST,
    "script.sh": {"test_db": HOST, "test_parallel_perf": HOST},
    "stat+csv_output.sh": {**OUTPUT_CHECKS, "check_event": HOST},
    "stat+csv_summary.sh": GUEST,
    "stat+json_output.sh": {name: SLOW if place == GUEST else place  # Python is slow there
                            for name, place in {**OUTPUT_CHECKS, "check_event": HOST}.items()},
    "stat+shadow_stat.sh": GUEST,
    "stat+std_output.sh": OUTPUT_CHECKS,
    "stat.sh": {"test_default_stat": HOST, "test_stat_record_report": HOST,
                "test_stat_record_script": HOST, "test_stat_repeat_weak_groups": GUEST,
                "test_cputype": GUEST, "test_hybrid": GUEST, "test_topdown_groups": None,
                "test_topdown_weak_groups": None},
    "stat_all_metricgroups.sh": SLOW,
    "stat_all_metrics.sh": SLOW,
    "stat_all_pfm.sh": SLOW,
    "stat_all_pmu.sh": SLOW,
    "stat_bpf_counters.sh": SLOW,
    "stat_bpf_counters_cgrp.sh": SLOW,
    "test_arm_callgraph_fp.sh": GUEST,
    "test_task_analyzer.sh": SLOW,
    "trace_btf_enum.sh": {"trace_landlock": SLOW, "trace_non_syscall": SLOW},
}

# These, and the functions marked None above, test a command that tally lacks or need hardware.
OTHER_COMMANDS = """buildid.sh daemon.sh ftrace.sh lock_contention.sh perftool-testsuite_probe.sh
    probe_vfs_getname.sh record+probe_libc_inet_pton.sh record+script_probe_vfs_getname.sh
    test_data_symbol.sh test_java_symbol.sh test_perf_data_converter_json.sh
    test_uprobe_from_different_cu.sh trace+probe_vfs_getname.sh""".split()
OTHER_HARDWARE = """record_lbr.sh stat_metrics_values.sh test_arm_coresight.sh test_arm_spe.sh
    test_arm_spe_fork.sh test_brstack.sh test_intel_pt.sh test_stat_intel_tpebs.sh""".split()

# The scripts need more than busybox has.
GUEST_TOOLS = ["bin/bash", "bin/dash", "bin/grep", "bin/mktemp", "bin/readlink", "usr/bin/getconf",
               "usr/bin/taskset", "usr/bin/xz", "usr/bin/perl", "usr/bin/python3.11"]
GUEST_SETUP = """
for tool in /files/tools/*; do ln -sf $tool /bin; ln -sf $tool /usr/bin; done
ln -sf /files/tools/python3.11 /usr/bin/python3
ln -sf /files/python3.11 /usr/lib
mkdir /link && ln -s /files/tally /link/perf
"""


@dataclasses.dataclass(frozen=True)
class Check:
    script: str
    function: str
    place: str

    @property
    def name(self):
        return f"{self.script} {self.function}".strip()

    def command(self, source, temporary="/tmp/"):
        """Runs the script as if from `source`, without the calls of its other checks."""
        text = (perf_source() / "tests/shell" / self.script).read_text()
        for function in SCRIPTS[self.script] if self.function else []:
            call = re.compile(rf"^[ \t]*{function}( [^(\n]*)?$", re.M)
            assert call.search(text), f"{self.script} no longer calls {function}"
            text = text if function == self.function else call.sub(":", text)
        shell = "bash" if text.startswith("#!/bin/bash") else "dash"
        return [shell, "-c", text.replace("/tmp/", temporary),
                f"{source}/tests/shell/{self.script}"]

    def outcome(self, status, output):
        """A function that skips says so, and leaves the status at 0."""
        skipped = status == 2 or (status == 0 and self.function and "[Skip" in output)
        return Outcome("skip" if skipped else "fail" if status else "pass", output)


@dataclasses.dataclass
class Outcome:
    verdict: str
    output: str


CHECKS = [Check(script, function, place) for script, places in SCRIPTS.items()
          for function, place in (places.items() if isinstance(places, dict) else [("", places)])
          if place]


def on_host(check, tested, real=REAL_PERF):
    """`tested` is the path of tally, or of a perf. `real` runs `bench` and `inject`."""
    with tempfile.TemporaryDirectory(prefix="tally-perf-") as folder:
        link = pathlib.Path(folder, "link/perf")
        link.parent.mkdir()
        link.symlink_to(tested)
        env = {**os.environ, "PATH": f"{BUILD / VARIANT / 'tests/perf'}:{os.environ['PATH']}",
               "TESTED_PERF": str(link), "REAL_PERF": real, "HOME": folder}
        with open(f"{folder}/output", "w+", errors="replace") as output:
            argv = ["timeout", "300", *check.command(perf_source(), f"{folder}/")]
            script = subprocess.Popen(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL,
                                      stdout=output, stderr=output, start_new_session=True)
            try:
                os.waitid(os.P_PID, script.pid, os.WEXITED | os.WNOWAIT)
            finally:
                os.killpg(script.pid, signal.SIGKILL)  # a script that fails leaves its workload
            output.seek(0)
            return check.outcome(script.wait(), output.read())


def in_guests(checks, tested="/link/perf"):
    """Each check's outcome. `tested` is a path in the guest, by default the link to tally."""
    slow = [check for check in checks if check.place == SLOW]
    boots = [[check for check in checks if check not in slow],
             *(slow[at:at + SLOW_PER_BOOT] for at in range(0, len(slow), SLOW_PER_BOOT))]
    return {check: outcome for boot in boots if boot
            for check, outcome in in_one_guest(boot, tested).items()}


def in_one_guest(checks, tested):
    found = run(ROOT / "tests/guest/guest-run", "--sysroot", timeout=900)
    sysroot = pathlib.Path(found.out.strip())
    with tempfile.TemporaryDirectory() as folder:
        tools, front, source = (pathlib.Path(folder, name) for name in ("tools", "front", "source"))
        for made in tools, front:
            made.mkdir()
        for tool in GUEST_TOOLS:
            shutil.copy(sysroot / tool, tools)
        shutil.copy(BUILD / "arm64/tests/perf/perf", front)
        shutil.copytree(perf_source(), source, ignore=shutil.ignore_patterns("pmu-events"))
        added = [tools, front, source]
        if any(check.place == SLOW for check in checks):
            added.append(sysroot / "usr/lib/python3.11")
        start = (f"cd $(mktemp -d) && export PATH=/files/front:$PATH TESTED_PERF={tested} "
                 f"REAL_PERF={REAL_PERF} && exec 2>&1 timeout 600 ")
        cases = {check: start + shlex.join(check.command("/files/source")) for check in checks}
        results = in_guest({"setup": GUEST_SETUP, **cases}, "--icount", "--with-perf", "--timeout",
                           "890", *(word for path in added for word in ("--add", path)))
    return {check: check.outcome(results[check].status, results[check].out) for check in checks}
