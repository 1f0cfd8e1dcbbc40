#!/usr/bin/python3
"""Prints the oracle's figures for each configuration. docs/unwinding.md has their sums."""
import argparse
import pathlib
import re
import sys
import tempfile

sys.path.append(str(pathlib.Path(__file__).resolve().parent.parent))

from configurations import CONFIGURATIONS, judge_in_guest, judge_on_host  # noqa: E402
from judge import CUT, EARLY_CUT, FALSE, WHOLE, Judgement  # noqa: E402


def percent(part: int, whole: int) -> str:
    """Rounded down, so that only all is 100%."""
    return f"{1000 * part // whole / 10:.1f}%" if whole else "none"


def print_row(name: str, found: Judgement, examples: int) -> None:
    counts = [len(found.verdicts), *(found.counts[key] for key in (FALSE, WHOLE, CUT, EARLY_CUT))]
    cells = [name, *(f"{count:,}" for count in counts), percent(*found.whole_where_possible())]
    print(f"| {' | '.join(cells)} |", flush=True)
    for text in filter(None, (found.examples(key, examples) for key in (FALSE, EARLY_CUT))):
        print(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--examples", type=int, default=0, metavar="N",
                        help="show N false stacks and N early cuts for each configuration")
    parser.add_argument("--keep", type=pathlib.Path, metavar="DIR",
                        help="leave the programs, and the host's recordings, in DIR")
    options = parser.parse_args()
    chosen = [each for each in CONFIGURATIONS if re.search(options.pattern, each.name)]
    print("| Configuration | Samples | False | Whole | Cut | Cut early | Whole where possible |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or pathlib.Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        for each in chosen:
            if not each.is_in_guest:
                print_row(each.name, judge_on_host(each, folder), options.examples)
                if not options.keep:
                    (folder / f"{each.name}.data").unlink()
        if for_guest := [each for each in chosen if each.is_in_guest]:
            for each, found in judge_in_guest(for_guest, folder).items():
                print_row(each.name, found, options.examples)


if __name__ == "__main__":
    main()
