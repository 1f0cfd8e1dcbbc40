/*
 * Where a thread's outer frames lay in its latest complete stack. Most of a deep stack is the
 * insides of a few large frames, which no walk reads. While the return addresses are still in
 * their places, only an island of bytes round each has to be copied.
 *
 * A walk reads nothing but copied bytes, so an outline that misleads gives a cut stack, never a
 * false one.
 */
#pragma once

#include "base/util.h"

enum {
    OUTLINE_MARKS = 24,
    ISLAND_WORDS = 8, /* a return address, and the registers saved below it */
};

/* A return address, and its place. */
struct mark {
    uint64_t slot, word;
};

struct outline {
    uint64_t top; /* nothing above it is stack; 0 if that is not known */
    size_t count;
    struct mark marks[OUTLINE_MARKS]; /* the outermost first */
};

struct island {
    uint64_t addr;
    uint64_t words[ISLAND_WORDS];
};

/* The bytes of a stack that are at hand. */
struct stack_copy {
    uint64_t start;
    const char *bytes;
    size_t size;
    const struct island *islands; /* above the bytes, the outermost first */
    size_t island_count;
};

/* Shortens the copy to what a walk will need, with up to OUTLINE_MARKS islands for the rest. */
void outline_thin(const struct outline *outline, struct stack_copy *copy, struct island *islands);

/* Only of the unbroken bytes. */
static inline bool stack_copy_load(const struct stack_copy *copy, uint64_t addr, uint64_t *word)
{
    uint64_t offset = addr - copy->start;
    if (offset >= copy->size || copy->size - offset < sizeof *word)
        return false;
    memcpy(word, copy->bytes + offset, sizeof *word);
    return true;
}
