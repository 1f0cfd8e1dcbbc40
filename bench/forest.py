"""Writes a C program of 2,000 functions that call each other along many paths.

usage: forest.py >forest.c; then ./forest SECONDS
"""
import random

LAYERS = 10
WIDTH = 200
CALLEES = 2

PROLOGUE = """#include <stdlib.h>
#include <time.h>
static volatile unsigned long sink;
static unsigned long state = 1;
static inline __attribute__((always_inline)) unsigned draw(unsigned count)
{
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return (unsigned)(state >> 33) % count;
}
"""
MAIN = """int main(int argc, char **argv)
{
    for (double seconds = atof(argv[1]); clock() < seconds * CLOCKS_PER_SEC;)
        for (int i = 0; i < 1000; i++)
            roots[draw(sizeof roots / sizeof *roots)]();
}
"""


def source() -> str:
    dice = random.Random(1)
    lines = [PROLOGUE]
    for layer in reversed(range(LAYERS)):
        for index in range(WIDTH):
            calls = "".join(f" case {case}: f{layer + 1}_{callee}(); break;"
                            for case, callee in enumerate(dice.sample(range(WIDTH), CALLEES)))
            lines.append(
                f"__attribute__((noinline)) void f{layer}_{index}(void) {{"
                f" for (int i = 0; i < {dice.randrange(20, 400)}; i++) sink++;"
                + (f" switch (draw({CALLEES})) {{{calls} }}" if layer + 1 < LAYERS else "")
                + " sink++; }")
    roots = ", ".join(f"f0_{index}" for index in range(WIDTH))
    return "\n".join([*lines, f"static void (*const roots[])(void) = {{{roots}}};", MAIN])


if __name__ == "__main__":
    print(source())
