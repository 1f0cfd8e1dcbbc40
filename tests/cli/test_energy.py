"""Energy through powercap, where there is no power PMU. That PMU is in guest/test_pmus.py."""
import sys

import pytest

from machines.sysfs import HERE, Sysfs, document
from support import needs_root

JOULE = 1_000_000
RANGE = 10 * JOULE


def add_zone(sysfs, zone, name, microjoules=0):
    sysfs.write(f"class/powercap/{zone}/name", name)
    sysfs.write(f"class/powercap/{zone}/max_energy_range_uj", RANGE)
    return sysfs.write(f"class/powercap/{zone}/energy_uj", microjoules)


def drain(counter, *joules):
    return (sys.executable, HERE / "drain.py", counter, *(value * JOULE for value in joules))


@pytest.fixture
def sysfs(scratch):
    return Sysfs(scratch)


@pytest.mark.parametrize("event", ["power/energy-pkg/", "power::energy-pkg", "energy-pkg"])
def test_a_counter_that_wraps_twice_gives_the_true_total(sysfs, event):
    counter = add_zone(sysfs, "intel-rapl:0", "package-0", 8 * JOULE)
    result = sysfs.stat("-e", event, *drain(counter, 9, 3, 7, 2, 5))
    row = result.counters[event]
    assert (row["value"], row["unit"], row["scope"]) == (pytest.approx(17), "Joules", "cpu")
    (watts,) = [metric["value"] for metric in result.doc["metrics"] if metric["unit"] == "W"]
    assert watts == pytest.approx(17e9 / row["time_enabled_ns"], rel=0.2)
    assert "powercap" in result.notes


def test_intervals_add_up_and_never_fall(sysfs):
    counter = add_zone(sysfs, "intel-rapl:0", "package-0")
    result = sysfs.tally("stat", "-x,", "-I", 10, "-e", "energy-pkg",
                         *drain(counter, *[4, 8, 2, 6, 0] * 4))
    joules = [float(row[1]) for row in result.rows()]
    assert min(joules) >= 0 and sum(joules) == pytest.approx(80)


def test_packages_are_summed_without_their_parts_or_copies(sysfs):
    counters = [add_zone(sysfs, *zone) for zone in (
        ("intel-rapl:0", "package-0"), ("intel-rapl:1", "package-1"), ("intel-rapl:0:0", "dram"),
        ("intel-rapl-mmio:0", "package-0"))]

    def count(*options):
        for counter in counters:
            counter.write_text("0\n")
        line = "; ".join(f"echo {JOULE << number} >{counter}.new; mv {counter}.new {counter}"
                         for number, counter in enumerate(counters))
        result = sysfs.stat(*options, "-e", "energy-pkg,energy-ram", "sh", "-c", line)
        return [counter["value"] for counter in result.doc["counters"]]

    assert count() == pytest.approx([3, 4])
    assert count("--no-merge") == pytest.approx([1, 2, 4])


def test_the_power_pmu_comes_first(scratch):
    sysfs = Sysfs(scratch, "intel-server")
    add_zone(sysfs, "intel-rapl:0", "package-0")
    assert [opened["pmu"] for opened in sysfs.opens("energy-pkg")] == ["power"]


def test_explain_list_and_doctor_know_powercap(sysfs):
    counter = add_zone(sysfs, "intel-rapl:0", "package-0")
    assert sysfs.explain("-e", "energy-pkg")["events"][0]["files"] == [str(counter)]
    (event,) = document(sysfs.tally("list", "--format", "json", "energy-*"))["events"]
    assert (event["event"], event["unit"], event["usable"]) == ("power/energy-pkg/", "Joules", True)
    assert "works, through powercap" in sysfs.tally("doctor").out


@needs_root
def test_an_ordinary_user_is_told_which_file_is_closed(sysfs):
    counter = add_zone(sysfs, "intel-rapl:0", "package-0")
    counter.chmod(0o400)
    row = sysfs.stat("-e", "energy-pkg", "true", nobody=True).counters["energy-pkg"]
    assert row["state"] == "not-permitted" and str(counter) in row["reason"]


def test_a_counter_that_vanishes_is_not_a_zero(sysfs):
    counter = add_zone(sysfs, "intel-rapl:0", "package-0")
    row = sysfs.stat("-e", "energy-pkg", "rm", counter).counters["energy-pkg"]
    assert row["value"] is None and "energy_uj" in row["reason"]


@pytest.mark.parametrize("file, content", [
    ("max_energy_range_uj", 0), ("max_energy_range_uj", "wide"), ("energy_uj", "much"),
    ("energy_uj", RANGE + 1)])
def test_a_damaged_file_is_named(sysfs, file, content):
    add_zone(sysfs, "intel-rapl:0", "package-0")
    path = sysfs.write(f"class/powercap/intel-rapl:0/{file}", content)
    assert str(path) in sysfs.tally("stat", "-e", "energy-pkg", "true").err


def test_no_source_of_energy_costs_only_that_row(sysfs):
    counters = sysfs.stat("-e", "power/energy-pkg/,task-clock", "true").counters
    assert [counter["state"] for counter in counters.values()] == ["not-supported", "counted"]
