"""Reading ahead and writing behind: the output does not depend on the number of threads."""
import os
import signal
import subprocess

import pytest

from long_recording import DAMAGED, FORMS, ROUND_END, recording, rounds, weights
from profiles import parse_folded
from support import TALLY, program, run, tally
from synthetic import BASE, Synthetic

CPUS = sorted(os.sched_getaffinity(0))
ONE_CPU = ("taskset", "-c", str(CPUS[0]))
FLAT = ("report", "--stdio", "--no-children", "-g", "none", "-n")
FOLDED = ("report", "--format", "folded")
SCRIPT = ("script", "--ns", "-F", "comm,time,ip,sym")
needs_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def written(scratch, content):
    (scratch / "data").write_bytes(content)
    return scratch / "data"


def both_ways(*argv):
    several = tally(*argv)
    same = run(*ONE_CPU, TALLY, *argv) == several
    assert same
    return several


def samples_of(script):
    found = []
    for sample in script.split("\n\n")[:-1]:
        name, time, *frames = sample.split()
        found.append((int(time.strip(":").replace(".", "")), name, ";".join(frames[:0:-2])))
    return found


def is_whole(script):
    return samples_of(script) == rounds()[1]


@needs_cpus
@pytest.mark.parametrize("form", FORMS)
def test_each_sample_comes_once_and_in_order(scratch, form):
    data = written(scratch, FORMS[form]())
    assert is_whole(both_ways(*SCRIPT, "-i", data).out)
    assert parse_folded(both_ways(*FOLDED, "-i", data).out) == weights()
    assert both_ways(*FLAT, "-i", data).status == 0


@needs_cpus
@pytest.mark.parametrize("damage", DAMAGED)
def test_damage_is_met_at_the_same_place(scratch, damage):
    make, message = DAMAGED[damage]
    data = written(scratch, make())
    script = both_ways(*SCRIPT, "-i", data)
    flat = both_ways(*FLAT, "-i", data)
    assert message in script.err and message in flat.err + flat.out
    half = len(rounds()[1]) // 2
    begins_right = samples_of(script.out)[:half] == rounds()[1][:half]
    assert begins_right


@pytest.mark.parametrize("prefix", [(), ONE_CPU], ids=["all CPUs", "one CPU"])
class TestPipes:
    def test_input(self, prefix):
        assert is_whole(run(*prefix, TALLY, *SCRIPT, "-i", "-", input=recording().pipe()).out)

    @pytest.mark.parametrize("on_sigpipe, status", [(signal.SIG_DFL, -signal.SIGPIPE),
                                                    (signal.SIG_IGN, 0)])
    def test_closed_output(self, scratch, prefix, on_sigpipe, status):
        data = written(scratch, recording().file())
        with subprocess.Popen(
                [*prefix, TALLY, *SCRIPT, "-i", data], stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                preexec_fn=lambda: signal.signal(signal.SIGPIPE, on_sigpipe)) as child:
            assert child.stdout.readline().startswith(b"name0 ")
            child.stdout.close()
            assert (child.stderr.read(), child.wait()) == (b"", status)

    def test_full_output(self, scratch, prefix):
        data = written(scratch, recording().file())
        result = run("sh", "-c", '"$@" >/dev/full', "-", *prefix, TALLY, *SCRIPT, "-i", data)
        assert result.status and result.err.count("No space left on device") == 1


@needs_cpus
@pytest.mark.unsanitized
def test_threads_start_only_where_they_help_and_may_fail_to(scratch):
    def traced(*options, prefix=(), data=written(scratch, recording().file())):
        (scratch / "log").unlink(missing_ok=True)
        result = run(*prefix, program("tests/faults/inject"), scratch / "log", *options, TALLY,
                     *SCRIPT, "-i", data)
        assert result.status == 0, result.err
        return result.out, (scratch / "log").read_text()

    assert traced("-l")[1].count("clone") == 2
    assert "clone" not in traced("-l", prefix=ONE_CPU)[1]
    short = recording(rounds()[0][:100]).write(scratch / "short")
    assert "clone" not in traced("-l", data=short)[1]
    out, log = traced("-c", "0 clone ", "-n", 1, "-f", 11, "-k")
    assert "struck" in log and is_whole(out)


def test_script_goes_on_when_its_cache_of_frames_is_full(scratch):
    """Each address is printed twice, and there are more of them than the cache holds."""
    made, depth = Synthetic().name(b"app", 10).map(10, "/" + "x" * 60), 100
    stacks = [[BASE + first + step for step in range(depth)] for first in range(1, 200_000, depth)]
    for stack in stacks:
        made.samples(stack, count=2).raw(ROUND_END)
    lines = tally("script", "-F", "ip,dso", "-i", made.write(scratch / "data")).out.split()
    right = lines == [word for stack in stacks for addr in 2 * stack[::-1]
                      for word in (f"{addr - BASE:x}", f"(/{'x' * 60})")]
    assert right


def test_every_byte_of_a_program_gets_the_name_that_it_has_alone(scratch):
    """A report remembers whole functions, but script looks up each address by itself."""
    made = Synthetic().process()
    for offset in [*range(0x1000, 0x4000), *reversed(range(0x1000, 0x4000))]:
        made.samples([BASE + offset], period=offset)
    data = made.write(scratch / "data")
    alone = {}
    for line in tally("script", "-G", "-F", "period,ip,sym", "-i", data).out.splitlines():
        period, _, name = line.split()
        alone[name] = alone.get(name, 0) + int(period)
    del alone["[unknown]"]
    reported = {stack[-1]: weight for stack, weight in parse_folded(tally(*FOLDED, "-i", data).out)
                .items() if "+0x" not in stack[-1]}
    assert len(alone) > 10 and reported == alone
