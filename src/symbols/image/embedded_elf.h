/*
 * An ELF file that is stored whole inside another file, such as an uncompressed zip or a program
 * with a payload, and is mapped from there. It goes by the path CONTAINER!0xOFFSET.
 */
#pragma once

#include "symbols/image/binary.h"

#define EMBEDDED_ELF_MARK "!0x"

/*
 * Looks back from a mapping's offset for the header of an ELF file that has code there, and sets
 * *base to where that file starts. Each page that is tried comes off *pages_left.
 */
struct binary *embedded_elf_find(int container, uint64_t file_off, uint64_t *base,
                                 uint32_t *pages_left, int *failure);
/* NULL unless the path has the form above. */
struct binary *embedded_elf_open_path(const char *path, int *failure);
