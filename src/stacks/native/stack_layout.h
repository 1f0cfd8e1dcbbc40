/*
 * Where the outer frames of a thread were in its latest complete stack. Most of a deep stack is the
 * local variables of a few large frames, which the unwinder never reads. While the return addresses
 * are still in place, it is enough to copy each with the registers that were saved below it.
 *
 * The unwinder reads only copied bytes, so an outdated layout gives a cut stack, never a false one.
 */
#pragma once

#include "base/util.h"

enum {
    LAYOUT_RETURNS = 24,
    SAVED_REGS_WORDS = 8, /* a return address, and the registers saved below it */
};

/* Where a return address is stored, and its value. */
struct return_slot {
    uint64_t addr, value;
};

struct stack_layout {
    uint64_t top; /* nothing above it is stack; 0 if that is not known */
    size_t count;
    struct return_slot returns[LAYOUT_RETURNS]; /* the outermost first */
};

struct saved_regs {
    uint64_t addr;
    uint64_t words[SAVED_REGS_WORDS];
};

/* The copied parts of a stack. */
struct stack_copy {
    uint64_t start;
    const char *bytes;
    size_t size;
    const struct saved_regs *saved; /* above the bytes, the outermost first */
    size_t saved_count;
};

/* Shortens the copy, and stands in for its outer part with up to LAYOUT_RETURNS `saved`. */
void stack_layout_trim(const struct stack_layout *layout, struct stack_copy *copy,
                       struct saved_regs *saved);

/* Reads from the contiguous bytes only. */
static inline bool stack_copy_load(const struct stack_copy *copy, uint64_t addr, uint64_t *word)
{
    uint64_t offset = addr - copy->start;
    if (offset >= copy->size || copy->size - offset < sizeof *word)
        return false;
    memcpy(word, copy->bytes + offset, sizeof *word);
    return true;
}
