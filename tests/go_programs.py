"""Builds a Go workload with Debian's Go, or with the newest of conda-forge."""
from conda import CACHE, conda_program
from support import ROOT, run

SOURCE = ROOT / "tests/workloads/switching.go"


def newest_go():
    return conda_program("go", "go-nocgo")


def build_go(path, *flags, go="go", link="-s -w", cgo=False, arch="", source=SOURCE):
    sources = [source, *([SOURCE.with_name("switching_cgo.go")] if cgo else [])]
    env = {"GOCACHE": str(CACHE / "go-build"), "CGO_ENABLED": str(int(cgo)), "GOARCH": arch,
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
