"""Runs client.c, and parses what its steps printed."""
import pathlib

from support import SANITIZED, WORKLOAD, program, run

LIBRARY = "packaging/papi/libpapi.so.7.0"
CLIENT = "tests/papi/papi-client"
OK, EINVAL, ECMP, ECLOST, ENOEVNT, ECNFLCT, ENOTRUN, EISRUN, ENOEVST = (
    0, -1, -4, -5, -7, -8, -9, -10, -11)
EPERM, ENOINIT, ENOCMP, EATTR, ECOUNT, ECOMBO = -15, -16, -17, -22, -23, -24
EINVAL_DOM, ECMP_DISABLED = -21, -25
RUNNING, MULTIPLEXING = 0x2, 0x40
USER, KERNEL, ALL_DOMAINS = 1, 2, 15
WHOLE_CPU = 8  # PAPI_GRN_SYS
FORCE_SW = 0x40
FAULTS = "perf::PAGE-FAULTS"


def in_papis_place():
    return {"LD_LIBRARY_PATH": str(pathlib.Path(program(LIBRARY)).parent)}


class Steps:
    def __init__(self, result):
        assert result.status == 0, result.out + result.err
        self.err = result.err
        self.lines = [line.split("\t") for line in result.out.splitlines()]

    def codes(self, step):
        return [int(line[1]) for line in self.lines if line[0] == step]

    def values(self, step):
        """The results of each such step, all of which must have succeeded."""
        assert min(self.codes(step)) >= 0, (self.lines, self.err)
        return [[int(word) for word in line[2:]] for line in self.lines if line[0] == step]

    @property
    def failures(self):
        return [(line[0], int(line[1])) for line in self.lines if int(line[1]) < 0]

    @property
    def infos(self):
        return {line[2]: dict(zip(("note", "units", "derived", "postfix"), line[3:7]),
                              terms=line[7:]) for line in self.lines if line[0] == "info"}


def steps(text, env=None, denied=False, **options):
    """With `denied`, a seccomp filter refuses perf events."""
    words = text.split() if isinstance(text, str) else text
    return Steps(run(*([WORKLOAD, "deny", "1"] if denied else []), program(CLIENT), *words,
                     env={**in_papis_place(), **(env or {})}, **options))


class Pages:
    """Equals a count of so many touched pages, and of the few faults of code's first use."""

    def __init__(self, count, weight=1, more=0):
        self.least = count * weight
        self.most = (count + more + (60 if SANITIZED else 12)) * weight

    def __eq__(self, count):
        return self.least <= int(count) <= self.most

    def __repr__(self):
        return f"{self.least} to {self.most}"
