/* perf's layout, which scripts parse: comments, then columns, with a call graph under each row. */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "model/profile/summary.h"
#include "views/report/perf_table.h"

enum {
    MAX_PADDED_WIDTH = 100, /* one long name must not widen every row */
};

static void perf_table_fini(struct perf_table *table)
{
    costs_fini(&table->costs);
    buf_fini(&table->cell);
}

static struct location_info describe(const struct perf_table *table, enum sort_key key,
                                     const struct cost_row *row)
{
    return profile_location(table->costs.profile, key < KEY_FILE ? row->root : row->location);
}

static size_t write_cell(struct perf_table *table, enum sort_key key, const struct cost_row *row)
{
    const struct report_options *options = table->options;
    buf_clear(&table->cell);
    struct location_info info = describe(table, key, row);
    key_write(key, &info, options->graph.label_style | (options->separator ? LABEL_WHOLE_NAME : 0),
              &table->cell);
    return escape_width(buf_text(&table->cell), table->cell.len);
}

int perf_compare_rows(const struct perf_table *table, enum sort_key key, const struct cost_row *a,
                      const struct cost_row *b)
{
    struct location_info left = describe(table, key, a);
    struct location_info right = describe(table, key, b);
    return key_compare(key, &left, &right);
}

struct row_figures perf_row_figures(const struct perf_table *table, const struct cost_row *row)
{
    const struct costs *costs = &table->costs;
    struct row_figures figures = {row->total, row->self, .samples = row->samples};
    for (uint32_t i = 0; table->options->show_modes && i < row->count; i++) {
        uint32_t node = costs->by_row[row->first + i];
        struct location_info leaf = profile_leaf(costs->profile, node);
        if (leaf.kind != LOCATION_WAITING && leaf.kind != LOCATION_PREEMPTED)
            *(leaf.in_kernel ? &figures.in_kernel : &figures.in_user) += costs->nodes[node].self;
    }
    return figures;
}

static uint64_t figure_of(const struct row_figures *figures, unsigned column)
{
    switch (column) {
    case COLUMN_CHILDREN:
        return figures->total;
    case COLUMN_KERNEL:
        return figures->in_kernel;
    case COLUMN_USER:
        return figures->in_user;
    case COLUMN_SAMPLES:
        return figures->samples;
    default:
        return figures->self;
    }
}

/* Figures fall, and keys rise. */
static int compare_by_columns(const void *left, const void *right, void *context)
{
    const struct perf_table *table = context;
    struct row_figures a = perf_row_figures(table, left);
    struct row_figures b = perf_row_figures(table, right);
    int order = 0;
    for (size_t i = 0; !order && i < table->columns.len; i++) {
        unsigned column = table->columns.items[i];
        order = column < SORT_KEYS ? perf_compare_rows(table, column, left, right)
                                   : COMPARE(figure_of(&b, column), figure_of(&a, column));
    }
    return order;
}

static void choose_rows(struct perf_table *table, uint64_t hidden)
{
    const struct report_options *options = table->options;
    uint64_t passed = 0;
    size_t kept = 0;
    vec_each(row, &table->costs.rows) {
        struct location_info code = profile_location(table->costs.profile, row->location);
        if (!filter_passes_code(options->row_filter, code.file, code.path, code.name) &&
            !filter_passes_code(options->row_filter, code.file, code.path, code.brief))
            continue;
        if (options->symbol_part && !strstr(code.name, options->symbol_part))
            continue;
        passed += row->self;
        table->costs.rows.items[kept++] = *row;
    }
    table->costs.rows.len = kept;
    table->whole = options->relative ? passed : table->costs.period + hidden;
    /* A hierarchy applies the limit to each level's sums. */
    double limit = options->hierarchy ? 0 : options->percent_limit;
    kept = 0;
    vec_each(row, &table->costs.rows)
        if ((table->children || row->samples) &&
            percent_of(table->children ? row->total : row->self, table->whole) >= limit)
            table->costs.rows.items[kept++] = *row;
    table->costs.rows.len = kept;
    if (options->fields.len && kept > 1)
        qsort_r(table->costs.rows.items, kept, sizeof(struct cost_row), compare_by_columns, table);
    else
        costs_sort(&table->costs, table->children);
}

