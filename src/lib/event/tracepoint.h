/* The tracepoints that tracefs lists. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/* Appends "system:name" for each that matches both globs, in either letter case, in order. */
int tracepoint_list(int tracefs, const char *system, const char *name, struct arena *arena,
                    string_vec *found);
/* Joins the names of the fields that a filter on "system:name" may use; "" if unknown. */
const char *tracepoint_fields(int tracefs, const char *tracepoint, struct arena *arena);
