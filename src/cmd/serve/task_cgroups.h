/*
 * The cgroups of a live recording's threads. /proc shows a thread's only while it lives, so one
 * that has gone by the time of its first sample is taken to have stayed in its parent's.
 */
#pragma once

#include "trace/replay/replay.h"

struct task_cgroup {
    const char *name; /* below the hierarchy's root, which is ""; NULL if it is not known */
    bool is_inferred; /* it is an ancestor's */
};

/* A zeroed struct is empty. */
struct task_cgroups {
    VEC(struct cgroup_member) tasks; /* by the thread's index */
    struct arena arena;
    struct buf file;
};

void task_cgroups_fini(struct task_cgroups *cgroups);
/* Has each cgroup read again when it is next needed, since its thread may have been moved. */
void task_cgroups_expire(struct task_cgroups *cgroups);
/* Takes a record of the kind REPLAY_TASK. */
int task_cgroups_see(struct task_cgroups *cgroups, const struct replayed_record *record);
/* `stem` is a cgroup that the thread is known to have been within. Fails only on a shortage. */
int task_cgroups_find(struct task_cgroups *cgroups, const struct process_table *processes,
                      const struct thread *thread, const char *stem, struct task_cgroup *found);
