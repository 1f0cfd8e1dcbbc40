import os
import pathlib
import shutil
import subprocess
import tempfile

import pytest

from exporters import Cgroups, Exporter, hierarchy
from support import SANITIZED


def pytest_collection_modifyitems(config, items):
    if not SANITIZED:
        return
    left_out = [item for item in items
                if item.get_closest_marker("guest") or item.get_closest_marker("unsanitized")]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_terminal_summary(terminalreporter):
    def count(*outcomes):
        return sum(len(terminalreporter.stats.get(outcome, [])) for outcome in outcomes)

    if "TALLY_TOTALS" in os.environ:
        with open(os.environ["TALLY_TOTALS"], "a") as totals:
            print(count("passed"), count("failed", "error"), count("skipped"), file=totals)


@pytest.fixture
def scratch():
    """A folder that the ordinary user can write to as well."""
    path = pathlib.Path(tempfile.mkdtemp(prefix="tally-test-"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def background():
    """Starts processes, as subprocess.Popen does, and ends them when the test does."""
    started = []

    def start(*argv, **options):
        started.append(subprocess.Popen([str(word) for word in argv], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        with process:
            pass


@pytest.fixture
def serve():
    """Starts exporters. Each must end with status 0 on SIGTERM, which rules out leaks too."""
    started = []

    def start(*argv, **options):
        started.append(Exporter(*argv, **options))
        started[-1].await_start()
        return started[-1]

    yield start
    for exporter in started:
        exporter.process.terminate()
    for exporter in started:
        exporter.stop()


@pytest.fixture
def cgroups():
    if not hierarchy() or not os.access(hierarchy(), os.W_OK):
        pytest.skip("needs a cgroup hierarchy that it may write to")
    made = Cgroups()
    yield made
    made.clear()
