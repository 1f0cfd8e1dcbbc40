/* perf diff's table: each row's share of a baseline, and how that differs in other recordings. */
#pragma once

#include "views/diff/diff.h"
#include "views/report/keys.h"

enum share_computation {
    COMPUTE_DELTA_ABS,
    COMPUTE_DELTA,
    COMPUTE_RATIO,
    COMPUTE_WEIGHTED,
};

struct share_options {
    struct sort_keys keys;
    enum share_computation computation;
    uint64_t weights[SIDES]; /* of COMPUTE_WEIGHTED */
    uint64_t order;          /* the recording whose column sorts the rows; 0 for the baseline */
    const struct filter *filter;
    const char *separator;
    bool baseline_only, periods, formula, relative, quiet;
};

#define NO_EVENT UINT32_MAX

/*
 * Writes the table of one event. The first run is the baseline, and another whose event is NO_EVENT
 * gets an empty column. The profiles need keys_keep(). Fails only without memory.
 */
int shares_write(const struct diff_run *runs, size_t count, const struct share_options *options,
                 struct buf *out);
