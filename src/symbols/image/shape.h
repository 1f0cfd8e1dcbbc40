/*
 * Whether an ELF file's shape is one that a linker could have made. libelf reads what the headers
 * claim, so without these checks a file that costs its owner nothing could cost tally gigabytes.
 */
#pragma once

#include "symbols/image/binary.h"

/* Before libelf sees the file. */
bool shape_is_too_hollow(int fd, uint64_t size);
bool shape_is_excessive(const struct binary *binary);
/* The most that so many bytes of a file may grow to, by unpacking or by repetition. */
uint64_t shape_most_from(uint64_t size);
