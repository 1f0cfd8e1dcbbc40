"""`tally why --format trace`, and the size of its page, on recordings with exact figures."""
import collections

import pytest

import drawn
import timelines
from support import strict_json, tally


class Trace:
    def __init__(self, text):
        document = strict_json(text)
        self.notes = document["otherData"]["notes"]
        self.events = document["traceEvents"]
        self.processes, self.threads = self.names("process_name"), self.names("thread_name")
        [self.path] = [tid for tid, name in self.threads.items() if name == "Critical path"]

    def names(self, what):
        return {event["tid"]: event["args"]["name"] for event in self.events
                if event["ph"] == "M" and event["name"] == what}

    def spans(self, tid):
        return [event for event in self.events if event["ph"] == "X" and event["tid"] == tid]

    def outline(self, tid):
        return [(span["name"], span["cat"], span["dur"] / 1000) for span in self.spans(tid)]

    def check_shape(self):
        """A track's spans abut, and each end of an arrow lies in one."""
        lives = {}
        for tid in self.threads:
            times = [(round(span["ts"] * 1000), round(span["dur"] * 1000))
                     for span in self.spans(tid)]
            assert all(a + length == b for (a, length), (b, _) in zip(times, times[1:]))
            lives[tid] = range(times[0][0], sum(times[-1])) if times else ()
        arrows = collections.defaultdict(list)
        for event in self.events:
            if event["ph"] in "sf":
                assert round(event["ts"] * 1000) in lives[event["tid"]]
                arrows[event["id"]].append(event)
        assert all((a["ph"], b["ph"], b["bp"]) == ("s", "f", "e") and a["ts"] <= b["ts"]
                   for a, b in arrows.values())
        return [(a["name"], a["tid"], b["tid"], b["ts"] / 1000) for a, b in arrows.values()]


def why(data, kind):
    result = tally("why", "--input", data, "--format", kind)
    assert result.status == 0, result.err
    return result


def trace_of(recording, scratch):
    return Trace(why(recording.save(scratch / "a.data"), "trace").out)


def test_threads_and_the_path_are_tracks_of_named_states(scratch):
    trace = trace_of(timelines.every_state(), scratch)
    assert trace.processes == {100: "/bin/app --fast", trace.path: "Critical path"}
    assert trace.threads == {100: "app", 101: "helper", trace.path: "Critical path"}
    ending = [("runnable in bump", "runnable", 100), ("blocked in nap", "blocked", 200),
              ("unknown", "unknown", 100)]
    assert trace.outline(100) == [
        ("prepare", "running", 200), ("blocked in bump", "blocked", 400), *ending]
    assert trace.outline(trace.path) == [
        ("prepare", "running", 200), ("flush", "running", 400), *ending]
    assert trace.spans(trace.path)[1]["args"] == {"thread": "helper 101", "stack": "flush < serve"}


def test_a_wait_has_its_stack_its_waker_and_an_arrow(scratch):
    trace = trace_of(timelines.every_state(), scratch)
    assert trace.spans(100)[1]["args"] == {
        "stack": "__pthread_mutex_lock < bump < main", "kind": "lock", "object": "table_lock",
        "waker": "Woken by helper 101"}
    assert "interrupt" in trace.spans(100)[3]["args"]["waker"]
    assert trace.check_shape() == [("start", 100, 101, 200), ("wake-up", 101, 100, 600)]


def test_names_stay_text(scratch):
    trace = trace_of(timelines.hostile(), scratch)
    assert [span["name"] for span in trace.spans(101)] == list(drawn.HOSTILE.values())
    assert trace.processes[100] == " ".join(drawn.HOSTILE.values())
    assert trace.threads[101] == "<i>\\xff</script>"
    assert trace.spans(100)[0]["args"]["object"] == "</pre>\\x1b\""


def test_many_switches_are_merged_with_exact_sums_and_a_note(scratch):
    turns = 100000
    data = timelines.rally(turns).save(scratch / "a.data")
    result = why(data, "trace")
    trace = Trace(result.out)
    trace.check_shape()
    assert len(trace.events) < turns and "merged" in result.err and "merged" in trace.notes[-1]
    for tid, share in (100, 3000), (101, 1000), (trace.path, 4000):
        assert sum(span["args"].get("running_ns", span["dur"] * 1000 * (span["cat"] == "running"))
                   for span in trace.spans(tid)) == pytest.approx(turns * share, abs=1)
    page = why(data, "html").out
    assert len(page) < 6e6 and "merged with their neighbours" in page


def test_a_real_pipeline_has_a_process_for_each_command(scratch):
    result = tally("why", "--format", "trace", "-o", scratch / "t.json", "sh", "-c",
                   "sleep 0.3 | cat")
    assert result.status == 0, result.err
    trace = Trace((scratch / "t.json").read_text())
    trace.check_shape()
    assert {name.split()[0] for name in trace.processes.values()} >= {"sh", "sleep", "cat"}
    assert sum(span["dur"] for span in trace.spans(trace.path)) >= 300000
