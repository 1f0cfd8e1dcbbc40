/* Rows of results as a table: every field that any of stat's formats shows. */
#pragma once

#include "cmd/stat/request.h"
#include "io/table.h"
#include "metrics/results/results.h"

enum stat_field {
    F_TIME, /* of an interval, or "summary" */
    F_TASK,
    F_COMM,
    F_PID,
    F_TID,
    F_CPU_LABEL,
    F_CPU,
    F_CPU_COUNT,
    F_VALUE,
    F_UNIT,
    F_EVENT,
    F_CGROUP,
    F_PMU,
    F_SCOPE,
    F_CPU_LIST, /* where it was counted, if -C narrowed that */
    F_LEVELS,
    F_PASS,
    F_STATE,
    F_STATE_UNLESS_COUNTED, /* only if it is not "counted" */
    F_STATE_UNLESS_EVIDENT, /* only of an estimate that the times do not give away */
    F_REASON,
    F_SOURCE,
    F_NOTE,
    F_RAW,
    F_ENABLED,
    F_RUNNING,
    F_SHARE, /* percent of the time running */
    F_SPREAD,
    F_DEVIATION,
    F_MIN,
    F_MAX,
    F_METRIC_MARK,
    F_METRIC, /* as perf shows it */
    F_METRIC_SIGN,
    F_METRIC_LABEL,
    F_METRIC_NAME,
    F_METRIC_VALUE, /* in F_METRIC_UNIT */
    F_METRIC_UNIT,
    F_REMARK, /* in text, what makes this row differ from the heading */
    F_NOTES,  /* the view's, on its first row */
    /* These are fields of a metric that was asked for. */
    F_CHOSEN_NAME,
    F_METRIC_PMU,
    F_METRIC_OVER,
    F_METRIC_FLAGS, /* plus the bit of an enum metric_flag */
};

/* Set the first members, then add rows. */
struct row_view {
    const struct results *results;
    enum stat_format format;
    bool in_interval, in_summary;
    bool as_perf; /* text in perf's layout */
    uint64_t time_ns;
    const char *notes;
    VEC(const struct result_row *) rows;
    VEC(const struct metric_row *) metrics; /* the table has them after the rows */
};

void view_fini(struct row_view *view);
/* Adds the rows that pass the test, or all if it is NULL. */
int view_add(struct row_view *view, const struct row_set *set,
             bool (*test)(const struct results *, const struct result_row *));
int view_add_metrics(struct row_view *view, const struct row_set *set);
/* The context is a view. */
table_getter view_get;
/* A table with no columns yet. */
struct table view_table(struct row_view *view);

/* A row's count in the unit that stat shows: milliseconds for clocks. */
struct table_value field_value(const struct results *results, const struct result_row *row,
                               enum stat_format format);
const char *field_unit(const struct series *series);

/* From metric_fields.c. */

/* Any field of a metric row except its time and place. */
struct table_value field_of_metric(enum stat_format format, const struct metric_row *row, int field,
                                   struct buf *out);
/* The same in perf's text, where a metric follows a '#'. */
struct table_value field_of_metric_as_perf(const struct metric_row *row, int field,
                                           struct buf *out);
/* The columns that qualify a metric in JSON. */
void field_add_metric_flags(struct table *table);
