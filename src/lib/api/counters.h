/* The inside of struct tally_counters, for the regions. */
#pragma once

#include "lib/api/handle.h"
#include "lib/api/quick.h"

struct tally_counters {
    size_t size;            /* the plan's first series; its hidden ones come after them */
    struct quick_slot only; /* a copy, if the set is one event that is read in user space */
    /* A copy, if one read() of software events gives every value, in order; else its count is 0. */
    struct quick_batch whole;
    struct quick quick;
    bool has_absent;
    struct handle handle;
};

/* The general read, which works for every set. It fails only on a shortage. */
int counters_read_all(const struct tally_counters *counters, struct tally_value *values);
