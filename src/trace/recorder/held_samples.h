/*
 * Samples whose stacks end at a return probe. The kernel replaces the probed function's return
 * address and keeps the true one to itself, so the outer frames become known only with the probe's
 * own sample, when the function returns. Until then the samples wait here.
 */
#pragma once

#include "trace/recorder/sink.h"
#include "trace/sources/setup.h"

#define EVERY_THREAD (-1)

/* Set the members above `threads`, zero the rest. */
struct held_samples {
    const struct setup *setup;
    struct record_queue *queue;
    struct record_sink *sink;

    VEC(struct held_thread) threads; /* by the thread's index */
    size_t bytes;
    uint64_t dropped; /* by the queue, when that was last asked */
};

void held_samples_fini(struct held_samples *held);
/* Writes the sample to the sink, at once or later, and any that have waited for it. */
int held_samples_take(struct held_samples *held, const struct thread *thread,
                      const struct queued_record *queued, struct sample *sample,
                      struct call_stack stack);
/* Writes the thread's samples as they are, or with EVERY_THREAD all, since their return may never
 * come. */
int held_samples_release(struct held_samples *held, pid_t tid);
