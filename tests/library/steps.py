"""Runs steps.c, which calls the library as its arguments say."""
import shlex

from support import SANITIZED, program, run, strict_json

THIS_PROCESS, PROCESS, THREAD, ON_CPUS, CGROUP = (f"target={n}" for n in range(1, 6))
STOPPED, STRICT, NO_INHERIT, NO_USER_READS = (f"flags={1 << n}" for n in range(4))
KERNEL_PATH, USER_PATH, MIXED_PATH = range(3)
STEPS = program("tests/library/steps")


class Lines(list):
    """What the steps printed."""

    def of(self, step):
        return [line for line in self if line["step"] == step and "rc" not in line]

    def numbers(self, step):
        return [line["number"] for line in self.of(step)]

    def raws(self, event=0):
        return [line["values"][event]["raw"] for line in self if "values" in line]

    @property
    def failures(self):
        return [(line["step"], -line["rc"]) for line in self if "rc" in line]


def steps(script, failures=(), binary=STEPS, **options):
    """Runs a script, of which exactly the given steps must fail, each with its errno."""
    result = run(binary, *(shlex.split(script) if isinstance(script, str) else script), **options)
    assert result.status == 0, result.err
    lines = Lines(strict_json(line) for line in result.out.splitlines())
    lines.err = result.err
    assert lines.failures == list(failures), [line for line in lines if "rc" in line]
    return lines


class Faults:
    """Equal to a count of page faults, give or take those of starting tasks or of a sanitizer."""

    def __init__(self, count, extra=0):
        self.least, self.most = count, count + extra + (300 if SANITIZED else 0)

    def __eq__(self, count):
        return self.least <= count <= self.most

    def __repr__(self):
        return f"{self.least}..{self.most} faults"
