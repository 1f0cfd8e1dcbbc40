/*
 * Gathers counts into rows, one for each series and place, averaged over the runs. A place is the
 * task, CPU or group of CPUs that a breakdown splits by. One thread at a time.
 */
#pragma once

#include "base/map.h"
#include "lib/counter/set.h"
#include "metrics/metric/derive.h"
#include "metrics/metric/planned_metric.h"
#include "metrics/results/breakdown.h"
#include "metrics/statistics/moments.h"
#include "sys/topology.h"

/* The task, CPU, core, die, socket or node that a row covers. */
struct row_place {
    pid_t pid;
    pid_t id; /* the tid or the pid, as the breakdown asks; 0 if the row is not a task's */
    uint32_t serial;
    char comm[COMM_SIZE];
    int cpu; /* the CPU, or the lowest of the core, die, socket or node; -1 for all CPUs */
    struct cpu_topology topology;
    int node;
    int cluster, cache_level, cache;
};

/* The place of totals, and of counts that belong to no task and no CPU. */
enum {
    PLACE_ALL = 0
};

struct result_row {
    uint32_t series, place;
    struct sum sum; /* of the run being collected */
    bool touched, apportioned;

    /* Over the runs. */
    struct moments value; /* of the runs that gave a value */
    struct reading total;
    uint64_t runs;
    uint64_t elapsed_ns; /* of those runs together */
    enum tally_state state;
    struct absence absent;
    unsigned cpus; /* how many CPUs of the core, die, socket or node counted it */

    bool has_metric, metric_estimated;
    double metric;
};

struct metric_row {
    const struct planned_metric *planned;
    uint32_t place;
    unsigned cpus;
    struct metric_reading reading;
};

struct row_set {
    VEC(struct metric_row) metrics;
    VEC(struct result_row) rows;
    struct map index; /* series and place to row */
};

typedef VEC(struct count) count_vec;

struct results {
    struct plan *plan;
    const struct metrics *metrics;
    struct breakdown breakdown;
    bool unscaled; /* set it to leave multiplexed counts as they were read */
    struct notes *notes;
    int shortage; /* the errno of the first that hid the reason for an absence */
    struct arena arena;
    VEC(struct row_place) places;
    struct map place_index;
    uint32_t *cpu_places; /* for each CPU; 0 until known */
    struct row_set parts, totals;
    struct derivation *derivations;
    planned_metric_vec planned_metrics;
    struct arena metric_arena; /* holds the strings and inputs of the metric rows */
    struct absence *absences;  /* for each series, once it has been diagnosed */
    struct moments elapsed;    /* nanoseconds with counting on */
};

int results_init(struct results *results, struct plan *plan, const struct metrics *metrics,
                 struct breakdown breakdown, struct notes *notes, struct tally_error *err);
void results_fini(struct results *results);
/* Forgets the rows, for the next interval. */
void results_clear(struct results *results);

/* The next three return 0, or the negative errno of a shortage, which leaves the rows incomplete.
 */

/* Adds one run. `was_on` says for each series whether it was enabled at any time of it. */
int results_add_run(struct results *results, const count_vec *counts, const bool *was_on,
                    uint64_t elapsed_ns);
/* Gives a row to each series that no run has counted. */
int results_add_absent(struct results *results);
/* The mean time for which a row was counted. Under --no-multiplex, that is the time of its pass. */
double results_elapsed(const struct results *results, const struct result_row *row);
/* Works out the derived figures and puts the rows in the order in which they are shown. */
int results_finish(struct results *results);

/* Whether any metric that was asked for has no total value. */
bool results_lack_metric(const struct results *results);
bool results_have_parts(const struct results *results);
/* The rows of the breakdown if there is one, else the totals. */
const struct row_set *results_shown(const struct results *results);
const struct result_row *results_find(const struct row_set *set, uint32_t series, uint32_t place);

static inline uint64_t row_key(uint32_t series, uint32_t place)
{
    return (uint64_t)series << 32 | place;
}

static inline bool row_has_value(const struct result_row *row)
{
    return row->value.count > 0;
}
