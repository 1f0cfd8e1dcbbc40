"""Folders that stand in for /sys, and tally run on them."""
import pathlib

import support

HERE = pathlib.Path(__file__).parent
DEVICES = "bus/event_source/devices"
SOFTWARE = 1  # PERF_TYPE_SOFTWARE: a PMU given this type opens for real on any machine


class Sysfs:
    def __init__(self, root, machine=None):
        """A copy of one of the machines in this folder, or else this machine's CPUs alone."""
        self.root = root
        self.env = {"SYSFS_PATH": str(root)}
        if machine:
            assert support.run(HERE / "unpack", HERE / f"{machine}.txt", root).status == 0
        else:
            online = "devices/system/cpu/online"
            self.write(online, pathlib.Path("/sys", online).read_text())

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
        return path

    def pmu(self, name, number, files):
        """Adds a PMU with an 8-bit term `event`, and further files by their relative paths."""
        for file, content in {"type": number, "format/event": "config:0-7", **files}.items():
            self.write(f"{DEVICES}/{name}/{file}", content)

    def tally(self, *argv, env=None, **options):
        return support.tally(*argv, env={**self.env, **(env or {})}, **options)

    def stat(self, *argv, **options):
        return self.tally("stat", "--format", "json", *argv, **options)

    def explain(self, *argv, **options):
        return document(self.tally("explain", "--format", "json", *argv, "true", **options))

    def opens(self, event, *argv, **options):
        """What one event opens."""
        events = self.explain(*argv, "-e", event, **options)["events"]
        (asked,) = [entry for entry in events if not entry.get("added")]
        return asked["opens"]

    def refusal(self, event, **options):
        result = self.tally("explain", "-e", event, "true", **options)
        assert (result.status, result.out) == (125, "")
        return result.err


def document(result):
    """The JSON that list, explain or doctor printed."""
    assert (result.status, result.err) == (0, "")
    return support.strict_json(result.out)
