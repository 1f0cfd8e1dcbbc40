"""Each command in its main modes, and the checks of its result.

A result is complete if it has all that a run without a fault has. It is partial if what it has is
right and it says what it lacks. Every check takes the run, and a clean run to compare it with.
test_checks.py shows that each one rejects a wrong result.
"""
import dataclasses
import functools
import http.client
import os
import re
import subprocess
import tempfile
import typing

from exporters import Page
from injection import EARLIER, injected
from support import TALLY, WORKLOAD, program, strict_json, tally
from timelines import check_sums, ms_on_path

PAGES = 200
TOUCH = (WORKLOAD, "faults", PAGES)
FAULTS = ("-e", "page-faults:u", "-c", 1)
SAMPLED = ("--sampler", "perf", *FAULTS, "-m", 64, "--call-graph", "dwarf,512")
PAUSED_MS = 400
# The injected errors, as tally quotes or explains them.
CAUSE = re.compile("Operation not permitted|No space left on device|Input/output error|"
                   "a security module")


def is_pages(count):
    """Starting a program takes some more faults."""
    return PAGES <= count <= PAGES + 150


def never(run, clean):
    return False


def same(run, clean):
    return (run.out, run.files) == (clean.out, clean.files)


def output(run):
    return run.files["out"].decode()


def stat_complete(run, clean, is_right=is_pages):
    def outline(one):
        doc = strict_json(output(one))
        return (doc.get("runs"), [(row["event"], row["state"]) for row in doc["counters"]],
                [(metric["name"], metric["value"] is None) for metric in doc["metrics"]])

    rows = strict_json(output(run))["counters"]
    return outline(run) == outline(clean) and is_right(
        sum(row["value"] for row in rows if row["event"].startswith("page-faults")))


def stat_partial(run, clean, is_right=is_pages):
    doc = strict_json(output(run))
    rows = [row for row in doc["counters"] if row["event"].startswith("page-faults")]
    return rows and CAUSE.search(" ".join(doc["notes"])) and (
        all(row["value"] is None and row["reason"] for row in rows)
        or is_right(sum(row["value"] for row in rows)))


def stat_stopped(run, clean):
    """The runs before a failure are reported, in a document that tells of the failure."""
    doc = strict_json(output(run))
    return doc["runs"] == 1 and is_pages(doc["counters"][0]["value"]) and any(
        f"tally exits with {run.status}" in note for note in doc["notes"])


def is_zero(count):
    return count == 0


def text_rows(run):
    """Each row's count, or what stands in for it, by event."""
    rows = re.findall(r"^ +([\d,.]+|<[a-z ]+>) +(?:msec )?([a-z][a-z:-]+)(?:  | *$)", run.err, re.M)
    return {event.removesuffix(":u"): count.replace(",", "") for count, event in rows}


def text_complete(run, clean):
    rows = text_rows(run)
    return list(rows) == list(text_rows(clean)) and is_pages(int(rows["page-faults"])) and (
        run.err.count("<not ") == clean.err.count("<not "))


def text_partial(run, clean):
    count = text_rows(run).get("page-faults", "")
    return CAUSE.search(run.err) and (
        is_pages(int(count)) if count.isdigit() else re.search("note: .*page-faults", run.err))


def interval_counts(run):
    return [line.split(",")[1] for line in output(run).splitlines()]


def intervals_complete(run, clean):
    counts = interval_counts(run)
    return all(map(str.isdigit, counts)) and is_pages(sum(map(int, counts)))


def intervals_partial(run, clean):
    counts = interval_counts(run)
    return counts and all(count.startswith("<not ") for count in counts) and CAUSE.search(run.err)


def region_counts(doc):
    return [region["counters"][0]["value"] for region in doc.get("regions", [])]


def regions_complete(run, clean):
    doc = strict_json(output(run))
    return region_counts(doc) == [PAGES] and doc["counters"][0]["value"] >= PAGES


def regions_partial(run, clean):
    doc = strict_json(output(run))
    notes = " ".join(doc["notes"])
    return CAUSE.search(notes) and (
        region_counts(doc) == [PAGES] or (not region_counts(doc) and "left out" in notes))


