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
    ROLE_CONDITION, /* "Requires": which of several definitions of a name suits this machine */
    ROLES
};

struct definition {
    enum metric_origin origin;
    struct sheet_entry entry; /* it has no sheet if it is from the command line */
    const char *name, *groups, *description;
    const char *pmu;
    const char *texts[ROLES];
    const struct formula *parsed[ROLES];
    uint32_t next; /* another of the same name, or INTERNER_NONE */
    int suits;     /* 1 or -1, once it is known */
    bool open;     /* it is being written out, so to meet it again is a cycle */
    bool chosen;
};

/* An event's name, tried on this machine. */
struct lookup {
    const char *text;
    enum lookup_effort effort;
    struct resolved_event event;
    int rc;
    const char *problem; /* NULL if the machine has the event */
};

struct library {
    struct arena *arena;
    struct event_list *events;
    struct tables *tables;
    struct machine machine;
    VEC(struct definition) definitions;
    struct interner definition_index;
    VEC(struct sheet *) sheets;
    VEC(const struct lookup *) lookups;
    struct interner lookup_index;
};

/* What it gives out lives in the arena. Call library_close() even on failure. */
int library_open(struct library *library, struct arena *arena, const struct metric_options *options,
                 struct tables *tables, struct event_list *events, struct tally_error *err);
void library_close(struct library *library);

/* The first definition of that name in either letter case, or NULL; and the one after it. */
struct definition *library_find(const struct library *library, const char *name);
struct definition *library_next(const struct library *library, const struct definition *definition);

/* With `pmu`, a core event is that PMU's alone. NULL means no memory. */
const struct lookup *library_lookup(struct library *library, const char *name, const char *pmu,
                                    enum lookup_effort effort);

/* Parses on first use. */
int library_formula(struct library *library, struct definition *definition, enum formula_role role,
                    const struct formula **formula, struct tally_error *err);
/* Puts the file, line and column of a byte of the text before the error's message. */
int library_blame(const struct definition *definition, enum formula_role role, size_t offset,
                  struct tally_error *err);

/* Names that begin with an underscore serve other formulas, and are not shown. */
static inline bool definition_is_public(const struct definition *definition)
{
    return definition->origin != BUILT_IN || definition->name[0] != '_';
}

/* From bind.c. */

/*
 * Whether this is the definition that stands for its name, origin and kind of core: the first that
 * suits the machine, or else the first.
 */
int library_is_picked(struct library *library, struct definition *definition,
                      struct tally_error *err);
/* What the machine lacks is no error: it makes the metric `unavailable`. */
int library_bind(struct library *library, struct definition *definition, bool with_threshold,
                 struct metric *metric, struct tally_error *err);

/* From sharing.c: adds the events of the metrics to the list, and sets their inputs' `event`. */
int metrics_add_events(struct metrics *metrics, struct event_list *events, struct tally_error *err);
