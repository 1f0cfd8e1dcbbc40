"""interpreted.py SECONDS CASE...: runs each case for that much CPU time. Needs Python 3.9.

The tests find lines by their comments."""
import ctypes
import os
import sys
import threading
import time
import types

SECONDS = float(sys.argv[1])
LIBC = ctypes.CDLL(None)
PR_SET_NAME = 15


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5000):  # spins
            pass  # spins


def repeat(function):
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        function()


def larger():
    spin(3 * SECONDS)  # larger calls


def smaller():
    spin(SECONDS)  # smaller calls


def shares():
    larger()
    smaller()


def a3():
    return sum(range(9))


def b3():
    return sum(range(9))


def a2():
    yield a3()


def b2():
    yield b3()


def a1():
    return sum(a2())


def b1():
    for _ in b2():
        pass


def alternate():
    for _ in range(500):
        a1()
        b1()


def ordered():
    """Each function has one callee, so any other pair in a stack was torn in the reading."""
    repeat(alternate)


def left():
    spin(SECONDS / 2)


def right():
    spin(SECONDS / 2)


def threads():
    def named(function):
        LIBC.prctl(PR_SET_NAME, function.__name__.encode())
        function()

    started = [threading.Thread(target=named, args=[function]) for function in (left, right)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def inner_generator():
    yield spin(SECONDS)


def outer_generator():
    yield from inner_generator()


def generators():
    list(outer_generator())


@types.coroutine
def suspend():
    yield


async def inner_coroutine():
    await suspend()
    spin(SECONDS)


async def outer_coroutine():
    await inner_coroutine()


def coroutines():
    for _ in outer_coroutine().__await__():
        pass


def worker():
    spin(SECONDS / 4)
    os._exit(0)


def forks():
    for _ in range(4):
        os.waitpid(os.fork() or worker(), 0)


def execs():
    os.execv(sys.executable, [sys.executable, *sys.argv[:2], "shares"])


def descend(depth):
    return descend(depth - 1) if depth else spin(SECONDS)


def deep():
    descend(299)


def too_deep():
    sys.setrecursionlimit(5000)
    descend(2500)


def größe():
    計算()


def 計算():
    𠮷()


def 𠮷():
    spin(SECONDS)


def names():
    größe()


def huge():
    """Its table of lines is too long to be copied with a sample."""
    lines = ["def long_function(x):", *["    x += 1"] * 3000, "    spin(SECONDS)"]
    exec(compile("\n".join(lines), "huge.py", "exec"), globals())
    globals()["long_function"](0)


def nest(depth, function):
    return nest(depth - 1, function) if depth > 1 else function()


def replaced():
    """Each function is freed before the next is made, most often at the same address, and so are
    its names. The depth says which one runs."""
    for number in range(10, 50):
        made = {"spin": spin, "SECONDS": SECONDS}
        exec(f"def made_{number}(): spin(SECONDS / 40)", made)
        nest(number, made.popitem()[1])


def compare(one, other):
    spin(SECONDS)
    return 0


def callback():
    kind = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    LIBC.qsort((ctypes.c_char * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(1), kind(compare))


def enter_subinterpreter():
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters
    interpreter = interpreters.create()
    interpreters.run_string(interpreter, "def inside():\n for _ in range(2000000): pass\ninside()")
    interpreters.destroy(interpreter)


def nap():
    time.sleep(SECONDS)


def naps():
    spin(0.1)
    nap()


def listen():
    sys.stdin.read()


def blocked():
    thread = threading.Thread(target=listen)
    thread.start()
    print(flush=True)
    thread.join()


def endless():
    print(flush=True)
    while True:
        shares()


for case in sys.argv[2:]:
    globals()[case]()
