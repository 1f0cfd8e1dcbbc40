"""Faults in the paths of counting that read vendors' tables, sysfs, topology and recordings."""
import json

import pytest

import test_sweep
from injection import FULL, allocation_faults, call_faults, malloc_options
from scenarios import command
from support import ROOT

pytestmark = [] if FULL else pytest.mark.unsanitized
SHORTAGES = ("ENOMEM", "EMFILE", "NULL")
TABLE = {
    "mapfile.csv": ".*,v1,model,core\n",
    "standard.json": json.dumps([{"MetricName": "each", "MetricExpr": "page-faults / #num_cores"}]),
    "model/metrics.json": json.dumps([{"ArchStdEvent": "each", "MetricGroup": "mine",
                                       "MetricThreshold": "each > #num_cpus"}]),
    "soc/sys/metrics.json": json.dumps([{"MetricName": "half", "MetricExpr": "cs / 2",
                                         "MetricGroup": "mine"}]),
}
# Each prints the same every time, so any other output with status 0 is wrong.
COMMANDS = {
    "explain a table": ("explain", "--events-dir", "{tables}", "-M", "mine", "true"),
    "explain as JSON": ("explain", "--format", "json", "--no-multiplex", "-e", "r43003c,cs", "ls"),
    "list a table": ("list", "--events-dir", "{tables}", "mine"),
    "stat report": ("stat", "report", "-i", str(ROOT / "tests/formats/counts-1.data"), "--summary",
                    "--per-socket", "-o", "/dev/stdout"),
}


@pytest.mark.parametrize("listing, word, faults_of", [
    (lambda: ["-l"], "call", call_faults), (malloc_options, "site", allocation_faults)],
    ids=["calls", "allocations"])
@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.slow
def test_a_shortage_never_passes_for_an_absence(tmp_path, monkeypatch, name, listing, word,
                                                faults_of):
    for path, text in TABLE.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    scenario = command(*(part.format(tables=tmp_path) for part in COMMANDS[name]))
    monkeypatch.setattr(test_sweep, "scenarios", lambda inputs: {name: scenario})
    test_sweep.sweep(None, name, listing(), word, lambda seen: [
        fault for fault in faults_of(seen) if fault.error in SHORTAGES])
