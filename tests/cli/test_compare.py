"""tally compare, on commands whose differences are known by construction."""
import json
import os
import re
import resource
import signal
import subprocess

import pytest

from screens import Screen
from support import (GETPPID, ROOT, TALLY, WORKLOAD, needs_no_pmu, needs_root, strict_json, tally,
                     wait_until)

KEPT = ROOT / "tests/formats/compare-1.json"


def faults(pages):
    return f"{WORKLOAD} faults {pages}"


def calls(count):
    return f"{WORKLOAD} calls {count}"


def compare(*argv, status=0, **options):
    result = tally("compare", "--format", "json", *argv, **options)
    assert result.status == status, result.err
    return strict_json(result.out)


def entry(entries, event):
    """An ordinary user's events gain :u."""
    found, = [item for item in entries if item["event"] in (event, event + ":u")]
    return found


def median(doc, command, event):
    return entry(doc["commands"][command]["events"], event)["median"]


def refusal(*argv, status=125):
    result = tally("compare", *argv)
    assert (result.status, result.out) == (status, "")
    return result.err


def failing_from(run, folder, how="exit 7"):
    """A line of shell that works until its run of that number."""
    return f"echo >>{folder}/runs; [ $(wc -l <{folder}/runs) -lt {run} ] || {{ {how}; }}"


@pytest.mark.parametrize("runs, nobody", [(5, False), (10, True)])
def test_two_percent_of_page_faults_is_found(runs, nobody):
    doc = compare("-r", runs, faults(5000), faults(5100), faults(4900), nobody=nobody)
    more, fewer = [item for item in doc["comparisons"] if "page-faults" in item["event"]]
    assert (more["verdict"], fewer["verdict"]) == ("higher", "lower")
    assert 1 < more["ci_low"] <= more["ratio"] <= more["ci_high"] and 1.018 < more["ratio"] < 1.022
    assert (more["command"], doc["runs"], doc["ended_by"]) == (faults(5100), runs, "runs")


def test_wall_time_has_the_sleep_and_cpu_time_does_not():
    doc = compare("-r", 3, "sleep 0.1")
    assert median(doc, 0, "wall-time") >= 1e8 > 2 * median(doc, 0, "cpu-time") > 0


@needs_root
def test_a_count_that_never_varies_is_exact():
    doc = compare("-r", 6, "-e", GETPPID, "--prepare", calls(50), calls(1000), calls(1001))
    found = entry(doc["comparisons"], GETPPID)
    assert [found[key] for key in ("ci_low", "ci_high", "verdict")] == [1.001, 1.001, "higher"]
    assert entry(doc["commands"][0]["events"], GETPPID)["samples"] == [1000] * 6


@needs_root
def test_a_rise_from_nothing_trips_a_gate():
    doc = compare("-r", 6, "--fail-above", GETPPID + "=500%", calls(0), calls(9), calls(0),
                  status=1)
    rise, same = [item for item in doc["comparisons"] if item["event"] == GETPPID]
    assert (rise["ratio"], rise["verdict"]) == (None, "higher")
    assert (same["ratio"], same["verdict"]) == (1, "no-difference")


@needs_root
def test_a_probe_counts_in_every_run():
    doc = compare("-r", 2, "-w", 0, "-e", f"uprobe:{WORKLOAD}:probed_function",
                  f"{WORKLOAD} function 7 0")
    assert doc["commands"][0]["events"][3]["samples"] == [7, 7]


@needs_root
def test_what_a_run_leaves_behind_is_not_counted_in_the_next():
    doc = compare("-r", 3, "-e", GETPPID, "--shell", f"(sleep 0.02; {calls(1000)}) &", "sleep 0.1")
    assert entry(doc["commands"][1]["events"], GETPPID)["max"] < 1000


def test_metrics_are_compared_gated_and_saved(scratch):
    metric = ("--metric", "inverse=1e6/faults", "--metric", "broken=faults/(faults-faults)")
    doc = compare("-r", 5, *metric, "--fail-above", "inverse=1%", "--save", scratch / "base",
                  faults(5100), faults(5000), status=1)
    assert 1.018 < entry(doc["comparisons"], "inverse")["ratio"] < 1.022
    assert median(doc, 1, "inverse") == pytest.approx(1e6 / median(doc, 1, "faults"))
    assert "zero" in entry(doc["commands"][0]["events"], "broken")["reason"]
    doc = compare("-r", 5, *metric, "--baseline", scratch / "base", faults(5200))
    assert entry(doc["comparisons"], "inverse")["verdict"] == "lower"
    doc = compare("-r", 2, *metric, "--fail-above", "broken=1%", "true", "true", status=125)
    assert entry(doc["gates"], "broken")["state"] == "unmeasured"


