#include "views/diff/shares.h"

#include <inttypes.h>

#include "base/escape.h"
#include "model/profile/costs.h"

enum {
    MAX_PADDED_WIDTH = 100,
    FORMULA_WIDTH = 70,
    NUMBER_WIDTH = 14,
};

struct share {
    uint64_t period;
    bool is_present;
};

/* Rows of different recordings are the same if their keys read the same. */
struct share_row {
    const char *cells;    /* escaped, each followed by a tab */
    struct share *shares; /* for each run */
    double rank;          /* the largest comes first */
};

enum share_column {
    SHARE_BASELINE,
    SHARE_BASE_PERIOD,
    SHARE_COMPUTED, /* this and the rest are repeated for each later run */
    SHARE_FORMULA,
    SHARE_PERIOD,
    SHARE_COLUMNS
};

struct share_table {
    const struct share_options *options;
    const struct diff_run *runs;
    size_t count;
    uint64_t *wholes; /* for each run */
    struct sort_keys keys;
    size_t widths[SORT_KEYS]; /* in the order of `keys` */
    VEC(struct share_row) rows;
    struct interner by_cells;
    struct arena arena;
    struct buf text;
};

static void share_table_fini(struct share_table *table)
{
    vec_fini(&table->rows);
    interner_fini(&table->by_cells);
    arena_fini(&table->arena);
    buf_fini(&table->text);
}

static int add_cost(struct share_table *table, size_t run, const struct cost_row *cost)
{
    struct buf *cells = &table->text;
    buf_clear(cells);
    for (size_t i = 0; i < table->keys.len; i++) {
        enum sort_key key = table->keys.items[i];
        struct location_info info = profile_location(&table->runs[run].profile,
                                                     key < KEY_FILE ? cost->root : cost->location);
        key_write(key, &info, LABEL_WHOLE_NAME, cells);
        buf_putc(cells, '\t');
    }
    uint64_t hash = hash_text(buf_text(cells));
    uint32_t index = interner_find(&table->by_cells, hash, i,
                                   streq(table->rows.items[i].cells, buf_text(cells)));
    if (index == INTERNER_NONE) {
        if (run && table->options->baseline_only)
            return cells->failed ? -ENOMEM : 0;
        index = (uint32_t)table->rows.len;
        struct share_row row = {arena_strdup(&table->arena, buf_text(cells)),
                                arena_new(&table->arena, struct share, table->count)};
        TRY(table->arena.failed ? -ENOMEM : vec_push(&table->rows, row));
        TRY(interner_add(&table->by_cells, hash, index));
    }
    struct share *share = &table->rows.items[index].shares[run];
    share->period += cost->self;
    share->is_present = true;
    return cells->failed ? -ENOMEM : 0;
}

static int add_run(struct share_table *table, size_t run)
{
    const struct profile *profile = &table->runs[run].profile;
    uint32_t event = table->runs[run].event;
    if (event == NO_EVENT)
        return 0;
    uint32_t *numbers = keys_number(&table->keys, profile);
    GUARD(costs_fini) struct costs costs = {0};
    int rc = numbers ? costs_init(&costs, profile, event, numbers) : -ENOMEM;
    free(numbers);
    TRY(rc);
    table->wholes[run] =
        costs.period + (table->options->relative ? 0 : profile_total(profile, event).hidden);
    vec_each(cost, &costs.rows)
        if (cost->samples)
            TRY(add_cost(table, run, cost));
    return 0;
}

static double percent_in(const struct share_table *table, const struct share_row *row, size_t run)
{
    return percent_of(row->shares[run].period, table->wholes[run]);
}

/* NAN if it needs a baseline that the row lacks. */
static double computed(const struct share_table *table, const struct share_row *row, size_t run)
{
    const struct share_options *options = table->options;
    double before = (double)row->shares[0].period;
    double after = (double)row->shares[run].period;
    if (options->computation <= COMPUTE_DELTA)
        return percent_in(table, row, run) - percent_in(table, row, 0);
    if (!row->shares[0].period)
        return NAN;
    return options->computation == COMPUTE_RATIO ? after / before
                                                 : after * (double)options->weights[AFTER] -
                                                       before * (double)options->weights[BEFORE];
}

