"""usage: drain.py FILE VALUE...

Simulates a powercap counter: gives FILE each value in turn, and waits until someone has read it.
"""
import ctypes
import os
import sys

IN_CLOSE_NOWRITE = 0x10

libc = ctypes.CDLL(None)
path, *values = sys.argv[1:]
for value in values:
    with open(f"{path}.new", "w") as new:
        print(value, file=new)
    watcher = libc.inotify_init()
    assert libc.inotify_add_watch(watcher, new.name.encode(), IN_CLOSE_NOWRITE) >= 0
    os.rename(new.name, path)
    os.read(watcher, 4096)
    os.close(watcher)
