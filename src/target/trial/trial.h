/* Opens an event to find out whether this user can count it here. The event is never enabled. */
#pragma once

#include "io/table.h"
#include "lib/counter/plan.h"

enum usability {
    USABLE,
    USABLE_IN_PART, /* user mode only, or from rusage */
    NEEDS_TERMS,    /* it lacks a parameter or a unit mask */
    UNUSABLE,
};

struct event_trial {
    enum usability usability;
    unsigned caveats;
    struct absence why; /* set unless it is USABLE; its strings are in the list's arena */
    bool system_wide;
    const char *unit;
};

/*
 * Tries the event as `stat` would for that kind of target: TARGET_SELF or TARGET_CPUS. The list
 * serves as a cache of PMUs, and is left with no events. A shortage makes the result meaningless,
 * so call pmu_table_check() on the list's PMUs after the last trial.
 */
struct event_trial trial_event(struct event_list *list, const char *text, enum target_kind kind,
                               const struct cgroup *cgroup);
/* The verdict as a table's cell, for people or for JSON. */
struct table_value trial_status(const struct event_trial *trial, bool in_words);
/* The cause and the fix as a cell, whose text is added to `out`. */
struct table_value trial_reason(const struct event_trial *trial, struct buf *out);
