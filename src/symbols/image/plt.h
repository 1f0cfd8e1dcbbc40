/* The stubs through which a binary calls other binaries, which no symbol table lists. */
#pragma once

#include "symbols/image/binary.h"

/* Adds NAME@plt for each, by file offset. The table must be sorted, and will need sorting again. */
int plt_add_names(struct binary *binary, struct symtab *table, struct arena *arena);
