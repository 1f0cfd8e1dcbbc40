import os
import pathlib
import shutil
import subprocess
import tempfile

import pytest
from _pytest.runner import runtestprotocol

from exporters import Cgroups, Exporter, hierarchy
from support import SANITIZED

PAUSE_MS = 30
MOST_TRIES = 3
STOLEN_BEFORE_FILE = {}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out slow and guest tests")
    parser.addoption("--phase", choices=["parallel", "serial"],
                     help="only the tests without, or with, the mark `serial`")


def marks(item):
    return {mark.name for mark in item.iter_markers()}


def is_selected(config, item):
    left_out = {"guest", "unsanitized"} if SANITIZED else set()
    left_out |= {"guest", "slow"} if config.getoption("quick") else set()
    phase = "serial" if "serial" in marks(item) else "parallel"
    return not marks(item) & left_out and config.getoption("phase") in (None, phase)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_selected(config, item)])
    items[:] = [item for item in items if is_selected(config, item)]
    # Long files start first, so that no worker is left alone with one at the end.
    long_files = {item.path for item in items if marks(item) & {"guest", "slow"}}
    items.sort(key=lambda item: item.path not in long_files)


def stolen_ms():
    with open("/proc/stat") as stat:
        return int(stat.readline().split()[8]) * 1000 // os.sysconf("SC_CLK_TCK")


def pytest_runtest_protocol(item, nextitem):
    """A hypervisor's pause spoils any known time, so a test that fails during one is run again."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for tries in range(1, MOST_TRIES + 1):
        before = stolen_ms()
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        # A fixture that an earlier test made may hold a spoilt measurement too.
        since = STOLEN_BEFORE_FILE.setdefault(item.path, before) if tries == 1 else before
        if not any(report.failed for report in reports) or stolen_ms() - since < PAUSE_MS:
            break
        item.session._setupstate.teardown_exact(None)
    for report in reports:
        report.tries = tries
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter, config):
    def count(*outcomes):
        return sum(len(terminalreporter.stats.get(outcome, [])) for outcome in outcomes)

    for report in terminalreporter.stats.get("passed", []):
        if getattr(report, "tries", 1) > 1:
            terminalreporter.write_line(f"REPEATED {report.nodeid}: it failed while the hypervisor "
                                        f"paused the machine, and passed on try {report.tries}")
    if "TALLY_TOTALS" in os.environ and not hasattr(config, "workerinput"):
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
