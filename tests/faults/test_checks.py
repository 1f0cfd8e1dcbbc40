"""The sweep's checks reject wrong results, even those that come with an excuse."""
import dataclasses
import json
import re
import unittest.mock

import pytest

from injection import EARLIER
from scenarios import PAGES, scenarios

pytestmark = pytest.mark.unsanitized
KNOWN = scenarios(unittest.mock.MagicMock())
EXCUSE = "tally: note: cannot do it, 1 lost, 1 cut: Operation not permitted\n"
TOUCHING = [name for name, scenario in KNOWN.items() if name != "stat -p"
            and any(str(word).endswith(str(PAGES)) for word in scenario.argv
                    if isinstance(word, (str, int)))]


def assert_rejected(scenario, run, clean):
    assert scenario.accepts(clean, clean)
    excused = dataclasses.replace(run, err=run.err + EXCUSE)
    assert not scenario.accepts(excused, clean, "EPERM")


@pytest.mark.parametrize("name", KNOWN)
@pytest.mark.parametrize("kept", [0, 0.1], ids=["empty", "truncated"])
def test_output_that_stops_early(inputs, name, kept):
    def start(data):
        return data and data[:int(kept * len(data))]  # a folder has none

    scenario = scenarios(inputs)[name]
    clean = scenario.attempt([])
    run = dataclasses.replace(clean, out=start(clean.out), err=start(clean.err),
                              files={path: start(data) for path, data in clean.files.items()})
    assert_rejected(scenario, run, clean)
    assert not scenario.files or not scenario.keeps_earlier(run, clean, "EPERM")


@pytest.mark.parametrize("name", TOUCHING)
@pytest.mark.parametrize("pages", [PAGES // 2, PAGES * 2])
def test_a_wrong_count(inputs, name, pages):
    scenario = scenarios(inputs)[name]
    argv = [re.sub(rf"(^|[ =]){PAGES}$", rf"\g<1>{pages}", str(word)) for word in scenario.argv]
    run = dataclasses.replace(scenario, argv=argv).attempt([])
    assert run.status == 0
    assert_rejected(scenario, run, scenario.attempt([]))


def test_a_refusal_may_give_a_partial_result_but_a_shortage_may_not(inputs):
    scenario = scenarios(inputs)["stat -o"]
    clean = scenario.attempt([])
    doc = json.loads(clean.files["out"])
    doc["counters"][0].update(value=None, state="not-permitted", reason="Operation not permitted")
    doc["notes"] = ["page-faults: Operation not permitted"]
    run = dataclasses.replace(clean, files={"out": json.dumps(doc).encode()})
    assert [error for error in ("EPERM", "ENOMEM", "EMFILE", "NULL", "EINTR", "short")
            if scenario.accepts(run, clean, error)] == ["EPERM"]
    assert scenario.keeps_earlier(dataclasses.replace(run, files={"out": EARLIER}), clean, "ENOMEM")
    assert not scenario.keeps_earlier(run, clean, "ENOMEM")


def test_a_doctor_that_passes_everything(inputs):
    scenario = scenarios(inputs)["doctor"]
    clean = scenario.attempt([])
    out = re.sub(r'"status": "\w+"', '"status": "ok"', clean.out)
    assert_rejected(scenario, dataclasses.replace(clean, out=out), clean)
