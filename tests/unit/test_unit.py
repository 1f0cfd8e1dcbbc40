"""Makes each cmocka test in this folder a test of the suite."""
import functools
import pathlib
import re

import pytest

from support import program, run

SOURCES = sorted(pathlib.Path(__file__).parent.glob("test_*.c"))
CASES = [(source.stem, name) for source in SOURCES
         for name in re.findall(r"cmocka_unit_test\w*\(\s*(\w+)", source.read_text())]


@functools.lru_cache(maxsize=None)
def outcome(unit):
    return run(program(f"tests/{unit}"))


@pytest.mark.parametrize("unit, name", CASES)
def test_unit(unit, name):
    result = outcome(unit)
    assert f"[       OK ] {name}\n" in result.out, result.out + result.err


@pytest.mark.parametrize("unit", [source.stem for source in SOURCES])
def test_the_program_passes_and_has_no_other_cases(unit):
    result = outcome(unit)
    assert result.status == 0, result.out + result.err
    assert re.findall(r"\[ RUN      \] (.*)", result.out) == [
        name for program_name, name in CASES if program_name == unit] != []
