"""`stat record` of CPUs, cgroups and multiplexed events, read back by tally and by perf."""
import re

import pytest

from support import in_guest, times

pytestmark = pytest.mark.guest
STORED = {
    "cpus": "-a --per-core -I 30",
    "multiplexed": f"-C 0,1 -e {times(12, 'instructions')}",
    "cgroups": "--for-each-cgroup /,idle -e cpu-clock,faults",
    "threads": "-a --per-thread -e task-clock,cs",
    "uncore": "-e uncore/cycle/,power/energy-pkg/,cycles",
}
CASES = {
    name: f"mkdir -p /sys/fs/cgroup/idle; tally stat -j -o /tmp/live record -o /tmp/data {options} "
          "sh -c 'workload faults 1000; sleep 0.1' && tally stat report -j -o /tmp/again "
          "-i /tmp/data && cat /tmp/live && diff /tmp/live /tmp/again"
    for name, options in STORED.items()}
for writer in "tally", "perf":
    CASES[writer] = (f"{writer} stat record -o /tmp/data -a -e faults workload faults 1000 "
                     "2>/dev/null && for tool in tally perf; do "
                     "$tool stat report -i /tmp/data --per-core || exit; done")


@pytest.fixture(scope="module")
def results():
    return in_guest(CASES, "--icount", "--with-perf", "--fake-pmus")


@pytest.mark.parametrize("name", STORED)
def test_the_report_is_what_the_count_showed(results, name):
    assert results[name].status == 0, results[name].out + results[name].err
    assert '"counter-value"' in results[name].out
    assert name != "multiplexed" or '"estimated"' in results[name].out


@pytest.mark.parametrize("writer", ["tally", "perf"])
def test_both_tools_find_the_same_cores(results, writer):
    rows = re.findall(r"^(S\d+-D\d+-C\d+) +1 +(\d+) +faults", results[writer].err, re.M)
    assert len(rows) == 4 and rows[:2] == rows[2:], results[writer].err
    assert sum(int(count) for _, count in rows[:2]) >= 1000
