/* What to try when the kernel refuses an event. Every change that alters a figure gets a caveat. */
#pragma once

#include "lib/counter/set.h"

/* Changes the member's attr for another try; false if nothing is left to try. */
bool fallback_next(struct plan *plan, struct member *member, struct perf_site site, int rc);
/* Call it once the kernel accepts the attr. It records how that differs from the request. */
void fallback_accept(struct plan *plan, struct member *member, struct perf_site site);
/* Call it after a final refusal. It uses rusage if it can, or else marks the series absent. */
void fallback_refuse(struct plan *plan, const struct member *member, struct perf_site site, int rc);
/* The same for every series that follows tasks. */
void fallback_refuse_tasks(struct plan *plan, struct absence absence);

/* Before Linux 6.6 Arm takes no PMU in a generic event's config, but chooses the PMU by the CPU. */
bool fallback_bind(struct group *group, struct member *member, int rc);
bool fallback_cpu_is_offline(struct counter_set *set, int cpu);

/* Turns the group's probes into tracepoints if they are to be inherited; sys/probe.h says why. */
int fallback_define_probes(struct counter_set *set, struct group *group, struct tally_error *err);

/*
 * Applies the fallbacks that this user's privileges are known to cause, with no event opened. It
 * fails only on a shortage.
 */
int fallback_predict(struct plan *plan);
