/*
 * Maglev keeps no source positions. But wherever its code may have to go back to the interpreter,
 * it describes the interpreter's frames, and so the calls that are inlined there.
 */
#pragma once

#include "stacks/v8/code.h"

/* Adds a place for the address after each such call. `data` is the code's deoptimization data. */
int v8_read_deopt_places(struct js_functions *functions, struct v8_heap *heap, uint64_t data,
                         struct v8_code *code);
