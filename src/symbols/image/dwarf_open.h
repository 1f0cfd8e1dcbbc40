/* Opens a stranger's DWARF so that each string in it has an end. */
#pragma once

#include <elfutils/libdw.h>

#include "base/arena.h"

/* NULL if there is none. The arena must last as long as the result is used. */
Dwarf *dwarf_open_terminated(Elf *elf, struct arena *arena);
