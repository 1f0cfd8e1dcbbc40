/* --metric-only: a line for each place and cgroup, and a column for each metric. */
#pragma once

#include "cmd/stat/fields.h"

struct pivot_column {
    const char *title;
    const char *series; /* the series that it is derived from; NULL for a metric */
};

/* Zero it, and set the view's first members. */
struct pivot {
    struct row_view view;
    struct arena arena;
    VEC(struct pivot_column) columns;
    /* Row indices into the view: for each line, its first row and then one for each column. */
    VEC(uint32_t) cells;
};

void pivot_fini(struct pivot *pivot);
/* Takes the metrics that were asked for, or else the derived figures. Labels become notes. */
int pivot_build(struct pivot *pivot, struct notes *notes);
/* A table with no columns yet. It has the view's time, place, cgroup and notes. */
struct table pivot_table(struct pivot *pivot);
void pivot_add_columns(const struct pivot *pivot, struct table *table);
/* The keys of the table's columns, as a line of CSV. */
void pivot_csv_titles(const struct table *table, const char *separator, struct buf *out);
