/*
 * Follows the tasks of a launched command through the records that the kernel writes for them.
 *
 * The plan's sideband reports forks and names. If the plan keeps tasks apart, each event is bound
 * to a CPU and has inherit_stat, so every task that exits leaves one record for each event and CPU.
 * A task writes those from whatever CPU it exits on, and the kernel serialises the writers of one
 * event but not of one ring: so each event has a ring of its own, and the sideband, which is
 * written without that lock, leaves no exit record.
 *
 * Many kernels (6.1 and 6.12 among them) fail to write those records. There each software event
 * writes a sample at every occurrence, which is still exact. The totals of the clocks and of
 * hardware events are apportioned, by switch records and by sparse samples, and labelled estimates.
 */
#pragma once

#include "lib/counter/set.h"

/* Adds what the records need to the attr of a task's event. */
void tracker_prepare(const struct plan *plan, const struct member *member, union perf_attr *attr);
/* Maps the rings and sets set->tracker, if the plan calls for one. */
int tracker_open(struct counter_set *set, struct tally_error *err);
void tracker_free(struct tracker *tracker);

/* The descriptors to poll; when any is readable, call tracker_drain(). These accept NULL. */
size_t tracker_ring_count(const struct tracker *tracker);
int tracker_ring_fd(const struct tracker *tracker, size_t index);
void tracker_drain(struct tracker *tracker);
/* Call it when the events have been turned on or off, which the sideband does not see. */
void tracker_mark(struct tracker *tracker, bool on);

struct task_counts {
    size_t threads;   /* started by the command's own process */
    size_t processes; /* descendants */
    size_t other_threads;
    bool complete; /* no fork went unseen */
};

struct task_counts tracker_task_counts(const struct tracker *tracker);

/*
 * Visits the counts of each task, once the command has ended and the events are off. Counts that
 * belong to no known task get a row of their own, so the rows add up to counter_set_visit()'s.
 * `name` names the command if no record does.
 */
int tracker_visit(struct counter_set *set, const char *name, count_visitor *visit, void *context);
