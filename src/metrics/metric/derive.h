/* The figure that is shown beside a count: CPUs used, GHz, IPC, a miss ratio, watts or a rate. */
#pragma once

#include "lib/counter/plan.h"

/* The value is factor * count / divisor. */
struct derivation {
    const char *name;  /* in JSON; NULL if the series has no derived figure */
    const char *unit;  /* in JSON */
    const char *label; /* perf's words; NULL for a rate, whose prefix depends on its size */
    uint32_t divisor;  /* a series, or NO_SERIES for the elapsed nanoseconds */
    double factor;
    int decimals;
};

/* Fills a derivation for each of the plan's series. */
void derive_all(const struct plan *plan, struct derivation *derivations);

/* Prints the derivation as a formula over the names of the series. */
void derive_print(const struct plan *plan, const struct derivation *derivation, uint32_t series,
                  struct buf *out);

/* Brings a rate into a readable range, and returns the prefix for it: "", "K", "M" or "G". */
const char *derive_rate_prefix(double *rate);
