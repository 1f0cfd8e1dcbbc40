/*
 * The recorder in a process of its own, writing perf.data to a pipe. It stops, and ends its
 * command, when it is told to or when this process dies.
 */
#pragma once

#include "target/launch/signals.h"
#include "trace/recorder/setup.h"

struct sampler {
    pid_t pid;
    int samples; /* the pipe, which does not block */
    int output;  /* what the command would write to the terminal; -1 if that is not held back */
    int lifeline;
    struct buf held;
    uint64_t dropped; /* bytes of output, from before those held */
    struct outcome *outcome;
};

/* Returns once there is something to read. Call sampler_finish() even on failure. */
int sampler_start(struct sampler *sampler, struct setup *setup, struct signals *signals,
                  bool hold_output, struct tally_error *err);
void sampler_take_output(struct sampler *sampler);
/* Sleeps until there are samples or output, and takes the output. */
void sampler_wait(struct sampler *sampler);
/* Good only after the pipe's end. */
bool sampler_has_failed(const struct sampler *sampler);
/* The last samples follow, and then the pipe's end. */
void sampler_stop(struct sampler *sampler);
/* Waits for its end, and lets the held output go to stderr. The rest is as for record_run(). */
int sampler_finish(struct sampler *sampler, struct setup *setup, int *status,
                   struct tally_error *err);
