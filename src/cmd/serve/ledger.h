/*
 * The running totals of one target: the machine, some tasks, or one cgroup. They only grow, and
 * they outlast the events behind them, which may be closed and opened again. One thread at a time.
 */
#pragma once

#include "metrics/results/results.h"
#include "target/selection/selection.h"

struct total {
    struct reading reading; /* as the kernel gave it */
    uint64_t estimated;     /* what is added for the time without a counter */
};

/* One event at one place. */
struct ledger_row {
    uint32_t series, place;
    char *labels;
    char *absence;  /* the further labels that say why there is no figure; NULL if there is one */
    double factor;  /* from counts to the base unit */
    bool is_level;  /* `total` holds the latest reading */
    bool is_repeat; /* of an event that an earlier row shows */
    struct sum pending;
    struct total total;
    struct total older, newer; /* at the start of the window, and of the next one */
};

/* What all the ledgers share. */
struct ledger_context {
    struct selection *selection;
    struct results places; /* only its places are used */
    struct notes notes;
    bool by_cgroup; /* what a cgroup can own is left to the cgroups' ledgers */
};

struct ledger {
    char *labels; /* "" unless it is a cgroup's */
    VEC(struct ledger_row) rows;
    struct ledger_source *source; /* NULL while it is closed */
    uint64_t older_time, newer_time, time;
};

/* `cgroup` may be NULL. On failure the ledger is closed. */
int ledger_open(struct ledger *ledger, struct ledger_context *context, const struct cgroup *cgroup,
                struct tally_error *err);
/* Takes a last reading, and keeps the totals. */
void ledger_close(struct ledger *ledger);
void ledger_fini(struct ledger *ledger);

/* Brings the totals up to date. The window then reaches back to a reading at least 1 s old. */
int ledger_read(struct ledger *ledger);
/* NULL while it is closed. */
struct counter_set *ledger_set(const struct ledger *ledger);
size_t ledger_descriptors(const struct ledger *ledger);
/* The most that it puts on a page. */
size_t ledger_series(const struct ledger *ledger);

/* NULL if there is no such row. The ledger must be open. */
const struct ledger_row *ledger_find(const struct ledger *ledger, uint32_t series, uint32_t place);

typedef int metric_visitor(void *context, const struct ledger *ledger,
                           const struct planned_metric *measure, uint32_t place);
/* Each of its metrics at each place, until a call fails. A closed ledger has none. */
int ledger_visit_metrics(const struct ledger *ledger, metric_visitor *visit, void *context);

static inline uint64_t total_count(const struct total *total)
{
    return total->reading.raw + total->estimated;
}

/* Of the window. */
double ledger_row_running_ratio(const struct ledger_row *row);
