"""Compares the stacks that `tally script` prints with the tracer's true ones."""
import collections
import dataclasses
import re
import typing

SCRIPT_OPTIONS = ("--no-inline", "-F", "ip,sym,dso,cut")
# An early cut is one at a frame whose caller could have been found.
FALSE, WHOLE, CUT, EARLY_CUT = "false", "whole", "cut", "cut early"


class TrueFrame(typing.NamedTuple):
    places: tuple  # each (path, offset) that rightly shows it
    leads_on: bool  # the information that finds its caller exists


class Shown(typing.NamedTuple):
    places: list  # innermost first
    is_cut: bool


def findable(truth):
    """How many frames the information reaches. The outermost needs no rule: it has no caller."""
    return next((n for n, frame in enumerate(truth, 1) if not frame.leads_on), len(truth))


def verdict(truth, shown):
    if len(shown.places) > len(truth) or any(place not in frame.places
                                             for place, frame in zip(shown.places, truth)):
        return FALSE
    if not shown.is_cut:
        return WHOLE if len(shown.places) == len(truth) else FALSE
    reach = findable(truth)
    return EARLY_CUT if reach == len(truth) or len(shown.places) < reach else CUT


def parse_truth(text, has_rule):
    """Each sample's frames, innermost first. `has_rule` takes a path and an offset."""
    mappings, frames = [], {}

    def parse_frame(word):
        digits, letters = word.split(":")
        address = int(digits, 16)
        path, offset = next((path, address - start + offset)
                            for start, end, offset, path in mappings if start <= address < end)
        # tally shows a caller inside its call. No call comes before a signal's trampoline.
        offsets = {"i": [offset], "r": [offset - 1], "t": [offset, offset - 1]}[letters[0]]
        is_described = "t" in letters or "f" in letters or has_rule(path, offsets[0])
        frames[word] = TrueFrame(tuple((path, at) for at in offsets),
                                 is_described and "o" not in letters)
        return frames[word]

    stacks = []
    for line in text.splitlines():
        if line.startswith("map "):
            _, *numbers, path = line.split(" ", 4)
            mappings.append((*(int(number, 16) for number in numbers), path))
        else:
            stacks.append([frames.get(word) or parse_frame(word) for word in line.split()])
    return stacks


def parse_script(text):
    """Each sample's stack, and the name of each place."""
    places, names = {}, {}

    def parse_place(line):
        offset, name, path = re.fullmatch(r"\s*(\w+) (.*) \((.*)\)", line).groups()
        places[line] = path, int(offset, 16)
        names[places[line]] = name
        return places[line]

    stacks = []
    for sample in filter(str.strip, text.split("\n\n")):
        lines = sample.strip("\n").split("\n")
        is_cut = " [cut] " in lines[-1]
        stacks.append(Shown([places.get(line) or parse_place(line)
                             for line in lines[:len(lines) - is_cut]], is_cut))
    return stacks, names


@dataclasses.dataclass
class Judgement:
    truths: list
    shown: list
    names: dict

    def __post_init__(self):
        assert len(self.truths) == len(self.shown), "script must print every sample"
        self.verdicts = list(map(verdict, self.truths, self.shown))
        self.counts = collections.Counter(self.verdicts)

    def whole_where_possible(self):
        """(whole, all) of the stacks that have the information for every frame."""
        found = [outcome for truth, outcome in zip(self.truths, self.verdicts)
                 if findable(truth) == len(truth)]
        return found.count(WHOLE), len(found)

    def describe(self, place):
        return f"{self.names.get(place, '?')}@{place[0].rpartition('/')[2]}+{place[1]:#x}"

    def examples(self, outcome, most=8):
        """One sample for each of the functions after which most stacks go wrong in this way."""
        groups = collections.defaultdict(list)
        for truth, shown, found in zip(self.truths, self.shown, self.verdicts):
            if found == outcome:
                right = 0
                for place, frame in zip(shown.places, truth):
                    if place not in frame.places:
                        break
                    right += 1
                last = truth[max(right - 1, 0)].places[0]
                groups[last[0], self.names.get(last), right == 1].append((truth, shown, last))
        lines = []
        for group in sorted(groups.values(), key=len, reverse=True)[:most]:
            truth, shown, last = group[0]
            lines += [f"{len(group)} {outcome} after {self.describe(last)}, such as",
                      "  true:  " + " ".join(self.describe(frame.places[0]) for frame in truth),
                      "  shown: " + " ".join([*map(self.describe, shown.places),
                                              *["[cut]"] * shown.is_cut])]
        return "\n".join(lines)


def judge(truth_text, script_text, has_rule):
    return Judgement(parse_truth(truth_text, has_rule), *parse_script(script_text))
