#include "cmd/stat/pivot.h"

#include "base/bounds.h"
#include "base/scratch.h"

enum {
    FIRST_COLUMN = 1000, /* the field of the first metric column, above every enum stat_field */
    LEADING_COLUMNS = 8,
};

_Static_assert(LIMIT_METRIC_COLUMNS + LEADING_COLUMNS <= TABLE_COLUMNS, "a line fits a table");

void pivot_fini(struct pivot *pivot)
{
    view_fini(&pivot->view);
    vec_fini(&pivot->columns);
    vec_fini(&pivot->cells);
    arena_fini(&pivot->arena);
}

static size_t column_of(const struct pivot *pivot, const char *series)
{
    size_t at = 0;
    while (at < pivot->columns.len && !streq(pivot->columns.items[at].series, series))
        at++;
    return at;
}

/* perf's label, with the event's name in front where the label alone would be ambiguous. */
static const char *derived_title(struct pivot *pivot, const struct series *series,
                                 const char *label)
{
    if (!label)
        return arena_printf(&pivot->arena, "%s %s/sec", series->name, series_unit(series));
    bool unclear = after_prefix(label, "of ");
    vec_each(column, &pivot->columns)
        unclear |= streq(column->title, label);
    return unclear ? arena_printf(&pivot->arena, "%s %s", series->name, label) : label;
}

/* The columns come from the plan, so every interval has the same ones. */
static int choose_columns(struct pivot *pivot)
{
    const struct results *results = pivot->view.results;
    vec_each(metric, &results->metrics->chosen) {
        SCRATCH_BUF(title, pivot->arena.failed);
        buf_printf(&title, *metric->unit ? "%s  " : "%s", metric->unit);
        TRY(vec_push(&pivot->columns, (struct pivot_column){arena_strdup(
                                          &pivot->arena, metric_label(metric, &title))}));
    }
    if (pivot->columns.len)
        return 0;
    for (size_t i = 0; i < results->plan->series.len && pivot->columns.len <= LIMIT_METRIC_COLUMNS;
         i++) {
        const struct series *series = &results->plan->series.items[i];
        const struct derivation *derivation = &results->derivations[i];
        if (!derivation->name || series->hidden || series->absent.reason ||
            column_of(pivot, series->name) < pivot->columns.len)
            continue;
        const char *title = derived_title(pivot, series, derivation->label);
        TRY(vec_push(&pivot->columns, (struct pivot_column){title, series->name}));
    }
    return 0;
}

struct pivot_cell {
    uint32_t index, place;
    const struct cgroup *cgroup;
    size_t column;
    unsigned flags; /* of enum metric_flag */
    bool over_threshold;
};

static struct pivot_cell cell_at(const struct pivot *pivot, uint32_t index)
{
    const struct row_view *view = &pivot->view;
    if (view->rows.len) {
        const struct result_row *row = view->rows.items[index];
        const struct series *series = &view->results->plan->series.items[row->series];
        return (struct pivot_cell){index, row->place, series->cgroup,
                                   column_of(pivot, series->name),
                                   row->has_metric && row->metric_estimated ? METRIC_ESTIMATED : 0};
    }
    const struct metric_row *row = view->metrics.items[index];
    return (struct pivot_cell){
        index,
        row->place,
        row->planned->cgroup,
        (size_t)(row->planned->metric - view->results->metrics->chosen.items),
        row->reading.flags,
        row->reading.result.over_threshold > 0};
}

static int put_cell(struct pivot *pivot, struct map *lines, struct pivot_cell cell)
{
    uint64_t key = hash_word(hash_word(cell.place) + (uintptr_t)cell.cgroup);
    uint32_t start = map_get(lines, key);
    if (start == MAP_NONE) {
        start = (uint32_t)pivot->cells.len;
        TRY(map_put(lines, key, start));
        for (size_t i = 0; i <= pivot->columns.len; i++)
            TRY(vec_push(&pivot->cells, i ? MAP_NONE : cell.index));
    }
    pivot->cells.items[start + 1 + cell.column] = cell.index;
    return 0;
}

/*
 * A cell has no room for flags, so they become notes. A flag with a sentence of its own has its
 * note already.
 */
static void note_labels(const char *title, struct pivot_cell cell, struct notes *notes)
{
    for (unsigned rest = cell.flags; rest; rest &= rest - 1)
        if (!metric_flag_note(rest & -rest))
            notes_add(notes, "%s: %s", title, metric_flag_label(rest & -rest));
    if (cell.over_threshold)
        notes_add(notes, "%s: over threshold", title);
}

int pivot_build(struct pivot *pivot, struct notes *notes)
{
    struct row_view *view = &pivot->view;
    const struct row_set *set = results_shown(view->results);
    TRY(choose_columns(pivot));
    if (!pivot->columns.len)
        notes_add(notes, "--metric-only: these events give no metric; add -M or --metric");
    if (pivot->columns.len > LIMIT_METRIC_COLUMNS) {
        notes_add(notes, "--metric-only shows the first %d metrics", LIMIT_METRIC_COLUMNS);
        pivot->columns.len = LIMIT_METRIC_COLUMNS;
    }
    TRY(view->results->metrics->chosen.len ? view_add_metrics(view, set)
                                           : view_add(view, set, NULL));
    GUARD(map_fini) struct map lines = {0};
    for (uint32_t i = 0; i < view->rows.len + view->metrics.len; i++) {
        struct pivot_cell cell = cell_at(pivot, i);
        if (cell.column >= pivot->columns.len)
            continue;
        TRY(put_cell(pivot, &lines, cell));
        note_labels(pivot->columns.items[cell.column].title, cell, notes);
    }
    return pivot->arena.failed ? -ENOMEM : 0;
}

static struct table_value get(void *context, size_t line, int field, struct buf *out)
{
    struct pivot *pivot = context;
    struct row_view *view = &pivot->view;
    const uint32_t *cells = &pivot->cells.items[line * (pivot->columns.len + 1)];
    if (field < FIRST_COLUMN)
        return view_get(view, field == F_NOTES ? line : cells[0], field, out);
    uint32_t index = cells[1 + field - FIRST_COLUMN];
    if (index == MAP_NONE)
        return value_none();
    bool as_count = view->metrics.len && view->format == FORMAT_TEXT;
    struct table_value value = view_get(view, index, as_count ? F_VALUE : F_METRIC_VALUE, out);
    value.decimals = metric_decimals(value.real);
    return value;
}

struct table pivot_table(struct pivot *pivot)
{
    return (struct table){get, pivot, pivot->cells.len / (pivot->columns.len + 1)};
}

void pivot_add_columns(const struct pivot *pivot, struct table *table)
{
    bool text = pivot->view.format == FORMAT_TEXT;
    for (size_t i = 0; i < pivot->columns.len; i++) {
        const char *title = pivot->columns.items[i].title;
        unsigned width = (unsigned)max_u64(strlen(title) + 2, 14);
        table_add(table,
                  (struct column){FIRST_COLUMN + (int)i, title, title, .width = text ? width : 0,
                                  .right = true, .grouped = true, .as_string = true});
    }
}

static struct table_value get_key(void *context, size_t row, int field, struct buf *out)
{
    const struct column *columns = context;
    return value_text(columns[field].key);
}

void pivot_csv_titles(const struct table *table, const char *separator, struct buf *out)
{
    struct table titles = {get_key, (void *)table->columns, 1};
    for (size_t i = 0; i < table->column_count; i++)
        table_add(&titles, (struct column){(int)i});
    table_to_csv(&titles, separator, out);
}
