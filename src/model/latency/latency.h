/*
 * The durations of functions' calls, and the time inside them by stack. Which calls are slow may be
 * known only at the end, so that time is summed for each class of duration. Memory grows with the
 * stacks and the classes, and not with the calls. One thread at a time.
 */
#pragma once

#include "metrics/statistics/durations.h"
#include "model/profile/profile.h"

/* Time with one stack, which is an index in the profile's pinned nodes. */
struct stack_time {
    uint32_t pin;
    enum event_role role;
    uint64_t ns;
};

typedef VEC(struct stack_time) stack_time_vec;

struct duration_class {
    uint64_t calls, ns;
    stack_time_vec times;
    struct map index;
};

struct slow_cause {
    uint32_t node; /* NO_NODE for time that no sample fell in */
    enum event_role role;
    uint64_t ns;
    uint64_t usual_ns; /* what as many of the other calls spend there */
};

struct timed_function {
    const char *name;
    struct durations durations;
    uint64_t unfinished; /* calls whose end was not seen; they have no duration */
    uint64_t cut_short;  /* calls that were timed only up to a tail call */
    bool
        has_gaps; /* some calls were set aside, as a parked goroutine is, and had no samples then */
    VEC(struct duration_class) classes;

    /* From latency_conclude(). */
    uint64_t threshold_ns, slow_calls, slow_ns;
    VEC(struct slow_cause) causes; /* by their excess over the usual; preemption is last */
};

/* A zeroed struct is empty. */
struct latency {
    struct profile profile;
    uint64_t threshold_ns; /* 0 to choose one for each function */
    VEC(struct timed_function) functions;
    uint64_t hits, hit_ns; /* of probes, and the cost of each; 0 if that is not known */
};

void latency_fini(struct latency *latency);
int latency_add_call(struct latency *latency, uint32_t function, uint64_t ns,
                     const stack_time_vec *times);
/* Picks the slow calls and ranks their causes. The profile's names must be up to date. */
int latency_conclude(struct latency *latency);
