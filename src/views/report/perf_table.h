/* One event's table in perf's layout, which is written flat or as a hierarchy. */
#pragma once

#include "views/report/report.h"

struct perf_table {
    const struct report_options *options;
    struct costs costs;
    struct sort_keys keys; /* those that get a column */
    struct column_order columns;
    size_t widths[SORT_KEYS];
    uint64_t whole;
    bool children, has_stacks;
    struct buf cell;
};

/* The numbers of a row, or of several rows together. */
struct row_figures {
    uint64_t total, self, samples;
    uint64_t in_kernel, in_user; /* parts of `self`; time off the CPU is in neither */
};

/* columns.c */

struct row_figures perf_row_figures(const struct perf_table *table, const struct cost_row *row);
int perf_compare_rows(const struct perf_table *table, enum sort_key key, const struct cost_row *a,
                      const struct cost_row *b);
const char *perf_column_title(const struct perf_table *table, unsigned column);
void perf_add_figure(const struct perf_table *table, unsigned column,
                     const struct row_figures *figures, bool is_first, struct buf *out);
/* Writes the row's value of the key, padded to its column unless it ends the line. */
void perf_add_key(struct perf_table *table, enum sort_key key, const struct cost_row *row,
                  bool is_last, struct buf *out);

/* hierarchy.c */

void hierarchy_add_titles(const struct perf_table *table, struct buf *out);
/* It reorders the table's rows. */
int hierarchy_add_rows(struct perf_table *table, struct report_budget *budget, struct buf *out);
