"""The fuzz targets without libFuzzer, and seeded tests of properties."""
import random
import sys

import pytest

import seeds
from profiles import parse_folded
from support import CORPUS, ROOT, SANITIZED, TALLY, needs_corpus, program, run, strict_json, tally
from synthetic import Synthetic, padded

sys.path.append(str(ROOT / "bench"))
import damage  # noqa: E402

SEEDS = seeds.corpus()


def accepted(target, folder, inputs):
    """The names of the inputs that the parser took. The target's own checks must hold for all."""
    result = run(program("tests/fuzz/fuzz-replay"), target, *seeds.write(folder, inputs))
    assert result.status == 0, result.out[-200:] + result.err[-2000:]
    verdicts = [line.split()[-1] for line in result.out.splitlines()]
    assert len(verdicts) == len(inputs)
    return [name for name, verdict in zip(inputs, verdicts) if verdict == "accepted"]


@pytest.mark.parametrize("target", SEEDS)
def test_the_corpus_is_accepted_and_noise_is_not(scratch, target):
    inputs = {**SEEDS[target], **seeds.REFUSED.get(target, {}), "noise": b"\x01(" * 9}
    assert accepted(target, scratch, inputs) == list(SEEDS[target])


def spliced(one, other, rng):
    start, at = rng.randrange(len(other)), rng.randrange(len(one))
    return one[:at] + other[start:start + rng.randrange(12)] + one[at + rng.randrange(12):]


@pytest.mark.parametrize("target", SEEDS)
def test_the_targets_properties_hold_near_the_corpus(scratch, target):
    rng, known = random.Random(target), list(SEEDS[target].values())
    inputs = {str(n): spliced(rng.choice(known), rng.choice(known), rng) if n % 2
              else damage.lightly_damaged(rng.choice(known), rng)
              for n in range(24 if target == "recording" else 400)}
    inputs["cut"] = known[0][:12]  # a recording that is damaged after its header is still read
    assert 0 < len(accepted(target, scratch, inputs)) < len(inputs)


def random_events(rng):
    def event():
        terms = [f"event={rng.randrange(4096)}", f"umask={rng.randrange(256):#x}", "edge"]
        slashes = f"cpu_core/{','.join(rng.sample(terms, rng.randint(1, 3)))}/"
        letters = "".join(rng.sample("ukhGHIp", rng.randint(1, 3)))
        name = rng.choice(("cycles", "r1a8", "cs", "sched:*", "mem:4096/2:w", "imc::reads"))
        return rng.choice((name, f"{name}:{letters}", slashes, slashes + letters))

    return ",".join(rng.choice((event(), f"{{{event()}, {event()}}}:u")) for _ in range(3))


def random_formula(rng, depth=4):
    if not depth or rng.random() < 0.2:
        return rng.choice(("cs", "task\\-clock", "duration_time", "0", "0.1", "1e20", "7"))
    shape = rng.choice(("({})", "-{}", "min({}, {})", "d_ratio({}, {})", "({} if ({}) else {})",
                        *(f"{{}} {operator} {{}}" for operator in "+-*/%<>&|^")))
    return shape.format(*(random_formula(rng, depth - 1) for _ in range(3)))


@pytest.mark.parametrize("target, make", [("events", random_events), ("metrics", random_formula)])
def test_what_is_parsed_and_printed_parses_to_the_same(scratch, target, make):
    inputs = {str(seed): make(random.Random(seed)).encode() for seed in range(200)}
    assert accepted(target, scratch, inputs) == list(inputs)


def random_recording(rng, samples):
    """Returns the recording, and the period of each sample in order."""
    made, periods = Synthetic().process(b"one", 10).process(b"two", 20), []
    for _ in range(samples):
        stack = rng.choices(("main", "split", "work", "half", "fifth"), k=rng.randint(1, 6))
        periods.append(rng.randrange(1, 10 ** rng.randint(1, 12)))
        made.samples(";".join(stack), period=periods[-1], pid=rng.choice((10, 20)))
    return made, periods


@pytest.mark.parametrize("seed", range(4))
def test_rows_sum_to_totals(scratch, seed):
    made, periods = random_recording(random.Random(seed), 300)
    path = made.write(scratch / "f")
    doc = strict_json(tally("report", "--format", "json", "-i", path).out)
    rows = tally("report", "-q", "--no-children", "-g", "none", "--show-total-period", "-i", path)
    assert {
        doc["events"][0]["period"],
        sum(function["self"] for function in doc["profiles"][0]["functions"]),
        sum(parse_folded(tally("report", "--format", "folded", "-i", path).out).values()),
        sum(int(row.split()[1]) for row in rows.out.splitlines() if row),
        sum(map(int, tally("script", "-F", "period", "-i", path).out.split())),
    } == {sum(periods)}


