/*
 * The change of each function's cost between two sides, each of one or more runs. Costs are
 * absolute, so an increase in one function does not look like a decrease in the others. Functions
 * are paired by name alone.
 */
#pragma once

#include "base/map.h"
#include "io/table.h"
#include "metrics/statistics/moments.h"
#include "model/profile/profile.h"

enum {
    BEFORE,
    AFTER,
    SIDES
};

struct cost_change {
    const char *name;
    const char *file; /* the later profile's, if it has the function */
    bool in_kernel;
    const char *brief;       /* the name as the text format shows it */
    uint64_t periods[SIDES]; /* the mean of the side's runs */
    uint64_t samples[SIDES]; /* their sum */
    struct moments runs[SIDES];
    double noise; /* the largest change that chance alone can explain */
};

struct diff_run {
    struct profile profile;
    uint32_t event;
};

/* Set the first two, with a run or more on each side, and zero the rest. It owns the profiles. */
struct diff {
    VEC(struct diff_run) sides[SIDES];
    bool inclusive; /* compare total costs, not self costs */
    struct cost_change whole;
    VEC(struct cost_change) changes; /* significant ones first, then by size */
    struct arena arena;
    struct interner by_name;
    struct map ambiguous; /* the hashes of the names that are paired by their file too */
};

int diff_build(struct diff *diff);
void diff_fini(struct diff *diff);

/* Whether the noise covers the variation between runs, which one run a side cannot show. */
static inline bool diff_has_repeats(const struct diff *diff)
{
    return diff->sides[BEFORE].len + diff->sides[AFTER].len > SIDES;
}

static inline double change_size(const struct cost_change *change)
{
    uint64_t before = change->periods[BEFORE];
    uint64_t after = change->periods[AFTER];
    return after >= before ? (double)(after - before) : -(double)(before - after);
}

static inline bool change_is_significant(const struct cost_change *change)
{
    return fabs(change_size(change)) > change->noise;
}

/* Leaves out insignificant changes of functions below `percent_limit` in both profiles. */
void diff_text(const struct diff *diff, double percent_limit, const struct look *look,
               struct buf *out);
void diff_json(const struct diff *diff, struct buf *out);
