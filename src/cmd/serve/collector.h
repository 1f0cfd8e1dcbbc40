/*
 * A collector keeps the running totals of one target: the machine, some tasks, or one cgroup. The
 * totals only grow, and they survive closing and reopening the events. One thread at a time.
 */
#pragma once

#include "metrics/results/results.h"
#include "target/selection/selection.h"

struct running_total {
    struct reading reading; /* as the kernel gave it */
    uint64_t estimated;     /* what is added for the time without a counter */
};

/* One event at one place. */
struct collector_row {
    uint32_t series, place;
    char *labels;
    char *absence;  /* the further labels that say why there is no figure; NULL if there is one */
    double factor;  /* from counts to the base unit */
    bool is_level;  /* `total` holds the latest reading */
    bool is_repeat; /* an earlier row has the same labels */
    struct sum pending;
    struct running_total total;
    struct running_total older, newer; /* at the start of the window, and of the next one */
};

/* What all the collectors share. */
struct collector_context {
    struct selection *selection;
    struct results places; /* only its places are used */
    struct notes notes;
    bool by_cgroup; /* events that can be counted by cgroup are left to the cgroups' collectors */
};

struct collector {
    char *labels; /* "" unless it is a cgroup's */
    VEC(struct collector_row) rows;
    struct collector_source *source; /* NULL while it is closed */
    uint64_t older_time, newer_time, time;
};

/* `cgroup` may be NULL. On failure the collector is closed. */
int collector_open(struct collector *collector, struct collector_context *context,
                   const struct cgroup *cgroup, struct tally_error *err);
/* Takes a last reading, and keeps the totals. */
void collector_close(struct collector *collector);
void collector_fini(struct collector *collector);

/* Brings the totals up to date. The window then reaches back to a reading at least 1 s old. */
int collector_read(struct collector *collector);
/* NULL while it is closed. */
struct counter_set *collector_set(const struct collector *collector);
size_t collector_descriptors(const struct collector *collector);
/* The most series that it can add to a scrape. */
size_t collector_series(const struct collector *collector);

/* NULL if there is no such row. The collector must be open. */
const struct collector_row *collector_find(const struct collector *collector, uint32_t series,
                                           uint32_t place);

typedef int metric_visitor(void *context, const struct collector *collector,
                           const struct planned_metric *planned, uint32_t place);
/* Visits each of its metrics at each place, until a call fails. A closed collector has none. */
int collector_visit_metrics(const struct collector *collector, metric_visitor *visit,
                            void *context);

static inline uint64_t total_count(const struct running_total *total)
{
    return total->reading.raw + total->estimated;
}

/* The share of the window for which the event had a counter. */
double collector_row_running_ratio(const struct collector_row *row);
