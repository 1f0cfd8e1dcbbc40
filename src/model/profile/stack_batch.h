/*
 * Adds samples to a stack table in batches. A stack is identified by a 64-bit hash of all its
 * frames, so it takes one look-up, where stack_intern() takes one for each frame. The table is not
 * an interner, because it compares no values, and prefetches the slots of a whole batch. Set
 * `profile`, and zero the rest.
 */
#pragma once

#include "model/profile/profile.h"

enum {
    STACKS_PER_BATCH = 64
};

struct stack_batch {
    struct profile *profile;
    struct stack_slot *slots;
    unsigned bits;
    VEC(uint32_t) frames; /* of the pending samples, and then of the one being added */
    VEC(uint64_t) prefixes;
    size_t pending_count;
    struct pending_sample {
        uint64_t hash, time, period;
        uint32_t event, end;
    } pending[STACKS_PER_BATCH];
};

/* To add a sample, push at least one frame, outermost first, and call stack_batch_add(). */
static inline int stack_batch_push(struct stack_batch *batch, uint32_t frame)
{
    return vec_push(&batch->frames, frame);
}

int stack_batch_add(struct stack_batch *batch, uint32_t event, uint64_t time, uint64_t period);
/* Adds the pending samples to the table. */
int stack_batch_flush(struct stack_batch *batch);
/* Also call this after other code has changed the table. The batch can be used again. */
void stack_batch_fini(struct stack_batch *batch);
