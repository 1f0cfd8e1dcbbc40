/*
 * What the sources of event names share. resolve.c asks each source in turn; a source returns
 * 1 after adding the events that the name stands for, 0 if the name is not its own, or an error.
 */
#pragma once

#include "lib/event/event.h"

struct resolver {
    struct event_list *list;
    const struct event_spec *spec;
    struct tally_error *err;
    VEC(struct event_part) parts; /* of the event under construction */
};

int resolve_spec(struct event_list *list, const struct event_spec *spec, struct tally_error *err);

int resolver_add_part(struct resolver *r, struct event_part part);
/* Adds a generic, software or raw event's parts: one per core PMU where it needs a counter. */
int resolver_add_builtin(struct resolver *r, const struct builtin *builtin);
/*
 * Makes an event of the parts added so far, and returns 1. The spec's words from `name_words` on
 * are modifiers. Of `draft`, stem, term, source, level, caveat and unavailable may be set, and
 * modifiers to the levels that the name itself has chosen.
 */
int resolver_emit(struct resolver *r, size_t name_words, struct resolved_event draft);
/* Makes an event that cannot be counted here, for the reason in `cause`. */
int resolver_emit_absent(struct resolver *r, size_t name_words, const struct tally_error *cause);
/* Whether the spec's words from `first` on are all modifiers. */
bool resolver_modifiers_from(const struct resolver *r, size_t first);

int resolve_probe(struct resolver *r);       /* uprobe:, uretprobe:, kprobe:, kretprobe:, mem: */
int resolve_pmu_slashes(struct resolver *r); /* pmu/terms/ */
int resolve_pmu_colons(struct resolver *r);  /* pmu::event and pmu:event */
int resolve_pmu_alias(struct resolver *r);   /* a name in any PMU's events/ */
int resolve_energy(struct resolver *r);      /* the power PMU's names, through powercap */
int resolve_table(struct resolver *r);       /* a name in the tables of --events-dir */
int resolve_tracepoint(struct resolver *r);
int resolve_vendor(struct resolver *r); /* libpfm4 */
/* Always an error: says what is unknown, and suggests the nearest name. */
int resolve_unknown(struct resolver *r);

/* Whether the spec's first two words name an event of a sysfs PMU, or a tracepoint. */
bool resolver_names_pmu_event(struct resolver *r);
bool resolver_names_tracepoint(struct resolver *r);
