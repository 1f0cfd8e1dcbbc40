/* Whether events can all have counters at once. Only the kernel knows, so they are tried. */
#pragma once

#include "lib/counter/plan.h"

/* Whether the group's PMU has a limited number of counters. */
bool fit_has_limited_counters(const struct group *group);
/*
 * Turns on the series that are marked, for a moment. The plan must have been opened before, so that
 * its fallbacks are settled. On a hybrid CPU the calling thread visits each kind of core.
 * Returns 1 if they fit, 0 if not, or a negative errno for a shortage.
 */
int fit_together(const struct plan *plan, const bool *chosen);
