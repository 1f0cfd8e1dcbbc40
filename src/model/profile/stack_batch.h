/*
 * Adds samples to a stack table in bulk. A stack is found by a 64-bit hash of all its frames, in
 * one step where stack_intern() takes one for each frame, and the steps of several samples overlap.
 * A zeroed struct needs only `profile`.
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
    VEC(uint32_t) frames; /* of the batch, and then of the sample being added */
    VEC(uint64_t) prefixes;
    size_t pending_count;
    struct pending_sample {
        uint64_t hash, time, period;
        uint32_t event, end;
    } pending[STACKS_PER_BATCH];
};

/* A sample is its frames, outermost first and at least one, and then stack_batch_add(). */
static inline int stack_batch_push(struct stack_batch *batch, uint32_t frame)
{
    return vec_push(&batch->frames, frame);
}

int stack_batch_add(struct stack_batch *batch, uint32_t event, uint64_t time, uint64_t period);
/* Until this call the table lacks the last few samples. */
int stack_batch_flush(struct stack_batch *batch);
/* Also after anything else has changed the table. Adding more still works. */
void stack_batch_fini(struct stack_batch *batch);
