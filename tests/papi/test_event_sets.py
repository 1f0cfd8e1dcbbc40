"""PAPI's low-level calls, with software events whose counts are known."""
import resource
import time

import pytest

from papi.client import (ALL_DOMAINS, EATTR, ECLOST, ECMP, ECMP_DISABLED, ECNFLCT, ECOMBO, EINVAL,
                         EINVAL_DOM, EISRUN, ENOCMP, ENOEVNT, ENOEVST, ENOINIT, ENOTRUN, EPERM,
                         FAULTS, FORCE_SW, KERNEL, LIBRARY, MULTIPLEXING, OK, USER, Pages, steps)
from support import (CPUS, GETPPID, needs_no_pmu, needs_paranoid_2, needs_root, needs_two_cpus,
                     program, run)

COUNTING = f"init set add={FAULTS}"


def test_it_exports_exactly_what_debians_libpapi_does():
    def exported(path):
        return set(run("nm", "-D", "--defined-only", "--format=just-symbols", path).out.split())

    debians = run("cc", "-print-file-name=libpapi.so").out.strip()
    assert len(exported(debians)) > 350
    assert exported(program(LIBRARY)) == exported(debians)


@pytest.mark.parametrize("nobody", [False, True])
def test_start_read_reset_and_stop(nobody):
    done = steps(f"{COUNTING} touch=500 start touch=1000 read touch=2000 read reset touch=300 stop "
                 "touch=500 read start touch=100 stop", nobody=nobody)
    assert done.values("read") == [[Pages(1000)], [Pages(3000)], done.values("stop")[0]]
    assert done.values("stop") == [[Pages(300)], [Pages(100)]]


def test_accum_adds_and_write_sets():
    done = steps(f"{COUNTING} start touch=100 accum touch=200 accum read write=5000 touch=400 stop")
    assert done.values("accum") == [[Pages(100)], [Pages(300)]]
    assert done.values("read") == [[Pages(0)]]
    assert done.values("stop") == [[Pages(5400)]]


def test_values_keep_the_order_of_the_events_after_a_removal():
    done = steps(f"init set add=perf::TASK-CLOCK add=major-faults add={FAULTS} start touch=700 "
                 "stop remove=perf::TASK-CLOCK start touch=200 stop")
    (clock, _, faults), (major, later) = done.values("stop")
    assert clock > 10000 and major < 20 and (faults, later) == (Pages(700), Pages(200))


def test_a_stopped_set_keeps_its_counts_through_changes():
    done = steps(f"{COUNTING} add=major-faults start touch=700 stop overflow={FAULTS},0 read "
                 "remove=major-faults read add=minor-faults read start touch=100 stop")
    (faults, major), later = done.values("stop")
    assert faults == Pages(700) and later == [Pages(100)] * 2
    assert done.values("read") == [[faults, major], [faults], [faults, 0]]


def test_every_spelling_of_an_event():
    names = [FAULTS, "perf::page-faults", "PAGE-FAULTS", "perf::PERF_COUNT_SW_PAGE_FAULTS",
             "PERF_COUNT_SW_PAGE_FAULTS_MIN", f"perf_event:::{FAULTS}", f"{FAULTS}:u=1:k=0",
             "faults:u", "software/config=2/"]
    done = steps(["init", "set", *(f"add={name}" for name in names), "start", "touch=800", "stop"])
    assert done.values("stop") == [[Pages(800)] * len(names)]


@pytest.mark.parametrize("name, code", [
    ("nonsense", ENOEVNT), ("", EINVAL), ("x" * 5000, EINVAL), ("cuda:::metric", ENOEVNT),
    ("faults,cs", ENOEVNT), ("{faults", ENOEVNT), (f"{FAULTS}:u=0", EATTR), (":::", ENOEVNT),
    (f"{FAULTS}:cpu=many", EATTR), (f"{FAULTS}:nonsense", ENOEVNT), (FAULTS, ECNFLCT),
    ("minor-faults:cpu=0", ECOMBO)], ids=lambda value: str(value)[:24])
def test_a_refused_event_leaves_the_set_as_it_was(name, code):
    done = steps([*COUNTING.split(), f"add={name}", "start", "touch=100", "stop"])
    assert done.failures == [("add", code)]
    assert done.values("stop") == [[Pages(100)]]


def test_calls_out_of_order():
    done = steps(f"set init=0x06000000 init start set multiplex start reset assign start "
                 f"add={FAULTS} stop destroy start start add=cs cleanup stop cleanup destroy read "
                 "set shutdown read")
    assert done.failures == [
        ("set", ENOINIT), ("init", EINVAL), ("start", ENOEVST), ("multiplex", ENOCMP),
        ("start", ENOCMP), ("reset", ENOCMP), ("start", EINVAL), ("stop", ENOTRUN),
        ("destroy", EINVAL), ("start", EISRUN), ("add", EISRUN), ("cleanup", EISRUN),
        ("read", ENOEVST), ("read", ENOEVST)]


