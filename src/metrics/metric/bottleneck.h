/* What the shares of a top-down run come to, in a sentence. */
#pragma once

#include "metrics/metric/metric.h"

struct share {
    const struct metric *metric;
    const char *cgroup; /* may be NULL */
    double value;       /* NaN if it has none */
};

/*
 * Appends a sentence for each cgroup and kind of core whose level 1 has values; other metrics are
 * passed over. The sentences live in the arena.
 */
int bottlenecks_describe(const struct share *shares, size_t count, struct arena *arena,
                         string_vec *lines);
