#!/usr/bin/env python3
"""libtally from Python, through ctypes: counts the 1,000 page faults of filling 1,000 pages.

usage: python3 counters.py [EVENTS]
"""
import contextlib
import ctypes
import mmap
import os
import sys
from collections.abc import Iterator

ESTIMATED = 1  # of enum tally_state; the states above it have no figure


class Error(ctypes.Structure):
    _fields_ = [("code", ctypes.c_int), ("column", ctypes.c_int), ("length", ctypes.c_int),
                ("message", ctypes.c_char * 500), ("hint", ctypes.c_char * 512)]


class Value(ctypes.Structure):
    _fields_ = [("raw", ctypes.c_uint64), ("value", ctypes.c_double),
                ("time_enabled_ns", ctypes.c_uint64), ("time_running_ns", ctypes.c_uint64),
                ("state", ctypes.c_int), ("reserved", ctypes.c_uint32)]


class EventInfo(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("name", ctypes.c_char_p), ("unit", ctypes.c_char_p),
                ("scope", ctypes.c_char_p), ("state", ctypes.c_int), ("reserved", ctypes.c_uint32),
                ("reason", ctypes.c_char * 512), ("note", ctypes.c_char * 512)]


def load() -> ctypes.CDLL:
    library = ctypes.CDLL("libtally.so.0")
    handle, size, values = ctypes.c_void_p, ctypes.c_size_t, ctypes.POINTER(Value)
    library.tally_counters_open.argtypes = [ctypes.c_char_p, ctypes.c_void_p,
                                            ctypes.POINTER(handle), ctypes.POINTER(Error)]
    library.tally_counters_close.argtypes = [handle]
    library.tally_counters_size.argtypes = [handle]
    library.tally_counters_size.restype = size
    library.tally_counters_read.argtypes = [handle, values, size]
    library.tally_counters_diff.argtypes = [handle, values, values, values, size]
    library.tally_counters_describe.argtypes = [handle, size, ctypes.POINTER(EventInfo)]
    return library


TALLY = load()


class TallyError(Exception):
    pass


def check(result: int) -> None:
    if result < 0:
        raise TallyError(os.strerror(-result))


@contextlib.contextmanager
def counting(events: str) -> Iterator[dict[str, float | None]]:
    """Counts this thread during the block, then fills the dictionary. None is no figure."""
    handle, error = ctypes.c_void_p(), Error()
    if TALLY.tally_counters_open(events.encode(), None, handle, error) < 0:
        raise TallyError(f"{error.message.decode()}\n{error.hint.decode()}")
    try:
        size = TALLY.tally_counters_size(handle)
        before, after = (Value * size)(), (Value * size)()
        counts: dict[str, float | None] = {}
        check(TALLY.tally_counters_read(handle, before, size))
        yield counts
        check(TALLY.tally_counters_read(handle, after, size))
        check(TALLY.tally_counters_diff(handle, before, after, after, size))
        for index, change in enumerate(after):
            info = EventInfo(size=ctypes.sizeof(EventInfo))
            check(TALLY.tally_counters_describe(handle, index, info))
            counts[info.name.decode()] = change.value if change.state <= ESTIMATED else None
    finally:
        TALLY.tally_counters_close(handle)


def main() -> None:
    events = sys.argv[1] if len(sys.argv) > 1 else "page-faults,task-clock,instructions"
    with mmap.mmap(-1, 1000 * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        try:
            with counting(events) as counts:
                for offset in range(0, len(memory), mmap.PAGESIZE):
                    memory[offset] = 1
        except TallyError as failure:
            sys.exit(str(failure))
    for event, count in counts.items():
        print(f"{event:16}", "no figure" if count is None else f"{count:.0f}")


if __name__ == "__main__":
    main()