@pytest.mark.parametrize("form", [Synthetic.file, Synthetic.pipe])
def test_any_prefix_of_a_recording_gives_the_samples_that_it_holds(scratch, form):
    rng = random.Random(1)
    made, periods = random_recording(rng, 12)
    data = form(made)
    ends = [data.index(sample) + len(sample) for sample in made.records[-len(periods):]]
    first_record = data.index(made.records[0])
    for size in [first_record, *ends[:2], ends[2] - 1, *rng.sample(range(len(data)), 24)]:
        (scratch / "f").write_bytes(data[:size])
        result = tally("script", "-F", "period", "-i", scratch / "f")
        assert result.status == 0 or (size < first_record and result.status == 125), size
        whole = [period for period, end in zip(periods, ends) if end <= size]
        assert list(map(int, result.out.split())) == whole, size


def test_periods_that_overflow_are_left_out_with_a_note(scratch):
    made = Synthetic().process().samples("work").samples("half", period=2**64 - 1).samples("work")
    result = tally("report", "--format", "folded", "-i", made.write(scratch / "f"))
    assert result.out == "app;work 2000\n" and "too large to add up" in result.err


@pytest.mark.unsanitized
@pytest.mark.parametrize("remapped", [False, True])
def test_forks_of_a_large_process_stay_within_the_cap(scratch, remapped):
    made = Synthetic().process()
    for index in range(8000):
        made.map(10, "/gone", start=index << 21)
    for pid in range(20, 70020):
        made.fork(pid, 10)
        if remapped:
            made.map(pid, "/gone", start=0)
    path = made.samples("work", pid=pid).write(scratch / "f")
    result = run("prlimit", f"--as={damage.CAP_BYTES}", TALLY, "report", "--format", "folded",
                 "-i", path)
    assert result.out == ("app;[unknown] 1000\n" if remapped else "app;work 1000\n")
    assert ("mappings in all" in result.err) == remapped


@pytest.mark.unsanitized
@pytest.mark.slow
def test_many_mappings_from_the_top_down(scratch):
    made = Synthetic().process()
    for index in range(500_000, 0, -1):
        made.map(10, "/gone", start=index << 21)
    path = made.samples("work").write(scratch / "f")
    result = run("prlimit", "--cpu=20", TALLY, "report", "--format", "folded", "-i", path)
    assert result.out == "app;work 1000\n"


def test_a_childs_mapping_is_not_its_parents(scratch):
    made = Synthetic().process().fork(20, 10).fork(30, 10).map(20, "/gone").samples("work", pid=20)
    made.samples("half").map(10, "/gone").samples("fifth", pid=30)
    out = tally("script", "-G", "-F", "ip,sym", "-i", made.write(scratch / "f")).out
    assert out.split()[1::2] == ["[unknown]", "half", "fifth"]


def test_a_path_longer_than_the_kernels_is_malformed(scratch):
    made = Synthetic().process().map(10, "/a" * 2049).samples("work")
    result = tally("report", "--format", "folded", "-i", made.write(scratch / "f"))
    assert result.out == "app;work 1000\n" and "1 malformed record" in result.err


def test_a_recordings_notes_are_bounded(scratch):
    made = Synthetic()
    for index in range(1100):
        made.raw(78, b"tally\0\0\0" + seeds.words(1, 1 << 32 | 3) + padded(b"%d" % index))
    doc = strict_json(tally("report", "--format", "json", "-i", made.write(scratch / "f")).out)
    assert doc["notes"] == [*map(str, range(1000)), "further notes are left out"]


@pytest.mark.parametrize("pattern", ["a" + "+" * 30, "(" + "(|a*)" * 45 + ")*", "(^|$|a?)" * 30],
                         ids=["repeats", "groups", "anchors"])
def test_patterns_that_would_exhaust_the_matcher_are_refused(scratch, pattern):
    seeds.write(scratch, {"mapfile.csv": f"{pattern},v1,model,core\n".encode()})
    result = tally("explain", "--events-dir", scratch, "true")
    assert result.status == 125 and "not a plain regular expression" in result.err


@needs_corpus
@pytest.mark.parametrize("command", ["report", "script"])
def test_damaged_public_recordings_are_read_or_refused(scratch, command):
    endings = {}
    for name, data in damage.copies(CORPUS, 46):
        (scratch / "f").write_bytes(data)
        # The sanitizers reserve terabytes of addresses.
        endings[name] = damage.outcome(TALLY, command, "-i", scratch / "f", seconds=120,
                                       memory=None if SANITIZED else damage.CAP_BYTES)
    assert {name: end for name, end in endings.items() if end not in ("read", "refused")} == {}
    assert "read" in endings.values()


@pytest.mark.parametrize("script, ending", [("kill -SEGV $$", "crashed"), ("exec sleep 9", "hung")])
def test_the_benchmark_sees_crashes_and_hangs(script, ending):
    assert damage.outcome("sh", "-c", script, seconds=1 if ending == "hung" else 120) == ending
