"""The oracle itself: its true stacks are true, and its judge rejects every kind of wrong one."""
import bisect
import dataclasses
import platform

import pytest

from configurations import CONFIGURATIONS, checked, judge_on_host
from judge import CUT, EARLY_CUT, FALSE, WHOLE, Shown, findable, verdict

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
NAMED = {each.name: each for each in CONFIGURATIONS}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """The path of a program and its judgement, by the name of the configuration."""
    folder = tmp_path_factory.mktemp("judge")
    return {name: (folder / name, judge_on_host(NAMED[name], folder))
            for name in ("x86_64-gcc-tables", "x86_64-assembly-neither")}


def true_names(path, found):
    """The true stacks as nm names them, outermost first, with `-` for libraries' frames."""
    # In these programs the address of code is its offset in the file.
    symbols = [(int(line[:16], 16), line[19:].split(".")[0])
               for line in checked("nm", "-n", path).splitlines() if line[17] in "tT"]
    stacks = set()
    for truth in found.truths:
        names = []
        for file, offset in (frame.places[0] for frame in reversed(truth)):
            if file == str(path):
                names.append(symbols[bisect.bisect(symbols, (offset, "~")) - 1][1])
            elif names[-1:] != ["-"]:
                names.append("-")
        stacks.add(";".join(names))
    return stacks


def test_the_true_stacks_of_assembly_without_rules_are_those_of_its_source(traced):
    callbacks = ["frameless", "framed;frameless", "keeps_stale_words", "realigning"]
    below_middle = ["bare_leaf", "pushing_leaf", "tail_jump", "framed"] + [
        caller + rest for caller in callbacks
        for rest in ("", ";called_back", ";called_back;bare_leaf")]
    expected = {"outer"} | {caller + rest for caller in ("middle", "outer;middle")
                            for rest in ["", *(f";{stack}" for stack in below_middle)]}
    stacks = true_names(*traced["x86_64-assembly-neither"])
    below_main = {stack.removeprefix("_start;-;main;") for stack in stacks if "main;" in stack}
    assert below_main == expected


@pytest.mark.parametrize("stack", [
    "_start;-;main;every_shape;saves_registers;leaf",  # tail_call has left
    "_start;-;main;every_shape;recurses;recurses;recurses;recurses;leaf",
    "_start;-;main;calls_libraries;-;compare;leaf",
    "_start;-;main;takes_signals;send;-;calling_handler;realigns;leaf",
    "_start;-;main;takes_signals;realigns_and_allocates;realigns;leaf;-;short_handler",
    "_start;-;main;never_returns;leaf",
    "-;thread_main;allocates;saves_registers;leaf"])
def test_the_true_stacks_follow_tail_calls_callbacks_signals_and_threads(traced, stack):
    assert stack in true_names(*traced["x86_64-gcc-tables"])


def right_places(truth):
    return [frame.places[0] for frame in truth]


DAMAGE = {
    "a caller is missing": lambda places: places[:1] + places[2:],
    "the leaf is missing": lambda places: places[1:],
    "a frame is doubled": lambda places: places[:2] + places[1:],
    "two frames are swapped": lambda places: [places[1], places[0], *places[2:]],
    "a frame lies beyond the root": lambda places: places + places[-1:],
    "another call of the same function": lambda places: [*places[:-1],
                                                         (places[-1][0], places[-1][1] + 5)],
    "the same offset in another file": lambda places: [*places[:-1], ("/other", places[-1][1])],
}


@pytest.mark.parametrize("is_cut", [False, True], ids=["complete", "cut"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_stack_is_false_whatever_it_is_called(traced, damage, is_cut):
    truths = [truth for truth in traced["x86_64-gcc-tables"][1].truths
              if len(set(right_places(truth)[:3])) == 3]
    assert len(truths) > 1000
    assert {verdict(truth, Shown(DAMAGE[damage](right_places(truth)), is_cut))
            for truth in truths} == {FALSE}


def test_a_stack_that_lacks_its_root_must_be_called_cut(traced):
    truths = [truth for truth in traced["x86_64-gcc-tables"][1].truths
              if findable(truth) == len(truth)]

    def verdicts(end, is_cut):
        return {verdict(truth, Shown(right_places(truth)[:end], is_cut)) for truth in truths}

    assert verdicts(None, False) == {WHOLE}
    assert verdicts(-1, False) == {FALSE}
    assert verdicts(-1, True) == verdicts(None, True) == {EARLY_CUT}


def test_a_cut_is_early_unless_the_information_ends_there(traced):
    truths = [truth for truth in traced["x86_64-assembly-neither"][1].truths
              if findable(truth) < len(truth)]
    for missing, expected in (0, CUT), (1, EARLY_CUT):
        assert {verdict(truth, Shown(right_places(truth)[:findable(truth) - missing], True))
                for truth in truths} == {expected}


def test_a_rule_that_lies_is_caught_from_end_to_end(scratch):
    honest = NAMED["x86_64-assembly-tables+fp"]
    found = judge_on_host(dataclasses.replace(honest, flags=honest.flags + " -DLIE"), scratch)
    false = [truth for truth, outcome in zip(found.truths, found.verdicts) if outcome == FALSE]
    below = [truth for truth in found.truths
             if any(found.names.get(place) == "frameless" for place in right_places(truth)[1:])]
    assert below and all(truth in false for truth in below)
