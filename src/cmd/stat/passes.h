/* --no-multiplex: the events are shared out over passes, in each of which all get a counter. */
#pragma once

#include "cmd/stat/request.h"
#include "metrics/results/results.h"

/* Zeroed, it is one pass that counts everything. A series' own pass is in the plan. */
struct passes {
    unsigned count;
    unsigned current; /* from 0 */
    uint64_t rounds;  /* how often all the passes have been run */
    uint32_t *units;  /* for each series, the first of those that must share its pass */
    uint64_t discarded;
};

/* Whether the series that are marked can all have counters at once. */
typedef bool passes_fit(const void *context, const struct plan *plan, const bool *chosen);

/*
 * Gives each series the pass that `fit` leads to, or 0 if it is in all, and opens nothing. Returns
 * how many passes there are.
 */
int passes_foresee(struct stat_request *request, passes_fit *fit, const void *context,
                   unsigned *pass_of);
/* Why the count cannot be made again, or NULL. */
const char *passes_obstacle(const struct stat_request *request);

/* Finds out from the kernel what fits together. It runs no command. */
int passes_plan(struct passes *passes, struct stat_request *request, struct notes *notes,
                struct tally_error *err);
/*
 * Takes a run's counts. If events took turns after all, it divides the pass and returns false: the
 * run is then to be thrown away and made again.
 */
bool passes_accept(struct passes *passes, struct stat_request *request, const count_vec *counts);
/* After an accepted run's counts have been added to the results. */
void passes_advance(struct passes *passes, struct plan *plan);
/* Notes which events each pass had, and gives those of passes that never ran their rows. */
void passes_finish(const struct passes *passes, struct results *results, bool has_command);
