#include "metrics/statistics/moments.h"
#include <math.h>

#define DEVIATIONS_PER_MAD 1.4826

void moments_add(struct moments *moments, double value)
{
    if (!moments->count || value < moments->min)
        moments->min = value;
    if (!moments->count || value > moments->max)
        moments->max = value;
    /* Welford's update keeps its precision when large counts differ only a little. */
    double before = value - moments->mean;
    moments->mean += before / (double)++moments->count;
    moments->squares += before * (value - moments->mean);
}

double moments_deviation(const struct moments *moments)
{
    return moments->count > 1 ? sqrt(moments->squares / (double)(moments->count - 1)) : 0;
}

double moments_error(const struct moments *moments)
{
    return moments->count ? moments_deviation(moments) / sqrt((double)moments->count) : 0;
}

double moments_error_percent(const struct moments *moments)
{
    return moments->mean > 0 ? 100 * moments_error(moments) / moments->mean : 0;
}

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

void moments_sort(double *values, size_t count)
{
    if (count > 1)
        qsort(values, count, sizeof *values, ascending);
}

static double sort_for_median(double *values, size_t count)
{
    moments_sort(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct median_mad moments_median_mad(double *values, size_t count)
{
    double median = sort_for_median(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    return (struct median_mad){median, DEVIATIONS_PER_MAD * sort_for_median(values, count)};
}
