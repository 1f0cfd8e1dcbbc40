"""The library for PAPI's clients on the guest's PMU: known counts, and PAPI's own tests."""
import shutil

import pytest

from papi import suite
from papi.client import (CLIENT, ECNFLCT, ENOEVNT, KERNEL, LIBRARY, MULTIPLEXING, OK, WHOLE_CPU,
                         Steps)
from support import ROOT, in_guest, run, strict_json

pytestmark = [pytest.mark.guest, suite.needs_examples]

# Time passes at 16 ns an instruction, since PAPI's tests work for seconds by the clock.
NS_PER_INSTRUCTION = 16
GUEST = {"GUEST_ICOUNT": "shift=4,sleep=off"}
ON_TALLY = "export LD_LIBRARY_PATH=/files:/files/ctests"
ON_PAPI = "export LD_LIBRARY_PATH=/files/ctests"
SET_UP = ("echo 2 >/proc/sys/kernel/perf_event_paranoid; mkdir -p /usr/share/papi/7.0; "
          "cp ctests/papi_events.csv /usr/share/papi/7.0")
QUICK = ["all_events", "attach2", "describe", "johnmay2", "overflow_single_event", "remove_events",
         "zero_fork", "zero_omp"]
BOTH = "init set add=PAPI_TOT_INS add=PAPI_TOT_CYC"
# Different spellings, since a set has each event once.
SPELLINGS = ["instructions" + ":u" * n for n in range(12)]
MANY = " ".join(f"add={name}" for name in SPELLINGS)
CASES = {
    "counts": f"{BOTH} start loop=1000000 read loop=2000000 stop counters fast mhz",
    "kernel": f"{BOTH} domain={KERNEL} start loop=1000000 stop",
    "too many": f"init set {MANY} start loop=1000000 stop state",
    "multiplexed": f"init set assign multiplex {MANY} start loop=30000000 stop",
    "contended": f"{BOTH} set {MANY} use=0 start use=1 start loop=30000000 stop state",
    "overflow": f"{BOTH} overflow=PAPI_TOT_CYC,{NS_PER_INSTRUCTION * 1000000} start loop=10250000 "
                "stop overflows",
    "inherit": f"{BOTH} inherit start thread loop=3000000 join fork loop=5000000 join stop",
    "cpu": f"init default-granularity={WHOLE_CPU} {BOTH} cpu=0 start fork loop=5000000 join stop",
    "absent": "init set add=PAPI_L2_DCM add=PAPI_BR_INS info=PAPI_BR_INS",
    "ipc": "ipc loop=1000000 ipc loop=2000000 ipc",
}


def prepare(folder, tests):
    """The tests, with what PAPI's library needs beside it, and the tools."""
    sysroot = run(ROOT / "tests/guest/guest-run", "--sysroot", env=GUEST, timeout=900).out.strip()
    compiler = ("aarch64-linux-gnu-gcc", f"--sysroot={sysroot}")
    suite.build(tests, folder / "ctests", compiler)
    for path in (f"{sysroot}/usr/share/papi/7.0/papi_events.csv", f"{sysroot}/usr/bin/papi_avail",
                 f"{sysroot}/usr/bin/papi_native_avail", f"{sysroot}/usr/bin/papi_cost",
                 run(*compiler, "-print-file-name=libgomp.so.1").out.strip()):
        shutil.copy(path, folder / "ctests")
    return folder / "ctests"


def boot(ctests, cases, cpus=1, model="neoverse-n1", seconds=300):
    return in_guest({"set-up": SET_UP, **cases}, "--icount", "--cpus", cpus, "--timeout", seconds,
                    "--add", ctests, programs=[LIBRARY, CLIENT], env={**GUEST, "GUEST_CPU": model})


def script(library, command):
    return f"{library}; cd ctests; PATH=$PATH:$PWD; {command}"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """PAPI 7.0 has no table for this CPU."""
    user_access = "/proc/sys/kernel/perf_user_access"
    regions = f"PAPI_REPORT=1 PAPI_MULTIPLEX=1 PAPI_EVENTS={','.join(SPELLINGS)}"
    commands = {
        **{name: f"papi-client {text}" for name, text in CASES.items()},
        **{name: f"./{name}" for name in [*QUICK, "papi_avail", "papi_native_avail"]},
        "papi_cost": "./papi_cost -t 50",
        "regions": f"{regions} papi-client begin=a loop=30000000 end=a",
        "registers": f"echo 1 >{user_access}; papi-client {CASES['counts']}"}
    cases = {name: script(ON_TALLY, command) for name, command in commands.items()}
    return boot(prepare(tmp_path_factory.mktemp("papi"), QUICK), cases)


def near(count):
    """The client's own steps take some thousands of instructions."""
    return pytest.approx(count + 10000, abs=10000)


