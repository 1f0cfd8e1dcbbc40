/*
 * Metrics: choosing them, adding their events to a list, and working out their values. measure.h
 * does the last for the series of a plan. One thread at a time.
 */
#pragma once

#include "lib/event/event.h"
#include "metrics/metric/formula.h"
#include "metrics/tables/tables.h"

/* What a command line asks for; cli/selection_options.h fills it. */
struct metric_options {
    string_vec names;       /* each a list of metrics and groups */
    string_vec definitions; /* NAME=EXPR */
    bool topdown, no_group, no_threshold;
    uint64_t topdown_level; /* 0: as deep as is free */
    bool core_wide;         /* every thread of each core is counted */
};

struct metric_input {
    const char *name;
    const struct resolved_event *resolved; /* NULL in a restored metric */
    uint32_t event;                        /* its `origin` in the event list */
};

struct metric {
    const char *name, *unit, *description;
    const char *groups;      /* "a;b" */
    const char *pmu;         /* the kind of core that it is about; NULL if there is but one */
    const char *unavailable; /* why this machine cannot compute it, or NULL */
    /* Other metrics, the machine's constants and the scale are written out in these. */
    const struct formula *formula;
    const struct formula *threshold; /* NULL if it has none */
    const char *text;                /* of the formula */
    struct metric_input *inputs;
    size_t input_count;
    size_t
        value_inputs; /* the first so many are the formula's; only the threshold needs the rest */
    bool ungrouped;   /* its table says that its events cannot share a group */
};

/* A zeroed struct is empty. */
struct metrics {
    struct arena arena;
    VEC(struct metric) chosen;
};

void metric_options_fini(struct metric_options *options);
void metrics_fini(struct metrics *metrics);

static inline bool metric_options_any(const struct metric_options *options)
{
    return options->names.len || options->definitions.len || options->topdown;
}

/* The error for an argument of --metric that has no name. */
int metric_refuse_definition(const char *text, struct tally_error *err);

/*
 * Chooses the metrics, and appends the events that they need and that the list lacks, in weak
 * groups. The tables must be attached to the list's PMUs, and both must outlive the metrics.
 */
int metrics_choose(struct metrics *metrics, const struct metric_options *options,
                   struct tables *tables, struct event_list *events, struct tally_error *err);

/*
 * Appends a metric from the `name`, `unit` and `formula` of a result file. It asks nothing of this
 * machine. Its inputs have the names of that file's `inputs`.
 */
int metrics_restore(struct metrics *metrics, const char *name, const char *unit,
                    const char *formula, struct tally_error *err);

/* An input's count in its event's unit, clocks in nanoseconds; or why there is none. */
struct metric_count {
    double value;
    const char *missing;
};

typedef struct metric_count metric_reader(void *context, const struct metric_input *input);

struct metric_value {
    double value;       /* NaN if there is none */
    const char *reason; /* NULL if there is one */
    int over_threshold; /* 1 or 0; -1 if it has no threshold, or that has no value */
};

/* The reason lives in the arena. */
struct metric_value metric_evaluate(const struct metric *metric, metric_reader *read, void *context,
                                    double elapsed_ns, struct arena *arena);

/* The name at *at in "a;b", which it moves past; NULL at the end. */
const char *metric_groups_next(const char **at, size_t *len);
/* In either letter case. */
bool metric_groups_have(const char *groups, const char *group);
/* 1 or 2 for a share of the top-down method at that level, else 0. */
int metric_topdown_level(const char *groups);
/* The name, with the kind of core if there is one. */
const char *metric_label(const struct metric *metric, struct buf *scratch);
/* Enough for three digits that mean something, whatever the size. */
int metric_decimals(double value);
