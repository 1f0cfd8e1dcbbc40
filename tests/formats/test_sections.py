"""Recordings with the kinds of section that came after the first release."""
import pathlib

from profiles import parse_folded
from support import strict_json, tally

HERE = pathlib.Path(__file__).parent


def test_a_recording_that_names_its_sampler():
    def report(form):
        return tally("report", "-i", HERE / "sampler-1.data", "--format", form).out

    assert strict_json(report("json"))["sampler"] == "bpf"
    assert [count for stack, count in parse_folded(report("folded")).items()
            if stack[-2:] == ("main", "outer")] == [80]


def test_a_recording_with_a_runtimes_functions():
    data = HERE / "runtime-1.data"
    result = tally("report", "-i", data, "--format", "folded")
    handle = ("python3", "<module> (hot.py)", "main", "handle")
    assert parse_folded(result.out) == {(*handle, "parse", "hot_a"): 350000000,
                                        (*handle, "render", "hot_b"): 150000000}
    assert "-X perf" not in result.err
    assert tally("script", "-i", data, "-F", "ip,sym,srcline").out.count("hot.py:5\n") == 14
