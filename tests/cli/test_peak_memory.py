"""The peak memory that `stat` shows beside a command's times."""
import mmap
import re

from support import SANITIZED, WORKLOAD, stat, tally

MIB = 1 << 20
SIZE = (256 if SANITIZED else 48) * MIB  # well above tally's own
TOUCH = (WORKLOAD, "faults", SIZE // mmap.PAGESIZE)


def test_the_document_has_it_outside_the_counters():
    doc = stat("-e", "faults", "sh", "-c", '"$@"; :', "-", *TOUCH).doc
    assert SIZE - MIB < doc["peak_memory_bytes"] < SIZE + 8 * MIB
    assert doc["peak_memory_is_upper_bound"] is False and len(doc["counters"]) == 1


def test_the_table_has_it_after_the_times():
    text = tally("stat", "-e", "faults", *TOUCH).err
    shown = re.search(r" seconds sys\n +([\d.]+) MiB peak memory\n", text)
    assert SIZE - MIB < float(shown[1]) * MIB < SIZE + 8 * MIB


def test_a_peak_below_tallys_own_is_an_upper_bound():
    assert stat("-e", "faults", "true").doc["peak_memory_is_upper_bound"] is True
    assert re.search(r"\+- [\d.]+ MiB peak memory, at most ", tally("stat", "-r", 2, "true").err)


def test_csv_and_json_lines_gain_no_row():
    for option in "-x,", "-j":
        assert len(tally("stat", option, "-e", "faults:u", "true").err.splitlines()) == 1
