"""The commands and options that tally's help lists."""
import re

from support import tally


def commands():
    listed = tally("--help").out.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()]


def options(command):
    """Pairs such as ("-e, ", "--event") and ("", "--format")."""
    return re.findall(r"^  (?:(-\w, )|    )(--[a-z-]+)", tally(command, "--help").out, re.M)
