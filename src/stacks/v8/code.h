/* The machine code that V8 has generated in one process. */
#pragma once

#include "stacks/v8/functions.h"

enum {
    V8_SLOT_BITS = 12
};

/* The function that was compiled, or a call that is inlined in it. */
struct v8_inlining {
    uint32_t function, script;
    uint32_t caller, caller_line; /* an index among these */
};

struct v8_place {
    uint32_t offset, inlining, line;
};

struct v8_code {
    uint64_t start, size, identity; /* an identity of 0 means that it has gone */
    enum {
        V8_OTHER,
        V8_PATTERN, /* a regular expression */
        V8_BASELINE,
        V8_OPTIMIZED,
    } kind;
    /* Of baseline code, whose places have offsets in its bytecode for their lines. */
    uint64_t bytecode;
    uint64_t closure; /* of optimized code: the latest that a frame has had, if it was its own */
    bool inlines, is_sparse; /* the latter if its places are only the addresses after its calls */
    VEC(struct v8_inlining) inlinings;
    VEC(struct v8_place) places; /* by offset */
};

/* A zeroed struct is empty. */
struct v8_codes {
    struct map by_start;
    VEC(struct v8_code) codes;
    size_t bytes;
    uint64_t stream_map; /* which begins each; 0 until one has been found */
    struct v8_slot {
        uint64_t key, time;
        uint32_t index; /* MAP_NONE if the latest search found nothing */
    } slots[1 << V8_SLOT_BITS];
};

void v8_codes_fini(struct v8_codes *codes);
/* NULL if there is none. The result lasts until the next call. */
struct v8_code *v8_codes_find(struct v8_codes *codes, struct js_functions *functions,
                              struct v8_heap *heap, uint64_t addr);
/* A zeroed place if it has none there. */
struct v8_place v8_code_place(const struct v8_code *code, struct runtime_reader *reader,
                              const struct callee *callee);