def test_a_refused_option_gives_papis_code_and_changes_nothing():
    done = steps(f"{COUNTING} granularity=2 granularity=16 default-granularity=2 domain=0 domain=4 "
                 "domain=64 start touch=100 stop")
    assert [code for _, code in done.failures] == [EINVAL] * 3 + [EINVAL_DOM] * 3
    assert done.values("stop") == [[Pages(100)]]


@needs_no_pmu
def test_the_reason_for_a_missing_preset_is_told_in_three_ways():
    done = steps("init set add=PAPI_TOT_INS perror=adding info=PAPI_DP_OPS counters",
                 env={"PAPI_VERBOSE": "1"})
    assert done.codes("add") == [ENOEVNT] and done.codes("counters") == [0]
    verbose, perror = done.err.splitlines()
    assert verbose.startswith("tally: PAPI_TOT_INS: ") and "PMU" in verbose
    assert perror.startswith("adding: Event does not exist: PAPI_TOT_INS: ") and "PMU" in perror
    assert "PMU" in done.infos["PAPI_DP_OPS"]["note"] and not done.infos["PAPI_DP_OPS"]["terms"]


@needs_root
def test_domains():
    work = "start touch=900 fill=200 stop"
    done = steps(f"{COUNTING} {work} domain={KERNEL} {work} domain={USER | KERNEL} {work} "
                 f"default-domain={KERNEL} set add={FAULTS} add={FAULTS}:u {work}")
    assert done.values("stop") == [[Pages(900)], [Pages(200)], [Pages(1100)],
                                   [Pages(200), Pages(900)]]


@needs_root
def test_events_of_the_kernel_count_in_the_user_domain_too():
    done = steps("init set add=perf::CONTEXT-SWITCHES add=sched:sched_switch "
                 f"add={GETPPID} start" + " sleep" * 20 + " stop")
    (switches, traced, calls), = done.values("stop")
    assert switches == traced >= 10 and calls == 0


@needs_paranoid_2
def test_an_ordinary_user_is_refused_what_would_count_a_false_zero():
    done = steps(f"{COUNTING} add=perf::CONTEXT-SWITCHES perror domain={KERNEL} start touch=100 "
                 "stop", nobody=True)
    assert done.failures == [("add", EPERM), ("domain", EPERM)]
    assert "perf_event_paranoid" in done.err
    assert done.values("stop") == [[Pages(100)]]


@needs_paranoid_2
@pytest.mark.parametrize("text", [f"init default-domain={ALL_DOMAINS} set add={FAULTS}",
                                  f"{COUNTING} domain={ALL_DOMAINS}"])
def test_all_domains_are_those_that_the_user_may_count(text):
    done = steps(f"{text} start touch=100 stop domains", nobody=True)
    assert done.failures == [] and done.values("stop") == [[Pages(100)]]
    assert done.codes("domains")[0] & (USER | KERNEL) == USER


@needs_root
def test_all_domains_include_the_kernel_for_root():
    done = steps(f"{COUNTING} domain={ALL_DOMAINS} add={FAULTS}:u start fill=500 stop domains")
    assert done.values("stop") == [[Pages(500), Pages(0)]] and done.codes("domains")[0] & KERNEL


def test_a_disabled_component_gives_its_reason():
    done = steps(f"init domains set add={FAULTS} perror", denied=True)
    assert done.failures == [("add", ECMP_DISABLED)] and "seccomp" in done.err


@needs_two_cpus
@pytest.mark.parametrize("text", ["add={event}:cpu={cpu}", "assign cpu={cpu} add={event}"])
def test_a_set_on_one_cpu_counts_its_own_thread_there(text):
    here, there = CPUS[:2]
    done = steps(f"init set {text.format(event=FAULTS, cpu=here)} pin={here} start touch=300 "
                 f"thread touch=2000 join pin={there} touch=5000 stop state", nobody=True)
    assert done.values("stop") == [[Pages(300, more=60)]]
    assert not done.values("state")[0][0] & MULTIPLEXING


def test_a_multiplexed_set_of_software_events_is_exact():
    done = steps(f"init set assign multiplex add={FAULTS} start touch=600 stop state")
    assert done.values("stop") == [[Pages(600)]] and done.values("state")[0][0] & MULTIPLEXING


def test_each_thread_counts_its_own():
    done = steps(f"{COUNTING} threads start touch=300 thread set add={FAULTS} start touch=4000 "
                 "stop join stop")
    assert done.values("stop") == [[Pages(4000)], [Pages(300, more=60)]]


def test_a_set_counts_the_thread_that_starts_it():
    done = steps(f"{COUNTING} thread use=0 start touch=700 stop join start touch=200 stop")
    assert done.values("stop") == [[Pages(700)], [Pages(200)]]


