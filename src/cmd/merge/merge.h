/* The result files of a parallel job's ranks, added up. A zeroed struct is empty. */
#pragma once

#include "base/interner.h"
#include "base/map.h"
#include "io/table.h"
#include "lib/counter/notes.h"
#include "metrics/metric/metric.h"

#define NO_RANK UINT64_MAX

/* A rank, or a file that was written outside any job. */
struct rank_source {
    uint64_t rank;
    const char *path, *host;
    const char *stat_path; /* the file that gave its counts; NULL until one has */
};

struct rank_value {
    uint32_t source;
    long double value; /* which holds any 64-bit count exactly */
    /* These are set for a count of CPUs or cgroups. */
    uint64_t enabled;
    const char *cpu_list; /* "" for every CPU */
};

struct rank_spread {
    long double sum, min, max;
    double mean, median;
    double imbalance; /* how far the largest is above the mean, as a share of that */
    uint32_t min_source, max_source;
    VEC(uint32_t) outliers; /* positions among the points, the furthest first */
};

/* One event, of the whole run or of one region. */
struct merged_quantity {
    const char *region; /* NULL for the whole run */
    const char *event, *cgroup, *scope, *unit;
    bool is_member;  /* it is the run's elapsed_ns or the region's calls, not an event */
    uint32_t repeat; /* how many times the same file listed this event before */
    uint32_t last_file;
    const char *first_path; /* of the file that listed it first */
    uint64_t order;         /* sort key: the first appearance of its region, then its own */
    VEC(struct rank_value) points;
    bool estimated;
    const char *levels, *levels_path; /* as the first file with a value gives them */
    bool mixes_levels;
    size_t absent; /* how many sources list it without a value */
    enum tally_state absent_state;
    const char *reason;
    size_t
        shared; /* values that were dropped, since another rank on the host counted the same CPUs */
    struct rank_spread spread;
};

struct merge_problem {
    const char *kind; /* "missing", "repeated", "cut", "unreadable", "failed" or "mixed" */
    const char *path; /* NULL if it concerns no single file */
    const char *text;
};

/* What distinguishes metrics of the same name; "" where it does not apply. */
struct metric_subject {
    const char *event, *cgroup;
};

struct merged_metric {
    uint32_t metric;
    const char *region;
    struct metric_value result;
    bool estimated;
    bool adds_hosts; /* a rate of whole machines, so a share of the time can pass 100% */
};

struct merge {
    struct arena arena;
    VEC(struct rank_source) sources;
    VEC(struct merged_quantity)
    quantities; /* after merge_finish(), the whole run's and then each region's */
    VEC(struct merge_problem) problems;
    struct metrics metrics;
    VEC(struct metric_subject) origins; /* one for each metric */
    VEC(struct merged_metric) values;   /* in the order of the regions */
    struct notes notes;
    size_t files, hosts;
    const char *path; /* of the file that is being read */
    uint64_t ranks;   /* as the launcher gave it; 0 if it did not */
    uint64_t missing; /* ranks */
    const char *job, *job_path;
    struct map by_rank, seen;
    struct map by_host; /* a name, in any letter case, to the first source that had it */
    struct interner by_key, by_text; /* of the quantities, and of the texts */
    string_vec texts;
};

void merge_fini(struct merge *merge);
/* Adds a file, or a folder's *.json. A bad file is recorded as a problem, and is not an error. */
int merge_add(struct merge *merge, const char *path, struct tally_error *err);
/* Adds a user's metric, "NAME=EXPR". Call it after the files have been added. */
int merge_define(struct merge *merge, const char *definition, struct tally_error *err);
/* Reports missing ranks, drops counts that ranks duplicate, and computes spreads and metrics. */
int merge_finish(struct merge *merge);

void merge_text(const struct merge *merge, const struct look *look, struct buf *out);
void merge_json(const struct merge *merge, struct buf *out);

/* For the files of this folder. */

int merge_add_problem(struct merge *merge, const char *kind, const char *path, const char *format,
                      ...) PRINTF_LIKE(4, 5);
/* "rank 3", or the file's name. */
void merge_name_source(const struct merge *merge, uint32_t source, struct buf *out);
/* How many sources should have a value for it and do not. */
size_t merge_count_missing(const struct merge *merge, const struct merged_quantity *quantity);
/* Where the quantities of a region, or of the whole run, end. */
const struct merged_quantity *merge_end_of_region(const struct merge *merge,
                                                  const struct merged_quantity *first);
int merge_evaluate(struct merge *merge);
int spread_measure(struct merged_quantity *quantity);
