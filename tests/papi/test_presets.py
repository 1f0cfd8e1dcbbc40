"""Presets on models of the x86 drivers, where every hardware event counts page faults."""
import re

import pytest

from drivers.test_drivers import Machine
from kernel_source import perf_source
from papi.client import (ECNFLCT, EINVAL, ENOEVNT, FORCE_SW, OK, Pages, steps)
from support import CPUS, ROOT, needs_root, needs_two_cpus

pytestmark = [needs_root, needs_two_cpus]
FORMULAS = (ROOT / "src/lib/papi/preset_formulas.c").read_text()
LIBPFM_NAMES = {"intel-server": "spr", "amd-zen": "amd64_fam19h_zen4"}


def on(tmp_path, machine, text, names="libpfm4", state=()):
    """`names` is where the vendor's names come from: libpfm4, the tables, or nowhere."""
    env = Machine(tmp_path, machine, *state).env
    env["LIBPFM_FORCE_PMU"] = LIBPFM_NAMES[machine] if names == "libpfm4" else "perf"
    if names == "tables":
        env["TALLY_EVENTS_DIR"] = str(perf_source() / "pmu-events/arch")
    return steps(f"init {text}", env=env)


def presets_of(vendor):
    return set(re.findall(r"\{(PAPI_\w+),", FORMULAS.split(f"/* {vendor} */")[1].split("/* A")[0]))


@pytest.mark.parametrize("machine", LIBPFM_NAMES)
def test_generic_presets_need_no_table(tmp_path, machine):
    done = on(tmp_path, machine, "set add=PAPI_TOT_INS add=PAPI_TOT_CYC add=PAPI_BR_PRC "
              "add=PAPI_FP_OPS start touch=1000 stop presets info=PAPI_FP_OPS", names="nowhere")
    assert done.failures == [("add", ENOEVNT)]
    assert done.values("stop") == [[Pages(1000), Pages(1000), 0]]
    assert done.infos["PAPI_TOT_INS"]["terms"] == ["perf::INSTRUCTIONS"]
    assert done.infos["PAPI_TOT_INS"]["note"] == ""
    assert done.infos["PAPI_L3_TCM"]["note"].startswith("a near match: counted as cache-misses")
    assert done.infos["PAPI_BR_PRC"]["derived"] == "DERIVED_SUB"
    assert "TALLY_EVENTS_DIR" in done.infos["PAPI_FP_OPS"]["note"]


@pytest.mark.parametrize("names", ["libpfm4", pytest.param("tables", marks=pytest.mark.slow)])
def test_intels_formulas(tmp_path, names):
    done = on(tmp_path, "intel-server", "set add=PAPI_DP_OPS start touch=1000 stop cleanup "
              "add=PAPI_FP_OPS start touch=1000 stop presets", names)
    assert done.values("stop") == [[Pages(1000, 1 + 2 + 4 + 8)], [Pages(1000, 1 + 2 + 4 + 8 + 16)]]
    assert done.infos["PAPI_DP_OPS"]["postfix"] == "N0|N1|2|*|+|N2|4|*|+|N3|8|*|+|"
    assert "prefetches" in done.infos["PAPI_L2_DCM"]["note"]
    # This model has no event for interrupts.
    assert presets_of("Intel") - set(done.infos) == {"PAPI_HW_INT"}


@pytest.mark.parametrize("names", ["libpfm4", pytest.param("tables", marks=pytest.mark.slow)])
def test_amds_formulas(tmp_path, names):
    done = on(tmp_path, "amd-zen", "set add=PAPI_FP_OPS add=PAPI_BR_UCN start touch=1000 stop "
              "presets", names)
    assert done.values("stop") == [[Pages(1000), 0]]
    assert presets_of("AMD") - set(done.infos) == set()


def test_libpfms_names_with_their_unit_masks_and_modifiers(tmp_path):
    done = on(tmp_path, "intel-server", "set add=spr::INST_RETIRED:ANY_P:u=1:k=0 "
              "add=L2_RQSTS:RFO_MISS:c=1 add=L2_RQSTS:NONSENSE start touch=500 stop")
    assert done.codes("add") == [OK, OK, ENOEVNT] and done.values("stop") == [[Pages(500)] * 2]


@pytest.mark.parametrize("state, counters", [((), 6), (("watchdog",), 5)])
def test_an_event_too_many_is_a_conflict(tmp_path, state, counters):
    adds = " ".join(f"add=r{code:x}" for code in range(0xc0, 0xc7))
    done = on(tmp_path, "amd-zen", f"counters set {adds} start touch=500 stop", state=state)
    assert done.codes("counters") == [counters]
    assert done.codes("add") == [OK] * counters + [ECNFLCT] * (7 - counters)
    assert done.values("stop") == [[Pages(500)] * counters]


def test_a_derived_event_overflows_only_when_polled(tmp_path):
    done = on(tmp_path, "intel-server", "set add=PAPI_DP_OPS overflow=PAPI_DP_OPS,15000 "
              f"overflow=PAPI_DP_OPS,15000,{FORCE_SW} start touch=1500 spin=30 stop overflows")
    assert done.codes("overflow") == [EINVAL, OK] and done.values("overflows") == [[1]]


def test_a_hybrid_cpu_gives_one_value(tmp_path):
    env = Machine(tmp_path, "intel-hybrid").env
    done = steps("init set add=PAPI_TOT_INS add=PAPI_TOT_CYC start touch=3000 stop", env=env)
    assert done.values("stop") == [[Pages(3000)] * 2]


@pytest.mark.parametrize("here, there", [CPUS[:2], CPUS[1::-1]] if len(CPUS) > 1 else [])
def test_a_set_on_one_cpu_of_a_hybrid(tmp_path, here, there):
    done = steps(f"init set add=PAPI_TOT_INS cpu={here} pin={here} start touch=300 pin={there} "
                 "touch=5000 stop", env=Machine(tmp_path, "intel-hybrid").env)
    assert done.values("stop") == [[Pages(300)]]
