/*
 * Adds samples to a stack table in bulk. A stack is found by a 64-bit hash of all its frames, in
 * one step where stack_intern() takes one for each frame, and the steps of several samples overlap.
 * A zeroed struct needs only `profile`.
 */
#pragma once

#include "model/profile/profile.h"

enum {
    PATHS_PER_BATCH = 64
};

struct paths {
    struct profile *profile;
    struct path_slot *slots;
    unsigned bits;
    VEC(uint32_t) frames; /* of the batch, and then of the sample being added */
    VEC(uint64_t) prefixes;
    size_t waiting;
    struct waiting_path {
        uint64_t hash, time, period;
        uint32_t event, end;
    } batch[PATHS_PER_BATCH];
};

/* A sample is its frames, outermost first and at least one, and then paths_add(). */
static inline int paths_push(struct paths *paths, uint32_t frame)
{
    return vec_push(&paths->frames, frame);
}

int paths_add(struct paths *paths, uint32_t event, uint64_t time, uint64_t period);
/* Until this call the table lacks the last few samples. */
int paths_flush(struct paths *paths);
/* Also after anything else has changed the table. Adding more still works. */
void paths_fini(struct paths *paths);
