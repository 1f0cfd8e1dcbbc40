/* How one quantity is spread over the ranks. */
#include "cmd/merge/merge.h"
#include "metrics/statistics/moments.h"
#include <math.h>

/* An outlier must also differ from the median by at least this fraction of it. */
#define OUTLIER_SHARE 0.1

enum {
    LEAST_FOR_OUTLIERS = 3
};

static double distance(const struct merged_quantity *quantity, uint32_t point)
{
    return fabs((double)quantity->points.items[point].value - quantity->spread.median);
}

static int furthest_first(const void *left, const void *right, void *quantity)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return COMPARE(distance(quantity, b), distance(quantity, a)) ?: COMPARE(a, b);
}

static int find_outliers(struct merged_quantity *quantity, double *scratch)
{
    struct rank_spread *spread = &quantity->spread;
    size_t count = quantity->points.len;
    for (uint32_t i = 0; i < count; i++)
        scratch[i] = (double)quantity->points.items[i].value;
    struct median_mad middle = moments_median_mad(scratch, count);
    spread->median = middle.median;
    double bound = OUTLIER_SPREADS * middle.spread;
    /* Small counts, such as migrations, vary by about their square root by chance alone. */
    double chance = *quantity->unit ? 0 : OUTLIER_SPREADS * sqrt(fabs(spread->median) + 1);
    for (uint32_t i = 0; count >= LEAST_FOR_OUTLIERS && i < count; i++) {
        double away = distance(quantity, i);
        if (away > bound && away > chance && away > OUTLIER_SHARE * spread->median)
            TRY(vec_push(&spread->outliers, i));
    }
    if (spread->outliers.len > 1)
        qsort_r(spread->outliers.items, spread->outliers.len, sizeof *spread->outliers.items,
                furthest_first, quantity);
    return 0;
}

int spread_measure(struct merged_quantity *quantity)
{
    struct rank_spread *spread = &quantity->spread;
    if (!quantity->points.len)
        return 0;
    vec_each(point, &quantity->points) {
        bool first = point == quantity->points.items;
        spread->sum += point->value;
        if (first || point->value < spread->min) {
            spread->min = point->value;
            spread->min_source = point->source;
        }
        if (first || point->value > spread->max) {
            spread->max = point->value;
            spread->max_source = point->source;
        }
    }
    spread->mean = (double)(spread->sum / quantity->points.len);
    if (spread->mean > 0 && spread->max > spread->min)
        spread->imbalance = (double)spread->max / spread->mean - 1;
    double *scratch = calloc(quantity->points.len, sizeof *scratch);
    int rc = scratch ? find_outliers(quantity, scratch) : -ENOMEM;
    free(scratch);
    return rc;
}
