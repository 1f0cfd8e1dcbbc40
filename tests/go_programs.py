"""Builds tests/workloads/switching.go with Debian's Go, or with the newest of conda-forge."""
import os
import pathlib
import shutil

import pytest

from support import ROOT, run

CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache")) / "tally-go"
SOURCE = ROOT / "tests/workloads/switching.go"


def newest_go():
    go = CACHE / "newest/bin/go"
    if not go.exists() and not shutil.which("micromamba"):
        pytest.skip("needs micromamba, for conda-forge's Go")
    if not go.exists() and run("micromamba", "create", "-qy", "-p", CACHE / "newest", "-c",
                               "conda-forge", "go-nocgo", timeout=600).status:
        pytest.skip("micromamba could not install conda-forge's go-nocgo")
    return go


def build_go(path, *flags, go="go", link="-s -w", cgo=False, arch=""):
    sources = [SOURCE, *([SOURCE.with_name("switching_cgo.go")] if cgo else [])]
    env = {"GOCACHE": str(CACHE / "built"), "CGO_ENABLED": str(int(cgo)), "GOARCH": arch,
           "GOROOT": "", "GOTOOLCHAIN": "local", "GOFLAGS": "-buildvcs=false"}
    built = run(go, "build", f"-ldflags={link}", *flags, "-o", path, *sources, env=env, timeout=600)
    assert built.status == 0, built.err
    return path


def below_handle(stacks, *frames):
    """The shares of parse and render among whole stacks, of all that have those frames."""
    chosen = {stack: weight for stack, weight in stacks.items() if set(frames) <= set(stack)}
    return [100 * sum(weight for stack, weight in chosen.items() if "runtime.goexit" in stack[1]
                      and stack[3:5] == ("main.handle", caller)) / sum(chosen.values())
            for caller in ("main.parse", "main.render")]
