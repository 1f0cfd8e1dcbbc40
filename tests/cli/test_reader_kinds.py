"""perf's deferred call chains, its folders, and its files of counts."""
import shutil
import struct

import pytest

from profiles import parse_folded
from support import run, strict_json, tally
from synthetic import PROGRAM, START, Synthetic, address, record

KERNEL_CONTEXT, DEFERRED_CONTEXT = 2**64 - 128, 2**64 - 640
KERNEL_CODE = 0xffffffff81000010


def folded(path):
    result = tally("report", "-i", path, "--format", "folded")
    assert result.status == 0, result.err
    return parse_folded(result.out)


class Deferred(Synthetic):
    def sample(self, tid, cookie, ip=KERNEL_CODE):
        chain = [KERNEL_CONTEXT, ip] * (ip == KERNEL_CODE) + [DEFERRED_CONTEXT, cookie]
        body = struct.pack(f"<QQIIQIIQQ{len(chain)}Q", 1, ip, 10, tid, self.when(None), 0, 0, 1,
                           len(chain), *chain)
        self.records.append(record(9, body, 1 if ip == KERNEL_CODE else 2))
        return self

    def user(self, tid, cookie, stack):
        frames = [address(name) for name in reversed(stack.split(";"))]
        body = struct.pack(f"<{len(frames) + 2}Q", cookie, len(frames), *frames)
        self.sideband(22, body, 10, tid, None)
        return self


def user_parts(path):
    """The stacks without the thread's name, and with "k" for the made-up kernel function."""
    known = {"main", "split", "half", "fifth", "work", "[cut]"}
    return {";".join(name if name in known else "k" for name in stack[1:]): weight
            for stack, weight in folded(path).items()}


def test_deferred_user_frames_join_the_samples_of_their_thread_and_cookie(scratch):
    made = (Deferred().process().name(b"app", 10, 11)
            .sample(10, 1).sample(11, 2).sample(10, 1).user(11, 2, "main;fifth")
            .user(10, 1, "main;split;half")
            .sample(10, 3, address("work")).user(10, 3, "main;work").write(scratch / "data"))
    assert user_parts(made) == {"main;split;half;k": 2, "main;fifth;k": 1, "main;work": 1}
    assert tally("script", "-i", made).out.count(" main") == 4


def test_a_sample_whose_user_frames_never_come_is_cut(scratch):
    made = (Deferred().process().sample(10, 1).sample(10, 2).user(10, 2, "main;half").sample(10, 3)
            .write(scratch / "data"))
    assert user_parts(made) == {"[cut];k": 2, "main;half;k": 1}


def make_folder(path, parts):
    head = bytearray(Synthetic().name(b"app", 10).file())
    head[72:80] = struct.pack("<Q", 1 << 24)
    path.mkdir()
    (path / "data").write_bytes(head + struct.pack("<QQQ", len(head) + 16, 8, 1))
    for number, part in enumerate(parts):
        (path / f"data.{number}").write_bytes(b"".join(part.records))
    return path


@pytest.fixture
def folder(scratch):
    """The mapping that names the first file's samples is in the last file."""
    late = Synthetic()
    late.time = START + 10**9
    return make_folder(scratch / "folder", [late.samples("main;half", 300, 1), Synthetic(),
                                            Synthetic().map(10).samples("main;fifth", 200, 1)])


def test_a_folder_is_read_in_time_order(folder):
    for path in (folder, folder / "data"):
        assert folded(path) == {("app", "main", "half"): 300, ("app", "main", "fifth"): 200}
    assert tally("report", "-i", folder, "--time", "90%-100%", "--format", "folded").out.startswith(
        "app;main;half ")


def test_a_folder_that_lacks_something_says_so(folder, scratch):
    alone = tally("report", "-i", shutil.copy(folder / "data", scratch / "head"))
    assert alone.status == 125 and "name its folder" in alone.err
    (folder / "data.1").unlink()
    assert "some of its files are missing" in tally("report", "-i", folder).err
    (folder / "data.1").write_bytes(b"\x09\0\0\0\0\0\x40\0")
    assert "is incomplete: in data.1, it is cut short" in tally("report", "-i", folder).err


@pytest.mark.parametrize("options", [(), ("-z",)])
def test_perfs_own_folder_gives_perfs_samples(scratch, options):
    home = {"HOME": str(scratch)}
    made = run("perf", "record", "--threads", *options, "-e", "cpu-clock", "-N", "-B", "-o",
               "perf.data", PROGRAM, "split", 100, cwd=scratch, env=home)
    assert made.status == 0, made.err
    theirs = run("perf", "script", "-i", scratch / "perf.data", "-F", "time", env=home).out.split()
    assert tally("script", "-F", "time", cwd=scratch).out.split() == theirs != []
    doc = strict_json(tally("report", "--format", "json", cwd=scratch).out)
    assert doc["profiles"][0]["functions"][0]["name"] == "work" and not doc["incomplete"]


@pytest.mark.parametrize("output", ["-o counts true", "true | cat >counts"])
def test_a_file_of_counts_is_said_to_be_one(scratch, output):
    made = run("sh", "-c", f"perf stat -e page-faults record {output}", cwd=scratch)
    assert made.status == 0, made.err
    result = tally("report", "-i", "counts", cwd=scratch)
    assert result.status == 125 and "made by 'stat record'" in result.err


def test_script_marks_the_stacks_whose_outer_frames_are_a_guess(scratch):
    made = Synthetic().note("by tally").process().samples("main;work")
    made.records[-1] = record(9, made.records[-1][8:], 2 | 2 << 8)
    data = made.write(scratch / "data")
    assert "1 stack are a guess" in tally("script", "-i", data).err
    assert "[joined]" in tally("script", "-i", data, "-F", "+cut").out