def samples_add_up(run, total, in_workload, lost):
    """Only a ring buffer that had to shrink may lose samples, and then they are counted."""
    if lost:
        return "rings of only" in run.err and is_pages(total + lost) and (
            PAGES - lost <= in_workload <= PAGES)
    return in_workload == PAGES and is_pages(total)


def recorded(run, clean):
    """The JSON report of the run's recording."""
    moved = re.search(r"the recording is in (\S+)", run.err)
    return report_of(run.files[moved[1] if moved else "perf.data"] if clean.files
                     else run.out.encode("latin-1"))


def report_of(recording):
    with tempfile.NamedTemporaryFile() as file:
        file.write(recording)
        file.flush()
        report = tally("report", "--format", "json", "-i", file.name)
    assert report.status == 0 and "warning" not in report.err, report.err
    return strict_json(report.out)


def record_complete(run, clean):
    doc = recorded(run, clean)
    functions = {row["name"]: row for row in doc["profiles"][0]["functions"]}
    touched = functions["run_faults"]["samples"]
    return functions["main"]["total"] >= touched and samples_add_up(
        run, doc["events"][0]["samples"], touched, doc["lost"])


def switched_complete(run, clean):
    docs = [report_of(recording) for recording in run.files.values()]
    touched = sum(row["samples"] for doc in docs for profile in doc["profiles"]
                  for row in profile["functions"] if row["name"] == "run_faults")
    return all(re.search(r"\.\d{16}$", name) for name in run.files) and samples_add_up(
        run, sum(doc["events"][0]["samples"] for doc in docs), touched,
        sum(doc["lost"] for doc in docs))


def alloc_complete(run, clean):
    doc = recorded(run, clean)
    live, = [{row["name"]: row["total"] for row in profile["functions"]}
             for profile in doc["profiles"] if profile["event"] == "live-bytes"]
    return (live["by_malloc"], live["by_realloc"], live["family"]) == (1000, 3000, 16697)


def alloc_partial(run, clean):
    return re.search("lost, since|names are missing", " ".join(recorded(run, clean)["notes"]))


def wall_complete(run, clean):
    doc = recorded(run, clean)
    names = {row["name"] for row in doc["profiles"][0]["functions"]}
    return {"waiter", "await_turn"} <= names or "without its stacks" in " ".join(doc["notes"])


def paused_complete(run, clean):
    """The injector slows the sampler, so the load decides the shares and which waits are seen."""
    doc = recorded(run, clean)
    names = {row["name"] for row in doc["profiles"][0]["functions"]}
    return {"main", "run_rest", "burn"} <= names and doc["sampler"] == "pause"


def paused_partial(run, clean):
    return re.search("has no sample|have no stack|names are missing",
                     " ".join(recorded(run, clean)["notes"]))


def why_complete(run, clean):
    doc = check_sums(strict_json(run.out))
    return ms_on_path(doc, comm="waiting") >= 10 or "all times are estimates" in run.out


def why_without_names(run, clean):
    return "names are missing for" in run.out + run.err


def trace_complete(run, clean):
    doc = strict_json(run.out)
    return [(row["name"], row["calls"]) for row in doc["syscalls"]] == [("getppid", 5)]


def latency_complete(run, clean):
    row, = strict_json(output(run))["functions"]
    return (row["name"], row["calls"], row["unfinished"]) == ("run_faults", 1, 0)


def top_complete(run, clean):
    table = run.out.strip().split("\n\n")[-1]
    total, lost, touched = (int(re.search(pattern, table, re.M)[1]) for pattern in (
        r"^# (\d+) samples", r"(\d+) lost", r" (\d+) workload +run_faults$"))
    callers_share = float(re.search(r"([\d.]+)% +\d+ workload +main$", table, re.M)[1])
    return samples_add_up(run, total, touched, lost) and callers_share >= 100 * touched / total - 1


def compared_faults(doc):
    return [event for command in doc["commands"] for event in command["events"]
            if event["event"].startswith("page-faults")]


