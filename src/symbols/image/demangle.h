/* C++ and Rust names as people write them. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

/* Drops parameters and Rust's hash unless `full`. Returns a name that is not mangled as it is. */
const char *demangle(const char *name, bool full, struct arena *arena);

/* Replaces each <...> that is nested in `kept` others by `stand_in`. Returns the deepest level. */
size_t name_collapse(const char *name, size_t kept, const char *stand_in, struct buf *out);

/* For output of no fixed width: drops template arguments from a name only if it is long. */
const char *name_brief(const char *name, struct arena *arena);

/*
 * Adds a demangled name, escaped for a terminal, in at most that many columns (0 for any number).
 * Template arguments are dropped first, the innermost before the others, and then the middle.
 */
void name_fit(const char *name, size_t columns, struct buf *out);