@pytest.mark.unsanitized  # the sanitizer's own memory is the floor of every run's
def test_peak_memory_follows_the_command():
    doc = compare("-r", 3, faults(1000), faults(5000))
    more = median(doc, 1, "peak-memory") - median(doc, 0, "peak-memory")
    assert more == pytest.approx(4000 * resource.getpagesize(), rel=0.1)


@pytest.mark.unsanitized
def test_peak_memory_is_not_that_of_tally(scratch):
    """A large baseline makes tally itself large."""
    saved = json.loads(KEPT.read_text())
    saved["padding"] = [0.5] * 500_000
    (scratch / "large").write_text(json.dumps(saved))
    doc = compare("-r", 3, "--baseline", scratch / "large", faults(0))
    assert median(doc, 0, "peak-memory") < 2.5e6 and "upper bound" not in str(doc["notes"])


def test_runs_are_interleaved_balanced_and_prepared(scratch):
    log = scratch / "log"
    compare("-r", 8, "-w", 2, "--shell", "--prepare", f"printf x >>{log}",
            "--prepare", f"printf y >>{log}",
            f"printf a >>{log}", f"printf b >>{log}")
    rounds = re.findall("....", log.read_text())
    assert len(rounds) == 10 and sorted(rounds[2:]) == ["xayb"] * 4 + ["ybxa"] * 4


def test_it_stops_when_the_interval_is_tight_or_the_time_is_up():
    doc = compare("--budget", 100, "--fail-above", "page-faults=5%", faults(2000), faults(2000))
    assert (doc["ended_by"], doc["runs"]) == ("precision", 12)
    doc = compare("--budget", 0.2, "--precision", "0.000001%", "true", "true")
    assert doc["ended_by"] == "time" and doc["elapsed_ns"] >= 2e8


@pytest.mark.parametrize("words", [
    "a  b\tc", "'a b' \"c d\" e\\ f", "'' \"\" x''y", r"""'\' "\"\\\$\a" \|""", "a=b '*' c#d e~ $",
    "a \\\n b\n", "'é $HOME; `x`'"])
def test_words_are_split_as_the_shell_splits_them(words):
    line = f"printf '<%s>' {words}"
    expected = subprocess.run(["sh", "-c", line], capture_output=True, text=True).stdout
    assert tally("compare", "-r", 2, "-w", 0, "--show-output", line).err == expected * 2


@pytest.mark.parametrize("line", ["a | b", "a >b", "a; b", "a && b", "a $HOME", 'a "$(b)"', "a `b`",
                                  "a *.c", "a ~/b", "A=1 b", "a\nb"])
def test_shell_syntax_needs_the_shell(line):
    assert re.search("is shell syntax.*\n.*--shell", refusal("true", line))


@pytest.mark.parametrize("argv, words", [
    ((), "needs commands"), (("",), "is empty"), (("echo 'a",), "not closed"),
    (("-r", "1", "true"), "from 2 to 100000"), (("--budget", "0", "true"), "takes seconds"),
    (("--format", "xml", "true"), "markdown"), (("true",) * 65, "more than 64"),
    (("--prepare", "a", "--prepare", "b", "true"), "once for each"),
    (("-e", "cylces", "true"), "'cycles'"),
    (("--fail-above", "cs", "true", "true"), "EVENT=N%"),
    (("--fail-above", "cs=-1", "true", "true"), "EVENT=N%"),
    (("--fail-above", "cs=1%", "true"), "nothing to compare"),
    (("--fail-above", "cs,faults=1%", "true", "true"), "one event at a time"),
    (("--fail-above", "page-fault=1%", "true", "true"), "'page-faults'"),
    (("--save", "/no/such/file", "false"), "cannot write /no/such/file"),
    (("--baseline", "/no/such/file", "false"), "--save"),
    (("--prepare", "exit 3", "true"), "--prepare 'exit 3' failed with status 3")])