void column_order_add(struct column_order *order, unsigned column)
{
    for (size_t i = 0; i < order->len; i++)
        if (order->items[i] == column)
            return;
    order->items[order->len++] = column;
}

static void choose_columns(struct perf_table *table)
{
    const struct report_options *options = table->options;
    table->keys = keys_shown(&options->keys, options->filter, options->row_filter);
    for (size_t i = 0; i < options->fields.len; i++) {
        unsigned column = options->fields.items[i];
        if (column < SORT_KEYS ? keys_have(&table->keys, column)
                               : column != COLUMN_CHILDREN || table->children)
            column_order_add(&table->columns, column);
    }
    bool is_usual = !options->fields.len;
    const bool is_shown[PERF_COLUMNS] = {
        [COLUMN_CHILDREN] = table->children,
        [COLUMN_SELF] = is_usual,
        [COLUMN_KERNEL] = is_usual && options->show_modes,
        [COLUMN_USER] = is_usual && options->show_modes,
        [COLUMN_SAMPLES] = options->show_samples,
        [COLUMN_PERIOD] = options->show_period,
    };
    for (unsigned column = SORT_KEYS; column < PERF_COLUMNS; column++)
        if (is_shown[column])
            column_order_add(&table->columns, column);
    for (size_t i = 0; i < table->keys.len; i++)
        column_order_add(&table->columns, table->keys.items[i]);
}

/* A key that a filter has narrowed to one value is named once, above the rest. */
static void measure_keys(struct perf_table *table, struct buf *out)
{
    const struct report_options *options = table->options;
    for (size_t i = 0; i < options->keys.len; i++) {
        enum sort_key key = options->keys.items[i];
        table->widths[key] = strlen(key_title(key));
        vec_each(row, &table->costs.rows)
            table->widths[key] =
                max_u64(table->widths[key], min_u64(write_cell(table, key, row), MAX_PADDED_WIDTH));
        if (keys_have(&table->keys, key) || options->quiet)
            continue;
        buf_printf(out, "# %s: ", key == KEY_COMM ? "comm" : key == KEY_FILE ? "dso" : "symbol");
        escape_terminal(out, key_only_value(key, options->filter, options->row_filter));
        buf_putc(out, '\n');
    }
}

const char *perf_column_title(const struct perf_table *table, unsigned column)
{
    static const char *const titles[PERF_COLUMNS] = {
        [COLUMN_CHILDREN] = "Children",    [COLUMN_SELF] = "    Self",
        [COLUMN_KERNEL] = "     sys",      [COLUMN_USER] = "     usr",
        [COLUMN_SAMPLES] = "     Samples", [COLUMN_PERIOD] = "      Period",
    };
    if (column < SORT_KEYS)
        return key_title(column);
    return column == COLUMN_SELF && !table->children ? "Overhead" : titles[column];
}

/* Writes the titles, or the dots under them. */
static void add_titles(const struct perf_table *table, bool dots, struct buf *out)
{
    for (size_t i = 0; i < table->columns.len; i++) {
        unsigned column = table->columns.items[i];
        const char *title = perf_column_title(table, column);
        size_t width = column < SORT_KEYS ? table->widths[column] : strlen(title);
        buf_puts(out, !i ? "# " : table->options->separator ?: "  ");
        if (dots)
            buf_repeat(out, '.', width);
        else
            buf_printf(out, "%-*s", (int)width, title);
    }
    buf_putc(out, '\n');
}

static void add_share(const struct perf_table *table, uint64_t period, struct buf *out)
{
    const char *separator = table->options->separator;
    double percent = percent_of(period, table->whole);
    char text[32];
    snprintf(text, sizeof text, separator ? " %.2f%%" : "%7.2f%%", percent);
    look_text(&table->options->look,
              percent >= 5    ? STYLE_BAD
              : percent > 0.5 ? STYLE_GOOD
                              : STYLE_PLAIN,
              text, out);
    buf_repeat(out, ' ', 8 - min_u64(strlen(text), 8));
}

static void begin_cell(const struct perf_table *table, bool is_first, struct buf *out)
{
    const char *separator = table->options->separator;
    buf_puts(out, !separator ? "  " : is_first ? "" : separator);
}

