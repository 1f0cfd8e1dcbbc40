/* The threads that an attached target has at one moment. A zeroed struct is empty. */
#pragma once

#include "lib/counter/plan.h"

struct listed_thread {
    pid_t pid, tid;
};

struct thread_listing {
    VEC(struct listed_thread) threads;
    pid_vec ids;   /* the target's; with `tree`, those named and then their descendants */
    bool complete; /* no thread that was running at the end of the listing is missing from it */
};

/* Replaces the threads. */
int thread_listing_update(struct thread_listing *listing, const struct target *target,
                          struct tally_error *err);
void thread_listing_fini(struct thread_listing *listing);
