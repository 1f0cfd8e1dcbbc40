/* Names the bottleneck of a top-down run in one sentence. */
#pragma once

#include "metrics/metric/metric.h"

struct topdown_share {
    const struct metric *metric;
    const char *cgroup; /* may be NULL */
    double value;       /* NaN if it has none */
};

/*
 * Appends a sentence for each cgroup and kind of core whose level-1 shares have values. Other
 * metrics are ignored. The sentences live in the arena.
 */
int bottlenecks_describe(const struct topdown_share *shares, size_t count, struct arena *arena,
                         string_vec *lines);
