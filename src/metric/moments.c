#include "metric/moments.h"

void moments_add(struct moments *moments, double value)
{
    if (!moments->count || value < moments->min)
        moments->min = value;
    if (!moments->count || value > moments->max)
        moments->max = value;
    /* Welford's update, which loses nothing to large counts that differ little. */
    double before = value - moments->mean;
    moments->mean += before / (double)++moments->count;
    moments->squares += before * (value - moments->mean);
}

/* __builtin_sqrt is one instruction under -fno-math-errno, so libm is never loaded. */

double moments_deviation(const struct moments *moments)
{
    return moments->count > 1 ? __builtin_sqrt(moments->squares / (double)(moments->count - 1)) : 0;
}

double moments_error(const struct moments *moments)
{
    return moments->count ? moments_deviation(moments) / __builtin_sqrt((double)moments->count) : 0;
}

double moments_error_percent(const struct moments *moments)
{
    return moments->mean > 0 ? 100 * moments_error(moments) / moments->mean : 0;
}
