/* Metrics over the series of a plan: each in each cgroup, with what qualifies its value. */
#pragma once

#include "lib/counter/plan.h"
#include "metrics/metric/metric.h"

/* A metric in one cgroup, or in none. */
struct planned_metric {
    const struct metric *metric;
    const struct cgroup *cgroup;
    const uint32_t *series; /* for each input, the first of its event's */
};

typedef VEC(struct planned_metric) measure_vec;

/* The plan must be of the event list that the metrics were chosen for. */
int measures_find(const struct metrics *metrics, const struct plan *plan, struct arena *arena,
                  measure_vec *measures);

/* What the caller has for one series, at the place that it is asking about. */
struct series_count {
    double value; /* in the event's unit, clocks in nanoseconds */
    const char *missing;
    bool estimated;
    bool partial; /* the place is less than what a system-wide PMU counts for, such as one core */
    unsigned run; /* if the series were counted in different runs, this one's */
};

typedef struct series_count series_reader(void *context, uint32_t series);

enum measure_flag {
    MEASURE_ESTIMATED = 1 << 0,
    MEASURE_APART = 1 << 1,       /* its inputs were counted at different times */
    MEASURE_MIXED_SCOPE = 1 << 2, /* some are system-wide or of both levels, and some are not */
    MEASURE_USER_ONLY = 1 << 3,
    MEASURE_SYSTEM_WIDE = 1 << 4,
};

struct measured {
    struct metric_value result;
    unsigned flags;
    const double *inputs; /* of the formula; NaN for one that has no count */
};

/* The reason and the inputs live in the arena. */
struct measured measure_evaluate(const struct planned_metric *measure, const struct plan *plan,
                                 series_reader *read, void *context, double elapsed_ns,
                                 struct arena *arena);
/* The flag as a word for JSON, as a label for a row, and as a sentence or NULL. */
const char *measure_flag_key(enum measure_flag flag);
const char *measure_flag_label(enum measure_flag flag);
const char *measure_flag_note(enum measure_flag flag);
