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
