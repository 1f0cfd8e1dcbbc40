/* Finding a function in an ELF file by name. */
#pragma once

#include "base/error.h"

/* The file offset of the function's first instruction, from .symtab or .dynsym. */
int elf_symbol_offset(const char *path, const char *name, uint64_t *file_off,
                      struct tally_error *err);
