/* The result files of a parallel job's ranks, added up. A zeroed struct is empty. */
#pragma once

#include "base/interner.h"
#include "base/map.h"
#include "io/table.h"
#include "lib/counter/notes.h"
#include "metrics/metric/metric.h"

#define NO_RANK UINT64_MAX

/* A rank; or a file that was written outside any job. */
struct source {
    uint64_t rank;
    const char *path, *host;
    const char *stat_path; /* NULL until its counts have come */
};

struct point {
    uint32_t source;
    long double value; /* which holds any 64-bit count exactly */
    /* Of a count that is not of tasks. */
    uint64_t enabled;
    const char *cpu_list; /* "" for every CPU */
};

struct spread {
    long double sum, min, max;
    double mean, median;
    double imbalance; /* how far the largest is above the mean, as a share of that */
    uint32_t min_source, max_source;
    VEC(uint32_t) outliers; /* positions among the points, the furthest first */
};

/* One event, of the whole run or of one region. */
struct quantity {
    const char *region; /* NULL for the whole run */
    const char *event, *cgroup, *scope, *unit;
    bool is_member;  /* no event, but the run's elapsed_ns or the region's calls */
    uint32_t repeat; /* how often a file has named it before */
    uint32_t last_file;
    uint64_t order; /* by the first sight of its region, and then of itself */
    VEC(struct point) points;
    bool estimated;
    size_t absent; /* the sources that name it and have no figure */
    enum tally_state absent_state;
    const char *reason;
    size_t shared; /* points that were dropped, since another rank of the host has the same */
    struct spread spread;
};

struct problem {
    const char *kind; /* "missing", "repeated", "cut", "unreadable", "failed" or "mixed" */
    const char *path; /* NULL if it is of no one file */
    const char *text;
};

/* What tells apart the files' metrics of one name; "" where it does not apply. */
struct metric_origin {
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
    VEC(struct source) sources;
    VEC(struct quantity) quantities; /* in the end, the whole run's and then each region's */
    VEC(struct problem) problems;
    struct metrics metrics;
    VEC(struct metric_origin) origins; /* one for each metric */
    VEC(struct merged_metric) values;  /* in the order of the regions */
    struct notes notes;
    size_t files, hosts;
    uint64_t ranks;   /* as the launcher gave it; 0 if it did not */
    uint64_t missing; /* ranks */
    const char *job, *job_path;
    struct map by_rank, seen;
    struct interner by_key, by_text; /* of the quantities, and of the texts */
    string_vec texts;
};

void merge_fini(struct merge *merge);
/* A file, or a folder's *.json. What is wrong with one becomes a problem, not an error. */
int merge_add(struct merge *merge, const char *path, struct tally_error *err);
/* A metric of the user's, "NAME=EXPR", once the files are in. */
int merge_define(struct merge *merge, const char *definition, struct tally_error *err);
/* Names the missing ranks, counts once what ranks share, and works out spreads and metrics. */
int merge_finish(struct merge *merge);

void merge_text(const struct merge *merge, const struct look *look, struct buf *out);
void merge_json(const struct merge *merge, struct buf *out);

/* For the files of this folder. */

int merge_complain(struct merge *merge, const char *kind, const char *path, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* "rank 3", or the file's name. */
void merge_name_source(const struct merge *merge, uint32_t source, struct buf *out);
/* The sources that have no figure for it, though they should. */
size_t merge_lacking(const struct merge *merge, const struct quantity *quantity);
/* Where the quantities of a region, or of the whole run, end. */
const struct quantity *merge_end_of_region(const struct merge *merge, const struct quantity *first);
int merge_evaluate(struct merge *merge);
int spread_measure(struct quantity *quantity);
