/* What `serve --profile` samples. Each recording takes the part of it that is there then. */
#pragma once

#include "cmd/serve/cgroup_finder.h"
#include "trace/sources/setup.h"

/* The time of its start tells it from a later task with the same id. */
struct named_task {
    pid_t id;
    uint64_t start_ticks;
};

struct profile_target {
    const struct selection *selection;
    const struct cgroup_finder *finder;
    VEC(struct named_task) tasks;
    /*
     * The outermost of the globs' literal beginnings; "" is the root. Sampling these takes few
     * events, samples no task twice, and includes the cgroups that are made meanwhile.
     */
    string_vec stems;
    struct arena arena;
};

/* The selection and the finder must outlast it. Call profile_target_fini() even on failure. */
int profile_target_init(struct profile_target *target, const struct selection *selection,
                        const struct cgroup_finder *finder, struct tally_error *err);
void profile_target_fini(struct profile_target *target);

/* It changes when a stem is made, removed or replaced. */
uint64_t profile_target_hash_stems(const struct profile_target *target);
/*
 * Fills the selection's target and events, and appends the stem that each event samples. Returns
 * -ESRCH if all the tasks have exited, and -EAGAIN if no stem exists.
 */
int profile_target_select(const struct profile_target *target, struct selection *selection,
                          string_vec *stems, struct tally_error *err);
