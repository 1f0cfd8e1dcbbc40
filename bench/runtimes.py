"""How rightly tally names each language's functions, and at what cost, beside its own profiler."""
import collections
import pathlib
import re
import statistics
import subprocess
import tempfile
from typing import Iterable

from harness import Bench, Word, output
from languages import HZ, LANGUAGES, Language, Missing, Stacks, read_folded
from recording import summary

PROFILED_SECONDS = 4
TIMED_SECONDS = 0.8
TURNS = 15
TRIAL_ROUNDS = 300
PATHS = {"hot_a": ("handle", "parse", "hot_a"), "hot_b": ("handle", "render", "hot_b")}
FUNCTIONS = {name for path in PATHS.values() for name in path}
TRUE_SHARE_OF_A = 75


def seconds(command: list[Word]) -> float:
    """By the workload's own clock. The peers print lines of their own, and py-spy may fail as it
    reaps a workload that has finished."""
    ran = subprocess.run([str(word) for word in command], text=True, capture_output=True,
                         stdin=subprocess.DEVNULL)
    printed = re.search(r"^\d+\.\d+$", ran.stdout, re.MULTILINE)
    if not printed:
        raise RuntimeError(f"{command[0]} did not run the workload: {ran.stderr}")
    return float(printed[0])


def own_functions(stack: Iterable[str]) -> tuple[str, ...]:
    """The workload's frames, without a package, class, file or line."""
    names = (frame.split(" ")[0].rsplit(".")[-1] for frame in stack)
    return tuple(name for name in names if name in FUNCTIONS)


def busiest_threads(stacks: Stacks) -> Stacks:
    """A stack of tally's begins with its thread's name. This leaves out the JVM's compilers."""
    threads = collections.Counter[str]()
    for stack, weight in stacks.items():
        threads[stack[0]] += weight
    name = threads.most_common(1)[0][0]
    return Stacks({stack[1:]: weight for stack, weight in stacks.items() if stack[0] == name})


def show_accuracy(bench: Bench, what: str, stacks: Stacks, has_goals: bool) -> None:
    """Each sample counts, named or not, so the runtime's start counts against the profiler."""
    leaves = collections.Counter[str]()
    whole = 0
    for stack, weight in stacks.items():
        path = own_functions(stack)
        if path and path[-1] in PATHS:
            leaves[path[-1]] += weight
            whole += weight if path == PATHS[path[-1]] else 0
    right, total = leaves.total(), stacks.total() or 1
    bench.show_gain(f"{what}: the right function", 100 * right / total,
                    95 if has_goals else None, "%")
    bench.show(f"{what}: and the right callers", 100 * whole / total, "%")
    if right:
        bench.show(f"{what}: error of the shares",
                   abs(100 * leaves["hot_a"] / right - TRUE_SHARE_OF_A), "pt",
                   3 if has_goals else None)


def slowdowns(plain: list[Word], profiled: dict[str, list[Word]]) -> dict[str, float]:
    """In percent: the median ratio to the plain run, which is between the others in each turn.
    Their order alternates, so that drift favours neither."""
    order = list(profiled.items())
    order.insert(1, ("", plain))
    turns = [{name: seconds(command) for name, command in order[::-1 if turn % 2 else 1]}
             for turn in range(TURNS)]
    return {name: 100 * statistics.median(turn[name] / turn[""] for turn in turns) - 100
            for name in profiled}


def measure(bench: Bench, name: str, language: Language, folder: pathlib.Path) -> None:
    print(f"  {language.version}")
    data, profile = folder / "perf.data", folder / "profile.jfr"  # only jfr minds the name
    record: list[Word] = [bench.tally, "record", "-q", "--sampler", "bpf", "-e", "cpu-clock",
                          "-F", HZ, "-o", data, "--"]
    rounds_a_second = TRIAL_ROUNDS / seconds([*language.command, TRIAL_ROUNDS])
    long: list[Word] = [*language.command, round(rounds_a_second * PROFILED_SECONDS)]
    short: list[Word] = [*language.command, round(rounds_a_second * TIMED_SECONDS)]
    ours, theirs = f"{name}, tally", f"{name}, {language.peer}"

    output(*record, *long)
    bench.show(f"{ours}: samples", summary(bench, str(data))[0], "")
    folded = read_folded(output(bench.tally, "report", "-i", data, "--format", "folded"))
    show_accuracy(bench, ours, busiest_threads(folded), True)
    bare: list[Word] = [bench.tally, "record", "-q", "--call-graph", "none", "-e", "cpu-clock",
                        "-F", HZ, "-o", data, "--"]
    profiled = {ours: [*record, *short], f"{name}, the address alone": [*bare, *short]}
    try:
        seconds(language.with_peer(profile, long))
        stacks = language.read(profile)
        bench.show(f"{theirs}: samples", stacks.total(), "")
        show_accuracy(bench, theirs, stacks, False)
        profiled[theirs] = language.with_peer(profile, short)
    except Missing as reason:
        bench.skip(theirs, str(reason))
    for what, percent in slowdowns(short, profiled).items():
        bench.show(f"{what}: slowdown", percent, "%", 3 if what == ours else None)


def measure_each(bench: Bench, names: Iterable[str]) -> None:
    tried = subprocess.run([bench.tally, "record", "-q", "--sampler", "bpf", "-o", "/dev/null",
                            "true"], text=True, capture_output=True)
    if tried.returncode:
        bench.skip("runtimes", tried.stderr.strip())
        return
    for name in names:
        with tempfile.TemporaryDirectory() as temporary:
            folder = pathlib.Path(temporary)
            try:
                measure(bench, name, LANGUAGES[name](folder), folder)
            except Missing as reason:
                bench.skip(name, str(reason))


def runtimes(bench: Bench) -> None:
    """each language's functions, beside its own profiler"""
    measure_each(bench, LANGUAGES)
