/*
 * The functions of interpreted and generated code that a recording has met. Such a frame has no
 * address that keeps its meaning, so it gets a made-up one, from its function's number and its
 * line.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/interner.h"
#include "base/vec.h"

/* Recordings store these numbers. */
enum runtime_id {
    RUNTIME_NONE,
    RUNTIME_PYTHON,
    RUNTIME_HOTSPOT,
    RUNTIME_V8,
    RUNTIME_IDS
};

struct runtime_function {
    enum runtime_id runtime;
    const char *name;    /* "Parser.parse", "pkg.Parser.parse", "<module> (hot.py)" */
    const char *source;  /* its file as the process names it, or "" */
    uint32_t first_line; /* 0 if it is not known */
    uid_t author;        /* the user of the process */
};

/* A zeroed struct is empty. */
struct runtime_functions {
    VEC(struct runtime_function) list; /* function N is at index N - 1 */
    struct interner index;
    struct arena arena;
    size_t text_bytes;
    bool over_limit; /* a function has been refused */
};

void runtime_functions_fini(struct runtime_functions *functions);
/*
 * Gives the function's number, which is the same for equal members, and never 0. It copies the
 * texts. Returns 0 beyond the limits, and a negative errno for a shortage.
 */
int runtime_functions_add(struct runtime_functions *functions,
                          const struct runtime_function *function);

enum {
    RUNTIME_LINE_BITS = 24,
    RUNTIME_ADDRESS_SHIFT =
        61, /* no CPU has code at such an address, and perf has no marker there */
};

/* A line of 0 is not known. */
static inline uint64_t runtime_address(uint32_t function, uint32_t line)
{
    return 1ULL << RUNTIME_ADDRESS_SHIFT | (uint64_t)function << RUNTIME_LINE_BITS |
           (line >> RUNTIME_LINE_BITS ? 0 : line);
}

static inline bool is_runtime_address(uint64_t addr)
{
    return addr >> RUNTIME_ADDRESS_SHIFT == 1;
}

static inline uint64_t runtime_address_function(uint64_t addr)
{
    return (addr ^ 1ULL << RUNTIME_ADDRESS_SHIFT) >> RUNTIME_LINE_BITS;
}

static inline uint32_t runtime_address_line(uint64_t addr)
{
    return addr & ((1U << RUNTIME_LINE_BITS) - 1);
}
