/*
 * Chooses metrics, adds their events to a list, and computes their values. planned_metric.h
 * computes them from the series of a plan. One thread at a time.
 */
#pragma once

#include "lib/event/event.h"
#include "metrics/metric/formula.h"
#include "metrics/tables/tables.h"

/* The metric options of a command line; cmd/cli/selection_options.h fills them. */
struct metric_options {
    string_vec names;       /* each a list of metrics and groups */
    string_vec definitions; /* NAME=EXPR */
    bool topdown, no_group, no_threshold;
    uint64_t topdown_level; /* 0 means as deep as needs no further counter */
    bool core_wide;         /* every thread of each core is counted */
};

struct metric_input {
    const char *name;
    const struct resolved_event *resolved; /* NULL in a restored metric */
    uint32_t event;                        /* its `origin` in the event list */
    bool is_counters; /* it stands for the number of counters that the event's count sums */
};

struct metric {
    const char *name, *unit, *description;
    const char *groups;      /* "a;b" */
    const char *pmu;         /* the kind of core that it applies to; NULL if there is only one */
    const char *unavailable; /* why this machine cannot compute it, or NULL */
    /* These have other metrics, the machine's constants and the scale expanded. */
    const struct formula *formula;
    const struct formula *threshold; /* NULL if it has none */
    const char *text;                /* the formula, printed */
    struct metric_input *inputs;
    size_t input_count;
    size_t value_inputs; /* how many of them the formula uses; the rest are the threshold's */
    bool ungrouped;      /* its table says that its events cannot share a group */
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
 * Appends a metric from the `name`, `unit` and `formula` in a result file, without looking at this
 * machine. Its inputs have the names in that file's `inputs`.
 */
int metrics_restore(struct metrics *metrics, const char *name, const char *unit,
                    const char *formula, struct tally_error *err);

/* An input's count in its event's unit (nanoseconds for a clock), or why there is none. */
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

/* Returns the next name of a list such as "a;b" and moves *at past it. NULL at the end. */
const char *metric_groups_next(const char **at, size_t *len);
/* The comparison ignores letter case. */
bool metric_groups_have(const char *groups, const char *group);
/* 1 or 2 for a share of the top-down method at that level, else 0. */
int metric_topdown_level(const char *groups);
/* The name, with the kind of core if there is one. */
const char *metric_label(const struct metric *metric, struct buf *scratch);
/* Whether the text is that label, ignoring letter case. */
bool metric_has_label(const struct metric *metric, const char *text);
/* The number of decimals that shows at least three significant digits. */
int metric_decimals(double value);
