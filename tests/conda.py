"""conda-forge's programs, each installed once in the user's cache."""
import fcntl
import os
import pathlib
import re
import shutil

import pytest

from support import run

CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache"),
                     "tally-tests")


def conda_program(name, *packages):
    """As conda_program("node", "nodejs=24"). Skips the test if they cannot be installed."""
    prefix = CACHE / re.sub(r"[^\w.]+", "-", " ".join(packages))
    installed = prefix / "installed"
    if not installed.exists() and not shutil.which("micromamba"):
        pytest.skip(f"needs micromamba, for conda-forge's {packages[0]}")
    CACHE.mkdir(parents=True, exist_ok=True)
    # Tests run in parallel, and an interrupted installation leaves half of its files.
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            if run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages,
                   timeout=600).status:
                pytest.skip(f"micromamba could not install conda-forge's {packages[0]}")
            installed.touch()
    return prefix / "bin" / name
