"""Each language's build of the `shares` workload, and its own profiler."""
import collections
import json
import os
import pathlib
import platform
import re
import shutil
import subprocess
import sys
from typing import Callable, NamedTuple

from harness import ROOT, Word, output

HZ = 999
WORKLOADS = ROOT / "tests/workloads"
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache"))

# The weight of each stack, whose outermost frame is first.
Stacks = collections.Counter[tuple[str, ...]]


class Missing(Exception):
    """Something that a measurement needs is not on this machine."""


class Language(NamedTuple):
    version: str
    command: list[Word]  # the number of rounds follows
    peer: str
    # These two take the profile's path. The first also takes the plain command, and adds the peer.
    with_peer: Callable[[pathlib.Path, list[Word]], list[Word]]
    read: Callable[[pathlib.Path], Stacks]


def need(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            raise Missing(f"needs {program}")


def read_folded(lines: list[str]) -> Stacks:
    stacks = Stacks()
    for line in lines:
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def read_pprof(profile: pathlib.Path) -> Stacks:
    text = "\n".join(output("go", "tool", "pprof", "-traces", "-sample_index=samples", profile))
    stacks = Stacks()
    for trace in re.split(r"-+\+-+", text)[1:-1]:
        count, *frames = trace.replace("(inline)", "").split()
        stacks[tuple(reversed(frames))] += int(count)
    return stacks


def go(folder: pathlib.Path) -> Language:
    need("go")
    output("go", "build", "-ldflags=-s -w", "-o", folder / "shares", WORKLOADS / "shares.go")
    return Language(output("go", "env", "GOVERSION")[0], [folder / "shares"], "pprof",
                    lambda profile, plain: [*plain, profile], read_pprof)


def with_py_spy(profile: pathlib.Path, plain: list[Word]) -> list[Word]:
    prefix = CACHE / "tally-py-spy"
    path = pathlib.Path(shutil.which("py-spy") or prefix / "bin/py-spy")
    if not path.exists():
        need("micromamba")
        if subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge",
                           "py-spy"], stdout=subprocess.DEVNULL).returncode:
            raise Missing("micromamba could not install conda-forge's py-spy")
    return [path, "record", "--rate", HZ, "--format", "raw", "-o", profile, "--", *plain]


def python(_: pathlib.Path) -> Language:
    """-S keeps the installed packages from lengthening its start."""
    return Language(f"Python {platform.python_version()}",
                    [sys.executable, "-S", WORKLOADS / "shares.py"], "py-spy", with_py_spy,
                    lambda profile: read_folded(profile.read_text().splitlines()))


def with_jfr(profile: pathlib.Path, plain: list[Word]) -> list[Word]:
    need("jfr")
    return [plain[0], f"-XX:StartFlightRecording:filename={profile},settings=none,"
            "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms", *plain[1:]]


def read_jfr(profile: pathlib.Path) -> Stacks:
    text = "\n".join(output("jfr", "print", "--events", "jdk.ExecutionSample", "--stack-depth", 64,
                            profile))
    return Stacks(tuple(reversed(re.findall(r"^ {4}(\S+?)\(", event, re.MULTILINE)))
                  for event in text.split("jdk.ExecutionSample {")[1:])


def java(folder: pathlib.Path) -> Language:
    need("java", "javac")
    output("javac", "-d", folder, WORKLOADS / "Shares.java")
    return Language(output("java", "--version")[0], ["java", "-cp", folder, "Shares"], "JFR",
                    with_jfr, read_jfr)


def with_cpu_prof(profile: pathlib.Path, plain: list[Word]) -> list[Word]:
    return [plain[0], "--cpu-prof", f"--cpu-prof-interval={1_000_000 // HZ}",
            f"--cpu-prof-dir={profile.parent}", f"--cpu-prof-name={profile.name}", *plain[1:]]


def read_cpu_profile(profile: pathlib.Path) -> Stacks:
    doc = json.loads(profile.read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in doc["nodes"]}
    parents = {child: node["id"] for node in doc["nodes"] for child in node.get("children", ())}

    def stack(node: int) -> tuple[str, ...]:
        return (*stack(parents[node]), names[node]) if node in parents else ()

    return Stacks(map(stack, doc["samples"]))


def node(_: pathlib.Path) -> Language:
    need("node")
    return Language("Node " + output("node", "--version")[0], ["node", WORKLOADS / "shares.js"],
                    "--cpu-prof", with_cpu_prof, read_cpu_profile)


LANGUAGES = {language.__name__: language for language in (go, python, java, node)}
