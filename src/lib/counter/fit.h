/* Whether events can all have counters at once. Only the kernel knows, so they are tried. */
#pragma once

#include "lib/counter/set.h"

/* Whether the group's PMU has a limited number of counters. */
bool fit_has_limited_counters(const struct group *group);
/*
 * Turns on the series that are marked, for a moment. The plan must have been opened before, so that
 * its fallbacks are settled. On a hybrid CPU the calling thread visits each kind of core.
 * Returns 1 if they fit, 0 if not, or a negative errno for a shortage.
 */
int fit_together(const struct plan *plan, const bool *chosen);

/*
 * These two try a copy of a kernel group that is open but not enabled, on the calling thread or on
 * the group's CPU. `leader` is the first of its events. A shortage is kept in the set.
 */

/* Turns the copy on for a moment: a driver accepts a group that would fit only a free PMU. */
bool fit_gets_scheduled(struct counter_set *set, const struct open_event *leader);
/*
 * The first event that the PMU has no counter for, or NULL. Arm's driver leaves a disabled leader
 * out of its check of a group, unless an exec is to enable it. It then accepts one event too many,
 * and once that group is enabled, every fork of the task fails.
 */
const struct open_event *fit_first_excess(struct counter_set *set, const struct open_event *leader);
