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
    /* By line. Lines are paired by their distance from the function's first, since code moves. */
    const char *source; /* NULL if it is not known */
    int64_t distance;
    uint32_t lines[SIDES]; /* 0 on a side that has no sample there */
    double noise;          /* the largest change that chance alone can explain */
    uint32_t key;          /* as in a run's `keys` */
};

struct diff_run {
    struct profile profile;
    uint32_t event;
    const uint32_t *keys; /* set by diff_build(): equal for the locations that are paired */
};

/* Set the first three, with a run or more on each side, and zero the rest. It owns the profiles. */
struct diff {
    VEC(struct diff_run) sides[SIDES];
    bool inclusive; /* compare total costs, not self costs */
    bool by_line;   /* the profiles need KEEP_LINES and KEEP_FIRST_LINES */
    struct cost_change whole;
    VEC(struct cost_change) changes; /* significant ones first, then by size */
    string_vec key_names;            /* also of the keys that have no cost, and so no change */
    struct arena arena;
    struct interner by_name;
    struct map ambiguous; /* the hashes of the names that are paired by their file too */
    struct map lineless;  /* the hashes of the functions that have no line in some run */
};

/* It may be called again, with another `by_line`. Names that it has given stay valid. */
int diff_build(struct diff *diff);
void diff_fini(struct diff *diff);

/* Whether the noise covers the variation between runs, which one run a side cannot show. */
static inline bool diff_has_repeats(const struct diff *diff)
{
    return diff->sides[BEFORE].len + diff->sides[AFTER].len > SIDES;
}

/* Two builds may have their sources in different folders. */
static inline const char *source_name(const char *path)
{
    return basename(path ?: "");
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
