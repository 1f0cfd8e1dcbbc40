/* How far sampling alone may set apart two profiles' figures for one and the same cost. */
#pragma once

#include <math.h>

#include "metrics/statistics/normal.h"
#include "model/profile/profile.h"

/* The chance that sampling alone puts any of the compared costs beyond its noise. */
#define NOISE_FALSE_ALARMS 0.05

struct sampling_noise {
    double before, after; /* the variance that each counted event brings */
    double deviations;
};

/*
 * A sample of period p stands for p events, of which it saw one; its variance is p (p - 1). Under
 * --wall only the first event, the clock, is sampled: a long wait is measured, and is no coarser.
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
        normal_quantile(NOISE_FALSE_ALARMS / 2 / (double)(compared + 1))};
}

/* With no change both sides measure one cost, whose best estimate leans to the finer sampling. */
static inline double noise_bound(const struct sampling_noise *noise, uint64_t before,
                                 uint64_t after)
{
    return noise->deviations * sqrt((double)before * noise->after + (double)after * noise->before);
}
