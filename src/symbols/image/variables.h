/* The names of a binary's global and static variables. */
#pragma once

#include "symbols/image/binary.h"

/* Whether the address lies in a segment that is loaded and can be written. It reads no symbols. */
bool binary_has_data_at(const struct binary *binary, uint64_t elf_vaddr);
/* The name lasts as long as the binary; it is NULL if no variable is there. */
int binary_variable_at(struct image *image, uint64_t elf_vaddr, const char **name);
