/* Finding out by trying whether this user can count an event here. The event is never enabled. */
#pragma once

#include "io/table.h"
#include "lib/counter/plan.h"

enum verdict {
    USABLE,
    USABLE_IN_PART, /* user mode only, or from rusage */
    NEEDS_MORE,     /* a parameter or a unit mask */
    UNUSABLE,
};

struct trial {
    enum verdict verdict;
    unsigned caveats;
    struct absence why; /* unless it is USABLE; its strings are the list's */
    bool system_wide;
    const char *unit;
};

/*
 * Tries the event as `stat` would for that kind of target: TARGET_SELF or TARGET_CPUS. The list
 * serves as a cache of PMUs, and is left with no events.
 */
struct trial trial_event(struct event_list *list, const char *text, enum target_kind kind,
                         const struct cgroup *cgroup);
/* The verdict as a table's cell, for people or for JSON. */
struct table_value trial_status(const struct trial *trial, bool in_words);
/* The cause and the fix as a cell, whose text is added to `out`. */
struct table_value trial_reason(const struct trial *trial, struct buf *out);
