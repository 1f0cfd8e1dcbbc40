/* An event that some kinds of core lack is counted on the others, and its row names those. */
#pragma once

#include "lib/counter/set.h"

/*
 * Leaves out a member that its kind of core has refused. `events` are those open so far on the same
 * task. Returns false if no other kind is left to count the series.
 */
bool coverage_narrow(struct plan *plan, struct member *member, open_event_vec *events);
/* Adds to the clock the CPUs that narrowed series need. Call it before the clock is opened. */
void coverage_widen_clock(struct plan *plan);
