/* perf's layout, which scripts parse: comments, then columns, with a call graph under each row. */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "model/profile/summary.h"
#include "views/report/report.h"

enum {
    MAX_PADDED_WIDTH = 100, /* one long name must not widen every row */
};

struct perf_table {
    const struct report_options *options;
    struct costs costs;
    struct sort_keys keys; /* those that get a column */
    size_t widths[SORT_KEYS];
    uint64_t whole;
    bool children;
    struct buf cell;
};

static void perf_table_fini(struct perf_table *table)
{
    costs_fini(&table->costs);
    buf_fini(&table->cell);
}

static size_t write_cell(struct perf_table *table, enum sort_key key, const struct cost_row *row)
{
    buf_clear(&table->cell);
    struct location_info info =
        profile_location(table->costs.profile, key < KEY_FILE ? row->root : row->location);
    key_write(key, &info, table->options->separator, &table->cell);
    return escape_width(buf_text(&table->cell), table->cell.len);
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
        passed += row->self;
        table->costs.rows.items[kept++] = *row;
    }
    table->costs.rows.len = kept;
    table->whole = options->relative ? passed : table->costs.period + hidden;
    kept = 0;
    vec_each(row, &table->costs.rows)
        if ((table->children || row->samples) &&
            percent_of(table->children ? row->total : row->self, table->whole) >=
                options->percent_limit)
            table->costs.rows.items[kept++] = *row;
    table->costs.rows.len = kept;
    costs_sort(&table->costs, table->children);
}

/* A column that a filter has narrowed to one value is named once, above the rest. */
static const char *only_value(const struct report_options *options, enum sort_key key)
{
    const string_vec *values = key == KEY_COMM     ? &options->filter->comms
                               : key == KEY_FILE   ? &options->row_filter->files
                               : key == KEY_SYMBOL ? &options->row_filter->symbols
                                                   : NULL;
    return values && values->len == 1 ? values->items[0] : NULL;
}

static void choose_columns(struct perf_table *table, struct buf *out)
{
    const struct sort_keys *keys = &table->options->keys;
    for (size_t i = 0; i < keys->len; i++)
        if (!only_value(table->options, keys->items[i]))
            table->keys.items[table->keys.len++] = keys->items[i];
    if (!table->keys.len)
        table->keys = *keys;
    for (size_t i = 0; i < keys->len; i++) {
        enum sort_key key = keys->items[i];
        table->widths[key] = strlen(key_title(key));
        vec_each(row, &table->costs.rows)
            table->widths[key] =
                max_u64(table->widths[key], min_u64(write_cell(table, key, row), MAX_PADDED_WIDTH));
        if (keys_have(&table->keys, key) || table->options->quiet)
            continue;
        buf_printf(out, "# %s: ", key == KEY_COMM ? "comm" : key == KEY_FILE ? "dso" : "symbol");
        escape_terminal(out, only_value(table->options, key));
        buf_putc(out, '\n');
    }
}

/* Writes the titles, or the dots under them. */
static void add_titles(const struct perf_table *table, bool dots, struct buf *out)
{
    const struct report_options *options = table->options;
    const char *titles[4 + SORT_KEYS] = {table->children ? "Children" : "Overhead",
                                         table->children ? "    Self" : NULL,
                                         options->show_samples ? "     Samples" : NULL,
                                         options->show_period ? "      Period" : NULL};
    for (size_t i = 0; i < 4 + table->keys.len; i++) {
        const char *title = i < 4 ? titles[i] : key_title(table->keys.items[i - 4]);
        if (!title)
            continue;
        size_t width = i < 4 ? strlen(title) : table->widths[table->keys.items[i - 4]];
        buf_puts(out, !i ? "# " : options->separator ?: "  ");
        if (dots)
            buf_repeat(out, '.', width);
        else
            buf_printf(out, "%-*s", (int)width, title);
    }
    buf_putc(out, '\n');
}

static void add_share(const struct perf_table *table, uint64_t period, bool first, struct buf *out)
{
    const char *separator = table->options->separator;
    double percent = percent_of(period, table->whole);
    char text[32];
    snprintf(text, sizeof text, separator ? " %.2f%%" : "%7.2f%%", percent);
    buf_puts(out, !separator ? "  " : first ? "" : separator);
    look_text(&table->options->look,
              percent >= 5    ? STYLE_BAD
              : percent > 0.5 ? STYLE_GOOD
                              : STYLE_PLAIN,
              text, out);
    buf_repeat(out, ' ', 8 - min_u64(strlen(text), 8));
}

static void add_count(const struct perf_table *table, uint64_t count, struct buf *out)
{
    if (table->options->separator)
        buf_printf(out, "%s %-11" PRIu64, table->options->separator, count);
    else
        buf_printf(out, "  %12" PRIu64, count);
}

static void add_row(struct perf_table *table, const struct cost_row *row, struct buf *out)
{
    const char *separator = table->options->separator;
    if (table->children)
        add_share(table, row->total, true, out);
    add_share(table, row->self, !table->children, out);
    if (table->options->show_samples)
        add_count(table, row->samples, out);
    if (table->options->show_period)
        add_count(table, row->self, out);
    for (size_t i = 0; i < table->keys.len; i++) {
        enum sort_key key = table->keys.items[i];
        size_t width = write_cell(table, key, row);
        for (size_t at = 0; separator && at < table->cell.len; at++)
            if (table->cell.data[at] == *separator)
                table->cell.data[at] = '.';
        buf_puts(out, separator ?: "  ");
        buf_puts(out, buf_text(&table->cell));
        if (i + 1 < table->keys.len && width < table->widths[key])
            buf_repeat(out, ' ', table->widths[key] - width);
    }
    buf_putc(out, '\n');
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
    struct perf_table table = {options, .children = total.has_stacks && !options->no_children};
    TRY(costs_init(&table.costs, profile, event, numbers));
    choose_rows(&table, total.hidden);
    choose_columns(&table, out);
    if (!options->quiet)
        add_heading(&table, total, out);
    vec_each(row, &table.costs.rows) {
        add_row(&table, row, out);
        if (total.has_stacks)
            TRY(graph_add(&table.costs, row, table.whole, table.children, &options->graph, budget,
                          out));
    }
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
