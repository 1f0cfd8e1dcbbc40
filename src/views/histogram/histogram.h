/*
 * Flat tables of what a profile of stacks does not keep: branches, accesses to memory, and the
 * events of a group side by side. Each is summed straight from a replay, by the user's keys.
 */
#pragma once

#include "base/interner.h"
#include "io/table.h"
#include "trace/replay/replay.h"
#include "views/histogram/keys.h"

struct histogram_options {
    enum histogram_view view;
    struct histogram_keys keys; /* none for the view's own */
    const char *event;          /* NULL for every one */
    bool mangled, full_names;

    bool json, quiet;
    double percent_limit;
    size_t most_rows;      /* of each table, in text; 0 for all */
    const char *separator; /* if set, text is CSV */
    struct look look;
};

struct histogram_sums {
    uint64_t count;         /* branches, or else samples */
    uint64_t cost;          /* what shares are made of: the count, the latency or the period */
    uint64_t cycles, timed; /* the sum of cycles or latencies, and how many had one */
    uint64_t mispredicted, judged; /* of branches; `judged` say whether they were predicted */
    uint64_t loads, stores, contended;
};

struct histogram_row {
    const uint64_t *values; /* one for each key; a text that is not known is 0 */
    uint64_t *periods;      /* of a group: one for each event of the table */
    uint32_t table, width;
    struct histogram_sums sums;
};

/* Of one event, or of a group's consecutive events. */
struct histogram_table {
    uint32_t first_event, width;
    uint64_t samples;
    uint64_t *periods;
    struct histogram_sums sums;
    bool by_latency; /* its cost */
};

struct histogram {
    const struct histogram_options *options;
    struct histogram_keys keys;
    struct replay replay;
    VEC(struct histogram_table) tables;
    VEC(struct histogram_row) rows; /* once it is read: by table, and the costliest first */
    string_vec texts;               /* the first is NULL */
    struct interner row_index, text_index;
    struct arena arena;
};

/* Both options must outlast it, and `source` is adapted. Call histogram_fini() even on failure. */
int histogram_read(struct histogram *histogram, const struct histogram_options *options,
                   struct replay_options *source, struct tally_error *err);
void histogram_fini(struct histogram *histogram);
/* Writes text or JSON. It may reorder the rows. */
int histogram_write(struct histogram *histogram, struct buf *out);

/* For this folder. */

/* Finds or adds; 0 for NULL. A shortage of memory sets arena.failed. */
uint32_t histogram_text(struct histogram *histogram, const char *text);
/* Finds or adds the row of `values`, which has one for every key there is. -E2BIG at the limit. */
int histogram_row(struct histogram *histogram, uint32_t table, const uint64_t *values,
                  struct histogram_row **row);
void histogram_add_sums(struct histogram_sums *to, const struct histogram_sums *more);
void histogram_sort(struct histogram *histogram);
/* The row's value for one of the histogram's keys. */
uint64_t histogram_value(const struct histogram *histogram, const struct histogram_row *row,
                         enum histogram_key key);
struct table_value histogram_cell(const struct histogram *histogram,
                                  const struct histogram_row *row, enum histogram_key key,
                                  struct buf *scratch);
/* The mean of its cycles, or a missing value. */
struct table_value histogram_mean(const struct histogram_sums *sums);
/* Writes "# text", unless the options ask for no comments. */
void histogram_comment(const struct histogram *histogram, struct buf *out, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Writes a table as the options ask. In JSON it is the member `key` of an open object. */
void histogram_put_table(const struct histogram *histogram, const struct table *table,
                         const char *key, struct json *json);
int cache_lines_write(struct histogram *histogram, struct json *json);
