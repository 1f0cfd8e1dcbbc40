/* The names of functions in languages with packages, and the forms that perf maps give them. */
#pragma once

#include "base/arena.h"

/*
 * Whether `wanted` is the name without some of its packages and types: "parse" or "Parser.parse"
 * for "pkg.Parser.parse". It also sees through a perf map's decorations, as in "py::parse:/a.py",
 * "JS:*parse /a.js:1:2" and "int pkg.Parser.parse(int)".
 */
bool name_is_short_for(const char *wanted, const char *name);
/* A name from a perf map, without the mark of the compiler that made the code. */
const char *name_without_tier(const char *name, struct arena *arena);
