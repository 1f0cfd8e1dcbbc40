"""Every row of machines/encodings.tsv."""
import functools

import pytest

from machines.sysfs import HERE, Sysfs

ROWS = [line.split("\t")[:-1] for line in (HERE / "encodings.tsv").read_text().splitlines()
        if not line.startswith("#")]


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return functools.cache(lambda name: Sysfs(tmp_path_factory.mktemp(name), name))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row[0]} {row[1]}")
def test_encoding(machine, row):
    name, event, *expected = row
    if expected == ["ERROR"]:
        assert "^" in machine(name).refusal(event), "the error points into the event"
    else:
        assert [str(opened[key]) for opened in machine(name).opens(event)
                for key in ("pmu", "type", "config", "config1", "config2")] == expected
