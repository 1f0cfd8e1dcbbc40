"""How often reading a lightly damaged recording ends in a crash or a hang."""
import collections
import os
import pathlib
import random
import subprocess
import tempfile
from typing import Iterator, Optional

from harness import Bench, Word

COPIES = 400
CAP_BYTES = 1 << 30
CAP_SECONDS = 10
HEAD_BYTES = 4096
EDGES = (0, 1, 0x7fff, 0xffff, 2**31 - 1, 2**32 - 1, 2**63, 2**64 - 1)


def lightly_damaged(data: bytes, chance: random.Random) -> bytes:
    """Up to eight bits, bytes or fields changed; and one copy in ten is cut short."""
    copy = bytearray(data)
    for _ in range(chance.randint(1, 8)):
        # Most of a recording's structure is at its two ends.
        near = chance.randrange(min(len(copy), HEAD_BYTES))
        at = chance.choice((near, len(copy) - 1 - near, chance.randrange(len(copy))))
        width = chance.choice((0, 1, 2, 4, 8))
        if width < 2:
            copy[at] ^= chance.randrange(1, 256) if width else 1 << chance.randrange(8)
        else:
            at -= at % width
            copy[at:at + width] = chance.choice(EDGES).to_bytes(8, "little")[:width]
    return bytes(copy[:chance.randrange(len(copy))] if chance.random() < 0.1 else copy)


def copies(corpus: pathlib.Path, count: int) -> Iterator[tuple[str, bytes]]:
    """The damage is the same in every run."""
    originals = sorted(corpus.glob("*.data"))
    for seed in range(count):
        original = originals[seed % len(originals)]
        yield f"{original.name}#{seed}", lightly_damaged(original.read_bytes(), random.Random(seed))


def outcome(*argv: Word, memory: Optional[int] = CAP_BYTES, seconds: int = CAP_SECONDS) -> str:
    """"read", "refused", "crashed", "hung" or "out of memory"."""
    caps = ["prlimit", "--core=0", f"--as={memory or 'unlimited'}"]
    try:
        done = subprocess.run([*caps, *map(str, argv)], timeout=seconds, stdin=subprocess.DEVNULL,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    except subprocess.TimeoutExpired:
        return "hung"
    if done.returncode < 0 or b"Sanitizer" in done.stderr or b"runtime error" in done.stderr:
        return "crashed"
    if not done.returncode:
        return "read"
    return "out of memory" if b"out of memory" in done.stderr.lower() else "refused"


def damage(bench: Bench) -> None:
    """400 lightly damaged recordings, each read under a cap of 1 GB and 10 s"""
    corpus = pathlib.Path(os.environ.get("TALLY_TEST_CORPUS", "/nonexistent"))
    if not any(corpus.glob("*.data")):
        print("  skipped: TALLY_TEST_CORPUS names no folder of recordings")
        return
    for command in (("report", "--stdio"), ("script",)):
        for name, tool in (("tally", str(bench.tally)), *bench.perfs.items()):
            with tempfile.NamedTemporaryFile() as file:
                counts: collections.Counter[str] = collections.Counter()
                for _, data in copies(corpus, COPIES):
                    pathlib.Path(file.name).write_bytes(data)
                    counts[outcome(tool, *command, "-i", file.name)] += 1
            goal = 0 if name == "tally" else None
            for ending in ("crashed", "hung", "out of memory"):
                bench.show(f"{command[0]}: {name} {ending}", counts[ending], "", goal)
            bench.show(f"{command[0]}: {name} gave a result", counts["read"], "")
