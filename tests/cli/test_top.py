"""`tally top`. Every command line here has a target, since with none it samples the machine."""
import os
import pathlib
import re
import signal
import subprocess

import pytest

from screens import Screen, children, is_gone, parse_tables, total_of
from support import SANITIZED, TALLY, needs_paranoid_2, program, run, tally, wait_until

PROFILED = program("tests/profiled")
CALLERS = ("half", "three_tenths", "fifth")
CLOCK = ("-e", "cpu-clock")
LONG = 60000  # ms


@pytest.fixture
def screen(scratch):
    opened = Screen(scratch)
    yield opened
    opened.close()


@pytest.fixture
def prompted(background):
    """A process that sleeps, and uses 200 ms of CPU time for each call of its burn()."""
    process = background(PROFILED, "prompted", 200, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         bufsize=0)
    assert process.stdout.readline() == b"ready\n"

    def burn():
        process.stdin.write(b"x")
        assert process.stdout.readline() == b"done\n"

    process.burn = burn
    return process


def start_top(background, *argv):
    """Returns once the first table has come, so that sampling has begun."""
    top = background(TALLY, "top", *CLOCK, "-d", 0.1, *argv, stdout=subprocess.PIPE,
                     stderr=subprocess.PIPE, text=True)
    next_table(top)
    return top


def next_table(top):
    lines = [top.stdout.readline()]
    while lines[-1].strip():
        lines.append(top.stdout.readline())
    return parse_tables("".join(lines))[0]


def family(pid):
    """The processes that top has started: only its command."""
    wait_until(lambda: children(pid), "the command runs")
    return children(pid)


def test_a_pipe_gets_tables_until_the_command_ends():
    done = tally("top", *CLOCK, "-F", 4000, "-d", 0.2, "--window", 1000, "-E", 200, PROFILED,
                 "split", 600)
    assert done.status == 0, done.err
    tables = parse_tables(done.out)
    assert len(tables) >= 2 and tables[-1].title.endswith("profiled split 600")
    assert [tables[-1].totals[name] for name in CALLERS] == pytest.approx([50, 30, 20], abs=6)
    assert tables[-1].own["work"] > 90


@pytest.mark.parametrize("flag, noun", [("-p", "process"), ("-t", "thread")])
def test_each_sample_is_in_one_table_of_zero_and_it_ends_with_its_target(background, prompted, flag,
                                                                         noun):
    top = start_top(background, "-z", flag, prompted.pid)
    prompted.burn()
    prompted.burn()
    prompted.stdin.close()
    tables = parse_tables(top.stdout.read())
    assert top.wait() == 0
    assert sum(table.samples for table in tables) == pytest.approx(400, rel=0.2)
    assert tables[0].title.endswith(f"{noun} {prompted.pid}")


def test_samples_of_a_target_gone_quiet_all_show_and_then_leave_the_window(background, prompted):
    top = start_top(background, "--window", 15, "-p", prompted.pid)
    prompted.burn()
    wait_until(lambda: next_table(top).samples > 160, "they show")
    wait_until(lambda: next_table(top).samples == 0, "they have left")


def test_a_count_of_refreshes_ends_the_command_too():
    """Refreshes go by the clock, and each has its table, even with no samples. The command holds
    stderr open, so tally() returns only once it is gone."""
    done = tally("top", "-d", 0.1, "--refreshes", 3, "--comms", "none", "sleep", 600)
    assert done.status == 0 and len(parse_tables(done.out)) == 3 and "killed" not in done.err


def test_entries_cut_the_table():
    done = tally("top", *CLOCK, "--window", 1000, "-E", 2, PROFILED, "split", 200)
    assert len(parse_tables(done.out)[-1].own) == 2


def test_wall_time():
    totals = parse_tables(tally("top", "--wall", "-E", 100, PROFILED, "wall").out)[-1].totals
    assert totals["[waiting]"] > 30 and totals["work"] > 5


