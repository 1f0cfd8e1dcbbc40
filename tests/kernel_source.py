"""perf's folder of Debian's linux-source, unpacked once into the build folder."""
import fcntl
import os
import pathlib
import subprocess
import tempfile

import pytest

from support import BUILD

ARCHIVE = pathlib.Path("/usr/src/linux-source-6.12.tar.xz")
PARTS = ["pmu-events/arch", "tests/shell", "scripts/python"]


def perf_source():
    """The folder tools/perf, with PARTS in it."""
    if not ARCHIVE.exists():
        pytest.skip("needs the package linux-source-6.12")
    folder = BUILD / "perf-source"
    with open(BUILD / "perf-source.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another worker may be unpacking it
        if not folder.exists():
            partial = tempfile.mkdtemp(dir=BUILD)
            subprocess.run(["tar", "-xJf", ARCHIVE, "-C", partial, "--strip-components=3",
                            *(f"linux-source-6.12/tools/perf/{part}" for part in PARTS)],
                           check=True)
            os.rename(partial, folder)
    return folder
