/* Finding a function in an ELF file by name. */
#pragma once

#include "base/error.h"

struct binary;

/* As binary_open_path(), with an error that says why the file will not do. */
int elf_open_to_probe(const char *path, int *failure, struct binary **binary,
                      struct tally_error *err);
/* The file offset of the function's first instruction, from .symtab or .dynsym. Returns -EDOM for
 * an indirect function. */
int elf_symbol_offset(const char *path, const char *name, uint64_t *file_off,
                      struct tally_error *err);
