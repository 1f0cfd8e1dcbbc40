/* The part of planning that decides on which CPUs a group is opened and how its time is kept. */
#pragma once

#include "lib/counter/plan.h"

/* Sets `cpus` of a new group, whose first member is `part`. */
int placement_choose(struct plan *plan, struct group *group, const struct event_part *part,
                     struct tally_error *err);
/* Binds the groups of tasks to CPUs where needed, sets the time rules and adds the clock. */
int placement_finish(struct plan *plan, struct tally_error *err);