@pytest.mark.parametrize("case, fast", [("counts", 0), ("registers", 1)])
def test_instructions_and_cycles(guest, case, fast):
    done = Steps(guest[case])
    assert done.values("read")[0][0] == near(2000000)
    (instructions, cycles), = done.values("stop")
    assert instructions == near(6000000)
    assert cycles == pytest.approx(NS_PER_INSTRUCTION * instructions, rel=0.001)
    assert (done.codes("counters"), done.codes("fast")) == ([7], [fast])
    assert done.codes("mhz") == [pytest.approx(1000, rel=0.05)]


def test_the_kernels_domain_leaves_out_the_loop(guest):
    assert 0 < Steps(guest["kernel"]).values("stop")[0][0] < 1000000


def test_events_that_do_not_fit_are_refused(guest):
    done = Steps(guest["too many"])
    assert done.codes("add") == [OK] * 6 + [ECNFLCT] * 6
    assert done.values("stop") == [[near(2000000)] * 6]
    assert not done.values("state")[0][0] & MULTIPLEXING


def test_multiplexed_events_are_scaled(guest):
    assert Steps(guest["multiplexed"]).values("stop") == [[pytest.approx(6e7, rel=0.05)] * 12]


def test_a_set_that_had_to_share_its_counters_says_so(guest):
    done = Steps(guest["contended"])
    assert done.values("stop") == [[pytest.approx(6e7, rel=0.05)] * 6]
    assert done.values("state")[0][0] & MULTIPLEXING


def test_the_regions_report_labels_estimates(guest):
    report = strict_json(guest["regions"].out[guest["regions"].out.index("{"):])
    assert [event["state"] for event in report["event_definitions"].values()] == ["estimated"] * 12
    region = report["threads"]["0"]["regions"]["0"]
    assert int(region["instructions"]) == pytest.approx(6e7, rel=0.05)


def test_overflows_of_cycles(guest):
    assert Steps(guest["overflow"]).values("overflows") == [[0, 20]]


def test_inherit_and_a_whole_cpu_count_children(guest):
    assert Steps(guest["inherit"]).values("stop")[0][0] == pytest.approx(16e6, rel=0.01)
    assert Steps(guest["cpu"]).values("stop")[0][0] == pytest.approx(10e6, rel=0.01)


def test_a_set_on_one_cpu_leaves_out_other_cpus_and_other_tasks():
    text = (f"{BOTH} cpu=1 pin=0 start loop=1000000 read pin=1 loop=2000000 fork loop=5000000 join "
            "pin=0 loop=4000000 stop state")
    done = Steps(in_guest({"steps": f"{ON_TALLY}; papi-client {text}"}, "--icount",
                          programs=[LIBRARY, CLIENT], env=GUEST)["steps"])
    assert done.values("read") == [[0, 0]]
    assert done.values("stop")[0][0] == pytest.approx(4e6, rel=0.1)
    assert not done.values("state")[0][0] & MULTIPLEXING


def test_a_preset_that_the_pmu_lacks_is_refused_and_not_zero(guest):
    done = Steps(guest["absent"])
    assert done.codes("add") == [ENOEVNT] * 2 and done.infos["PAPI_BR_INS"]["note"]


def test_ipc_gives_each_span(guest):
    assert Steps(guest["ipc"]).values("ipc") == [[0], [near(2000000)], [near(4000000)]]


def test_the_tools(guest):
    assert "PAPI_TOT_INS 0x80000032  Yes" in guest["papi_avail"].out
    assert "| arm_n1::INST_RETIRED " in guest["papi_native_avail"].out
    assert guest["papi_cost"].status == 0 and "PAPI_read (2 counters)" in guest["papi_cost"].out


@pytest.mark.parametrize("name", QUICK)
def test_papis_test_passes(guest, name):
    assert suite.passed(guest[name]), guest[name].out + guest[name].err


@suite.whole_only
def test_every_test_that_papi_passes(tmp_path):
    """On a CPU that PAPI has a table for. A boot has time for all of its tests to run out."""
    names = suite.names()
    ctests = prepare(tmp_path, names)
    of_cpus = [name for name in names if suite.counts_whole_cpus(name)]
    of_tasks = [name for name in names if name not in of_cpus]
    batches = [(1, of_tasks[start:start + 3]) for start in range(0, len(of_tasks), 3)]
    theirs, ours = set(), set()
    for cpus, batch in [(2, of_cpus), *batches]:
        results = boot(ctests, {(library, name): script(library, f"timeout 120 ./{name}")
                                for name in batch for library in (ON_PAPI, ON_TALLY)},
                       cpus, "cortex-a57", 850)
        for name in batch:
            theirs |= {name} if suite.passed(results[ON_PAPI, name]) else set()
            ours |= {name} if suite.passed(results[ON_TALLY, name]) else set()
            print(f"{name}: passes on PAPI {name in theirs}, on tally {name in ours}", flush=True)
    print(f"of {len(names)} tests, PAPI passes {len(theirs)} and tally {len(ours)}")
    assert theirs and theirs - ours <= suite.listed_differences()
