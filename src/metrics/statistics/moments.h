/* The centre and spread of repeated measurements. */
#pragma once

#include "base/util.h"

/* Kept without the samples. Zeroed is empty. */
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

/* A centre and a spread that outliers do not move. */
struct middle {
    double median;
    double spread; /* the median distance from the median, scaled to match a standard deviation */
};

/* A value this many spreads from the median is far out. */
#define OUTLIER_SPREADS 3.5

/* Of one value or more. It replaces them with their distances from the median, sorted. */
struct middle moments_middle(double *values, size_t count);
void moments_sort(double *values, size_t count);
