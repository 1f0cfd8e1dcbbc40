/* Opening events on tasks that are already running, without stopping them. */
#pragma once

#include "lib/counter/set.h"

/* Whether each of the target's ids is a running task of the right kind. */
int attach_check(const struct target *target, struct tally_error *err);
int attach_tasks(struct counter_set *set, struct tally_error *err);
/* Reads the tasks' names again; one that has ended keeps the name that it had. */
void attach_refresh_names(struct counter_set *set);
/* How many threads the target has now, or a negative errno for a shortage. */
int attach_count_tasks(const struct target *target);
