/* Sampling noise: how far two profiles' measurements of the same cost may differ by chance. */
#pragma once

#include <math.h>

#include "metrics/statistics/normal.h"
#include "model/profile/profile.h"

/* The probability that at least one unchanged cost exceeds its noise bound. */
#define NOISE_FALSE_POSITIVE_RATE 0.05

struct profile_noise {
    double per_event; /* the variance for each counted event */
    double steady;    /* the share of that variance which the total does not have */
    double total;
};

struct sampling_noise {
    struct profile_noise before, after;
    double deviations;
};

/*
 * A sample of period p observes one of p events, so its variance is p (p - 1). With --wall only the
 * first event, the clock, is sampled. Waits are measured, so a long one adds no variance.
 *
 * Chance decides where a clock's ticks fall, but not how many there are. Only the first tick of
 * each run, and each lost sample, adds variance to the total.
 */
static inline struct profile_noise noise_of(const struct profile *profile, uint32_t event)
{
    if (event >= profile->events.len || !profile->events.items[event].period)
        return (struct profile_noise){0};
    const struct event_total *total = &profile->events.items[event];
    uint64_t steady = total->steady - min_u64(total->steady, profile->lost);
    return (struct profile_noise){fmax(total->period_squares / (double)total->period - 1, 0),
                                  (double)steady / (double)total->samples,
                                  (double)profile_total(profile, event).period};
}

static inline struct sampling_noise noise_between(const struct profile *before,
                                                  uint32_t before_event,
                                                  const struct profile *after, uint32_t after_event,
                                                  size_t compared)
{
    return (struct sampling_noise){
        noise_of(before, before_event), noise_of(after, after_event),
        normal_quantile(NOISE_FALSE_POSITIVE_RATE / 2 / (double)(compared + 1))};
}

/*
 * If nothing changed, both sides measure one cost. Its best estimate gives more weight to the side
 * that was sampled more finely. The larger a cost's share of a steady total, the less it can vary.
 */
static inline double noise_bound(const struct sampling_noise *noise, uint64_t before,
                                 uint64_t after)
{
    double both = (double)before + (double)after;
    double share = both / fmax(noise->before.total + noise->after.total, fmax(both, 1));
    return noise->deviations *
           sqrt((double)before * noise->after.per_event * (1 - share * noise->after.steady) +
                (double)after * noise->before.per_event * (1 - share * noise->before.steady));
}
