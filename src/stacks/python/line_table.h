/* The three formats in which CPython has kept the lines of a function's bytecode. */
#pragma once

#include "base/cursor.h"
#include "stacks/runtime/lines.h"

/* Positions are offsets in bytes. */
int python_lines_decode(unsigned minor, struct cursor table, int64_t line, line_vec *lines);
