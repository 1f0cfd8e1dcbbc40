/*
 * The CPU time that the tasks of -p and -t use during a recording, from /proc. A task that has
 * ended keeps its last reading. A zeroed struct is empty.
 */
#pragma once

#include "lib/counter/plan.h"

struct attached_task {
    struct cpu_times latest;
    bool was_read;
};

struct attached_time {
    VEC(struct attached_task) tasks; /* by the position in the target's ids */
    struct cpu_times used;
    uint64_t since, until; /* the first and the latest time that some task was read */
};

void attached_time_fini(struct attached_time *time);
/* The first call starts the count. It fails only on a shortage. */
int attached_time_read(struct attached_time *time, const struct target *target);