def is_comparison(doc):
    ratio, = [row["ratio"] for row in doc["comparisons"] if row["event"].startswith("page-faults")]
    counts = [count for event in compared_faults(doc) for count in event["samples"]]
    return len(counts) == 4 and all(map(is_pages, counts)) and 0.9 < ratio < 1.1


def compare_complete(run, clean):
    return all(is_comparison(strict_json(run.files[name])) for name in ("out", "saved"))


def compare_partial(run, clean):
    events = compared_faults(strict_json(output(run)))
    return events and all(event["median"] is None and CAUSE.search(event["reason"])
                          for event in events)


def compare_stopped(run, clean):
    """One file may fail alone. Rounds before a failure are reported, but are not saved."""
    written = [name for name in ("out", "saved") if run.files[name] != EARLIER]
    doc, = (strict_json(run.files[name]) for name in written)
    if doc["ended_by"] != "failure":
        return is_comparison(doc)
    return written == ["out"] and all(
        is_pages(count) for event in compared_faults(doc) for count in event["samples"])


def list_partial(run, clean):
    """Every event is still listed, and a line gives the reason for what has changed."""
    def verdicts(one):
        return dict(re.findall(r"^(\S+) +task .*?(yes|no|user only|from rusage)  ", one.out, re.M))

    before, after = verdicts(clean), verdicts(run)
    changed = [event for event in before if after.get(event) != before[event]]
    reasons = "\n".join(line for line in run.out.splitlines() if line not in clean.out.splitlines()
                        and not re.match(r"\S+ +task ", line))
    return list(before) == list(after) and (
        CAUSE.search(reasons) if changed else "not listed: " in reasons or CAUSE.search(reasons))


def doctor_checks(run):
    """Other perf sessions come and go, so that check has no fixed answer."""
    return {check["name"]: check["name"] == "holders" or check
            for check in strict_json(run.out)["checks"]}


def doctor_complete(run, clean):
    return doctor_checks(run) == doctor_checks(clean)


def doctor_partial(run, clean):
    """A refusal never turns a check into a pass."""
    before, after = doctor_checks(clean), doctor_checks(run)
    return list(before) == list(after) and all(
        check["detail"] and (check["status"] != "ok" or before[name]["status"] == "ok")
        for name, check in after.items() if check != before[name])


def report_without_names(run, clean):
    def totals(one):
        return re.findall(r"^# (?:Samples|Event count).*", one.out, re.M)

    return totals(run) == totals(clean) != [] and "note: names are missing for" in run.out


def annotate_without_source(run, clean):
    def costs(one):
        return re.findall(r"^ *(?:[\d.]+% +)+\d+", one.out, re.M)

    return costs(run) == costs(clean) != [] and CAUSE.search(run.out)


def page_without_source(run, clean):
    def samples(one):
        return re.findall(r'"sampleCount": *\d+', one.out)

    return samples(run) == samples(clean) != [] and (
        CAUSE.search(run.out) or "source lines are missing for" in run.out)


def merge_of_one(run, clean):
    return "Merged: 1 rank" in output(run) and "page-faults" in output(run) and (
        CAUSE.search(run.err))


def scrape(process, work):
    """Scrapes twice, as a fault may cost one connection. The last page stands for stdout."""
    said = page = b""
    while not re.search(b"tally: (serving|writing) .*\n", said) and (
            more := process.stderr.read(4096)):
        said += more
    port = re.search(rb"127.0.0.1:(\d+)/metrics\n", said)
    for timeout in (1, 1, 20) if port else ():
        if page and timeout > 1:  # the long wait is only for a busy machine
            break
        connection = http.client.HTTPConnection("127.0.0.1", int(port[1]), timeout=timeout)
        try:
            connection.request("GET", "/metrics")
            reply = connection.getresponse()
            page = reply.read() if reply.status == 200 else page
        except (OSError, http.client.HTTPException):
            pass  # a scraper sees that, and tries again
        connection.close()
    process.terminate()
    return page, said


def page_of(run):
    return Page(output(run) if run.files else run.out)


def serve_complete(run, clean):
    def families(page):
        """The server's own memory is read from /proc for each page, and left out if that fails."""
        return {name for name, _, _ in page.samples} - {"tally_resident_memory_bytes"}

    page = page_of(run)
    return families(page) == families(page_of(clean)) and page.value() == 0


