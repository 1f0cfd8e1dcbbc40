/* The centre and spread of repeated measurements. */
#pragma once

#include "base/util.h"

/* Running statistics that store no samples. A zeroed struct is empty. */
struct moments {
    uint64_t count;
    double mean;
    double squares; /* the sum of squared distances from the mean */
    double min, max;
};

void moments_add(struct moments *moments, double value);
/* The sample standard deviation. */
double moments_deviation(const struct moments *moments);
/* The standard error of the mean, which is the figure after perf's "+-". */
double moments_error(const struct moments *moments);
double moments_error_percent(const struct moments *moments);

/* A centre and a spread that outliers do not move. */
struct median_mad {
    double median;
    double spread; /* the median absolute deviation, scaled to match a standard deviation */
};

/* A value that is more than this many spreads from the median is an outlier. */
#define OUTLIER_SPREADS 3.5

/* Needs at least one value. Overwrites the values with their sorted distances from the median. */
struct median_mad moments_median_mad(double *values, size_t count);
void moments_sort(double *values, size_t count);
