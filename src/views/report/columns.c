/* perf's layout, which scripts parse: comments, then columns, with a call graph under each row. */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "model/profile/summary.h"
#include "views/report/report.h"

enum {
    WIDEST_PADDED = 100, /* one long name must not widen every row */
};

struct layout {
    const struct report_options *options;
    struct costs costs;
    struct sort_keys keys; /* those that get a column */
    size_t widths[SORT_KEYS];
    uint64_t whole;
    bool children;
    struct buf cell;
};

static void layout_fini(struct layout *l)
{
    costs_fini(&l->costs);
    buf_fini(&l->cell);
}

static size_t write_cell(struct layout *l, enum sort_key key, const struct cost *row)
{
    buf_clear(&l->cell);
    key_write(key, &l->costs.profile->functions.items[key < KEY_FILE ? row->root : row->function],
              l->options->separator, &l->cell);
    return escape_width(buf_text(&l->cell), l->cell.len);
}

static void choose_rows(struct layout *l, uint64_t hidden)
{
    const struct report_options *options = l->options;
    uint64_t passed = 0;
    size_t kept = 0;
    vec_each(row, &l->costs.rows) {
        const struct function *code = &l->costs.profile->functions.items[row->function];
        if (!filter_passes_code(options->row_filter, code->file, code->path, code->name) &&
            !filter_passes_code(options->row_filter, code->file, code->path, code->brief))
            continue;
        passed += row->self;
        l->costs.rows.items[kept++] = *row;
    }
    l->costs.rows.len = kept;
    l->whole = options->relative ? passed : l->costs.period + hidden;
    kept = 0;
    vec_each(row, &l->costs.rows)
        if ((l->children || row->samples) &&
            percent_of(l->children ? row->total : row->self, l->whole) >= options->percent_limit)
            l->costs.rows.items[kept++] = *row;
    l->costs.rows.len = kept;
    costs_sort(&l->costs, l->children);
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

static void choose_columns(struct layout *l, struct buf *out)
{
    const struct sort_keys *keys = &l->options->keys;
    for (size_t i = 0; i < keys->len; i++)
        if (!only_value(l->options, keys->items[i]))
            l->keys.items[l->keys.len++] = keys->items[i];
    if (!l->keys.len)
        l->keys = *keys;
    for (size_t i = 0; i < keys->len; i++) {
        enum sort_key key = keys->items[i];
        l->widths[key] = strlen(key_title(key));
        vec_each(row, &l->costs.rows)
            l->widths[key] =
                max_u64(l->widths[key], min_u64(write_cell(l, key, row), WIDEST_PADDED));
        if (keys_have(&l->keys, key) || l->options->quiet)
            continue;
        buf_printf(out, "# %s: ", key == KEY_COMM ? "comm" : key == KEY_FILE ? "dso" : "symbol");
        escape_terminal(out, only_value(l->options, key));
        buf_putc(out, '\n');
    }
}

/* The titles, or the dots under them. */
static void add_titles(const struct layout *l, bool dots, struct buf *out)
{
    const struct report_options *options = l->options;
    const char *titles[4 + SORT_KEYS] = {l->children ? "Children" : "Overhead",
                                         l->children ? "    Self" : NULL,
                                         options->show_samples ? "     Samples" : NULL,
                                         options->show_period ? "      Period" : NULL};
    for (size_t i = 0; i < 4 + l->keys.len; i++) {
        const char *title = i < 4 ? titles[i] : key_title(l->keys.items[i - 4]);
        if (!title)
            continue;
        size_t width = i < 4 ? strlen(title) : l->widths[l->keys.items[i - 4]];
        buf_puts(out, !i ? "# " : options->separator ?: "  ");
        if (dots)
            buf_repeat(out, '.', width);
        else
            buf_printf(out, "%-*s", (int)width, title);
    }
    buf_putc(out, '\n');
}

static void add_share(const struct layout *l, uint64_t period, bool first, struct buf *out)
{
    const char *separator = l->options->separator;
    double percent = percent_of(period, l->whole);
    char text[32];
    snprintf(text, sizeof text, separator ? " %.2f%%" : "%7.2f%%", percent);
    buf_puts(out, !separator ? "  " : first ? "" : separator);
    look_text(&l->options->look,
              percent >= 5    ? STYLE_BAD
              : percent > 0.5 ? STYLE_GOOD
                              : STYLE_PLAIN,
              text, out);
    buf_repeat(out, ' ', 8 - min_u64(strlen(text), 8));
}

static void add_count(const struct layout *l, uint64_t count, struct buf *out)
{
    if (l->options->separator)
        buf_printf(out, "%s %-11" PRIu64, l->options->separator, count);
    else
        buf_printf(out, "  %12" PRIu64, count);
}

static void add_row(struct layout *l, const struct cost *row, struct buf *out)
{
    const char *separator = l->options->separator;
    if (l->children)
        add_share(l, row->total, true, out);
    add_share(l, row->self, !l->children, out);
    if (l->options->show_samples)
        add_count(l, row->samples, out);
    if (l->options->show_period)
        add_count(l, row->self, out);
    for (size_t i = 0; i < l->keys.len; i++) {
        enum sort_key key = l->keys.items[i];
        size_t width = write_cell(l, key, row);
        for (size_t at = 0; separator && at < l->cell.len; at++)
            if (l->cell.data[at] == *separator)
                l->cell.data[at] = '.';
        buf_puts(out, separator ?: "  ");
        buf_puts(out, buf_text(&l->cell));
        if (i + 1 < l->keys.len && width < l->widths[key])
            buf_repeat(out, ' ', l->widths[key] - width);
    }
    buf_putc(out, '\n');
}

static void add_heading(const struct layout *l, struct event_total total, struct buf *out)
{
    static const char units[] = " KMG";
    const char *unit = units;
    for (; total.samples > 1000 && unit[1]; unit++)
        total.samples /= 1000;
    buf_printf(out, "# Samples: %" PRIu64 "%c of event '", total.samples, *unit);
    escape_terminal(out, total.name);
    buf_printf(out, "'\n# Event count (approx.): %" PRIu64 "\n#\n", l->whole);
    add_titles(l, false, out);
    if (l->options->separator)
        return;
    add_titles(l, true, out);
    buf_puts(out, "#\n");
}

static int add_event(struct budget *budget, uint32_t event, const uint32_t *numbers,
                     const struct report_options *options, struct buf *out)
{
    const struct profile *profile;
    TRY(budget_take_event(budget, event, &profile));
    if (!profile)
        return 0;
    struct event_total total = profile_total(profile, event);
    GUARD(layout_fini)
    struct layout l = {options, .children = total.has_stacks && !options->no_children};
    TRY(costs_init(&l.costs, profile, event, numbers));
    choose_rows(&l, total.hidden);
    choose_columns(&l, out);
    if (!options->quiet)
        add_heading(&l, total, out);
    vec_each(row, &l.costs.rows) {
        add_row(&l, row, out);
        if (total.has_stacks)
            TRY(graph_add(&l.costs, row, l.whole, l.children, &options->graph, budget, out));
    }
    buf_puts(out, "\n\n");
    return l.cell.failed ? -ENOMEM : 0;
}

int report_columns(const struct profile *profile, const struct report_options *options,
                   struct buf *out)
{
    if (!options->quiet) {
        report_preface(profile, options, out);
        buf_printf(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", profile->lost);
    }
    GUARD(budget_fini) struct budget budget = {out, {profile}};
    uint32_t *numbers = keys_number(&options->keys, profile);
    int rc = numbers ? 0 : -ENOMEM;
    for (uint32_t event = profile_next_event(profile, 0); !rc && event < profile->events.len;
         event = profile_next_event(profile, event + 1))
        if (report_shows(options, event))
            rc = add_event(&budget, event, numbers, options, out);
    free(numbers);
    report_cut(&budget, &options->look, out);
    return rc;
}
