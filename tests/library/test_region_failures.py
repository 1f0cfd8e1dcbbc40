"""Regions that cannot be counted or reported say why, and give a fix that works."""
import re
import resource

import pytest

from support import program, run, stat, strict_json

CROWD = program("tests/library/crowd")
STEPS = program("tests/library/steps")


@pytest.mark.parametrize("threads, limit", [pytest.param(1000, 1024, marks=pytest.mark.slow),
                                            (50, 10)])
def test_the_advised_limit_on_descriptors_is_enough(scratch, threads, limit):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 5000:
        pytest.skip("needs a hard limit of 5,000 descriptors")

    def report(soft):
        env = {"TALLY_OUTPUT": str(scratch / "r.json"), "TALLY_EVENTS": "faults,faults,task-clock"}
        run(CROWD, threads, env=env,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard)))
        return strict_json((scratch / "r.json").read_text())

    advised = int(re.search(r"'ulimit -n (\d+)'", " ".join(report(limit)["notes"]))[1])
    assert advised < 3 * threads + 100
    doc = report(advised)
    assert doc["regions"][0]["calls"] == threads and "missing" not in " ".join(doc["notes"])


def test_stat_says_why_a_process_could_not_write_its_report(scratch):
    script = 'trap "" XFSZ; ulimit -f 0; exec "$0" begin=a end=a 2>/dev/null'
    result = stat("--regions", "-e", "faults", "sh", "-c", script, STEPS,
                  env={"TMPDIR": str(scratch)})
    assert "could not write its report: File too large" in result.notes
    assert "no region was reported" not in result.notes and not list(scratch.iterdir())
