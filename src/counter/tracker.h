/*
 * Follows the tasks of a launched command through the records that the kernel writes for them.
 *
 * The plan's clock reports forks and names. If the plan keeps tasks apart, each event is bound to
 * a CPU and has inherit_stat, so every task that exits leaves one record for each event and CPU.
 * A task writes those from whatever CPU it exits on, and the kernel serialises the writers of one
 * event but not of one ring: so each event has a ring of its own.
 */
#pragma once

#include "counter/set.h"

/* Adds what the records need to the attr of a task's event. */
void tracker_prepare(const struct plan *plan, const struct member *member, union perf_attr *attr);
/* Maps the rings and sets set->tracker, if the plan calls for one. */
int tracker_open(struct counter_set *set, struct tally_error *err);
void tracker_free(struct tracker *tracker);

/* The descriptors to poll; when any is readable, call tracker_drain(). */
size_t tracker_ring_count(const struct tracker *tracker);
int tracker_ring_fd(const struct tracker *tracker, size_t index);
void tracker_drain(struct tracker *tracker);

struct census {
    size_t threads;   /* started by the command's own process */
    size_t processes; /* descendants */
    size_t other_threads;
    bool complete; /* no record was lost */
};

struct census tracker_census(const struct tracker *tracker);

/*
 * Visits the counts of each task, once the command has ended and the events are off. What the
 * tasks that still run have counted, and what lost records held, goes to a row of its own, so the
 * counts add up to those of counter_set_visit(). `name` is the command's, for want of a record.
 */
int tracker_visit(struct counter_set *set, const char *name, count_visitor *visit, void *context);
