"""top on the targets that the host must not sample."""
import pytest

from screens import parse_tables
from support import in_guest

pytestmark = pytest.mark.guest
V2 = "/sys/fs/cgroup"
# The last table comes after the kernel's self-tests at boot, and after tally has read its names.
TOP = "tally top -z -d 0.5 --refreshes 4 -E 9999"
CASES = {
    "machine": f"profiled split 99999 & sleep 0.1; {TOP}; status=$?; kill $!; exit $status",
    "cpu": f"{TOP} -C 0 profiled split 99999",
    "cgroup": f"""mkdir {V2}/job; workload busy >/dev/null & {TOP} -G job sh -c \\
        'echo 0 >{V2}/job/cgroup.procs; exec profiled split 99999'
        status=$?; kill $!; exit $status""",
    "refused": f"echo 2 >/proc/sys/kernel/perf_event_paranoid; su nobody -c '{TOP}'",
}


@pytest.fixture(scope="module")
def guest():
    return in_guest(CASES, "--icount", "--cpus", 1, programs=("tests/profiled",))


@pytest.mark.parametrize("case, target, least", [("machine", "every CPU", 80), ("cpu", "CPU 0", 80),
                                                 ("cgroup", "cgroup job", 90)])
def test_the_busy_process_leads_on_hardware_cycles(guest, case, target, least):
    assert guest[case].status == 0, guest[case].err
    last = parse_tables(guest[case].out)[3]
    assert last.title.endswith(target) and "samples of cycles" in guest[case].out
    assert last.own["work"] > least
    shares = [100 * last.totals[name] / last.totals["work"]
              for name in ("half", "three_tenths", "fifth")]
    assert shares == pytest.approx([50, 30, 20], abs=10)


def test_an_ordinary_user_is_told_why_the_machine_is_refused(guest):
    refused = guest["refused"]
    assert (refused.status, refused.out) == (125, "") and "paranoid" in refused.err
