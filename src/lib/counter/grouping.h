/* The part of planning that decides which events share a kernel group, and on which CPUs. */
#pragma once

#include "lib/counter/plan.h"

/* Adds one part of an event, for the plan's last series. */
int grouping_add(struct plan *plan, const struct resolved_event *event,
                 const struct event_part *part, struct tally_error *err);
/* Finishes the groups once all are known: top-down leaders, CPU binding, time rules, the clock. */
int grouping_finish(struct plan *plan, struct tally_error *err);
/* Whether it is one of Intel's top-down events, which outside braces all share one group. */
bool grouping_is_led_by_slots(const struct event_part *part);
