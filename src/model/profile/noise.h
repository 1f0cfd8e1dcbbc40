/* Sampling noise: how far two profiles' measurements of the same cost may differ by chance. */
#pragma once

#include <math.h>

#include "metrics/statistics/normal.h"
#include "model/profile/profile.h"

/* The probability that at least one unchanged cost exceeds its noise bound. */
#define NOISE_FALSE_POSITIVE_RATE 0.05

struct sampling_noise {
    double before, after; /* the variance for each counted event */
    double deviations;
};

/*
 * A sample of period p observes one of p events, so its variance is p (p - 1). With --wall only the
 * first event, the clock, is sampled. Waits are measured, so a long one adds no variance.
 */
static inline double noise_per_event(const struct profile *profile, uint32_t event)
{
    if (event >= profile->events.len)
        return 0;
    const struct event_total *total = &profile->events.items[event];
    double mean = total->period ? total->period_squares / (double)total->period : 0;
    return mean > 1 ? mean - 1 : 0;
}

static inline struct sampling_noise noise_between(const struct profile *before,
                                                  uint32_t before_event,
                                                  const struct profile *after, uint32_t after_event,
                                                  size_t compared)
{
    return (struct sampling_noise){
        noise_per_event(before, before_event), noise_per_event(after, after_event),
        normal_quantile(NOISE_FALSE_POSITIVE_RATE / 2 / (double)(compared + 1))};
}

/*
 * If nothing changed, both sides measure one cost. Its best estimate gives more weight to the side
 * that was sampled more finely.
 */
static inline double noise_bound(const struct sampling_noise *noise, uint64_t before,
                                 uint64_t after)
{
    return noise->deviations * sqrt((double)before * noise->after + (double)after * noise->before);
}
