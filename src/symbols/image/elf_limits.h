/*
 * Limits on an ELF file. libelf allocates whatever the headers claim, so without these checks a
 * tiny crafted file could cost tally gigabytes.
 */
#pragma once

#include "symbols/image/binary.h"

/* In this order: before libelf sees the file, before it reads the headers, and after. */
bool elf_is_too_sparse(int fd, uint64_t size);
bool elf_has_too_many_headers(const struct binary *binary);
bool elf_is_too_large(const struct binary *binary);
/* The most that `size` bytes of a file may grow to, by decompression or by repetition. */
uint64_t elf_growth_limit(uint64_t size);
