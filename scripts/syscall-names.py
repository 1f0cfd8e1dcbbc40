#!/usr/bin/env python3
"""Writes C tables of the system calls and errors that the kernel's headers define.

usage: syscall-names.py COMPILER [ARGUMENT]...
"""
import re
import subprocess
import sys

HEADERS = "#include <asm/errno.h>\n#include <asm/unistd.h>\n"
NOT_CALLS = {"syscalls", "arch_specific_syscall"}


def write_table(table: str, prefix: str, names: list[str]) -> None:
    print(f"const struct numbered_name {table}[] = {{")
    for name in sorted(names):
        print(f'    {{{prefix}{name}, "{name}"}},')
    print("    {0},\n};")


def main() -> None:
    macros = subprocess.run([*sys.argv[1:], "-E", "-dM", "-x", "c", "-"], input=HEADERS, text=True,
                            stdout=subprocess.PIPE, check=True).stdout
    calls = set(re.findall(r"^#define __NR_(\w+) ", macros, re.M)) - NOT_CALLS
    print(HEADERS + '#include "trace/syscalls/table.h"')
    write_table("header_syscalls", "__NR_", list(calls))
    write_table("header_errors", "", re.findall(r"^#define (E[A-Z0-9]+) \d+$", macros, re.M))


if __name__ == "__main__":
    main()
