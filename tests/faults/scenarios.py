"""Each command in its main modes, and how to tell that what it gave is true."""
import dataclasses
import functools
import http.client
import re
import subprocess
import tempfile
import typing

from injection import EARLIER, injected
from profiles import parse_folded
from support import TALLY, WORKLOAD, strict_json, tally

PAGES = 200
TOUCH = (WORKLOAD, "faults", PAGES)
SAMPLED = ("-e", "page-faults:u", "-c", 1, "-m", 64, "--call-graph", "dwarf,512")
# Words with which a result says that it lacks something.
ADMISSION = re.compile("missing|cannot|not.permitted|not.supported|no name|left out|"
                       "not listed|unreadable")


def is_pages(count, runs=1):
    """Starting a program takes some faults more."""
    return runs * PAGES <= count <= runs * (PAGES + 150)


def admits(run, clean):
    def count(one):
        texts = [one.out, one.err, *(data.decode("latin-1") for data in one.files.values() if data)]
        return len(ADMISSION.findall("\n".join(texts)))

    return count(run) > count(clean)


def same(run, clean):
    return (run.out, run.files) == (clean.out, clean.files) or admits(run, clean)


def output(run):
    return run.files["out"].decode()


def counted(run, clean):
    rows = [row for row in strict_json(output(run))["counters"] if "page-faults" in row["event"]]
    return rows and (all(row["value"] is None and row["reason"] for row in rows)
                     or is_pages(sum(row["value"] for row in rows)))


def counted_in_text(run, clean):
    found = re.search(r"([\d,.]+) +page-faults", run.err)
    return is_pages(float(found[1].replace(",", ""))) if found else admits(run, clean)


def counted_in_intervals(run, clean):
    values = [line.split(",")[1] for line in output(run).splitlines()]
    return is_pages(sum(int(value) for value in values if value.isdigit())) or admits(run, clean)


def region_counted(run, clean):
    regions = strict_json(output(run)).get("regions")
    return regions[0]["counters"][0]["value"] == PAGES if regions else "left out" in output(
        run) or "no region" in output(run)


def sampled(data):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        report = tally("report", "--format", "folded", "-i", file.name)
    assert report.status == 0 and "warning" not in report.err, report.err
    stacks = parse_folded(report.out)
    return sum(weight for stack, weight in stacks.items() if "main" in stack) >= PAGES and is_pages(
        sum(stacks.values()))


def recorded(run, clean):
    kept = re.search(r"the recording is in (\S+)", run.err)
    data = run.files[kept[1] if kept else "perf.data"] if run.files else run.out.encode("latin-1")
    return sampled(data) or re.search(r"\d cut|lost", run.err)


def watched(run, clean):
    return re.search(r"run_faults|main", run.out) or admits(run, clean)


def compared(run, clean):
    rows = [row for row in strict_json(output(run))["comparisons"] if "page-faults" in row["event"]]
    return 0.9 < rows[0]["ratio"] < 1.1 if rows and rows[0]["ratio"] else admits(run, clean)


def listed(run, clean):
    """An event that was refused has a line with the reason."""
    def verdicts(one):
        return dict(re.findall(r"^(\S+) +task .*?(yes|no|user only|from rusage)  ", one.out, re.M))

    changed = [event for event, verdict in verdicts(clean).items()
               if verdicts(run).get(event) != verdict]
    return same(run, clean) or (changed and all(f"\n{event}: " in run.out for event in changed))


def diagnosed(run, clean):
    def statuses(one):
        return [check["status"] for check in strict_json(one.out)["checks"]]

    return len(statuses(run)) == len(statuses(clean)) or admits(run, clean)


def scrape_once(process, work):
    """What the server answers takes the place of its stdout."""
    said = page = b""
    while not re.search(b"tally: (serving|writing) .*\n", said) and (
            more := process.stderr.read(4096)):
        said += more
    port = re.search(rb"127.0.0.1:(\d+)/metrics\n", said)
    for _ in range(2 if port else 0):
        connection = http.client.HTTPConnection("127.0.0.1", int(port[1]), timeout=1)
        try:
            connection.request("GET", "/metrics")
            reply = connection.getresponse()
            page = reply.read() if reply.status == 200 else page
        except (OSError, http.client.HTTPException):
            pass  # a scraper sees that, and tries again
        connection.close()
    process.terminate()
    return page, said


def served(run, clean):
    page = output(run) if run.files else run.out
    return not page or re.search(r'^tally_events_total{event="page-faults.*} 0$', page, re.M) or (
        "tally_event_absent{" in page)


