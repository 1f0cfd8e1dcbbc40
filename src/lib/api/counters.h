/* The inside of struct tally_counters, for the regions. */
#pragma once

#include "lib/api/fast_read.h"
#include "lib/api/handle.h"

struct tally_counters {
    size_t size;             /* the plan's first series; its hidden ones come after them */
    struct fast_slot single; /* a copy, if the set is one event that is read in user space */
    /* A copy, if one read() of software events gives every value, in order; else its count is 0. */
    struct fast_group software_group;
    struct fast_reader fast;
    bool has_absent;
    struct api_handle handle;
};

/* The general read, which works for every set. It fails only on a shortage. */
int counters_read_all(const struct tally_counters *counters, struct tally_value *values);