def test_bad_command_lines(argv, words):
    assert words in refusal(*argv)


def test_commands_that_cannot_run():
    assert "command not found" in refusal("true", "no-such-command", status=127)
    assert "Permission denied" in refusal("true", "/etc/passwd", status=126)
    assert "killed by signal 11" in refusal("sh -c 'kill -SEGV $$'", status=139)


def test_a_failing_run_stops_it_and_shows_its_stderr(scratch):
    line = failing_from(5, scratch, r"seq 100000 >&2; printf '\033[2Jbad\n' >&2; exit 7")
    result = tally("compare", "-r", 9, "--shell", "--format", "json", "echo noise >&2", line)
    assert result.status == 7 and "failed with status 7 in run 4" in result.err
    assert result.err.endswith("    100000\n    \\x1b[2Jbad\n") and len(result.err) < 1000
    assert [strict_json(result.out)[key] for key in ("runs", "ended_by")] == [3, "failure"]


def test_failures_can_be_measured():
    doc = compare("-r", 3, "--ignore-failure", "true", "false")
    assert [command["failures"] for command in doc["commands"]] == [0, 3]


def test_a_command_gets_the_signals_and_descriptors_that_tally_got():
    line = "sh -c 'grep -E ^Sig[BI] /proc/self/status; ls /proc/self/fd'"
    expected = subprocess.run(line, shell=True, capture_output=True, text=True).stdout
    assert tally("compare", "-r", 2, "-w", 0, "--show-output", line).err == expected * 2


def test_a_signal_reports_the_whole_rounds_and_saves_nothing(scratch, background):
    (scratch / "saved").write_text("earlier")
    line = failing_from(5, scratch, f"touch {scratch}/waiting; exec sleep 100")
    process = background(TALLY, "compare", "-r", 9, "--format", "json", "--save", scratch / "saved",
                         "--shell", "true", line, stdout=subprocess.PIPE)
    wait_until((scratch / "waiting").exists, "the fifth run waits")
    process.send_signal(signal.SIGTERM)
    doc = strict_json(process.communicate(timeout=30)[0])
    assert (process.returncode, doc["runs"], doc["ended_by"]) == (143, 3, "signal")
    assert doc["comparisons"] and (scratch / "saved").read_text() == "earlier"


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_a_report(scratch):
    screen = Screen(scratch, columns=120)
    try:
        screen.start(TALLY, "compare", "-r", 5000, "sleep 0.01", "true")
        screen.wait(r"\[[#.]+\] +\d+% round [1-9]\d+ of 5000")
        screen.press("C-c")
        screen.wait("wall-time", "until a signal came", without="of 5000")
    finally:
        screen.close()


@pytest.mark.parametrize("limit, status, state", [("1%", 1, "tripped"), ("3", 0, "passed")])
def test_a_gate(limit, status, state):
    doc = compare("-r", 8, "-e", "cs", "--fail-above", f"page-faults={limit}", faults(5000),
                  faults(5100), status=status)
    assert entry(doc["gates"], "page-faults")["state"] == state


def test_a_fall_trips_no_gate():
    compare("-r", 5, "--fail-above", "page-faults=0%", faults(2000), faults(1000))


@needs_no_pmu
def test_a_gate_on_what_cannot_be_counted_is_an_error():
    assert "cannot be counted" in refusal("--fail-above", "instructions=1%", "true", "true")
    assert "cannot be counted" in refusal("-M", "ipc", "--fail-above", "ipc=1%", "true", "true")
    doc = compare("-r", 2, "-e", "instructions", "true", "true")
    assert entry(doc["commands"][0]["events"], "instructions")["state"] == "not-supported"
    assert "instructions" not in str(doc["comparisons"])


def test_a_baseline_gates_and_a_regression_does_not_replace_it(scratch):
    path = scratch / "base.json"
    compare("-r", 6, "--save", path, faults(5000))
    before = path.read_text()
    gate = ("-r", 5, "--baseline", path, "--save", path, "--fail-above", "page-faults=1%")
    doc = compare(*gate, faults(5100), status=1)
    assert 1.018 < entry(doc["comparisons"], "page-faults")["ratio"] < 1.022
    assert path.read_text() == before and "another kind" not in str(doc["notes"])
    compare(*gate, faults(5000))
    assert json.loads(path.read_text())["runs"] == 5 and os.listdir(scratch) == ["base.json"]
    assert "has no counts of cs" in refusal("--baseline", path, "--fail-above", "cs=1%", "true")


