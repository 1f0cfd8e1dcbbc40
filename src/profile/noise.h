/* How far sampling alone may set apart two profiles' figures for one and the same cost. */
#pragma once

#include "metric/normal.h"
#include "profile/profile.h"

/* The chance that sampling alone puts any of the compared costs beyond its noise. */
#define NOISE_FALSE_ALARMS 0.05

struct noise {
    double before, after; /* the variance that each counted event brings */
    double deviations;
};

/* A sample of period p stands for p events, of which it saw one; its variance is p (p - 1). */
static inline double noise_per_event(struct event_total total)
{
    double mean = total.period ? total.period_squares / (double)total.period : 0;
    return mean > 1 ? mean - 1 : 0;
}

static inline struct noise noise_between(struct event_total before, struct event_total after,
                                         size_t compared)
{
    return (struct noise){noise_per_event(before), noise_per_event(after),
                          normal_quantile(NOISE_FALSE_ALARMS / 2 / (double)(compared + 1))};
}

/* With no change both sides measure one cost, whose best estimate leans to the finer sampling. */
static inline double noise_bound(const struct noise *noise, uint64_t before, uint64_t after)
{
    return noise->deviations *
           __builtin_sqrt((double)before * noise->after + (double)after * noise->before);
}
