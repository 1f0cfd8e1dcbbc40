"""The library under each fault: an error or a true figure, and no descriptor left open."""
import pytest

from injection import (EARLIER, FULL, allocation_faults, assert_no_leaks, call_faults,
                       in_parallel, injected, malloc_options)
from support import program, strict_json

pytestmark = [] if FULL else pytest.mark.unsanitized
STEPS = program("tests/library/steps")
ENV = {"TALLY_EVENTS": "page-faults,task-clock", "TALLY_OUTPUT": "out"}
SCRIPTS = {
    "counters": "open=page-faults,task-clock mark touch=500 diff close",
    "stopped": "flags=1 open={page-faults,cs} touch=500 start mark touch=500 stop touch=500 diff "
               "close",
    "process": "target=1 open=page-faults mark touch=500 diff close",
    "sampler": "period=1 sample=page-faults touch=500 stop drain totals close",
    "regions": "begin=a touch=500 end=a",
}


def is_touched(count):
    """A fallback path touches some pages that the warm-up does not."""
    return 500 <= count < 600


def figure_is_true(name, run, lines, error):
    if name == "sampler":
        return is_touched(lines[-1]["samples"] + lines[-1]["lost"])
    if name != "regions":
        value = lines[-1]["values"][0]
        if value["value"] is None:  # a shortage must fail the call instead
            return value["state"] != "counted" and error in ("EPERM", "ENOSPC")
        return is_touched(value["value"])
    if run.files["out"] == EARLIER:
        return "tally: " in run.err
    doc = strict_json(run.files["out"])
    value = doc["regions"][0]["counters"][0]
    return value["reason"] if value["value"] is None else is_touched(value["value"])


def run_steps(name, options):
    return injected(options, (STEPS, *SCRIPTS[name].split()), ["out"], env=ENV)


def judge(name, run, clean, error=None):
    assert run.status == 0 and list(run.files) == ["out"]
    lines = [strict_json(line) for line in run.out.splitlines()]
    failed = [line for line in lines if "rc" in line]
    assert_no_leaks(run, clean)
    assert all(line["rc"] < 0 for line in failed)
    if failed and failed[0]["step"] in ("open", "sample"):
        assert failed[0]["message"]
    assert failed or figure_is_true(name, run, lines, error), "the result is false"


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_call_and_allocation_fails_in_turn(name):
    clean = run_steps(name, ["-l"])
    judge(name, clean, clean)
    assert '"rc"' not in clean.out and clean.err == ""
    # What comes before the pipes, and the writing of lines, is the program's own.
    calls = clean.log["call"]
    faults = [fault for fault in call_faults(calls)
              if fault.where not in ("0 pipe2 ", "0 write stdout")
              and (fault.where, fault.nth) != ("0 mmap ", 1)]
    faults += allocation_faults(run_steps(name, malloc_options()).log["site"])

    def try_fault(fault):
        run = run_steps(name, fault.options())
        try:
            return judge(name, run, clean, fault.error)
        except (AssertionError, KeyError, ValueError, IndexError) as error:
            return f"{fault}: {str(error).splitlines()[0]}; {run.out[-200:]!r} {run.err[:200]!r}"

    problems = list(filter(None, in_parallel(try_fault, faults)))
    print(f"{name}: {len(faults)} faults")
    assert len(faults) > 10 and not problems, "\n".join(problems)


@pytest.mark.parametrize("name", SCRIPTS)
def test_on_linux_5_4(name):
    run = run_steps(name, ["-o"])
    judge(name, run, run_steps(name, []))
    assert '"rc"' not in run.out and "null" not in run.out and run.err == ""
