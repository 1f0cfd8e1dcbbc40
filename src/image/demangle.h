/* C++ and Rust names as people write them. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

/* Without parameters or Rust's hash, unless `full`. A name that is not mangled comes back itself.
 */
const char *demangle(const char *name, bool full, struct arena *arena);

/*
 * Adds a demangled name, escaped for a terminal, in at most that many columns (0 for any number).
 * Template arguments give way first, the innermost before the others, and then the middle.
 */
void name_fit(const char *name, size_t columns, struct buf *out);
