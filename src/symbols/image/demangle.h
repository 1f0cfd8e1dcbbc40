/* C++ and Rust names as people write them. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

/* Without parameters or Rust's hash, unless `full`. A name that is not mangled comes back itself.
 */
const char *demangle(const char *name, bool full, struct arena *arena);

/* Adds it with `stand_in` for each <...> that is nested in `kept` others. Returns how deep they go.
 */
size_t name_collapse(const char *name, size_t kept, const char *stand_in, struct buf *out);

/* For text of no set width: a long name loses template arguments, and a short one comes back. */
const char *name_brief(const char *name, struct arena *arena);

/*
 * Adds a demangled name, escaped for a terminal, in at most that many columns (0 for any number).
 * Template arguments give way first, the innermost before the others, and then the middle.
 */
void name_fit(const char *name, size_t columns, struct buf *out);
