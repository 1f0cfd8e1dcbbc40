/*
 * Has child processes take the profiles. So a profile cannot delay a scrape, what a worker has
 * learned about tasks and binaries goes with it, and a crash costs one reply. The caller has no
 * threads.
 */
#pragma once

#include "cmd/serve/exporter.h"
#include "cmd/serve/profile_worker.h"

struct profile_job {
    pid_t pid; /* of its worker; 0 if this slot is free */
    int socket, file;
    bool is_busy, is_killed;
    uint64_t cpu_ns;      /* that has been counted */
    uint64_t cpu_changes; /* the exporter's, at the worker's start */
};

struct profiler {
    struct profile_target target;
    const struct profile_options *options;
    struct prometheus_exporter *exporter;
    struct profile_job jobs[LIMIT_PROFILES];
};

/* Fails if the target cannot be sampled. Call profiler_fini() even then. */
int profiler_init(struct profiler *profiler, struct prometheus_exporter *exporter,
                  const struct profile_options *options, struct tally_error *err);
/* Kills the workers that are left. A zeroed profiler has none. */
void profiler_fini(struct profiler *profiler);

/* Returns -EBUSY if every slot is taken. */
int profiler_start(struct profiler *profiler, uint64_t seconds, struct profile_job **job,
                   struct tally_error *err);
/*
 * Call it for every slot after SIGCHLD. Returns 1 with a profile, 0 if there is nothing new, or the
 * job's error: -ESRCH if the target has exited, and -EAGAIN if there is none for now.
 */
int profiler_collect(struct profiler *profiler, struct profile_job *job, struct buf *out,
                     struct tally_error *err);
/* The slot is free once its worker has been collected. */
void profiler_kill(struct profile_job *job);
