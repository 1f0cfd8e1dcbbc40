/* The code objects of one process that its samples have met. */
#pragma once

#include "stacks/python/walk.h"
#include "stacks/runtime/lines.h"
#include "stacks/runtime/runtime.h"

struct python_code {
    uint64_t texts_hash; /* of the sampler's copy of them */
    uint32_t function;   /* 0 if its names are not known */
    bool is_shim;        /* the interpreter's own, which no traceback shows */
    line_vec lines;
};

/* A zeroed struct is empty. */
struct python_codes {
    struct map by_identity;
    VEC(struct python_code) codes;
    size_t bytes;
};

struct python_texts {
    struct cursor bytes[PYTHON_TEXTS]; /* `at` is NULL for one that was not copied */
    uint8_t widths[PYTHON_TEXTS];
};

void python_codes_fini(struct python_codes *codes);
/* Whatever the texts lack is read from the process. The result lasts until the next call. */
const struct python_code *python_codes_find(struct python_codes *codes,
                                            struct runtime_reader *reader,
                                            const struct python_entry *frame,
                                            struct python_texts *texts);
