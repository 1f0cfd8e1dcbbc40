/*
 * An estimate of the CPU time that taking the samples costs the tasks that are sampled. It is their
 * number times a typical cost of each kind, and no measurement. A zeroed struct is empty.
 */
#pragma once

#include "trace/sources/setup.h"

struct series_hits {
    uint64_t samples, events;
};

struct disturbance {
    VEC(struct series_hits) hits; /* by series */
    uint64_t switches;            /* records of them, and of wake-ups */
    uint64_t departures;          /* from a CPU */
    uint64_t repeats;             /* samples of a switch that had a recent stack again */
    uint64_t copied_bytes;        /* of stacks */
};

struct disturbance_cost {
    double ns;
    double samples; /* those that were lost included */
    bool has_traps; /* most of it is for hits of uprobes or breakpoints, sampled or not */
};

void disturbance_fini(struct disturbance *disturbance);

static inline int disturbance_add_sample(struct disturbance *disturbance, uint32_t series,
                                         uint64_t period)
{
    struct series_hits *hits = vec_reach(&disturbance->hits, series);
    if (!hits)
        return -ENOMEM;
    hits->samples++;
    hits->events += period;
    return 0;
}

/* `kernel_ns` is the tasks' time in the kernel, which limits the estimate, or INFINITY. */
struct disturbance_cost disturbance_estimate(const struct disturbance *disturbance,
                                             const struct setup *setup, uint64_t lost,
                                             double kernel_ns);
