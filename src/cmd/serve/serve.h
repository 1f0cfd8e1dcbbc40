/* `tally serve`: one loop, with no threads, that sleeps until it is asked or something changes. */
#pragma once

#include "cmd/serve/profile_taker.h"

struct serve_options {
    struct selection selection;    /* with no cgroup */
    string_vec cgroups;            /* lists of globs */
    const char *listen, *textfile; /* either may be NULL */
    uint64_t interval_ms, max_series;
    bool profiles;
    struct profile_options profile;
};

/* Runs until a signal asks it to stop. */
int serve_run(struct serve_options *options, struct tally_error *err);
