"""Prints the verdict of each of perf's shell tests, for tally or for a real perf.

usage: PYTHONPATH=tests /usr/bin/python3 tests/perf/compare.py [OPTION]... [WORD]...
"""
import argparse
import collections

import shell_suite as suite
from support import TALLY

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--perf", help="a perf to test in tally's place, such as /usr/bin/perf")
parser.add_argument("--guest", action="store_true", help="the guest's checks, not the host's")
parser.add_argument("-v", "--verbose", action="store_true", help="show why a check did not pass")
parser.add_argument("words", nargs="*", default=[""], help="only the checks with one in their name")
options = parser.parse_args()

checks = [check for check in suite.CHECKS if (check.place != suite.HOST) == options.guest
          and any(word in check.name for word in options.words)]
if options.guest:
    outcomes = suite.in_guests(checks, *filter(None, [options.perf]))
else:
    programs = [options.perf] * 2 if options.perf else [TALLY]
    outcomes = {check: suite.on_host(check, *programs) for check in checks}
for check, outcome in outcomes.items():
    print(outcome.verdict, check.name)
    if options.verbose and outcome.verdict != "pass":
        print(*("    " + line[:200] for line in outcome.output.splitlines()[-25:]), sep="\n")
counts = collections.Counter(outcome.verdict for outcome in outcomes.values())
print(f"{counts['pass']} passed, {counts['fail']} failed, {counts['skip']} skipped")
