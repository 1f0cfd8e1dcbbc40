/*
 * What a report may yet write. Each member of a sampled group has the whole stack, and perf's
 * layout repeats a stack under each of its functions, so a small file can stand for a vast report.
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
    size_t calls;   /* in the trees and graphs so far */
    size_t pending; /* those of the event that is being written, which count from the next on */
    bool cut;       /* something has been left out */
};

static inline void budget_fini(struct report_budget *budget)
{
    event_split_fini(&budget->split);
}

/* Whether to write so many more calls. After one no, it never says yes. */
static inline bool budget_allows(struct report_budget *budget, size_t calls)
{
    budget->calls += calls;
    budget->cut |= budget->out->len > LIMIT_REPORT || budget->calls > LIMIT_REPORT_CALLS;
    return !budget->cut;
}

/* Gives the profile to write an event from, or NULL if it is to be left out. */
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
