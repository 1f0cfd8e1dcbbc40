"""`tally why` on arm64 and older kernels, on the whole machine, and on `perf sched record`."""
import pytest

from support import GUEST_KERNELS, in_guest, strict_json
from timelines import blamed_ms, check_sums, ms_on_path, waits_in

pytestmark = pytest.mark.guest
WHY = "tally why --format json"
WAYS = ("lock", "tcp", "join", "fork")
CASES = {
    "loopback": "ip link set lo up",
    **{how: f"{WHY} waiting {how} 40" for how in WAYS},
    "every cpu": f"workload busy >/dev/null & {WHY} -a waiting fork 40; kill $!",
    "perf sched": f"""perf sched record -o s.data waiting pipe 40 >&2 && {WHY} --input s.data""",
    "outsider": f"""mkfifo f; (until [ -e go ]; do sleep 0.1; done; sleep 0.2; echo >f) &
        perf sched record -o s.data sh -c ': >go; read line <f' >&2 && {WHY} --input s.data""",
    "whole machine": f"""workload busy >/dev/null &
        perf sched record -o s.data sleep 0.3 >&2 && {WHY} --input s.data; kill $!""",
}


@pytest.fixture(scope="module", params=GUEST_KERNELS)
def guest(request):
    return in_guest(CASES, "--icount", "--cpus", 1, "--with-perf",
                    env={"GUEST_KERNEL": request.param}, programs=("tests/waiting",))


def answer(guest, case):
    assert guest[case].status == 0, guest[case].err
    return check_sums(strict_json(guest[case].out))


@pytest.mark.parametrize("case", WAYS)
def test_the_path_is_the_known_one(guest, case):
    doc = answer(guest, case)
    found = [ms_on_path(doc, "prepare", "running"), ms_on_path(doc, "work", "running"),
             ms_on_path(doc, "nap", "blocked")]
    assert found == pytest.approx([40, 80, 40], abs=4)
    assert {row["comm"] for row in doc["path"]} <= {"waiting", "helper"}
    assert {thread["comm"] for thread in doc["threads"]} == {"waiting", "helper", "stray"}


def test_every_cpu_has_the_waits_and_their_wakers(guest):
    doc = answer(guest, "every cpu")
    assert doc["attached"] and "workload" in {thread["comm"] for thread in doc["threads"]}
    assert blamed_ms(waits_in(doc, "await")[0], "work") > 75


def test_perf_sched_of_a_sleep_is_about_the_whole_machine(guest):
    doc = answer(guest, "whole machine")
    busy, = [thread for thread in doc["threads"] if thread["comm"] == "workload"]
    assert doc["attached"] and busy["running_ns"] > 0.8 * doc["elapsed_ns"]


def test_the_lock_has_its_name(guest):
    assert waits_in(answer(guest, "lock"), "await")[0]["object"] == "table_lock"


def test_a_recording_of_perf_sched(guest):
    doc = answer(guest, "perf sched")
    assert ms_on_path(doc, state="running", comm="helper") == pytest.approx(80, abs=4)
    assert ms_on_path(doc, state="blocked") == pytest.approx(40, abs=4)
    assert not doc["attached"] and ms_on_path(doc, comm="stray") == 0


def test_a_waker_outside_the_command_is_called_that(guest):
    doc = answer(guest, "outsider")
    assert (doc["waits"][0]["blame"][0]["cause"], doc["waits"][0]["blame"][0]["comm"]) == (
        "outside", "sh")
    assert len(doc["processes"]) == 1 and ms_on_path(doc, state="blocked") > 100
