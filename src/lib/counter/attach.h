/* Opening events on tasks that are already running, without stopping them. */
#pragma once

#include "lib/counter/set.h"

/* How many of the target's ids were asked for. The rest are their descendants. */
static inline size_t attach_named_ids(const struct target *target)
{
    return target->tree ? target->named_ids : target->id_count;
}

/* Whether each of the named ids is a running task of the right kind. */
int attach_check(const struct target *target, struct tally_error *err);
/* With `tree`, it also brings the target's ids up to date. */
int attach_tasks(struct counter_set *set, struct tally_error *err);
/* Reads the tasks' names again; one that has ended keeps the name that it had. */
void attach_refresh_names(struct counter_set *set);
/* How many threads the target has now, or a negative errno for a shortage. */
int attach_count_tasks(const struct target *target);
