/* --per-thread -A for people: for each event, a line for each task and a column for each CPU. */
#include "base/bounds.h"
#include "base/scratch.h"
#include "cmd/stat/fields.h"
#include "cmd/stat/report.h"
#include "metrics/results/places.h"

enum {
    LABEL = -2,
    TOTAL = -1,
};

struct matrix_line {
    const struct result_row *first; /* a task's rows follow each other */
    size_t count;
};

struct task_matrix {
    const struct results *results;
    VEC(struct matrix_line) lines; /* the last one spans all the rows, and gives the CPUs' totals */
};

static const struct row_place *place_of(const struct results *results, const struct result_row *row)
{
    return &results->places.items[row->place];
}

static struct table_value get(void *context, size_t index, int field, struct buf *out)
{
    const struct task_matrix *matrix = context;
    const struct results *results = matrix->results;
    const struct matrix_line *line = &matrix->lines.items[index];
    bool last = index + 1 == matrix->lines.len;
    if (field == LABEL) {
        place_label_task(place_of(results, line->first), out);
        return value_text(last ? "total" : buf_text(out));
    }
    struct result_row sum = {.series = line->first->series, .runs = line->first->runs};
    for (const struct result_row *row = line->first; row < line->first + line->count; row++) {
        if (field != TOTAL && place_of(results, row)->cpu != field)
            continue;
        sum.value = (struct moments){.count = 1, .mean = sum.value.mean + row->value.mean};
        sum.total.raw += row->total.raw;
    }
    if (!row_has_value(&sum))
        return value_styled(value_text("-"), STYLE_FAINT);
    return value_styled(field_value(results, &sum, FORMAT_TEXT),
                        last || field == TOTAL ? STYLE_STRONG : STYLE_PLAIN);
}

static void add_matrix(struct stat_report *report, const struct results *results,
                       const struct result_row *rows, size_t count, const struct cpuset *cpus)
{
    struct task_matrix matrix = {.results = results};
    int rc = 0;
    for (const struct result_row *row = rows; row < rows + count && rc == 0; row++) {
        if (row > rows && place_of(results, row)->serial == place_of(results, row - 1)->serial)
            vec_last(&matrix.lines)->count++;
        else
            rc = vec_push(&matrix.lines, (struct matrix_line){row, 1});
    }
    report->out.failed |= rc < 0 || vec_push(&matrix.lines, (struct matrix_line){rows, count}) < 0;

    SCRATCH_ARENA(titles, report->out.failed);
    const struct series *series = &results->plan->series.items[rows->series];
    const char *unit = field_unit(series);
    struct table table = {.get = get, .context = &matrix, .rows = matrix.lines.len};
    const char *title = arena_printf(&titles, *unit ? "%s (%s)" : "%s%s", series->name, unit);
    table_add(&table, (struct column){LABEL, .title = title, .width = 28, .right = true});
    struct column column = {.width = 12, .right = true, .grouped = true};
    cpuset_each(cpu, cpus) {
        column.field = cpu;
        column.title = arena_printf(&titles, "CPU%d", cpu);
        table_add(&table, column);
    }
    column.field = TOTAL;
    column.title = "total";
    table_add(&table, column);
    struct look look = report->look;
    look.titles = true;
    table_to_text(&table, &look, &report->out);
    vec_fini(&matrix.lines);
}

bool text_matrix(struct stat_report *report, const struct results *results)
{
    const struct stat_request *request = report->request;
    if (!request->selection.breakdown.task || !request->selection.breakdown.cpu ||
        request_repeats(request))
        return false;
    /* A matrix has no room for remarks, so it is used only if no row needs one. */
    struct cpuset cpus = {0};
    const struct row_set *set = &results->parts;
    vec_each(row, &set->rows) {
        const struct series *series = &results->plan->series.items[row->series];
        if (series->absent.reason)
            continue;
        if (row->state != TALLY_COUNTED || !place_of(results, row)->serial)
            return false;
        cpuset_add(&cpus, place_of(results, row)->cpu);
    }
    if (!cpuset_count(&cpus) || cpuset_count(&cpus) > LIMIT_MATRIX_CPUS)
        return false;

    bool any = false;
    for (size_t first = 0, end = 0; first < set->rows.len; first = end) {
        const struct result_row *rows = set->rows.items;
        while (end < set->rows.len && rows[end].series == rows[first].series)
            end++;
        if (!row_has_value(&rows[first]))
            continue;
        buf_repeat(&report->out, '\n', any);
        add_matrix(report, results, rows + first, end - first, &cpus);
        any = true;
    }
    return true;
}