def serve_partial(run, clean):
    page = page_of(run)
    (labels, _), = page.find("tally_event_absent")
    return CAUSE.search(labels["reason"]) and not page.find("tally_events_total")


def holds(check, run, clean):
    """A result that the check cannot even parse is wrong."""
    try:
        return bool(check(run, clean))
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError):
        return False


@dataclasses.dataclass
class Scenario:
    argv: tuple
    complete: typing.Callable = same
    partial: typing.Callable = never
    # The errors that may give a partial result. Running out of memory or descriptors never may.
    tolerates: tuple = ("EPERM", "ENOSPC")
    stopped: typing.Callable = never  # what a failed run may write, besides a complete result
    files: tuple = ()
    dated_files: str = None  # a pattern for the names of results that differ from run to run
    stdin: object = None  # a path, which is piped in
    meanwhile: typing.Callable = None
    # The quick sweep leaves out the faults that this scenario shares with the one named here.
    like: str = None
    stride: int = 1  # the quick sweep takes one fault in this many, where a run is slow

    def attempt(self, options):
        run = functools.partial(injected, options, self.argv, self.files, self.meanwhile)
        if not self.stdin:
            return run()
        with subprocess.Popen(["cat", self.stdin], stdout=subprocess.PIPE) as feeder:
            return run(stdin=feeder.stdout)

    def accepts(self, run, clean, error=None):
        """Whether a run that got this injected error was right to exit with 0."""
        return holds(self.complete, run, clean) or (
            error in self.tolerates and holds(self.partial, run, clean))

    def keeps_earlier(self, run, clean, error):
        """After a failure, each file is as it was, or holds a result that would be accepted."""
        def is_kept(name):
            return EARLIER in (run.files.get(name), run.files.get(f"{name}.old"))

        return all(map(is_kept, self.files)) or (
            all(name in run.files for name in self.files)
            and (self.accepts(run, clean, error) or holds(self.stopped, run, clean)))


def command(*argv, **fields):
    return Scenario((TALLY, *argv), **fields)


