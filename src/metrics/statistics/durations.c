#include "metrics/statistics/durations.h"

#include <math.h>

void durations_fini(struct durations *durations)
{
    for (size_t i = 0; i < DURATION_ROWS; i++)
        free(durations->rows[i]);
    *durations = (struct durations){0};
}

unsigned duration_bucket(uint64_t ns)
{
    if (ns < DURATION_STEPS)
        return (unsigned)ns;
    unsigned shift = 63 - (unsigned)__builtin_clzll(ns) - DURATION_STEP_BITS;
    return shift * DURATION_STEPS + (unsigned)(ns >> shift);
}

uint64_t duration_bucket_start(unsigned bucket)
{
    unsigned row = bucket / DURATION_STEPS;
    return row ? (uint64_t)(DURATION_STEPS + bucket % DURATION_STEPS) << (row - 1) : bucket;
}

int durations_add(struct durations *durations, uint64_t ns)
{
    return durations_add_many(durations, ns, 1);
}

int durations_add_many(struct durations *durations, uint64_t ns, uint64_t count)
{
    if (!count)
        return 0;
    unsigned bucket = duration_bucket(ns);
    uint64_t **row = &durations->rows[bucket / DURATION_STEPS];
    if (!*row && !(*row = calloc(DURATION_STEPS, sizeof **row)))
        return -ENOMEM;
    (*row)[bucket % DURATION_STEPS] += count;
    durations->min = durations->count ? min_u64(durations->min, ns) : ns;
    durations->count += count;
    durations->max = max_u64(durations->max, ns);
    durations->total += ns * count;
    return 0;
}

static uint64_t count_in(const struct durations *durations, unsigned bucket)
{
    const uint64_t *row = durations->rows[bucket / DURATION_STEPS];
    return row ? row[bucket % DURATION_STEPS] : 0;
}

uint64_t durations_percentile(const struct durations *durations, double percent)
{
    /* The product can be a rounding error above a whole number, as 99.9% of 1000 is. */
    double rank = ceil(percent * (double)durations->count / 100 - 1e-6);
    if (rank >= (double)durations->count)
        return durations->max;
    if (rank <= 1)
        return durations->min;
    unsigned bucket = duration_bucket(durations->min);
    for (uint64_t seen = 0; (double)(seen += count_in(durations, bucket)) < rank;)
        bucket++;
    uint64_t start = duration_bucket_start(bucket);
    uint64_t middle = start + (duration_bucket_start(bucket + 1) - start) / 2;
    return min_u64(max_u64(middle, durations->min), durations->max);
}

uint64_t durations_between(const struct durations *durations, uint64_t low, uint64_t high)
{
    uint64_t count = 0;
    for (unsigned bucket = duration_bucket(low); bucket < duration_bucket(high); bucket++)
        count += count_in(durations, bucket);
    return count;
}