def test_a_period_and_no_stacks():
    done = tally("top", *CLOCK, "-c", 2000000, "--call-graph", "none", PROFILED, "split", 300)
    table = parse_tables(done.out)[-1]
    assert table.samples == pytest.approx(150, rel=0.2) and "main" not in table.totals


def test_filters():
    done = tally("top", "--comms", "profiled", "--percent-limit", 50, "sh", "-c",
                 f"{PROFILED} split 100; head -c 100M /dev/zero | cksum")
    assert list(parse_tables(done.out)[-1].own) == ["work"]


def test_sort_gives_perfs_layout_cut_to_the_entries():
    done = tally("top", *CLOCK, "-K", "--window", 1000, "-s", "comm,sym", "-E", 1,
                 PROFILED, "split", 200)
    last = done.out.split("\n\n")[-2]
    assert re.search(r"kernel not sampled\n +(9\d|100)\.\d\d% +\d+ +profiled +\[\.\] work *\Z",
                     last)


def test_a_loss_shows_until_it_leaves_the_window(background, prompted):
    top = start_top(background, "-z", "-m", 4, "-F", 4000, "--call-graph", "fp", "-p", prompted.pid)
    top.send_signal(signal.SIGSTOP)
    prompted.burn()
    top.send_signal(signal.SIGCONT)
    # The kernel tells of a loss only with the next record in that ring.
    wait_until(lambda: prompted.burn() or next_table(top).lost, "the loss shows")
    wait_until(lambda: (table := next_table(top)).samples == table.lost == 0, "it has left")


@pytest.mark.serial
@pytest.mark.slow
def test_processes_that_come_and_go_leave_no_memory_behind(background):
    churn = "for i in $(seq 4500); do (:); done; echo churned >&2; read line"
    top = background(TALLY, "top", *CLOCK, "-F", 200, "-d", 0.1, "--window", 5, "sh", "-c",
                     f"{churn}; {churn}; {PROFILED} split 300", stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, bufsize=1)
    sizes = []
    for _ in range(2):
        assert any(line == "churned\n" for line in top.stdout)
        assert any(line == "# no samples\n" for line in top.stdout)
        status = pathlib.Path(f"/proc/{top.pid}/status").read_text()
        sizes.append(int(re.search(r"RssAnon:\s*(\d+)", status)[1]))
        top.stdin.write("\n")
    assert re.search(r"profiled +work$", top.stdout.read(), re.M) and top.wait() == 0
    # Keeping them takes 2,000 KB. ASan holds on to what is freed.
    assert SANITIZED or sizes[1] - sizes[0] < 1000


def test_the_command_keeps_its_status_and_stays_out_of_the_tables():
    done = tally("top", "sh", "-c", "echo spoken; exit 3")
    assert done.status == 3 and "spoken" in done.err and "spoken\n" not in done.out


@pytest.mark.parametrize("argv, status, message", [
    (("no-such-command",), 127, "command not found"),
    (("-e", "cpu-clock,cylces", "true"), 125, r"\^~~~~~\n  did you mean 'cycles'"),
    (("-p", 2**31 - 1), 125, "2147483647"),
    (("-F", 9, "-c", 9, "true"), 125, "give one"),
    (("-d", 0, "true"), 125, "--delay takes a number from 0.1"),
    (("--window", 0, "true"), 125, "--window takes")])
def test_errors_reach_the_user(argv, status, message):
    done = tally("top", *argv)
    assert (done.status, done.out) == (status, "") and re.search(message, done.err)


@needs_paranoid_2
def test_notes_come_while_it_runs(background):
    top = background(TALLY, "top", "-d", 0.1, "sleep", 60, stdout=subprocess.DEVNULL,
                     stderr=subprocess.PIPE, text=True, cwd="/",
                     **({"user": 65534, "group": 65534} if os.geteuid() == 0 else {}))
    assert any("note: time in the kernel is not visible" in line for line in top.stderr)
    assert children(top.pid)


