"""The pause sampler on arm64, for an ordinary user at Debian's own paranoid level."""
import pytest

from profiles import parse_folded, share
from support import GUEST_KERNELS, in_guest, strict_json

pytestmark = pytest.mark.guest
FOLDED = "tally report --format folded"
YAMA = "/proc/sys/kernel/yama/ptrace_scope"
ATTACH = "paused split 99999 & tally record -p $! sleep 0.2; status=$?; kill $!; exit $status"
UNHARMED = ["signals 500", "setuid 8 ./gains"]
INTERRUPTED = ["edges 100", "transfers 8", "allocate 16"]


def as_user(line, first=""):
    return f"{first}\ncd /tmp; su nobody -c '{line}'"


CASES = {
    "level": "cat /proc/sys/kernel/perf_event_paranoid",
    "split": as_user(f"tally record paused split 300 >/dev/null && {FOLDED}",
                     "cp paused /tmp/gains; chmod u+s /tmp/gains"),
    "wall": as_user(f"tally record --wall paused waits 300 >/dev/null && {FOLDED}"),
    **{line: as_user(f"tally record --wall -F 5000 paused {line}")
       for line in UNHARMED + INTERRUPTED},
    "attached": as_user(ATTACH),
    "doctor": as_user("tally doctor --format json"),
    "yama 1": as_user("tally record paused split 50", f"echo 1 >{YAMA}"),
    "yama 1, attached": as_user(ATTACH),
    "yama 1, doctor": as_user("tally doctor --format json"),
    "yama 2": as_user("tally record true", f"echo 2 >{YAMA}"),
    "yama 2, doctor": as_user("tally doctor --format json"),
}


@pytest.fixture(scope="module", params=GUEST_KERNELS)
def guest(request):
    return in_guest(CASES, "--icount", "--cpus", 1, env={"GUEST_KERNEL": request.param},
                    programs=("tests/paused",))


def stacks(guest, case):
    assert guest[case].status == 0 and "sampled by pausing" in guest[case].err, guest[case].err
    return parse_folded(guest[case].out)


def check(guest, case, name):
    return next(row for row in strict_json(guest[case].out)["checks"] if row["name"] == name)


def test_an_ordinary_user_gets_true_shares_with_no_sysctl(guest):
    assert guest["level"].out == "3\n"
    found = stacks(guest, "split")
    assert [share(found, "main", "run_split", part, "burn") for part in ("first", "second")] == \
        pytest.approx([70, 30], abs=6)
    assert guest["attached"].status == 0, guest["attached"].err


def test_wall_time_goes_to_the_waits(guest):
    found = stacks(guest, "wall")
    for wait in "in_epoll", "in_nanosleep", "in_poll":
        assert share(found, "main", "run_waits", wait) == pytest.approx(100 / 6, abs=3)


@pytest.mark.parametrize("line", UNHARMED)
def test_signals_and_privilege_are_as_without_it(guest, line):
    assert (guest[line].status, guest[line].out) == (0, "wrong 0\n"), guest[line].err


@pytest.mark.parametrize("line", INTERRUPTED)
def test_a_call_is_resumed_or_else_a_note_says_so(guest, line):
    """Newer kernels lose its first argument, and it must not be made again with another."""
    result = guest[line]
    assert result.status == 0, result.err
    assert result.out == "wrong 0\n" or "does not let tally resume it" in result.err


def test_doctor_says_which_sampler_works(guest):
    assert check(guest, "doctor", "sampler-perf")["status"] == "no"
    assert check(guest, "doctor", "sampler-pause")["status"] == "ok"


def test_yama_is_named(guest):
    assert guest["yama 1"].status == 0, guest["yama 1"].err
    assert guest["yama 1, attached"].status == guest["yama 2"].status == 125
    assert "ptrace_scope is 1" in guest["yama 1, attached"].err
    assert "perf_event_paranoid" in guest["yama 2"].err
    for level, status in (1, "limited"), (2, "no"):
        row = check(guest, f"yama {level}, doctor", "sampler-pause")
        assert row["status"] == status and f"ptrace_scope={level - 1}" in row["fix"]
