import subprocess
import types

import pytest

from naming import FAULTS, build, must, perf_record
from support import TALLY, WORKLOAD, program
from timelines import handing_over


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    app = build(folder / "app", "-static")  # libc's DWARF would take most of the time
    must(TALLY, "record", *FAULTS, "-o", folder / "data", app)
    (folder / "waits").write_bytes(handing_over().pipe())
    results = [folder / name for name in ("a.json", "b.json")]
    for path in results:
        must(TALLY, "stat", "--format", "json", "-e", "page-faults", "-o", path, "true")
    with subprocess.Popen([WORKLOAD, "parked", "2", "0"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as sleeper:
        sleeper.stdout.readline()
        yield types.SimpleNamespace(
            data=folder / "data", perfs=perf_record(folder, *map(str, FAULTS), app),
            waits=folder / "waits",
            results=results, sleeper=sleeper.pid, steps=program("tests/library/steps"))
        sleeper.kill()
