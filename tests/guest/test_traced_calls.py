"""`tally trace` on arm64, and on the targets that a test must not trace on the host."""
import pytest

from support import GUEST_KERNELS, in_guest, strict_json

pytestmark = pytest.mark.guest
TRACE = "tally trace -s --format json"
JOB = "/sys/fs/cgroup/job"
CASES = {
    "files": f"cd /tmp; {TRACE} --sampler bpf calling files 100",
    "all": f"{TRACE} -a calling family 100",
    "one cpu": f"{TRACE} -C 1 sh -c 'taskset -c 0 calling only 500; taskset -c 1 calling only 70'",
    "cgroup": f"""mkdir {JOB}; {TRACE} -G job sh -c 'calling only 500
        echo 0 >{JOB}/cgroup.procs; exec calling only 30'""",
}


@pytest.fixture(scope="module", params=GUEST_KERNELS)
def docs(request):
    results = in_guest(CASES, programs=["tests/calling"], env={"GUEST_KERNEL": request.param})
    assert all(result.status == 0 for result in results.values()), results
    return {name: strict_json(result.out) for name, result in results.items()}


def test_calls_files_and_stacks_have_their_names(docs):
    doc = docs["files"]
    files = {(row["name"], row["file"]): row["calls"] for row in doc["files"]}
    assert (files["write", "/tmp/log"], files["faccessat", "/nonexistent/conf"]) == (300, 75)
    assert [row["name"] for row in doc["stacks"] if "nap" in row["stack"]] == ["nanosleep"]


@pytest.mark.parametrize("case, calls", [("all", 800), ("one cpu", 70), ("cgroup", 30)])
def test_only_the_target_counts(docs, case, calls):
    (row,) = (row for row in docs[case]["syscalls"] if row["name"] == "getppid")
    assert calls <= row["calls"] <= calls + 1  # the shell makes one
