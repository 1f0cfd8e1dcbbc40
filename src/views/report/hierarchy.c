/* perf's --hierarchy: a level for each key, whose entries add up the rows below them. */
#include "views/report/perf_table.h"

enum {
    LEVEL_INDENT = 3,
};

struct row_range {
    struct cost_row *first;
    size_t count;
    struct row_figures sum;
};

typedef VEC(struct row_range) row_range_vec;

static void row_range_vec_fini(row_range_vec *ranges)
{
    vec_fini(ranges);
}

struct level_order {
    const struct perf_table *table;
    enum sort_key key;
};

static size_t deepest_indent(const struct perf_table *table)
{
    return LEVEL_INDENT * (table->keys.len - 1);
}

void hierarchy_add_titles(const struct perf_table *table, struct buf *out)
{
    const char *separator = table->options->separator ?: "  ";
    size_t indent = table->options->separator ? 0 : deepest_indent(table);
    buf_puts(out, "# ");
    size_t start = out->len;
    buf_repeat(out, ' ', indent);
    for (size_t i = 0; i < table->columns.len; i++)
        if (table->columns.items[i] >= SORT_KEYS)
            buf_printf(out, "%s%s", perf_column_title(table, table->columns.items[i]), separator);
    size_t figures = out->len - start - strlen(separator);
    start = out->len;
    size_t widest = 0;
    for (size_t i = 0; i < table->keys.len; i++) {
        const char *title = key_title(table->keys.items[i]);
        buf_printf(out, "%s%s", i ? " / " : "", title + strspn(title, " "));
        widest = max_u64(widest, LEVEL_INDENT * i + table->widths[table->keys.items[i]]);
    }
    widest = max_u64(widest, out->len - start);
    buf_puts(out, "\n# ");
    buf_repeat(out, '.', figures);
    buf_puts(out, separator);
    buf_repeat(out, '.', widest);
    buf_puts(out, "\n#\n");
}

static int compare_at_level(const void *left, const void *right, void *context)
{
    const struct level_order *order = context;
    return perf_compare_rows(order->table, order->key, left, right);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct row_range *a = left;
    const struct row_range *b = right;
    return COMPARE(b->sum.self, a->sum.self) ?: COMPARE(a->first, b->first);
}

/* Gives the runs of rows that agree on the key, largest first. */
static int split_range(const struct perf_table *table, enum sort_key key, struct row_range whole,
                       row_range_vec *parts)
{
    if (whole.count > 1)
        qsort_r(whole.first, whole.count, sizeof *whole.first, compare_at_level,
                &(struct level_order){table, key});
    for (size_t i = 0; i < whole.count; i++) {
        struct cost_row *row = &whole.first[i];
        if (!i || perf_compare_rows(table, key, row - 1, row))
            TRY(vec_push(parts, (struct row_range){row}));
        struct row_range *part = vec_last(parts);
        struct row_figures figures = perf_row_figures(table, row);
        part->count++;
        part->sum.self += figures.self;
        part->sum.in_kernel += figures.in_kernel;
        part->sum.in_user += figures.in_user;
        part->sum.samples += figures.samples;
    }
    vec_sort(parts, compare_ranges);
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): it is as deep as there are keys
static int add_level(struct perf_table *table, size_t level, struct row_range whole,
                     struct report_budget *budget, struct buf *out)
{
    const struct report_options *options = table->options;
    enum sort_key key = table->keys.items[level];
    bool is_last = level + 1 == table->keys.len;
    GUARD(row_range_vec_fini) row_range_vec parts = {0};
    TRY(split_range(table, key, whole, &parts));
    vec_each(part, &parts) {
        if (percent_of(part->sum.self, table->whole) < options->percent_limit)
            break;
        buf_repeat(out, ' ', LEVEL_INDENT * level);
        for (size_t i = 0; i < table->columns.len; i++)
            if (table->columns.items[i] >= SORT_KEYS)
                perf_add_figure(table, table->columns.items[i], &part->sum, !i, out);
        buf_repeat(out, ' ', options->separator ? 0 : deepest_indent(table));
        buf_puts(out, options->separator ?: "  ");
        perf_add_key(table, key, part->first, is_last, out);
        buf_putc(out, '\n');
        if (!is_last)
            TRY(add_level(table, level + 1, *part, budget, out));
        for (size_t i = 0; is_last && table->has_stacks && i < part->count; i++)
            TRY(graph_add(&table->costs, &part->first[i], table->whole, false, &options->graph,
                          budget, out));
    }
    return 0;
}

int hierarchy_add_rows(struct perf_table *table, struct report_budget *budget, struct buf *out)
{
    return add_level(table, 0, (struct row_range){table->costs.rows.items, table->costs.rows.len},
                     budget, out);
}
