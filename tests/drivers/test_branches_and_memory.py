"""record -b, -j, --call-graph lbr and --mem against the models, which make up what the CPU adds."""
import functools
import shutil

import pytest

from drivers.test_drivers import MACHINES, Machine, distinct
from support import needs_root, needs_two_cpus, program, run, strict_json, tally
from synthetic import LOAD_HITM, MISPREDICTED, STORE_L1

pytestmark = [needs_root, needs_two_cpus]
TOUCHING = program("tests/touching-fixed")
USER, ANY, ANY_CALL, CALL_STACK, NO_FLAGS, NO_CYCLES = 1, 8, 16, 1 << 11, 1 << 14, 1 << 15


@functools.lru_cache(maxsize=None)
def address(name):
    return next(int(line.split()[0], 16) for line in run("nm", TOUCHING).out.splitlines()
                if line.endswith(f" {name}"))


def machine_with(folder, name, branches=(), *state):
    machine = Machine(folder, name, *state)
    machine.env.update(DRIVER_BRANCHES=" ".join(str(word) for one in branches for word in one),
                       DRIVER_LOAD=f"120 {LOAD_HITM}", DRIVER_STORE=f"0 {STORE_L1}")
    return machine


def report(machine, *argv):
    return strict_json(tally("report", "-i", machine.data, "--format", "json", *argv).out)


@pytest.mark.parametrize("name, sampler", [*zip(MACHINES, ["auto", "perf", "perf"])])
def test_branches_are_recorded_with_their_names_beside_whole_stacks(tmp_path, name, sampler):
    """No sample falls in bump(), so only the branch can have stored its name."""
    branch = (address("bump") + 4, address("peek"), MISPREDICTED | 7 << 4)
    machine = machine_with(tmp_path, name, [branch] * 2)
    copy = tmp_path / "app"
    shutil.copy(TOUCHING, copy)
    _, events = machine.record("-b", "--sampler", sampler, "-c", 8, command=[copy])
    copy.unlink()
    assert distinct(events, "branches") == {(ANY,)}
    (table,) = report(machine, "-b", "--symbols", "touch")["tables"]
    assert table["samples"] >= 45 and table["rows"] == [{
        "percent": 100, "branches": 2 * table["samples"], "mispredicted": 2 * table["samples"],
        "mean_cycles": 7, "dso_from": "app", "addr_from": "bump+0x4", "addr_to": "peek+0x0"}]
    assert "main;touch " in tally("report", "-i", machine.data, "--format", "folded").out
    if shutil.which("perf"):
        assert f"{branch[0]:#x}/{branch[1]:#x}/M/-/-/7" in run(
            "perf", "script", "-i", machine.data, "-F", "brstack").out


@pytest.mark.parametrize("argv, bits", [(["-j", "any_call,u"], ANY_CALL | USER),
                                        (["-j", "u"], ANY | USER),
                                        (["-b", "-e", "cycles:pp,page-faults"], ANY)])
def test_branch_filters(tmp_path, argv, bits):
    machine = machine_with(tmp_path, "intel-server", [(1, 2, 0)])
    _, events = machine.record(*argv, "--call-graph", "none")
    assert distinct(events, "branches") == {(bits,)}
    assert len(report(machine, "-b")["tables"]) == 1


@pytest.mark.parametrize("depth, quality", [(2, "unchecked"), (32, "cut")])
def test_a_call_stack_of_branches_becomes_the_chain(tmp_path, depth, quality):
    calls = [(address("bump") + 4, 0, 0)] + [(address("peek") + 4, 0, 0)] * (depth - 1)
    machine = machine_with(tmp_path, "intel-server", calls)
    said, events = machine.record("--call-graph", "lbr", "-e", "cycles:u", command=[TOUCHING])
    assert distinct(events, "branches") == {(USER | CALL_STACK | NO_FLAGS | NO_CYCLES,)}
    folded = tally("report", "-i", machine.data, "--format", "folded").out
    assert f";{'peek;' * (depth - 1)}bump;touch " in folded
    assert [key for key, count in report(machine)["stacks"].items() if count] == [quality]
    assert "cannot be checked" in said


@pytest.mark.parametrize("name, expected", [
    ("intel-server", {("cpu", 0x8203, 0, 0), ("cpu", 0x1cd, 30, 3), ("cpu", 0x2cd, 0, 3)}),
    ("intel-hybrid", {("cpu_core", 0x8203, 0, 0), ("cpu_core", 0x1cd, 30, 3),
                      ("cpu_core", 0x2cd, 0, 3), ("cpu_atom", 0x5d0, 30, 3),
                      ("cpu_atom", 0x6d0, 0, 3)}),
    ("amd-zen", {("ibs_op", 0, 0, 0)})])
def test_loads_and_stores_show_false_sharing(tmp_path, name, expected):
    machine = machine_with(tmp_path, name)
    _, events = machine.record("--mem", "--phys-data", "-c", 1, "--call-graph", "fp",
                               command=[TOUCHING, "apart"])
    assert distinct(events, "pmu", "config", "config1", "precise") == expected
    line = report(machine, "--cache-lines")["lines"][0]
    assert (line["hitm"], line["threads"], line["sharing"]) == (200, 2, "false")
    assert [(one["symbol_daddr"], one["mean_latency"], one["stores"]) for one in line["accesses"]
            ] == [(f"counters+{at:#x}", 120, 0 if name == "amd-zen" else 100) for at in (0, 8)]


def test_loads_alone_above_a_latency_show_true_sharing(tmp_path):
    machine = machine_with(tmp_path, "intel-server")
    # On a busy machine, a burst of samples with copies of the stack could overflow the ring.
    _, events = machine.record("--mem-type", "load", "--ldlat", 100, "-c", 1, "--call-graph", "fp",
                               command=[TOUCHING, "together"])
    assert distinct(events, "config", "config1") == {(0x8203, 0), (0x1cd, 100)}
    assert report(machine, "--cache-lines")["lines"][0]["sharing"] == "true"
    top = report(machine, "--mem-mode")["tables"][0]["rows"][0]
    assert (top["mem"], top["variable"], top["weight"]) == ("L3 hit", "counters", 200 * 120)


@pytest.mark.parametrize("name, state, argv, words", [
    ("amd-zen", "", ["--call-graph", "lbr"], "only Intel's CPUs keep a call stack"),
    ("amd-zen", "", ["--mem-type", "store"], "IBS picks operations of any kind"),
    ("amd-zen", "", ["-j", "any,in_tx"], "cycles cannot be sampled with -j"),
    ("intel-server", "no-lbr", ["-b"], "the PMU cpu shows none"),
    ("intel-server", "", ["-d", "-e", "mem-loads:P"], "--mem chooses the events"),
    ("intel-server", "", ["-b", "--call-graph", "lbr"], "one buffer for both"),
    ("intel-server", "", ["-b", "-e", "cpu-clock"], "cpu-clock is none"),
    ("intel-server", "", ["-j", "any,"], "unknown branch filter ''"),
    ("intel-server", "", ["--mem", "--wall"], "cannot be combined with --mem"),
    ("intel-server", "", ["-W", "--sampler", "pause"], "pausing cannot serve -W"),
    ("intel-server", "", ["--ldlat", 50], "add --mem")])
def test_what_the_cpu_cannot_give_is_refused(tmp_path, name, state, argv, words):
    machine = machine_with(tmp_path, name, (), state)
    if state:
        (machine.root / "bus/event_source/devices/cpu/caps/branches").unlink()
    result = machine.tally("record", "-o", machine.data, *argv, "true")
    assert result.status == 125 and words in result.err
