/* One run of one command, with its events counted. */
#pragma once

#include "cmd/compare/comparison.h"
#include "cmd/compare/launcher.h"
#include "metrics/results/results.h"
#include "target/launch/watch.h"
#include "target/selection/selection.h"

/* Called about ten times a second while a command runs. */
typedef void meter_ticker(void *context);

/* Set the first four members, start the launcher, and call meter_init(). */
struct meter {
    struct comparison *comparison;
    struct selection *selection;
    meter_ticker *tick;
    void *context;

    struct launcher launcher;
    struct results results;
    struct counter_set sets[2]; /* of this run and the one before */
    size_t current;
    count_vec counts;
    bool counts_lost;
    bool *all_on;
    uint64_t floor_bytes; /* the smallest peak memory that can be measured */

    /* Of the latest run. */
    struct buf errors; /* the end of what it wrote to stderr */
    bool errors_cut;
    bool exec_failed;
    int wait_status;
    int signal; /* the signal that asked tally to stop; 0 if none did */
};

/* Learns what can be counted, and adds the comparison's quantities. */
int meter_init(struct meter *meter, struct tally_error *err);
void meter_fini(struct meter *meter);
/* The quantity that goes by this name, or SIZE_MAX. */
size_t meter_find_quantity(const struct selection *selection, const char *name);

/* Fills in a value for each quantity, or counts nothing if `values` is NULL. */
int meter_run(struct meter *meter, char *const *argv, double *values, struct tally_error *err);
