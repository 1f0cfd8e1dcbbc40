/* The recorder's view of the target's threads and address spaces, with their files held open. */
#pragma once

#include "trace/perfdata/sideband.h"

/* A zeroed struct is empty. */
struct recorded_tasks {
    struct image_table images;
    struct process_table processes;
    pid_vec loading; /* tasks that have called exec and not yet mapped the new program */
};

void tasks_fini(struct recorded_tasks *tasks);
/* Opens the file of a mapping ahead of its record's turn, since its process may be about to end. */
int tasks_open_early(struct recorded_tasks *tasks, const struct perf_event_header *record);
/* Applies the change. A mapping gets the build ID of its file, if it lacked that. */
int tasks_apply(struct recorded_tasks *tasks, struct sideband *change);
/*
 * When a task executes a set-ID or unreadable program, the kernel detaches its events and reports
 * an exit. Call this for each change, in order; it returns 1 for such an exit.
 */
int tasks_is_false_exit(struct recorded_tasks *tasks, const struct sideband *change);
