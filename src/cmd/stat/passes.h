/*
 * --no-multiplex divides the events into passes, each small enough that all its events get a
 * counter.
 */
#pragma once

#include "cmd/stat/request.h"
#include "metrics/results/results.h"

/* A zeroed struct is one pass that counts everything. The plan holds each series' pass. */
struct passes {
    unsigned count;
    unsigned current; /* from 0 */
    uint64_t rounds;  /* how often all the passes have been run */
    uint32_t
        *units; /* for each series, its unit: the first of the series that must share its pass */
    uint64_t discarded;
};

/* Whether the series that are marked can all have counters at once: 1, 0 or a shortage. */
typedef int passes_fit(const void *context, const struct plan *plan, const bool *chosen);

/*
 * Predicts each series' pass from `fit`, without opening anything; 0 means every pass. Returns the
 * number of passes.
 */
int passes_predict(struct stat_request *request, passes_fit *fit, const void *context,
                   unsigned *pass_of);
/* Why the run cannot be repeated for a further pass, or NULL. */
const char *passes_obstacle(const struct stat_request *request);

/* Finds out from the kernel what fits together. It runs no command. */
int passes_plan(struct passes *passes, struct stat_request *request, struct notes *notes,
                struct tally_error *err);
/*
 * Checks a run's counts. If events were multiplexed after all, splits the pass and returns 0;
 * the caller must then discard the run and repeat it. Otherwise returns 1, or -ENOMEM.
 */
int passes_accept(struct passes *passes, struct stat_request *request, const count_vec *counts);
/* Moves to the next pass. Call it once an accepted run's counts are in the results. */
void passes_advance(struct passes *passes, struct plan *plan);
/* Notes which events each pass counted, and adds rows for the events whose pass never ran. */
int passes_finish(const struct passes *passes, struct results *results, bool has_command);