@dataclasses.dataclass
class Scenario:
    argv: tuple
    is_true: typing.Callable = same
    files: tuple = ()
    stdin: object = None  # a path, which is piped in
    meanwhile: typing.Callable = None
    # A scenario whose faults stand for those that the two share, in the quick sweep.
    like: str = None
    stride: int = 1  # the quick sweep takes one fault in this many, where a run is slow

    def attempt(self, options):
        run = functools.partial(injected, options, self.argv, self.files, self.meanwhile)
        if not self.stdin:
            return run()
        with subprocess.Popen(["cat", self.stdin], stdout=subprocess.PIPE) as feeder:
            return run(stdin=feeder.stdout)

    def keeps_earlier(self, run, clean):
        """After a failure, each file is as it was, or else whole and true."""
        def is_sound(name):
            data = run.files.get(name)
            if EARLIER in (data, run.files.get(f"{name}.old")) or data == clean.files[name]:
                return True
            # The runs that were made before a failure are worth a document.
            return strict_json(data) if self.is_true is compared else (
                self.is_true is not same and self.is_true(run, clean))

        return all(map(is_sound, self.files))


def command(*argv, **fields):
    return Scenario((TALLY, *argv), **fields)


def scenarios(inputs):
    """`inputs` has a recording by tally and one by perf, two results of stat, and a process."""
    stat = functools.partial(command, "stat", "-o", "out", files=("out",))
    document = functools.partial(stat, "--format", "json", "-e", "page-faults,task-clock",
                                 is_true=counted, like="stat")
    report = functools.partial(command, "report", "-i", inputs.data, like="report")
    serve = functools.partial(command, "serve", "-e", "page-faults", "-p", inputs.sleeper,
                              is_true=served, meanwhile=scrape_once)
    return {
        "stat": command("stat", *TOUCH, is_true=counted_in_text),
        "stat -o": document(*TOUCH),
        "stat -r": document("-r", 2, "--pre", ":", *TOUCH),
        "stat -I": stat("-x,", "-I", 10, "-e", "page-faults", *TOUCH, is_true=counted_in_intervals,
                        like="stat -o"),
        "stat --per-thread": document("--per-thread", *TOUCH, like="stat -o"),
        "stat --no-inherit": document("--no-inherit", *TOUCH, like="stat --per-thread"),
        "stat -p": document("-p", inputs.sleeper, *TOUCH, like="stat -o", is_true=lambda run, _: (
            strict_json(output(run))["counters"][0]["value"] in (0, None))),
        "stat --metric": document("--metric", "twice=2*faults", *TOUCH, like="stat -o"),
        "stat --regions": document("--regions", inputs.steps, "begin=a", f"touch={PAGES}", "end=a",
                                   is_true=region_counted, like="stat -o"),
        "record": command("record", *SAMPLED, *TOUCH, is_true=recorded, files=("perf.data",)),
        "record -z -o -": command("record", "-z", "-o", "-", *SAMPLED, *TOUCH, is_true=recorded,
                                  like="record"),
        "top": command("top", "--stdio", *SAMPLED, *TOUCH, is_true=watched, like="record"),
        "report": report("--stdio", like=None),
        **{f"report {name}": report("--format", name)
           for name in ("json", "folded", "svg", "html", "pprof", "firefox")},
        "report -o": report("--format", "folded", "-o", "out", files=("out",),
                            like="report folded"),
        "report -i -": command("report", "--stdio", "-i", "-", stdin=inputs.data, like="report"),
        "report of perf's": command("report", "--stdio", "-i", inputs.perfs, like="report"),
        "script": command("script", "-i", inputs.data, like="report"),
        "annotate": command("annotate", "-i", inputs.data, "outer", like="report"),
        "diff": command("diff", inputs.data, inputs.data, like="report"),
        "compare": command("compare", "-r", 2, "-w", 0, "-e", "page-faults", "--format", "json",
                           "-o", "out", "--save", "saved", *[" ".join(map(str, TOUCH))] * 2,
                           is_true=compared, files=("out", "saved")),
        "serve": serve("--listen", "127.0.0.1:0"),
        "serve --textfile": serve("--textfile", "out", files=("out",), like="serve"),
        "merge": command("merge", "-o", "out", *inputs.results, files=("out",)),
        "list": command("list", "sw", is_true=listed, stride=3),
        "explain": command("explain", "-e", "page-faults,{cs,task-clock}", "true"),
        "doctor": command("doctor", "--format", "json", is_true=diagnosed, stride=8),
    }
