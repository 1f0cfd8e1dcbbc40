/* Counts gathered into rows: one for each series and place, averaged over the runs. */
#pragma once

#include "base/map.h"
#include "lib/counter/set.h"
#include "metrics/metric/derive.h"
#include "metrics/metric/measure.h"
#include "metrics/results/breakdown.h"
#include "metrics/statistics/moments.h"
#include "sys/topology.h"

/* What a row is about. */
struct place {
    pid_t pid,
        id; /* id is the tid or the pid, as the breakdown has it; 0 if it is of no one task */
    uint32_t serial;
    char comm[COMM_SIZE];
    int cpu; /* -1 if it is of no one CPU; else the lowest of the core, die, socket or node */
    struct cpu_place topology;
    int node;
};

/* The place of what has no task and no CPU, and of every total. */
enum {
    PLACE_ALL = 0
};

struct row {
    uint32_t series, place;
    struct sum sum; /* of the run being collected */
    bool touched, shared_out;

    /* Over the runs. */
    struct moments value; /* of those that gave one */
    struct reading total;
    uint64_t runs;
    uint64_t elapsed_ns; /* of those runs together */
    enum tally_state state;
    struct absence absent;
    unsigned cpus; /* that a core, die, socket or node counted on */

    bool has_metric, metric_estimated;
    double metric;
};

struct metric_row {
    const struct planned_metric *measure;
    uint32_t place;
    unsigned cpus;
    struct measured measured;
};

struct row_set {
    VEC(struct metric_row) metrics;
    VEC(struct row) rows;
    struct map index; /* series and place to row */
};

typedef VEC(struct count) count_vec;

struct results {
    struct plan *plan;
    const struct metrics *metrics;
    struct breakdown breakdown;
    bool unscaled; /* set it to leave multiplexed counts as they were read */
    struct notes *notes;
    struct arena arena;
    VEC(struct place) places;
    struct map place_index;
    uint32_t *cpu_places; /* for each CPU; 0 until known */
    struct row_set parts, totals;
    struct derivation *derivations;
    measure_vec measures;
    struct arena metric_arena; /* of the metrics' rows */
    struct absence *absences;  /* for each series, once it has been diagnosed */
    struct moments elapsed;    /* nanoseconds with counting on */
};

int results_init(struct results *results, struct plan *plan, const struct metrics *metrics,
                 struct breakdown breakdown, struct notes *notes);
void results_fini(struct results *results);
/* Forgets the rows, for the next interval. */
void results_clear(struct results *results);

/* Adds one run. `was_on` says for each series whether it was enabled at any time of it. */
int results_add_run(struct results *results, const count_vec *counts, const bool *was_on,
                    uint64_t elapsed_ns);
/* Gives a row to each series that no run has counted. */
int results_add_absent(struct results *results);
/* The mean time that a row was counted for, which under --no-multiplex is that of its pass. */
double results_elapsed(const struct results *results, const struct row *row);
/* Works out the derived figures and puts the rows in the order in which they are shown. */
void results_finish(struct results *results);

/* Whether a metric that was asked for has no value for the whole. */
bool results_lack_metric(const struct results *results);
bool results_have_parts(const struct results *results);
/* The rows of the breakdown if there is one, else the totals. */
const struct row_set *results_shown(const struct results *results);
const struct row *results_find(const struct row_set *set, uint32_t series, uint32_t place);

static inline uint64_t row_key(uint32_t series, uint32_t place)
{
    return (uint64_t)series << 32 | place;
}

static inline bool row_has_value(const struct row *row)
{
    return row->value.count > 0;
}
