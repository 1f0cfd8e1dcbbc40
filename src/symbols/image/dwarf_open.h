/* Opens untrusted DWARF with libdw, and works round that library's faults. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image/binary.h"

/*
 * NULL if the binary has none. The arena must last as long as the result is used. From now on, if
 * libdw cannot go on for want of memory, the process ends with a message and 125.
 */
Dwarf *dwarf_open(const struct binary *binary, struct arena *arena);
/* After calls of libdw that were made with errno at 0: keeps a shortage that failed one of them. */
void dwarf_keep_failure(const struct binary *binary);
