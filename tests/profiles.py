"""Helpers for the tests of record and report."""
import collections


def parse_folded(text):
    """Each stack, as a tuple from the thread's name to the leaf, with its weight."""
    lines = [line.rsplit(" ", 1) for line in text.splitlines()]
    assert len({stack for stack, _ in lines}) == len(lines)
    return {tuple(stack.split(";")): int(weight) for stack, weight in lines}


def parse_perf_script(text):
    """The same from `perf script -F comm,ip,sym`, with a weight of 1 a sample."""
    stacks = collections.Counter()
    for sample in filter(str.strip, text.split("\n\n")):
        comm, *frames = sample.strip("\n").splitlines()
        names = [frame.split(None, 1)[1].split("@")[0] for frame in reversed(frames)]
        stacks[(comm.strip(), *names)] += 1
    return stacks


def share(stacks, *frames):
    """The percentage of the weight whose stacks hold these frames in a row."""
    wanted = ";" + ";".join(frames) + ";"
    held = sum(weight for stack, weight in stacks.items() if wanted in f";{';'.join(stack)};")
    return 100 * held / sum(stacks.values())


def split_shares(stacks):
    return [share(stacks, "main", "split", caller, "work")
            for caller in ("half", "three_tenths", "fifth")]
