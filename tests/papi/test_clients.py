"""Programs that others wrote, unchanged: Debian's papi-tools, and PAPI's C and Fortran tests."""
import os
import re
import signal
import subprocess
import tempfile
import xml.etree.ElementTree

import pytest

from papi import suite
from papi.client import FAULTS, in_papis_place
from support import Result, run

# A sanitized library cannot be loaded by a program that is not.
pytestmark = pytest.mark.unsanitized
# These need no PMU, and take no time.
QUICK = ["all_native_events", "cmpinfo", "code2name", "disable_component", "eventname", "exec2",
         "failed_events", "fork2", "forkexec4", "get_event_component", "hwinfo", "max_multiplex",
         "memory", "omp_hl", "pthread_hl", "serial_hl", "version"]


def tool(*argv, env=None):
    result = run(*argv, env=in_papis_place() if env is None else env)
    assert result.status == 0, result.out + result.err
    return result.out


def test_the_tools_load_tallys_library():
    assert "counted by tally" in tool("papi_component_avail")


@pytest.mark.parametrize("name", ["papi_version", "papi_error_codes"])
def test_tools_that_print_the_same(name):
    assert tool(name) == tool(name, env={})


def test_papi_avail_has_papis_presets_and_this_machine():
    def presets(text):
        return re.findall(r"^(PAPI_\w+) +(0x\w+)", text, re.M)

    def machine(text):
        return re.findall(r"^(?:Vendor|CPUID|Total cores|SMT|Cores per s|Sockets).*", text, re.M)

    ours, theirs = tool("papi_avail"), tool("papi_avail", env={})
    assert len(presets(ours)) == 108 and presets(ours) == presets(theirs)
    assert len(machine(ours)) == 6 and machine(ours) == machine(theirs)
    assert len(re.findall(r"^PAPI_", tool("papi_decode"), re.M)) == 108


def test_the_tools_that_list_events():
    assert f"| {FAULTS} " in tool("papi_native_avail", "--check")
    assert FAULTS in tool("papi_event_chooser", "NATIVE", "perf::TASK-CLOCK")
    listed = xml.etree.ElementTree.fromstring(tool("papi_xml_event_info"))
    assert FAULTS in [event.get("name") for event in listed.iter("event")]


def test_the_tools_that_describe_the_hardware():
    size = run("getconf", "LEVEL1_DCACHE_SIZE").out.strip()
    if size.isdigit() and int(size):
        assert re.search(rf"L1 Data Cache:\n +Total size: +{int(size) // 1024} KB",
                         tool("papi_mem_info"))
    cpus = re.findall(r"^Numa Node \d+ Threads *: (.*)", tool("papi_hardware_avail"), re.M)
    assert len(" ".join(cpus).split()) == os.sysconf("SC_NPROCESSORS_ONLN")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ctests")
    suite.build(suite.names() if suite.WHOLE else QUICK, folder)
    return folder


def run_test(folder, name, env):
    """A test that skips itself may leave a stopped child, which would hold a pipe open."""
    env = {**os.environ, **env, "PATH": f"{folder}:{os.environ['PATH']}"}
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        test = subprocess.Popen(["timeout", "900", f"./{name}"], cwd=folder, env=env, stdout=output,
                                stderr=output, stdin=subprocess.DEVNULL, start_new_session=True)
        os.waitid(os.P_PID, test.pid, os.WEXITED | os.WNOWAIT)
        os.killpg(test.pid, signal.SIGKILL)
        output.seek(0)
        return Result(test.wait(), output.read(), "")


@suite.needs_examples
@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK)
def test_papis_test_passes(built, name):
    result = run_test(built, name, in_papis_place())
    assert suite.passed(result), result.out + result.err


@suite.needs_examples
@suite.whole_only
def test_every_test_that_papi_passes(built):
    names = [name for name in suite.names() if not suite.counts_whole_cpus(name)]
    theirs, ours = ({name for name in names if suite.passed(run_test(built, name, env))}
                    for env in ({}, in_papis_place()))
    print(f"of {len(names)} tests, PAPI passes {len(theirs)} and tally {len(ours)}")
    assert theirs and theirs - ours <= suite.listed_differences()


@suite.needs_examples
@pytest.mark.slow
@pytest.mark.parametrize("name", ["strtest", "fdmemtest", "eventname", "serial_hl"])
def test_papis_fortran_test_passes(tmp_path, name):
    # papi-examples leaves out the Fortran tests' helpers.
    (tmp_path / "helpers.f90").write_text("""
        integer function get_quiet()
          get_quiet = 0
        end
        subroutine ftests_pass(file)
          character(*) file
          print *, 'PASSED'
        end
        subroutine ftests_hl_pass(file)
          character(*) file
          print *, 'PASSED'
        end
        subroutine ftest_fail(file, line, what, code)
          character(*) file, what
          integer line, code
          print *, 'FAILED', line, what, code
          stop 1
        end
        """)
    testlib = suite.EXAMPLES / "testlib"
    subprocess.run(["gfortran", "-w", "-ffixed-line-length-none", "-I/usr/include", f"-I{testlib}",
                    suite.EXAMPLES / f"ftests/{name}.F", "helpers.f90", testlib / "do_loops.c",
                    "-lpapi", "-o", name], cwd=tmp_path, check=True)
    result = run_test(tmp_path, name, in_papis_place())
    assert suite.passed(result), result.out + result.err
