/* Turns the terms of pmu/alias,term=value/ into a perf_event_attr for one PMU. */
#pragma once

#include "lib/event/event.h"

/* Whether it is name, period or freq, which every PMU takes and which set no config bits. */
bool encode_is_common(const struct event_term *term);
/* Those of them that fill struct stack_terms. */
bool encode_is_about_stacks(const struct event_term *term);

/*
 * Fills the part's attr and what the alias's companion files say. The alias's own terms come
 * first, then config=, then the others, each replacing the bits that it covers.
 * -ENOENT means that this PMU lacks a name, so another instance may still have it.
 */
int encode_terms(struct pmu_table *table, const struct pmu *pmu, const struct event_term *terms,
                 size_t count, struct event_part *part, struct tally_error *err);

/* Encodes a generic or raw event for one core PMU. */
void encode_builtin(const struct pmu_table *table, const struct builtin *builtin,
                    struct event_part *part);
