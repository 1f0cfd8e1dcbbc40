/*
 * The first stage of the recorder. A source takes samples in a thread of its own, and puts them in
 * its queue as the kernel's records, together with those of tasks, mappings and switches. The later
 * stages do not know how they were taken.
 */
#pragma once

#include "sys/clock.h"
#include "trace/sources/queue.h"
#include "trace/sources/setup.h"

/* Every record that a source queues has at least these fields. */
#define SOURCE_SAMPLE_TYPE \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

/* A kind of source embeds this as its first member. */
struct sample_source {
    const struct sample_source_ops *ops;
    struct record_queue queue;
    uint64_t clock_offset; /* subtract it from clock_now() to get a time as the records have it */
};

/* The time now, as the source's records have it. */
static inline uint64_t source_clock(const struct sample_source *source)
{
    return clock_now() - source->clock_offset;
}

struct sample_source_ops {
    /* Starts to follow tasks and mappings, and also to sample if `enabled`. */
    void (*start)(struct sample_source *source, bool enabled);
    /* Turns one event on or off, or with NULL all. False if there is no such event. */
    bool (*enable)(struct sample_source *source, const char *event, bool on);
    /* Once this returns, the queue has the last batch. It may be called again. */
    void (*stop)(struct sample_source *source);
    /* After stop(): how many samples were lost before the queue. False if that is not known. */
    bool (*count_lost)(const struct sample_source *source, uint64_t *lost);
    /* After stop(): an error if the source failed while it ran. */
    int (*check)(const struct sample_source *source, struct tally_error *err);
    void (*close)(struct sample_source *source);
};

/*
 * Opens the sampler that the setup asks for, or the best that is allowed, and fills in the setup's
 * events and `sampler_used`. `child` is as for counter_set_open(). Close *source, unless it is
 * NULL, even on failure.
 */
int sample_source_open(struct sample_source **source, struct setup *setup, pid_t child,
                       struct notes *notes, struct tally_error *err);
