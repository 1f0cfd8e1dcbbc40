"""Each call and allocation of each command fails in turn. TALLY_FAULTS_FULL=1 tries many more."""
import re
import unittest.mock
from signal import SIGPIPE

import pytest

from injection import (FULL, allocation_faults, assert_no_leaks, call_faults, in_parallel,
                       malloc_options)
from scenarios import scenarios

pytestmark = [pytest.mark.slow, *([] if FULL else [pytest.mark.unsanitized])]
NAMES = list(scenarios(unittest.mock.MagicMock()))
# pthread_create() reports a lack of memory as EAGAIN.
NO_MEMORY = "memory|thread: Resource temporarily unavailable"
CAUSES = {"NULL": NO_MEMORY, "ENOMEM": NO_MEMORY, "EMFILE": "open files|descriptors"}


def silences_stderr(fault):
    return fault.where.endswith("write stderr") and fault.answer in ("EPIPE+", "ENOSPC")


def judge(scenario, fault, run, clean):
    if fault.answer == "EPIPE+" and "write std" in fault.where and run.status == 128 + SIGPIPE:
        return assert_no_leaks(run, run)  # as any filter ends
    out_of_memory = "tally: out of memory" in run.err
    assert_no_leaks(run, run if out_of_memory else clean)  # it may have to exit at once
    assert not run.log["killed"], "it crashed"
    stray = [name for name in run.files if name not in clean.files and name not in run.err
             and not (scenario.dated_files and re.fullmatch(scenario.dated_files, name))]
    assert not stray, f"it left {stray}"
    if run.status == 0:
        assert scenario.accepts(run, clean, fault.error), "the result is false or incomplete"
        return
    assert run.status == 125 or (run.status == 126 and "execve" in fault.where), "wrong status"
    has_message = re.search(r"^tally: (?!note)\S.{8}", run.err, re.M)
    assert has_message or silences_stderr(fault), "no reason"
    assert re.search(CAUSES.get(fault.error, ""), run.err), "the shortage is not named"
    assert out_of_memory or not re.search(r": Success|: $", run.err, re.M), "wrong reason"
    assert scenario.keeps_earlier(run, clean, fault.error), "an earlier file is damaged"


def sweep(inputs, name, listing, word, faults_of):
    known = scenarios(inputs)
    scenario = known[name]
    clean = scenario.attempt(listing)
    assert clean.status == 0 and scenario.accepts(clean, clean), clean.err
    assert scenario.files or clean.out or clean.err
    assert_no_leaks(clean, clean)
    # A server that cannot say where it listens cannot be asked.
    faults = [fault for fault in faults_of(clean.log[word])
              if not (scenario.meanwhile and silences_stderr(fault))]
    assert faults
    every_fault, like = faults, None if FULL else scenario.like
    while like:
        shared = set(known[like].attempt(listing).log[word])
        faults = [fault for fault in faults if fault.where not in shared or re.match(
            r". (perf_event_open|clone|poll|wait4|write std)", fault.where)] or faults
        like = known[like].like
    # A scenario's few faults of its own may all depend on timing, so others make up the number.
    faults += [fault for fault in every_fault if fault not in faults][:max(0, 8 - len(faults))]

    def try_fault(fault):
        run = scenario.attempt(fault.options())
        try:
            judge(scenario, fault, run, clean)
        except (AssertionError, KeyError, ValueError, TypeError, IndexError) as error:
            said = f"status {run.status} {run.log['killed']}, {run.err[-300:]!r}"
            return True, f"{fault}: {str(error).splitlines()[0]}; {said}"
        return "struck" in run.log, None

    faults = faults if FULL else faults[::scenario.stride]
    outcomes = in_parallel(try_fault, faults)
    print(f"{name}: {len(faults)} faults")
    problems = [problem for _, problem in outcomes if problem]
    assert not problems, "\n".join(problems)
    # How often a wait repeats depends on timing, so a few faults may never fire.
    assert sum(fired for fired, _ in outcomes) >= len(faults) / 2


@pytest.mark.parametrize("name", NAMES)
def test_each_call_fails_in_turn(inputs, name):
    sweep(inputs, name, ["-l"], "call", call_faults)


@pytest.mark.parametrize("name", NAMES)
def test_each_allocation_fails_in_turn(inputs, name):
    sweep(inputs, name, malloc_options(), "site", allocation_faults)
