"""-D and --control on a command whose threads start while counting is switched."""
import os
import subprocess

import pytest

from support import GETPPID, TALLY, WORKLOAD, needs_root, program, strict_json

pytestmark = needs_root
CHAINS = (program("tests/chains"), "threads", 8, 1000)
LABEL = "tasks kept starting"


def count(background, scratch, switches, *argv):
    """Switches counting on and off, ending with `switches[-1]`, then lets the command finish."""
    command, to_tally = os.pipe()
    from_tally, reply = os.pipe()
    with open(to_tally, "wb", 0) as commands, open(from_tally, "rb", 0) as replies:
        counting = background(TALLY, "stat", "--format", "json", "-o", scratch / "out", "-D", -1,
                              "--control", f"fd:{command},{reply}", *argv,
                              pass_fds=(command, reply), stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        os.close(command)
        os.close(reply)
        assert counting.stdout.readline() == b"ready\n"
        for word in switches:
            commands.write(f"{word}\n".encode())
            assert replies.read(5) == b"ack\n\0"
        _, text = counting.communicate(timeout=60)
    assert counting.returncode == 0, text
    doc = strict_json((scratch / "out").read_text())
    return (doc.get("totals") or doc["counters"]), any(LABEL in note for note in doc["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("last, calls", [("enable", 1000), ("disable", 0)])
def test_software_events_of_a_command_are_exact(background, scratch, last, calls):
    """Each of the events is a chance for the race."""
    for _ in range(2):
        rows, labelled = count(background, scratch, ["enable", "disable"] * 10 + [last],
                               "-e", ",".join([GETPPID] * 16), *CHAINS)
        assert {(row["state"], row["value"]) for row in rows} == {("counted", calls)}
        assert not labelled


@pytest.mark.serial
@pytest.mark.parametrize("argv", [("--per-thread", "-e", GETPPID), ("-e", "mem:0x1000:w")],
                         ids=["by task", "breakpoint"])
def test_a_switch_that_tasks_may_miss_is_labelled(background, scratch, argv):
    rows, labelled = count(background, scratch, ["enable", "disable"] * 3 + ["enable"],
                           *argv, *CHAINS)
    assert labelled and rows[0]["state"] == "estimated"


def test_threads_that_started_earlier_are_no_cause_for_a_label(background, scratch):
    rows, labelled = count(background, scratch, ["enable", "disable", "enable"],
                           "--per-thread", "-e", GETPPID, WORKLOAD, "parked", 4, 5)
    assert (rows[0]["state"], rows[0]["value"], labelled) == ("counted", 20, False)