def test_inherit_adds_threads_and_children():
    done = steps(f"{COUNTING} inherit thread touch=9000 join start thread touch=10000 join "
                 "fork touch=20000 join stop thread touch=9000 join read",
                 env={"ASAN_OPTIONS": "detect_leaks=0"})  # the child's check would be counted
    assert done.values("stop") == done.values("read") == [[Pages(30000, more=3000)]]


def test_attach_counts_the_other_task_alone_and_outlives_it():
    done = steps(f"{COUNTING} add=minor-faults attach start touch=5000 release=2000 stop "
                 "remove=minor-faults detach start touch=100 stop")
    assert done.values("stop") == [[Pages(2000, more=200)] * 2, [Pages(100)]]


def test_a_forked_child_has_no_counts_of_a_stopped_set():
    done = steps(f"{COUNTING} start touch=100 stop fork read join")
    assert done.failures == [("read", ECLOST)]


def test_a_forked_child_neither_reads_nor_stops_its_parents_counters():
    done = steps(f"{COUNTING} start fork read stop start touch=3000 stop init read join "
                 "touch=1000 stop")
    assert done.failures == [("read", ECLOST), ("stop", ECLOST), ("read", ENOEVST)]
    assert [int(line[2]) for line in done.lines if line[:2] == ["stop", "0"]] == [
        Pages(3000), Pages(1000, more=100)]


@pytest.mark.parametrize("nobody", [False, True])
def test_each_event_overflows_at_its_own_threshold(nobody):
    done = steps(f"{COUNTING} add=cpu-clock add=minor-faults overflow={FAULTS},200 "
                 "overflow=minor-faults,1000 start touch=5050 stop overflows "
                 f"overflow={FAULTS},0 start touch=2100 stop overflows", nobody=nobody)
    assert done.values("overflows") == [[25, 0, 5], [25, 0, 7]]
    assert done.codes("overflows") == [30, 32]  # those at an address in touch()
    assert done.values("stop")[0][0] == Pages(5050)


def test_a_handler_may_stop_and_start_the_set():
    done = steps(f"{COUNTING} restarting-overflow={FAULTS},500 start touch=5100 stop overflows")
    assert done.values("overflows") == [[10]] and done.values("stop") == [[Pages(100)]]


def test_more_overflows_than_the_kernel_may_queue():
    done = steps(f"{COUNTING} overflow={FAULTS},1 start touch=3000 stop overflows")
    assert done.values("overflows") == done.values("stop") == [[Pages(3000)]]


def test_a_thread_that_blocks_the_signal_survives_and_is_told():
    done = steps(f"{COUNTING} overflow={FAULTS},1 block start touch=5000 unblock stop overflows "
                 "start touch=100 stop")
    assert done.failures == [("stop", ECLOST)] and done.values("overflows") == [[1024]]
    assert done.lines[-1][2] == Pages(100)


def test_a_thread_that_never_unblocks_the_signal_is_told_too():
    done = steps(f"{COUNTING} overflow={FAULTS},1 block start touch=500 read touch=5000 read stop "
                 "start touch=5000 stop")
    assert done.failures == [("read", ECLOST), ("stop", ECLOST), ("stop", ECLOST)]


def test_overflows_that_waited_through_a_read_are_reported():
    done = steps(f"{COUNTING} overflow={FAULTS},100 block start touch=550 read overflows unblock "
                 "overflows touch=200 stop overflows")
    assert done.values("overflows") == [[0], [5], [7]] and done.values("read") == [[Pages(550)]]


def test_a_polled_overflow():
    done = steps(f"{COUNTING} overflow={FAULTS},1000,{FORCE_SW} start touch=500 spin=30 overflows"
                 + " touch=1000 spin=30" * 3 + " stop overflows")
    assert done.values("overflows") == [[0], [3]]


def test_what_cannot_overflow_is_refused():
    done = steps(f"{COUNTING} add=duration_time overflow=minor-faults,10 overflow={FAULTS},-1 "
                 f"overflow=duration_time,10 inherit overflow={FAULTS},10 start touch=100 stop")
    assert done.codes("overflow") == [ENOEVNT, EINVAL, ECMP, EINVAL]
    assert done.values("stop")[0][0] == Pages(100)


def test_profil_fills_the_buckets_of_the_faulting_code():
    done = steps(f"{COUNTING} profil={FAULTS},100 start touch=4020 stop buckets "
                 f"profil={FAULTS},0 start touch=1000 stop buckets")
    assert done.codes("profil") == [OK, OK] and done.values("buckets") == [[40], [40]]


def test_timers():
    before = time.time_ns()
    done = steps("virtual loop=100000000 virtual real thread virtual join")
    (first,), (second,), (of_thread,) = done.values("virtual")
    assert second - first > 10**7 and of_thread < second - first
    assert before < done.values("real")[0][0] < time.time_ns()


def test_descriptors_are_given_back():
    done = steps("init" + f" set add={FAULTS} add=minor-faults start stop cleanup destroy" * 100,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)))
    assert done.failures == []