static double rank_of(const struct share_table *table, const struct share_row *row)
{
    size_t run = table->options->order;
    if (!row->shares[run].is_present)
        return -INFINITY;
    double value = run ? computed(table, row, run) : (double)row->shares[0].period;
    return isnan(value)                                       ? 0
           : table->options->computation == COMPUTE_DELTA_ABS ? fabs(value)
                                                              : value;
}

static int compare_share_rows(const void *left, const void *right)
{
    const struct share_row *a = left;
    const struct share_row *b = right;
    return COMPARE(b->rank, a->rank) ?: COMPARE(b->shares[0].period, a->shares[0].period) ?: COMPARE(b->shares[1].period, a->shares[1].period) ?: strcmp(a->cells, b->cells);
}

static void write_formula(const struct share_table *table, const struct share_row *row, size_t run,
                          struct buf *out)
{
    const struct share_options *options = table->options;
    uint64_t before = row->shares[0].period;
    uint64_t after = row->shares[run].period;
    if (options->computation == COMPUTE_RATIO)
        buf_printf(out, "%" PRIu64 " / %" PRIu64, after, before);
    else if (options->computation == COMPUTE_WEIGHTED)
        buf_printf(out, "(%" PRIu64 " * %" PRIu64 ") - (%" PRIu64 " * %" PRIu64 ")", after,
                   options->weights[AFTER], before, options->weights[BEFORE]);
    else
        buf_printf(out, "(%" PRIu64 " * 100 / %" PRIu64 ") - (%" PRIu64 " * 100 / %" PRIu64 ")",
                   after, table->wholes[run], before, table->wholes[0]);
}

static void write_value(const struct share_table *table, enum share_column column,
                        const struct share_row *row, size_t run, struct buf *out)
{
    enum share_computation computation = table->options->computation;
    if (!row->shares[run].is_present && column != SHARE_BASE_PERIOD)
        return;
    if (column == SHARE_BASELINE)
        buf_printf(out, table->options->separator ? "%.2f" : "%.2f%%", percent_in(table, row, 0));
    else if (column == SHARE_FORMULA)
        write_formula(table, row, run, out);
    else if (column != SHARE_COMPUTED)
        buf_printf(out, "%" PRIu64, row->shares[run].period);
    else if (isnan(computed(table, row, run)))
        buf_puts(out, "N/A");
    else
        buf_printf(out,
                   computation == COMPUTE_RATIO      ? "%14.6f"
                   : computation == COMPUTE_WEIGHTED ? "%14.0f"
                                                     : "%+.2f%%",
                   computed(table, row, run));
}

/* Leaves the column's title in the table's text, and returns the column's width. */
static size_t write_title(struct share_table *table, enum share_column column, size_t run)
{
    static const char *const titles[] = {"Baseline", "Base period", NULL, "Formula", "Period"};
    static const char *const computations[] = {"Delta Abs", "Delta", "Ratio", "Weighted diff"};
    enum share_computation computation = table->options->computation;
    bool is_percent =
        column == SHARE_BASELINE || (column == SHARE_COMPUTED && computation <= COMPUTE_DELTA);
    buf_clear(&table->text);
    buf_puts(&table->text, titles[column] ?: computations[computation]);
    if (table->count > SIDES)
        buf_printf(&table->text, "/%zu", run);
    return max_u64(table->text.len, column == SHARE_FORMULA ? FORMULA_WIDTH
                                    : is_percent            ? strlen("+10.00%")
                                                            : NUMBER_WIDTH);
}

static bool is_shown(const struct share_options *options, enum share_column column, size_t run)
{
    if ((column >= SHARE_COMPUTED) != (run > 0))
        return false;
    return column == SHARE_FORMULA                                 ? options->formula
           : column == SHARE_PERIOD || column == SHARE_BASE_PERIOD ? options->periods
                                                                   : true;
}

enum share_line {
    LINE_TITLES,
    LINE_DOTS,
    LINE_ROW,
};

