"""Each call and allocation of each command fails in turn. TALLY_FAULTS_FULL=1 tries many more."""
import re
import unittest.mock

import pytest

from injection import (FULL, allocation_faults, assert_tidy, call_faults, in_parallel, injected,
                       starving)
from scenarios import scenarios

pytestmark = [] if FULL else pytest.mark.unsanitized
NAMES = list(scenarios(unittest.mock.MagicMock()))


def attempt(scenario, options):
    popen = scenario.popen()
    try:
        return injected(options, scenario.argv, scenario.files, scenario.meanwhile, **popen)
    finally:
        if popen:
            popen["stdin"].close()


def judge(scenario, fault, run, clean):
    assert_tidy(run, clean)
    mute = fault.where.endswith("write stderr") and fault.answer[:3] in ("EPI", "ENO")
    if fault.answer == "EPIPE+" and "write std" in fault.where and run.log["killed"] == ["PIPE"]:
        return  # as any filter ends
    assert not run.log["killed"], "it crashed"
    stray = [name for name in run.files if name not in clean.files and name not in run.err]
    assert not stray, f"it left {stray}"
    if run.status == 0:
        assert scenario.is_true(run, clean), "the result is false"
        return
    assert run.status == 125 or (run.status == 126 and "execve" in fault.where), "wrong status"
    assert mute or re.search(r"^tally: (?!note)\S.{8}", run.err, re.M), "it gave no reason"
    assert not re.search(r": Success|: $", run.err, re.M), "the reason is wrong"
    assert scenario.keeps_earlier(run, clean), "an earlier file is damaged"


def sweep(inputs, name, listing, word, faults_of):
    known = scenarios(inputs)
    scenario = known[name]
    clean = attempt(scenario, listing)
    assert clean.status == 0 and scenario.is_true(clean, clean), clean.err
    assert scenario.files or clean.out or clean.err
    assert_tidy(clean, clean)
    faults = list(faults_of(clean.log[word]))
    assert faults
    like = None if FULL else scenario.like
    while like:
        shared = set(attempt(known[like], listing).log[word])
        faults = [fault for fault in faults if fault.where not in shared or re.match(
            r". (perf_event_open|clone|poll|wait4|write std)", fault.where)]
        like = known[like].like

    def trouble(fault):
        run = attempt(scenario, fault.options())
        try:
            judge(scenario, fault, run, clean)
        except (AssertionError, KeyError, ValueError, TypeError, IndexError) as error:
            said = f"status {run.status} {run.log['killed']}, {run.err[-300:]!r}"
            return True, f"{fault}: {str(error).splitlines()[0]}; {said}"
        return "struck" in run.log, None

    outcomes = in_parallel(trouble, faults)
    print(f"{name}: {len(faults)} faults")
    problems = [problem for _, problem in outcomes if problem]
    assert not problems, "\n".join(problems)
    # How often a wait repeats depends on timing, so a few faults may find no call to strike.
    assert sum(struck for struck, _ in outcomes) >= len(faults) / 2


@pytest.mark.parametrize("name", NAMES)
def test_each_call_fails_in_turn(inputs, name):
    sweep(inputs, name, ["-l"], "call", call_faults)


@pytest.mark.parametrize("name", NAMES)
def test_each_allocation_fails_in_turn(inputs, name):
    sweep(inputs, name, starving(), "site", allocation_faults)
