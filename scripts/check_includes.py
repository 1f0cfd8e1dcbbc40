#!/usr/bin/env python3
"""Fails if a file of src includes a folder that src/layers.txt does not allow it.

usage: check_includes.py [SOURCE_DIR]
"""
import pathlib
import re
import sys
from collections.abc import Iterator

Layers = dict[str, list[str]]


def read_layers(path: pathlib.Path) -> Layers:
    layers: Layers = {}
    for line in path.read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        folder, uses = line.split(":")
        for used in uses.split():
            if used not in layers:
                sys.exit(f"src/{path.name}: {folder} names {used}, which is not above it")
        layers[folder] = uses.split()
    return layers


def folders_of(path: str, layers: Layers) -> list[str]:
    """The lines that cover a file: its group's, and then its folder's if that has one."""
    return [folder for folder in layers if f"{path}/".startswith(f"{folder}/")]


def violations(source: pathlib.Path, layers: Layers) -> Iterator[str]:
    for path in sorted(source.rglob("*.[ch]")):
        name = str(path.relative_to(source))
        own = folders_of(name, layers)
        if not own or (len(own) == 1 and any(other.startswith(f"{own[0]}/") for other in layers)):
            yield f"src/{name}: its folder is not in src/layers.txt"
            continue
        allowed = {own[-1], *(used for folder in own for used in layers[folder])}
        for number, line in enumerate(path.read_text().splitlines(), 1):
            header = re.match(r'#\s*include "(.+/.+)"', line)
            if header and (".." in header[1] or allowed.isdisjoint(folders_of(header[1], layers))):
                yield f"src/{name}:{number}: {own[-1]} may not include {header[1]}"


def main() -> int:
    here = pathlib.Path(__file__).parent
    source = pathlib.Path(sys.argv[1]) if sys.argv[1:] else here.parent / "src"
    found = list(violations(source, read_layers(source / "layers.txt")))
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
