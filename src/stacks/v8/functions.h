/*
 * The JavaScript functions of one process, by the part that all closures of each share. The
 * collector moves and frees those, though seldom, so each answer is checked again.
 */
#pragma once

#include "stacks/v8/scripts.h"

struct js_function {
    uint64_t shared, identity, checked_at;
    uint64_t found_at, named_at; /* when its name was first and last read */
    uint64_t bytecode;           /* its array, or 0 */
    uint32_t number;             /* 0 if there is no function */
    uint32_t script, bytecode_size;
    line_vec lines; /* by offset in the bytecode */
};

/* A zeroed struct is empty. */
struct js_functions {
    struct v8_scripts scripts;
    struct map by_shared, by_bytecode;
    VEC(struct js_function) functions;
    size_t bytes;
};

void js_functions_fini(struct js_functions *functions);
/* These give NULL unless they are sure. The result lasts until the next call. */
const struct js_function *js_function_of_shared(struct js_functions *functions,
                                                struct v8_heap *heap, uint64_t shared);
/* Bytecode does not point to its function. The frame's closure does, unless that has moved. */
const struct js_function *js_function_of_bytecode(struct js_functions *functions,
                                                  struct v8_heap *heap, uint64_t bytecode,
                                                  uint64_t closure);
/* The array that a function's data or its baseline code stands for, or 0. */
uint64_t js_find_bytecode(struct v8_heap *heap, uint64_t data);
