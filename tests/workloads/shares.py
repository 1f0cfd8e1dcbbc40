"""shares.py ROUNDS: handle() spends 75% of its time in parse() > hot_a(), and 25% in
render() > hot_b(). A round takes about a millisecond. Prints the seconds that the rounds took."""
import sys
import time

STEPS = 4000


def hot_a(steps, state):
    for i in range(steps):
        state = (state * 31 + i) & 0xffff
    return state


def hot_b(steps, state):
    for i in range(steps):
        state = (state * 31 + i) & 0xffff
    return state


def parse(state):
    return hot_a(3 * STEPS, state) + 1


def render(state):
    return hot_b(STEPS, state) + 1


def handle(state):
    return render(parse(state)) + 1


def main():
    state = 1
    start = time.perf_counter()
    for _ in range(int(sys.argv[1])):
        state = handle(state)
    print(time.perf_counter() - start)


main()
