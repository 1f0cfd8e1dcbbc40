/*
 * Evaluates metrics over the series of a plan, once for each cgroup, and flags what qualifies each
 * value.
 */
#pragma once

#include "lib/counter/plan.h"
#include "metrics/metric/metric.h"

/* A metric in one cgroup, or in none. */
struct planned_metric {
    const struct metric *metric;
    const struct cgroup *cgroup;
    const uint32_t *series; /* for each input, the first series of its event */
};

typedef VEC(struct planned_metric) planned_metric_vec;

/* The plan must be built from the event list that the metrics were chosen for. */
int planned_metrics_find(const struct metrics *metrics, const struct plan *plan,
                         struct arena *arena, planned_metric_vec *planned_metrics);

/* The count of one series at the place that is being evaluated. */
struct series_count {
    double value; /* in the event's unit, clocks in nanoseconds */
    const char *missing;
    bool estimated;
    bool partial; /* the place, such as one core, is smaller than what a system-wide PMU covers */
    unsigned run; /* the pass that counted it, if the series were counted in different runs */
    uint32_t place;
    const uint32_t *cpu_places; /* the place of each CPU; NULL if the count is of them all */
};

typedef struct series_count series_reader(void *context, uint32_t series);

enum metric_flag {
    METRIC_ESTIMATED = 1 << 0,
    METRIC_DIFFERENT_TIMES = 1 << 1, /* its inputs were counted at different times */
    METRIC_MIXED_SCOPE = 1 << 2,     /* only some inputs are system-wide, or include the kernel */
    METRIC_USER_ONLY = 1 << 3,
    METRIC_SYSTEM_WIDE = 1 << 4,
};

struct metric_reading {
    struct metric_value result;
    unsigned flags;
    const double *inputs; /* the formula's inputs; NaN for one that has no count */
};

/* The reason and the inputs live in the arena. */
struct metric_reading planned_metric_evaluate(const struct planned_metric *planned,
                                              const struct plan *plan, series_reader *read,
                                              void *context, double elapsed_ns,
                                              struct arena *arena);
/* The flag as a word for JSON, as a label for a row, and as a sentence or NULL. */
const char *metric_flag_key(enum metric_flag flag);
const char *metric_flag_label(enum metric_flag flag);
const char *metric_flag_note(enum metric_flag flag);
