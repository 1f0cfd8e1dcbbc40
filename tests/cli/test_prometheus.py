"""`serve` under a real Prometheus, and the files that ship for fleets."""
import json
import re
import urllib.parse
import urllib.request

import pytest
import yaml

from exporters import Parked
from support import GETPPID, ROOT, TALLY, needs_root, run, wait_until

PACKAGING = ROOT / "packaging"
RULES = PACKAGING / "prometheus/rules.yml"


def start_prometheus(background, scratch, exporters):
    targets = ["{}:{}".format(*exporter.address) for exporter in exporters]
    (scratch / "config.yml").write_text(json.dumps({
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "tally", "scrape_interval": "1s",
                            "static_configs": [{"targets": targets}]}]}))
    log = scratch / "log"
    with log.open("w") as file:
        background("prometheus", "--config.file", scratch / "config.yml", "--storage.tsdb.path",
                   scratch / "data", "--web.listen-address", "127.0.0.1:0", stderr=file)
    listening = re.compile(r'"Listening on" address=(\S+)\n')
    wait_until(lambda: "Server is ready" in log.read_text() and listening.search(log.read_text()),
               "Prometheus is ready", 60)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = f"http://{listening.search(log.read_text())[1]}/api/v1/query?query="

    def query(text):
        with opener.open(url + urllib.parse.quote(text), timeout=30) as reply:
            return [float(row["value"][1]) for row in json.load(reply)["data"]["result"]]

    return query


@needs_root
@pytest.mark.slow
def test_promql_gives_the_known_count_of_two_exporters(serve, background, scratch, cgroups):
    parked = Parked(background, 4, 250)
    cgroups.make('a"b')
    query = start_prometheus(background, scratch, [
        serve("-e", GETPPID, "-p", parked.pid), serve("-e", GETPPID, "-G", f"{cgroups.name}/*")])
    total = f'sum(tally_events_total{{event="{GETPPID}"}})'
    wait_until(lambda: query("sum(up)") == [2], "both are scraped", 60)
    assert query(total) == [0]
    parked.finish()
    cgroups.call('a"b', 234)
    wait_until(lambda: query(total) == [1234], "the count has arrived")
    assert query(f"tally_events_total{{cgroup='{cgroups.name}/a\"b'}}") == [234]


def test_promtool_passes_the_rules():
    for argv in (("check", "rules", RULES), ("test", "rules", RULES.with_name("rules-test.yml"))):
        result = run("promtool", *argv)
        assert result.status == 0, result.out + result.err


@pytest.mark.slow
def test_systemd_accepts_the_unit(scratch):
    text = (PACKAGING / "systemd/tally.service.in").read_text()
    unit = scratch / "under-test.service"  # its real name would load an installed unit's drop-ins
    unit.write_text(text.replace("@BINDIR@/tally", TALLY))
    result = run("systemd-analyze", "verify", "--man=no", unit)
    assert result.status == 0 and unit.name not in result.err, result.err


def test_the_daemonsets_arguments_find_containers(serve, cgroups):
    document = yaml.safe_load((PACKAGING / "kubernetes/daemonset.yaml").read_text())
    (container,) = document["spec"]["template"]["spec"]["containers"]
    options = dict(word.split("=") for word in container["args"])
    names = ["kubepods.slice/kubepods-burstable.slice/pod1.slice/cri-containerd-1.scope",
             "kubepods/besteffort/pod2/c2", "kubepods/pod3/c3"]
    cgroups.make(*names)
    globs = [f"{cgroups.name}/{glob}" for glob in options["--cgroup"].split(",")]
    page = serve("-e", options["--event"], "-G", ",".join(globs)).scrape()
    assert set(page.by("cgroup", event="cpu-clock")) == {
        cgroups.name, *(f"{cgroups.name}/{name}" for name in names)}
