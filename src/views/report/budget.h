/*
 * Limits the size of a report. Each member of a sampled group has the whole stack, and perf's
 * layout repeats a stack under each of its functions, so a small file can give a huge report.
 */
#pragma once

#include "base/bounds.h"
#include "model/profile/event_split.h"

#define BUDGET_NOTE                                                                               \
    "the report is too large, so later events and call graphs are left out; -e picks one event, " \
    "and --max-stack N shortens the stacks"

/* Set `out` and `split.whole`, and zero the rest. */
struct report_budget {
    const struct buf *out;
    struct event_split split;
    size_t calls;   /* the calls written in trees and graphs so far */
    size_t pending; /* the current event's calls, which count when the next event starts */
    bool cut;       /* something has been left out */
};

static inline void budget_fini(struct report_budget *budget)
{
    event_split_fini(&budget->split);
}

/* Counts more calls, and says whether they may be written. Once false, it stays false. */
static inline bool budget_allows(struct report_budget *budget, size_t calls)
{
    budget->calls += calls;
    budget->cut |= budget->out->len > LIMIT_REPORT || budget->calls > LIMIT_REPORT_CALLS;
    return !budget->cut;
}

/* Gives the profile from which to write an event, or NULL if the event must be left out. */
static inline int budget_take_event(struct report_budget *budget, uint32_t event,
                                    const struct profile **part)
{
    *part = NULL;
    if (!budget_allows(budget, budget->pending))
        return 0;
    TRY(event_split_get(&budget->split, event, part));
    budget->pending = budget->split.used_nodes.len;
    return 0;
}
