"""Which code has an unwind rule, according to readelf. It never decides what a true frame is."""
import bisect
import functools
import re

from support import run

HEX = r" +(?:0x)?([0-9a-f]+)"


def numbers(pattern, text):
    return [[int(digits, 16) for digits in found] for found in re.findall(pattern, text)]


@functools.lru_cache(maxsize=None)
def described_ranges(path):
    """Sorted (start, end) offsets in the file. The ABI itself describes PLT stubs."""
    text = run("readelf", "-WlS", "--debug-dump=frames,no-follow-links", path).out
    ranges = numbers(r" FDE cie=\w+ pc=(\w+)\.\.(\w+)", text)
    ranges += [(start, start + size)
               for start, _, size in numbers(r"\] \.i?plt\S* +PROGBITS" + HEX * 3, text)]
    segments = numbers("LOAD" + HEX * 4, text)
    assert segments, f"readelf cannot read {path}"
    return sorted((start - address + offset, end - address + offset) for start, end in ranges
                  for offset, address, _, size in segments if address <= start < address + size)


def has_rule(path, offset):
    ranges = described_ranges(path)
    after = bisect.bisect(ranges, (offset, float("inf")))
    return after > 0 and offset < ranges[after - 1][1]
