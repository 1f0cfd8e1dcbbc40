/* `tally top` as a whole: sample, and show the latest samples at each refresh. */
#pragma once

#include "trace/sources/setup.h"
#include "views/browse/browse.h"
#include "views/report/keys.h"

struct top_options {
    struct browse_options browse;
    struct replay_options *replay;
    unsigned keep;
    struct sort_keys keys; /* if there are any, tables have perf's layout */
    uint64_t delay_ns;     /* between refreshes */
    uint64_t window;       /* how many refreshes' samples are shown */
    uint64_t refreshes;    /* after which it ends; 0 for never */
    uint64_t entries;      /* the most functions to list; 0 for all, or in text for the default */
    bool batch;
};

/* Sets *status to what tally exits with. On a negative result, the error is still to be shown. */
int top_run(struct setup *setup, const struct top_options *options, int *status,
            struct tally_error *err);