@pytest.mark.parametrize("name, status", [("SIGTERM", 143), ("SIGINT", 130), ("SIGKILL", -9)])
def test_no_process_is_left_behind(background, name, status):
    top = start_top(background, "sleep", 600)
    others = family(top.pid)
    top.send_signal(signal.Signals[name])
    assert top.wait() == status
    wait_until(lambda: all(map(is_gone, others)), "all have ended")


def test_it_samples_in_its_own_process(background, prompted):
    top = start_top(background, "-p", prompted.pid)
    assert top.stdout.readline().startswith("# The last")
    assert children(top.pid) == []


def test_a_reader_that_leaves_ends_it_quietly():
    done = run("sh", "-c", f"{TALLY} top -e cpu-clock -d 0.1 sleep 600 | head -1", timeout=30)
    assert done.out.startswith("# The last") and "cannot" not in done.err


def test_the_browser_is_live_and_q_ends_the_command(screen):
    screen.start(TALLY, "top", *CLOCK, "-F", 4000, "-d", 0.1, "--window", 1000, PROFILED, "split",
                 LONG)
    screen.wait(r"^([2-9]\d{3}|\d{5}) samples")
    others = family(screen.program())
    screen.press("p")
    tree = screen.wait("PAUSED", "go on").split("Call tree")[1]
    assert [total_of(tree, f"{name} > work") for name in CALLERS] == pytest.approx([50, 30, 20],
                                                                                   abs=6)
    screen.press("p")
    screen.type("/fifth")
    screen.press("z")
    count = re.search(r"^\d+ samples", screen.wait("Zoomed to fifth", without="PAUSED"), re.M)[0]
    screen.wait("Zoomed to fifth", "samples of", without=f"^{count}|half")
    screen.press("q")
    assert screen.status() == 0 and all(map(is_gone, others))


def test_a_pause_holds_the_figures_but_loses_no_sample_and_r_drops_them(screen, prompted):
    screen.start(TALLY, "top", *CLOCK, "-d", 0.1, "--window", 1000, "-p", prompted.pid)
    screen.wait("The last", "no samples")
    screen.press("p")
    paused = screen.wait("PAUSED", "go on")
    prompted.burn()
    prompted.burn()
    assert screen.text() == paused
    screen.press("p")
    screen.wait(r"^(3[4-9]\d|4\d\d) samples", "> burn", " work ")
    screen.press("r")
    screen.wait("no samples", without="burn")


def test_the_last_figures_and_the_output_of_the_command_outlast_the_browser(screen):
    screen.start(TALLY, "top", "-E", 3, "sh", "-c",
                 f"echo spo''ken; read line; {PROFILED} split 100; exit 4")
    assert screen.status() == 4
    assert re.search(r"^spoken\n(.*\n)+.*profiled +work$", screen.text(), re.M)


def test_held_output_is_bounded_and_says_so(screen):
    screen.tmux("pipe-pane", f"cat >{screen.folder}/log")
    screen.start(TALLY, "top", "sh", "-c", "head -c 5M /dev/zero; echo la''st")
    assert screen.status() == 0
    log = screen.folder / "log"
    wait_until(lambda: b"last\r\n" in log.read_bytes(), "the log has the end")
    dropped = int(re.search(rb"the first (\d+) bytes", log.read_bytes())[1])
    assert dropped > 2 << 20 and dropped + log.read_bytes().count(0) == 5 << 20


def test_an_error_outlasts_the_browser(screen):
    screen.start(TALLY, "top", "no-such-command")
    assert screen.status() == 127 and "command not found" in screen.text()


def test_ctrl_z_and_ctrl_c(screen):
    screen.start(TALLY, "top", "sleep", 600)
    screen.wait("^q quit")
    others = family(screen.program())
    screen.press("C-z")
    assert screen.status() == 128 + signal.SIGTSTP
    screen.type("fg")
    screen.wait("^q quit")
    screen.press("C-c")
    assert screen.status() == 130 and all(map(is_gone, others))
