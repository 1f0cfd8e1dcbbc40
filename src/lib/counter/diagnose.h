/*
 * Why the kernel refused an event, or never ran it: the true cause and the smallest fix. The facts
 * are gathered here, after the failure, so that a run in which all goes well pays nothing.
 * The caller checks the result's `shortage`, and the arena.
 */
#pragma once

#include "lib/counter/plan.h"
#include "sys/privilege.h"

/* `part` may be NULL for an event of tally's own. rc is the negative errno of the open. */
struct absence diagnose_refusal(struct arena *arena, const struct event_part *part,
                                const union perf_attr *attr, struct perf_site site, int rc);

/* Predicts a refusal from this user's privileges alone. The reason is NULL if there is none. */
struct absence diagnose_privilege(struct arena *arena, const struct privilege *privilege,
                                  const union perf_attr *attr, struct perf_site site);
/* The same for making a probe: through its PMU, or else in tracefs. */
struct absence diagnose_probe(const struct privilege *privilege, const struct probe *probe,
                              bool by_pmu);

struct absence diagnose_no_core_pmu(struct arena *arena);
struct absence diagnose_group_too_large(struct arena *arena, const struct group *group);
/* Why a series' readings gave no figure. */
struct absence diagnose_absence(struct arena *arena, const struct plan *plan, uint32_t index);
