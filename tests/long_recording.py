"""A recording that is long enough to be read ahead and written behind, with known contents."""
import collections
import functools
import random
import subprocess

from synthetic import START, Synthetic, record

STACKS = ("main;split;half;work", "main;split;fifth;work", "main;split;half", "main")
ROUNDS, EACH = 24, 700
ROUND_END, COMPRESSED = 68, 81


@functools.lru_cache(maxsize=None)
def rounds():
    """
    Two CPUs' rings, written in turn. The thread is renamed in the second ring, at a time in the
    middle of the first ring's samples. Returns the records, and each sample's (time, name, stack).
    """
    dice = random.Random(1)
    made, samples = Synthetic().name(b"name0", 10, time=1).map(10, time=2), []
    for number in range(ROUNDS):
        for cpu in range(2):
            for step in range(EACH):
                time = START + 1000 * (2 * (number * EACH + step) + cpu)
                stack = dice.choice(STACKS)
                made.samples(stack, period=1, cpu=cpu, time=time)
                samples.append((time, f"name{number + (step > EACH // 2)}", stack))
                if cpu and step == EACH // 2:
                    made.name(f"name{number + 1}".encode(), 10, time=time + 1)
        made.raw(ROUND_END)
    return tuple(made.records), sorted(samples)


def weights():
    return collections.Counter((name, *stack.split(";")) for _, name, stack in rounds()[1])


def recording(records=None):
    made = Synthetic()
    made.records = list(rounds()[0] if records is None else records)
    return made


def compressed():
    packed = subprocess.run(["zstd", "-1c"], input=b"".join(rounds()[0]), check=True,
                            capture_output=True).stdout
    return recording(record(COMPRESSED, packed[at:at + 4096]) for at in range(0, len(packed), 4096))


def damaged(damage):
    records = list(rounds()[0])
    records.insert(len(records) * 2 // 3, damage)
    return recording(records)


FORMS = {
    "file": lambda: recording().file(),
    "saved pipe": lambda: recording().pipe(),
    "compressed": lambda: compressed().file(),
    "no rounds": lambda: recording(r for r in rounds()[0] if r[0] != ROUND_END).file(),
    "described midway": lambda: damaged(record(70, bytes(8))).file(),
}
DAMAGED = {
    "cut": (lambda: recording().file()[:-1_000_001], "cut short"),
    "no size": (lambda: damaged(bytes(8)).file(), "has no size"),
    "short sample": (lambda: damaged(record(9, bytes(8))).file(), "1 malformed record"),
    "bad compression": (lambda: damaged(record(COMPRESSED, b"x" * 64)).file(), "is damaged"),
    "refused": (lambda: damaged(record(75, bytes(8))).file(), "has counts, not samples"),
}
