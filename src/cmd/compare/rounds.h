/* The runs of a comparison: warm-up, then rounds in which every command runs once. */
#pragma once

#include "cmd/compare/meter.h"
#include "io/progress.h"

struct run_limits {
    uint64_t runs; /* 0: until the intervals are tight or the time is up */
    uint64_t warmups;
    uint64_t budget_ns;
    uint64_t least_runs; /* runs that are made even if they exceed the budget */
    double precision;    /* a fraction, such as 0.01 */
    bool ignore_failure;
};

/* Set the first two members, and zero the rest. */
struct rounds {
    struct meter *meter;
    const struct run_limits *limits;

    struct progress progress;
    uint64_t start_ns, runs;
    bool warm;
    int signal;
    int status; /* of the run that failed */
};

/* Completed rounds stay in the comparison, even after an error or a signal. */
int rounds_run(struct rounds *rounds, struct tally_error *err);
/* A meter_ticker, whose context is the rounds. */
void rounds_show_progress(void *context);
