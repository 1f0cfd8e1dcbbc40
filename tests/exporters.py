"""For the tests of `serve`: exporters on loopback, their pages, and cgroups of the test's own."""
import collections
import http.client
import os
import pathlib
import re
import socket
import subprocess
import tempfile

from support import TALLY, WORKLOAD, run, wait_until

LABEL = r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"'


class Page:
    """Parses strictly: every sample has a type, and none comes twice."""

    def __init__(self, text):
        assert text.endswith("\n")
        self.text = text
        self.samples = []
        types = dict(re.findall(r"^# TYPE (\w+) (\w+)$", text, re.M))
        for line in text.splitlines():
            if not line.startswith("#"):
                match = re.fullmatch(rf"(\w+)(?:{{((?:{LABEL},?)+)}})? (\S+)", line)
                assert match and match[1] in types, line
                labels = {name: re.sub(r"\\(.)", r"\1", value)
                          for name, value in re.findall(LABEL, match[2] or "")}
                self.samples.append((match[1], labels, float(match[5])))
        assert len({(name, *labels.items()) for name, labels, _ in self.samples}) == len(
            self.samples)

    def find(self, name, **wanted):
        return [(labels, value) for family, labels, value in self.samples
                if family == name and wanted.items() <= labels.items()]

    def value(self, name="tally_events_total", **wanted):
        ((_, value),) = self.find(name, **wanted)
        return value

    def by(self, label, name="tally_events_total", **wanted):
        return {labels.get(label): value for labels, value in self.find(name, **wanted)}


class Profile:
    """A profile as `go tool pprof -raw` shows it. The source is a file or a URL."""

    def __init__(self, source):
        with tempfile.TemporaryDirectory() as home:
            result = run("go", "tool", "pprof", "-raw", source, env={"HOME": home})
        assert result.status == 0, result.err
        self.head, samples, locations = re.split(r"^(?:Samples:|Locations)\n", result.out,
                                                 flags=re.M)
        self.comments = "\n".join(re.findall(r"^Comment: (.*)", self.head, re.M))
        self.types = samples.splitlines()[0].split()
        names = dict(re.findall(r"^ *(\d+): 0x\w+ (?:M=\d+ )?(\S+)", locations, re.M))
        self.samples = [
            (int(count), int(ns), [names[at] for at in reversed(stack.split())],
             dict(re.findall(r"(\w+):\[(.*?)\](?= |$)", labels)))
            for count, ns, stack, labels in re.findall(r"^ *(\d+) +(\d+): (.*)\n(.*)", samples,
                                                       re.M)]

    def count(self, *frames):
        """The samples whose stacks have these functions in a row."""
        return sum(count for count, _, stack, _ in self.samples
                   if " ".join(("", *frames, "")) in " ".join(("", *stack, "")) or not frames)

    def by(self, *keys):
        counts = collections.Counter()
        for count, _, _, labels in self.samples:
            counts[tuple(labels.get(key) for key in keys)] += count
        return counts


class Exporter:
    def __init__(self, *argv, listen="127.0.0.1:0", env=None, prefix=(), **options):
        self.log = tempfile.NamedTemporaryFile()
        words = [*map(str, prefix), TALLY, "serve", *(["--listen", listen] if listen else []),
                 *map(str, argv)]
        self.process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stderr=self.log,
                                        env={**os.environ, **(env or {})}, **options)
        self.pid = self.process.pid

    def await_start(self):
        wait_until(lambda: re.search("tally: (serving|writing) .*\n", self.err)
                   or self.process.poll() is not None, "the exporter has started")
        assert self.process.poll() is None, self.err
        found = re.search(r"http://\[?(.*?)\]?:(\d+)/", self.err)
        self.address = found and (found[1], int(found[2]))

    @property
    def err(self):
        return pathlib.Path(self.log.name).read_text()

    def connect(self):
        return socket.create_connection(self.address, timeout=30)

    def scrape(self):
        connection = http.client.HTTPConnection(*self.address, timeout=30)
        connection.request("GET", "/metrics")
        reply = connection.getresponse()
        assert reply.status == 200 and "version=0.0.4" in reply.headers["Content-Type"]
        page = Page(reply.read().decode())
        connection.close()
        return page

    def descriptors(self, kind="perf_event"):
        count = 0
        for link in pathlib.Path(f"/proc/{self.pid}/fd").iterdir():
            try:
                count += kind in os.readlink(link)
            except FileNotFoundError:
                pass
        return count

    def stop(self):
        self.process.terminate()
        try:
            assert self.process.wait(60) == 0, self.err
        finally:
            self.process.kill()


class Parked:
    """A process that makes its calls when it is told to."""

    def __init__(self, background, threads, calls):
        self.process = background(WORKLOAD, "parked", threads, calls, stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE)
        self.process.stdout.readline()
        self.pid = self.process.pid

    def finish(self):
        self.process.communicate(b"x", timeout=60)


def hierarchy():
    mounts = [line.split() for line in pathlib.Path("/proc/self/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3].split(",")]
    return next(iter(roots + [m[1] for m in mounts if m[2] == "cgroup2"]), None)


class Cgroups:
    """A cgroup to make others in."""

    def __init__(self):
        self.path = pathlib.Path(tempfile.mkdtemp(prefix="tally-test-", dir=hierarchy()))
        self.name = self.path.name

    def make(self, *names):
        for name in names:
            (self.path / name).mkdir(parents=True)

    def remove(self, *names):
        for name in names:
            (self.path / name).rmdir()

    def call(self, name, calls):
        """The shell makes its own call before it joins the cgroup."""
        assert run("sh", "-c", 'echo 0 >"$0"/cgroup.procs && exec "$@"', self.path / name,
                   WORKLOAD, "calls", calls).status == 0

    def clear(self):
        for folder, _, _ in os.walk(self.path, topdown=False):
            os.rmdir(folder)


def check_with_promtool(text):
    result = run("promtool", "check", "metrics", input=text.encode())
    assert (result.status, result.out + result.err) == (0, "")