static void add_figures(struct share_table *table, enum share_line line,
                        const struct share_row *row, struct buf *out)
{
    const char *separator = table->options->separator;
    buf_puts(out, line != LINE_ROW ? "# " : separator ? "" : "  ");
    for (size_t run = 0; run < table->count; run++) {
        for (enum share_column column = 0; column < SHARE_COLUMNS; column++) {
            if (!is_shown(table->options, column, run))
                continue;
            int width = (int)write_title(table, column, run);
            if (line != LINE_TITLES)
                buf_clear(&table->text);
            if (line == LINE_DOTS)
                buf_repeat(&table->text, '.', (size_t)width);
            if (line == LINE_ROW)
                write_value(table, column, row, run, &table->text);
            buf_printf(out, "%*s%s", line == LINE_ROW && separator ? -width : width,
                       buf_text(&table->text), separator ?: "  ");
            out->failed |= table->text.failed;
        }
    }
}

static void add_line(struct share_table *table, enum share_line line, const struct share_row *row,
                     struct buf *out)
{
    const char *separator = table->options->separator;
    add_figures(table, line, row, out);
    const char *cell = line == LINE_ROW ? row->cells : "";
    for (size_t i = 0; i < table->keys.len; i++) {
        size_t width = table->widths[i];
        bool is_last = i + 1 == table->keys.len;
        if (line == LINE_TITLES) {
            buf_printf(out, "%-*s", (int)width, key_title(table->keys.items[i]));
        } else if (line == LINE_DOTS) {
            buf_repeat(out, '.', width);
        } else {
            size_t len = strcspn(cell, "\t");
            for (size_t at = 0; at < len; at++)
                buf_putc(out, (char)(separator && cell[at] == *separator ? '.' : cell[at]));
            buf_repeat(out, ' ', is_last ? 0 : width - min_u64(width, escape_width(cell, len)));
            cell += len + 1;
        }
        buf_puts(out, is_last ? "\n" : separator ?: "  ");
    }
}

static void measure_keys(struct share_table *table)
{
    for (size_t i = 0; i < table->keys.len; i++)
        table->widths[i] = strlen(key_title(table->keys.items[i]));
    vec_each(row, &table->rows) {
        size_t *width = table->widths;
        for (const char *cell = row->cells; *cell; width++) {
            size_t len = strcspn(cell, "\t");
            *width = max_u64(*width, min_u64(escape_width(cell, len), MAX_PADDED_WIDTH));
            cell += len + 1;
        }
    }
}

static void add_heading(struct share_table *table, struct buf *out)
{
    buf_puts(out, "# Event '");
    escape_terminal(out, profile_event_name(&table->runs->profile, table->runs->event));
    buf_puts(out, "'\n#\n");
    if (table->count > SIDES) {
        buf_puts(out, "# Data files:\n");
        for (size_t run = 0; run < table->count; run++) {
            buf_printf(out, "#  [%zu] ", run);
            escape_terminal(out, table->runs[run].profile.input);
            buf_puts(out, run ? " \n" : " (Baseline)\n");
        }
        buf_puts(out, "#\n");
    }
    add_line(table, LINE_TITLES, NULL, out);
    if (table->options->separator)
        return;
    add_line(table, LINE_DOTS, NULL, out);
    buf_puts(out, "#\n");
}

int shares_write(const struct diff_run *runs, size_t count, const struct share_options *options,
                 struct buf *out)
{
    GUARD(share_table_fini) struct share_table table = {options, runs, count};
    table.keys = keys_shown(&options->keys, options->filter, options->filter);
    table.wholes = arena_new(&table.arena, uint64_t, count);
    if (!table.wholes)
        return -ENOMEM;
    for (size_t run = 0; run < count; run++)
        TRY(add_run(&table, run));
    vec_each(row, &table.rows)
        row->rank = rank_of(&table, row);
    vec_sort(&table.rows, compare_share_rows);
    measure_keys(&table);
    if (!options->quiet)
        add_heading(&table, out);
    vec_each(row, &table.rows)
        add_line(&table, LINE_ROW, row, out);
    return 0;
}