def scenarios(inputs):
    """`inputs` has a recording by tally and one by perf, two results of stat, and a process."""
    stat = functools.partial(command, "stat", "-o", "out", files=("out",), like="stat -o")
    document = functools.partial(stat, "--format", "json", "-e", "page-faults,task-clock",
                                 complete=stat_complete, partial=stat_partial)
    report = functools.partial(command, "report", "-i", inputs.data, like="report")
    serve = functools.partial(command, "serve", "-e", "page-faults", "-p", inputs.sleeper,
                              complete=serve_complete, partial=serve_partial, meanwhile=scrape)
    survives_eio = ("EPERM", "ENOSPC", "EIO")
    return {
        "stat": command("stat", *TOUCH, complete=text_complete, partial=text_partial),
        "stat -o": document(*TOUCH, like="stat"),
        "stat -r": document("-r", 2, "--pre", ":", *TOUCH, like="stat", stopped=stat_stopped),
        "stat -I": stat("-x,", "-I", 10, "-e", "page-faults", *TOUCH, complete=intervals_complete,
                        partial=intervals_partial),
        "stat --per-thread": document("--per-thread", *TOUCH),
        "stat --no-inherit": document("--no-inherit", *TOUCH, like="stat --per-thread"),
        "stat -p": document("-p", inputs.sleeper, *TOUCH,
                            complete=functools.partial(stat_complete, is_right=is_zero),
                            partial=functools.partial(stat_partial, is_right=is_zero)),
        "stat --metric": document("--metric", "twice=2*faults", *TOUCH),
        "stat --regions": document("--regions", inputs.steps, "begin=a", f"touch={PAGES}", "end=a",
                                   complete=regions_complete, partial=regions_partial,
                                   tolerates=survives_eio),
        "record": command("record", *SAMPLED, *TOUCH, complete=record_complete,
                          files=("perf.data",)),
        "record -z -o -": command("record", "-z", "-o", "-", *SAMPLED, *TOUCH,
                                  complete=record_complete, like="record"),
        "record --switch-output": command("record", "--switch-output=16K", *SAMPLED, *TOUCH,
                                          complete=switched_complete, like="record",
                                          dated_files=r"perf\.data(\.\d{16})?"),
        "record bpf": command("record", "--sampler", "bpf", *FAULTS, "-m", 1024, *TOUCH,
                              complete=record_complete, files=("perf.data",), like="record"),
        "record --wall": command("record", "--wall", "-m", 256, program("tests/woken"), "semaphore",
                                 60, complete=wall_complete, partial=paused_partial,
                                 files=("perf.data",), like="record"),
        "record pause": command("record", "--sampler", "pause", "--wall", program("tests/paused"),
                                "rest", PAUSED_MS, complete=paused_complete, partial=paused_partial,
                                files=("perf.data",), like="record"),
        "record --alloc": command("record", "--alloc", "-c", 1, program("tests/allocating"),
                                  "family", complete=alloc_complete, partial=alloc_partial,
                                  files=("perf.data",), like="record"),
        "top": command("top", "--stdio", *SAMPLED, *TOUCH, complete=top_complete, like="record"),
        "report": report("--stdio", like=None),
        **{f"report {name}": report("--format", name)
           for name in ("json", "folded", "svg", "html", "pprof", "firefox")},
        "report -o": report("--format", "folded", "-o", "out", files=("out",),
                            like="report folded"),
        "report -i -": command("report", "--stdio", "-i", "-", stdin=inputs.data, like="report"),
        "report of perf's": command("report", "--stdio", "-i", inputs.perfs, like="report",
                                    partial=report_without_names),
        **{f"why --input {name}": command("why", "--input", inputs.waits, "--format", name,
                                          like="report", partial=why_without_names)
           for name in ("text", "json", "html", "trace")},
        "why": command("why", "-j", "-m", 256, program("tests/waiting"), "lock", 5,
                       complete=why_complete, like="record"),
        "trace": command("trace", "-s", "-j", "-m", 256, "-e", "getppid", program("tests/calling"),
                         "only", 5, complete=trace_complete, like="record", stride=3),
        **({"latency": command("latency", "-j", "-o", "out", "-m", 256, f"{WORKLOAD}:run_faults",
                               "--", WORKLOAD, "faults", 1, complete=latency_complete,
                               files=("out",), like="record", stride=16)}
           if os.geteuid() == 0 else {}),
        "script": command("script", "-i", inputs.data, like="report"),
        "annotate": command("annotate", "-i", inputs.data, "outer", like="report",
                            partial=annotate_without_source),
        "annotate --asm": command("annotate", "--asm", "-i", inputs.data, "outer", like="annotate",
                                  partial=annotate_without_source),
        "report --source": report("--format", "html", "--source", like="report html",
                                  partial=page_without_source),
        "diff html": command("diff", "--format", "html", inputs.data, inputs.data, like="report"),
        "diff": command("diff", inputs.data, inputs.data, like="report"),
        "diff shares": command("diff", *[inputs.data] * 3, like="report"),
        "report --hierarchy": command("report", "-H", "--header", "-i", inputs.data, like="report"),
        **{words: command(*words.split(), "-i", inputs.data, like="report")
           for words in ("report -D", "report --tasks", "evlist -v", "buildid-list -H")},
        "compare": command("compare", "-r", 2, "-w", 0, "-e", "page-faults", "--format", "json",
                           "-o", "out", "--save", "saved", *[" ".join(map(str, TOUCH))] * 2,
                           complete=compare_complete, partial=compare_partial,
                           stopped=compare_stopped, files=("out", "saved")),
        "serve": serve("--listen", "127.0.0.1:0"),
        "serve --textfile": serve("--textfile", "out", files=("out",), like="serve"),
        "merge": command("merge", "-o", "out", *inputs.results, files=("out",),
                         partial=merge_of_one, tolerates=survives_eio),
        "list": command("list", "sw", partial=list_partial),
        "explain": command("explain", "-e", "page-faults,{cs,task-clock}", "true"),
        "doctor": command("doctor", "--format", "json", complete=doctor_complete,
                          partial=doctor_partial, tolerates=survives_eio, stride=8),
    }