void perf_add_figure(const struct perf_table *table, unsigned column,
                     const struct row_figures *figures, bool is_first, struct buf *out)
{
    begin_cell(table, is_first, out);
    if (column < COLUMN_SAMPLES)
        add_share(table, figure_of(figures, column), out);
    else
        buf_printf(out, table->options->separator ? " %-11" PRIu64 : "%12" PRIu64,
                   figure_of(figures, column));
}

void perf_add_key(struct perf_table *table, enum sort_key key, const struct cost_row *row,
                  bool is_last, struct buf *out)
{
    const char *separator = table->options->separator;
    size_t width = write_cell(table, key, row);
    for (size_t at = 0; separator && at < table->cell.len; at++)
        if (table->cell.data[at] == *separator)
            table->cell.data[at] = '.';
    buf_puts(out, buf_text(&table->cell));
    if (!is_last && width < table->widths[key])
        buf_repeat(out, ' ', table->widths[key] - width);
}

static void add_row(struct perf_table *table, const struct cost_row *row, struct buf *out)
{
    struct row_figures figures = perf_row_figures(table, row);
    for (size_t i = 0; i < table->columns.len; i++) {
        unsigned column = table->columns.items[i];
        if (column >= SORT_KEYS) {
            perf_add_figure(table, column, &figures, !i, out);
        } else {
            begin_cell(table, !i, out);
            perf_add_key(table, column, row, i + 1 == table->columns.len, out);
        }
    }
    buf_putc(out, '\n');
}

static int add_rows(struct perf_table *table, struct report_budget *budget, struct buf *out)
{
    vec_each(row, &table->costs.rows) {
        add_row(table, row, out);
        if (table->has_stacks)
            TRY(graph_add(&table->costs, row, table->whole, table->children, &table->options->graph,
                          budget, out));
    }
    return 0;
}

static void add_heading(const struct perf_table *table, struct event_total total, struct buf *out)
{
    static const char units[] = " KMG";
    const char *unit = units;
    for (; total.samples > 1000 && unit[1]; unit++)
        total.samples /= 1000;
    buf_printf(out, "# Samples: %" PRIu64 "%c of event '", total.samples, *unit);
    escape_terminal(out, total.name);
    buf_printf(out, "'\n# Event count (approx.): %" PRIu64 "\n#\n", table->whole);
    if (table->options->hierarchy) {
        hierarchy_add_titles(table, out);
        return;
    }
    add_titles(table, false, out);
    if (table->options->separator)
        return;
    add_titles(table, true, out);
    buf_puts(out, "#\n");
}

static int add_event(struct report_budget *budget, uint32_t event, const uint32_t *numbers,
                     const struct report_options *options, struct buf *out)
{
    const struct profile *profile;
    TRY(budget_take_event(budget, event, &profile));
    if (!profile)
        return 0;
    struct event_total total = profile_total(profile, event);
    GUARD(perf_table_fini)
    struct perf_table table = {options, .children = total.has_stacks && !options->no_children,
                               .has_stacks = total.has_stacks};
    TRY(costs_init(&table.costs, profile, event, numbers));
    choose_columns(&table);
    choose_rows(&table, total.hidden);
    measure_keys(&table, out);
    if (!options->quiet)
        add_heading(&table, total, out);
    TRY((options->hierarchy ? hierarchy_add_rows : add_rows)(&table, budget, out));
    buf_puts(out, "\n\n");
    return table.cell.failed ? -ENOMEM : 0;
}

int report_columns(const struct profile *profile, const struct report_options *options,
                   struct buf *out)
{
    if (!options->quiet) {
        report_preface(profile, options, out);
        buf_printf(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", profile->lost);
    }
    GUARD(budget_fini) struct report_budget budget = {out, {profile}};
    uint32_t *numbers = keys_number(&options->keys, profile);
    int rc = numbers ? 0 : -ENOMEM;
    for (uint32_t event = profile_next_event(profile, 0); !rc && event < profile->events.len;
         event = profile_next_event(profile, event + 1))
        if (report_shows(options, event))
            rc = add_event(&budget, event, numbers, options, out);
    free(numbers);
    report_truncation_note(&budget, &options->look, out);
    return rc;
}
