#include "metrics/results/metric_rows.h"

#include "metrics/metric/bottleneck.h"
#include "metrics/results/places.h"

struct reader {
    struct results *results;
    const struct row_set *set;
    uint32_t place;
};

static const char *not_counted_here(const struct results *results, const struct series *series)
{
    if (results->breakdown.task &&
        (series_is_system_wide(series) || series->event->source != SOURCE_PERF))
        return "it cannot be split by task";
    return "it is not counted on every CPU";
}

static struct series_count read_series(void *context, uint32_t index)
{
    const struct reader *r = context;
    const struct series *series = &r->results->plan->series.items[index];
    const struct row *row = results_find(r->set, index, r->place);
    const struct absence *absent = row ? &row->absent : &series->absent;
    if (!row && !absent->reason)
        return (struct series_count){.missing = not_counted_here(r->results, series)};
    if (!row || !row_has_value(row))
        return (struct series_count){.missing = absent->reason};
    enum cpu_level level = r->results->breakdown.cpu;
    return (struct series_count){.value = row->value.mean,
                                 .estimated = row->state == TALLY_ESTIMATED,
                                 .partial = r->place != PLACE_ALL && level < BY_DIE,
                                 .run = series->pass};
}

/* Some row of the measure's at that place, or NULL. */
static const struct row *row_at(const struct row_set *set, const struct planned_metric *measure,
                                uint32_t place)
{
    const struct row *row = NULL;
    for (size_t i = 0; i < measure->metric->value_inputs && !row; i++)
        row = results_find(set, measure->series[i], place);
    return row;
}

static int add_row(struct results *results, struct row_set *set,
                   const struct planned_metric *measure, uint32_t place, unsigned cpus)
{
    struct reader reader = {results, set, place};
    double elapsed = results_elapsed(results, row_at(set, measure, place));
    struct measured measured = measure_evaluate(measure, results->plan, read_series, &reader,
                                                elapsed, &results->metric_arena);
    return vec_push(&set->metrics, (struct metric_row){measure, place, cpus, measured});
}

/* The same orders as the counts have, but tasks are in order of birth. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct results *results = context;
    const struct metric_row *a = left;
    const struct metric_row *b = right;
    enum cpu_level level = results->breakdown.cpu;
    int by_measure = COMPARE(a->measure, b->measure);
    int by_place =
        places_compare(&results->places.items[a->place], &results->places.items[b->place], level);
    return (level > BY_CPU && by_place) || !by_measure ? by_place : by_measure;
}

static int add_parts(struct results *results)
{
    struct row_set *set = &results->parts;
    vec_each(measure, &results->measures) {
        size_t before = set->metrics.len;
        for (uint32_t place = PLACE_ALL + 1; place < results->places.len; place++) {
            const struct row *row = row_at(set, measure, place);
            bool of_no_task = results->breakdown.task && !results->places.items[place].serial;
            if (row && !of_no_task)
                TRY(add_row(results, set, measure, place, row->cpus));
        }
        /* What has no part of its own, such as watts beside threads, is given for the whole. */
        if (set->metrics.len == before)
            TRY(vec_push(&set->metrics,
                         results->totals.metrics.items[measure - results->measures.items]));
    }
    if (set->metrics.len > 1)
        qsort_r(set->metrics.items, set->metrics.len, sizeof *set->metrics.items, compare_rows,
                results);
    return 0;
}

static const char *label_of(struct results *results, const struct metric_row *row)
{
    GUARD(buf_fini) struct buf label = {0};
    return arena_strdup(&results->metric_arena, metric_label(row->measure->metric, &label));
}

/* Names the metrics that have the flag, or with no flag those that have the reason. */
static int note_shared(struct results *results, unsigned flag, const char *reason, const char *text)
{
    GUARD(string_vec_fini) string_vec names = {0};
    const struct planned_metric *last = NULL;
    vec_each(row, &results_shown(results)->metrics) {
        const char *own = row->measured.result.reason;
        if (row->measure == last ||
            !(flag ? row->measured.flags & flag : own && streq(own, reason)))
            continue;
        last = row->measure;
        const char *label = label_of(results, row);
        if (!string_vec_has(&names, label))
            TRY(vec_push(&names, label));
    }
    notes_add_about(results->notes, &names, text);
    return 0;
}

static int add_notes(struct results *results)
{
    for (unsigned flag = 1; flag <= MEASURE_SYSTEM_WIDE; flag <<= 1)
        if (measure_flag_note(flag))
            TRY(note_shared(results, flag, NULL, measure_flag_note(flag)));
    GUARD(string_vec_fini) string_vec told = {0};
    vec_each(row, &results_shown(results)->metrics) {
        const char *reason = row->measured.result.reason;
        if (!reason || string_vec_has(&told, reason))
            continue;
        TRY(vec_push(&told, reason));
        TRY(note_shared(results, 0, reason,
                        arena_printf(&results->metric_arena, "no value: %s", reason)));
    }
    return 0;
}

static int compute(struct results *results)
{
    results->totals.metrics.len = results->parts.metrics.len = 0;
    vec_each(measure, &results->measures)
        TRY(add_row(results, &results->totals, measure, PLACE_ALL, 0));
    if (results_have_parts(results))
        TRY(add_parts(results));
    return add_notes(results);
}

void metric_rows_compute(struct results *results)
{
    if (results->measures.len && (compute(results) < 0 || results->metric_arena.failed))
        results->notes->arena.failed = true;
}

void metric_rows_bottlenecks(const struct results *results, struct arena *arena, string_vec *lines)
{
    size_t count = results->totals.metrics.len;
    struct share *shares = arena_new(arena, struct share, count);
    for (size_t i = 0; shares && i < count; i++) {
        const struct metric_row *row = &results->totals.metrics.items[i];
        const struct cgroup *cgroup = row->measure->cgroup;
        shares[i] = (struct share){row->measure->metric, cgroup ? cgroup->name : NULL,
                                   row->measured.result.value};
    }
    if (shares)
        arena->failed |= bottlenecks_describe(shares, count, arena, lines) < 0;
}