def test_commands_meet_their_saved_counterparts(scratch):
    compare("-r", 2, "--save", scratch / "base", "true a", "true b")

    def against(*lines):
        doc = compare("-r", 2, "--baseline", scratch / "base", *lines)
        return [item["against"] for item in doc["comparisons"] if item["event"] == "wall-time"]

    assert against("true b", "true a") == ["true b", "true a"]
    assert against("true c", "true d") == ["true a", "true b"]
    assert against("true c") == ["true a"]


def test_version_1_is_read_and_another_machine_is_warned_of():
    result = tally("compare", "-r", 3, "--format", "json", "--baseline", "/dev/stdin", "-e",
                   "page-faults:u", faults(2000),
                   input=b"\xef\xbb\xbf" + KEPT.read_bytes().replace(b"\n", b"\r\n"))
    found = entry(strict_json(result.out)["comparisons"], "page-faults")
    assert found["against_median"] == 1050 and 1.9 < found["ratio"] < 2.1
    assert "another kind of machine" in result.err and "processor Example 9000" in result.err


@pytest.mark.parametrize("old, new, words", [
    ('"schema": 1', '"schema": 2', "newer tally"), ('"kind"', '"k"', "not a result"),
    ('"runs": 5', '"runs": five', r"base:6:\d+: .*not JSON"), ('"commands"', '"c"', "no commands"),
    ("[1050,", '["1050",', "not a count"), ("[1050,", "[1e300,", "not a count"),
    ('"samples"', '"s"', "no list of samples"), ('"ns"', '"ms"', "in 'ms', not in 'ns'")])
def test_a_damaged_baseline_is_refused(scratch, old, new, words):
    (scratch / "base").write_text(KEPT.read_text().replace(old, new))
    assert re.search(words, refusal("--baseline", scratch / "base", "-e", "page-faults:u", "true"))


def test_a_baseline_in_utf_16_is_refused_with_the_fix(scratch):
    (scratch / "base").write_text(KEPT.read_text(), encoding="utf-16")
    assert "save it as UTF-8" in refusal("--baseline", scratch / "base", "true")


def test_a_save_that_fails_loses_nothing(scratch):
    (scratch / "base").write_text("earlier")
    result = tally("compare", "-r", 2, "--save", scratch / "base", "true",
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert result.status == 125 and "wall-time" in result.out and "cannot write" in result.err
    assert (scratch / "base").read_text() == "earlier" and os.listdir(scratch) == ["base"]


def test_saving_keeps_a_link_and_the_mode(scratch):
    (scratch / "real").touch(0o600)
    (scratch / "link").symlink_to("real")
    doc = compare("-r", 2, "--save", scratch / "link", "true")
    assert json.loads((scratch / "real").read_text()) == doc and (scratch / "link").is_symlink()
    assert (scratch / "real").stat().st_mode & 0o777 == 0o600


def test_a_wide_interval_is_not_called_no_difference(scratch):
    """The second command's runs have 100 and 4,000 faults by turns."""
    swings = f"if rm {scratch}/x; then {faults(4000)}; else : >{scratch}/x; fi"
    text = tally("compare", "-r", 4, "--shell", faults(600), swings).out
    assert re.search(r"page-faults.* too noisy to tell$", text, re.M)


def test_text():
    result = tally("compare", "-r", 6, faults(5000), faults(5100) + " '\x1b[2J'")
    row = r"page-faults\S* +5,1\d\d +0\.\d% +\d +1\.0\d+ .* [12]\.\d% higher"
    assert re.search(row, result.out)
    assert "\x1b" not in result.out and "6 interleaved runs of each" in result.out


def test_markdown_keeps_names_as_text(scratch):
    tally("compare", "-r", 2, "--format", "markdown", "-o", scratch / "out", "-e",
          "software/config=2,name='a|<b>'/", "true", "true '`x`\n# <b>'")
    text = (scratch / "out").read_text()
    assert "**2:** `` true '`x`\\n# <b>' ``\n" in text and "| a\\|\\<b\\> |" in text
    rows = text.split("**2:**")[1].split("\n\n")[1].splitlines()
    assert len(rows) == 6 and len({row.replace("\\|", "").count("|") for row in rows}) == 1
