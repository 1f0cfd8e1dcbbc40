/*
 * Takes each profile in a child process. So a profile cannot delay a scrape, what it has learned
 * about tasks and binaries goes with it, and a crash costs one reply. The caller has no threads.
 */
#pragma once

#include "cmd/serve/exporter.h"
#include "cmd/serve/profile_taker.h"

/* The child's exit status. */
enum profile_status {
    PROFILE_TAKEN,
    PROFILE_NOT_TAKEN,
    PROFILE_TARGET_GONE,
    PROFILE_NOT_NOW,
};

struct profile_job {
    pid_t pid;  /* 0 if this slot is free */
    int output; /* a file in memory, for the profile or else a struct tally_error */
};

struct profile_result {
    enum profile_status status;
    struct buf body;
    struct tally_error err; /* unless the profile was taken */
};

struct profiler {
    struct profile_target target;
    const struct profile_options *options;
    struct profile_counts *counts;
    struct profile_job jobs[LIMIT_PROFILES];
};

/* Fails if the target cannot be sampled. Call profiler_fini() even then. */
int profiler_init(struct profiler *profiler, struct prometheus_exporter *exporter,
                  const struct profile_options *options, struct tally_error *err);
/* Kills the children that are left. A zeroed profiler has none. */
void profiler_fini(struct profiler *profiler);

/* Returns -EBUSY if every slot is taken. A job keeps its slot until it has been collected. */
int profiler_start(struct profiler *profiler, uint64_t seconds, struct profile_job **job,
                   struct tally_error *err);
/* False while the job runs, or if there is none. After true, the caller frees the result's body. */
bool profiler_collect(struct profiler *profiler, struct profile_job *job,
                      struct profile_result *result);
