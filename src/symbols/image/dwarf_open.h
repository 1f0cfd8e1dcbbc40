/* Opens untrusted DWARF with libdw, and works round that library's faults. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image/binary.h"

/*
 * NULL if the binary has none. The arena must last as long as the result is used. From now on, if
 * libdw cannot go on without more memory, the process ends with a message and 125.
 */
Dwarf *dwarf_open(const struct binary *binary, struct arena *arena);
/* One section, decompressed and safe to read strings from; NULL if it is absent or damaged. */
const Elf_Data *dwarf_section(const struct binary *binary, const char *name, struct arena *arena);
/* Records a shortage that failed a call of libdw. Set errno to 0 before those calls. */
void dwarf_keep_failure(const struct binary *binary);
