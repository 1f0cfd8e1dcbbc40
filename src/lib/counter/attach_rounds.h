/* Giving each thread of a running target exactly one copy of the events, while threads start. */
#pragma once

#include "lib/counter/set.h"

/*
 * Fills set->tasks, and an empty `ids` with the processes or threads that it found. Returns 1,
 * or 0 if it gave up and some threads may have no events, or a negative errno.
 */
int attach_in_rounds(struct counter_set *set, pid_vec *ids, struct tally_error *err);
