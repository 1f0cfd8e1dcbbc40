"""Makes each cmocka test in this folder a test of the suite."""
import functools
import pathlib
import re

import pytest

from support import program, run

CASES = [(source.stem, name)
         for source in sorted(pathlib.Path(__file__).parent.glob("test_*.c"))
         for name in re.findall(r"cmocka_unit_test\w*\(\s*(\w+)", source.read_text())]


@functools.lru_cache(maxsize=None)
def outcome(unit):
    return run(program(f"tests/{unit}"))


@pytest.mark.parametrize("unit, name", CASES)
def test_unit(unit, name):
    result = outcome(unit)
    assert f"[       OK ] {name}\n" in result.out, result.out + result.err
