/* Every metric that has a definition: the command line's, the tables' and the built-in ones. */
#pragma once

#include "metrics/metric/machine.h"
#include "metrics/metric/metric.h"

/* In order of precedence. */
enum metric_origin {
    FROM_COMMAND_LINE,
    FROM_TABLES,
    BUILT_IN,
    ORIGINS
};

/* The texts of a definition. */
enum formula_role {
    ROLE_VALUE,
    ROLE_THRESHOLD,
    ROLE_CONDITION, /* "Requires", which says whether the definition applies to this machine */
    ROLES
};

struct metric_definition {
    enum metric_origin origin;
    struct pmu_json_entry entry; /* its file is NULL if it is from the command line */
    const char *name, *groups, *description;
    const char *pmu;
    const char *texts[ROLES];
    const struct formula *parsed[ROLES];
    uint32_t next;  /* the next definition of the same name, or INTERNER_NONE */
    int applies;    /* 1 if it applies to this machine, -1 if not, 0 until that is known */
    bool expanding; /* it is being expanded, so another reference to it is a cycle */
    bool chosen;
};

/* The cached result of resolving an event's name on this machine. */
struct event_lookup {
    const char *text;
    enum lookup_effort effort;
    struct resolved_event event;
    int rc;
    const char *problem; /* NULL if the machine has the event */
};

struct metric_library {
    struct arena *arena;
    struct event_list *events;
    struct tables *tables;
    struct machine_facts machine;
    VEC(struct metric_definition) definitions;
    struct interner definition_index;
    VEC(struct pmu_json *) json_files;
    VEC(const struct event_lookup *) lookups;
    struct interner lookup_index;
};

/* Everything that the library returns lives in the arena. Call library_close() even on failure. */
int library_open(struct metric_library *library, struct arena *arena,
                 const struct metric_options *options, struct tables *tables,
                 struct event_list *events, struct tally_error *err);
/* Fails if a shortage has made an event or a constant look unavailable. Call it after binding. */
int library_check(const struct metric_library *library, struct tally_error *err);
void library_close(struct metric_library *library);

/* The first definition of that name in either letter case, or NULL; and the one after it. */
struct metric_definition *library_find(const struct metric_library *library, const char *name);
struct metric_definition *library_next(const struct metric_library *library,
                                       const struct metric_definition *definition);

/* With `pmu`, a core event is resolved for that PMU alone. Returns NULL without memory. */
const struct event_lookup *library_lookup(struct metric_library *library, const char *name,
                                          const char *pmu, enum lookup_effort effort);

/* Parses on first use. */
int library_formula(struct metric_library *library, struct metric_definition *definition,
                    enum formula_role role, const struct formula **formula,
                    struct tally_error *err);
/* Prefixes the error's message with the file, line and column of a byte of the formula. */
int library_locate_error(const struct metric_definition *definition, enum formula_role role,
                         size_t offset, struct tally_error *err);

/* Names that begin with an underscore serve other formulas, and are not shown. */
static inline bool definition_is_public(const struct metric_definition *definition)
{
    return definition->origin != BUILT_IN || definition->name[0] != '_';
}

/* From bind.c. */

/*
 * Whether this definition is the one to use for its name, origin and kind of core. That is the
 * first that applies to the machine, or else the first.
 */
int library_is_picked(struct metric_library *library, struct metric_definition *definition,
                      struct tally_error *err);
/* A missing event or constant is not an error: it makes the metric `unavailable`. */
int library_bind(struct metric_library *library, struct metric_definition *definition,
                 bool with_threshold, struct metric *metric, struct tally_error *err);

/* From event_groups.c: adds the metrics' events to the list, and sets their inputs' `event`. */
int metrics_add_events(struct metrics *metrics, struct event_list *events, struct tally_error *err);
