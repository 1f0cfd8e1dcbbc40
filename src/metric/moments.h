/* The mean and spread of repeated measurements, kept without the samples. Zeroed is empty. */
#pragma once

#include "base/util.h"

struct moments {
    uint64_t count;
    double mean;
    double squares; /* the sum of squared distances from the mean */
    double min, max;
};

void moments_add(struct moments *moments, double value);
/* Of the samples. */
double moments_deviation(const struct moments *moments);
/* Of the mean: the figure after perf's "+-". */
double moments_error(const struct moments *moments);
double moments_error_percent(const struct moments *moments);
