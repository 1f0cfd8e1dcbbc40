#include "metrics/results/metric_rows.h"

#include "base/scratch.h"
#include "metrics/metric/bottleneck.h"
#include "metrics/results/places.h"

struct result_reader {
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
    const struct result_reader *r = context;
    const struct series *series = &r->results->plan->series.items[index];
    const struct result_row *row = results_find(r->set, index, r->place);
    const struct absence *absent = row ? &row->absent : &series->absent;
    if (!row && !absent->reason)
        return (struct series_count){.missing = not_counted_here(r->results, series)};
    if (!row || !row_has_value(row))
        return (struct series_count){.missing = absent->reason};
    enum cpu_level level = r->results->breakdown.cpu;
    return (struct series_count){.value = row->value.mean,
                                 .estimated = row->state == TALLY_ESTIMATED,
                                 .partial = r->place != PLACE_ALL && level < BY_DIE,
                                 .run = series->pass,
                                 .place = r->place,
                                 .cpu_places =
                                     r->place == PLACE_ALL ? NULL : r->results->cpu_places};
}

/* A row of any of the metric's inputs at that place, or NULL. */
static const struct result_row *row_at(const struct row_set *set,
                                       const struct planned_metric *planned, uint32_t place)
{
    const struct result_row *row = NULL;
    for (size_t i = 0; i < planned->metric->value_inputs && !row; i++)
        row = results_find(set, planned->series[i], place);
    return row;
}

static int add_row(struct results *results, struct row_set *set,
                   const struct planned_metric *planned, uint32_t place, unsigned cpus)
{
    struct result_reader reader = {results, set, place};
    double elapsed = results_elapsed(results, row_at(set, planned, place));
    struct metric_reading reading = planned_metric_evaluate(
        planned, results->plan, read_series, &reader, elapsed, &results->metric_arena);
    return vec_push(&set->metrics, (struct metric_row){planned, place, cpus, reading});
}

/* Sorts as the counts are sorted, except that tasks are in order of creation. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct results *results = context;
    const struct metric_row *a = left;
    const struct metric_row *b = right;
    enum cpu_level level = results->breakdown.cpu;
    int by_metric = COMPARE(a->planned, b->planned);
    int by_place =
        places_compare(&results->places.items[a->place], &results->places.items[b->place], level);
    return (level > BY_CPU && by_place) || !by_metric ? by_place : by_metric;
}

static int add_parts(struct results *results)
{
    struct row_set *set = &results->parts;
    vec_each(planned, &results->planned_metrics) {
        size_t before = set->metrics.len;
        for (uint32_t place = PLACE_ALL + 1; place < results->places.len; place++) {
            const struct result_row *row = row_at(set, planned, place);
            bool of_no_task = results->breakdown.task && !results->places.items[place].serial;
            if (row && !of_no_task)
                TRY(add_row(results, set, planned, place, row->cpus));
        }
        /* A metric that cannot be split, such as watts under --per-thread, shows its total. */
        if (set->metrics.len == before)
            TRY(vec_push(&set->metrics,
                         results->totals.metrics.items[planned - results->planned_metrics.items]));
    }
    if (set->metrics.len > 1)
        qsort_r(set->metrics.items, set->metrics.len, sizeof *set->metrics.items, compare_rows,
                results);
    return 0;
}

static const char *label_of(struct results *results, const struct metric_row *row)
{
    SCRATCH_BUF(label, results->metric_arena.failed);
    return arena_strdup(&results->metric_arena, metric_label(row->planned->metric, &label));
}

/* Adds a note that names the metrics with that flag or, if `flag` is 0, with that reason. */
static int note_shared(struct results *results, unsigned flag, const char *reason, const char *text)
{
    GUARD(string_vec_fini) string_vec names = {0};
    const struct planned_metric *last = NULL;
    vec_each(row, &results_shown(results)->metrics) {
        const char *own = row->reading.result.reason;
        if (row->planned == last || !(flag ? row->reading.flags & flag : own && streq(own, reason)))
            continue;
        last = row->planned;
        const char *label = label_of(results, row);
        if (!string_vec_has(&names, label))
            TRY(vec_push(&names, label));
    }
    notes_add_about(results->notes, &names, text);
    return 0;
}

static int add_notes(struct results *results)
{
    for (unsigned flag = 1; flag <= METRIC_SYSTEM_WIDE; flag <<= 1)
        if (metric_flag_note(flag))
            TRY(note_shared(results, flag, NULL, metric_flag_note(flag)));
    GUARD(string_vec_fini) string_vec noted = {0};
    vec_each(row, &results_shown(results)->metrics) {
        const char *reason = row->reading.result.reason;
        if (!reason || string_vec_has(&noted, reason))
            continue;
        TRY(vec_push(&noted, reason));
        TRY(note_shared(results, 0, reason,
                        arena_printf(&results->metric_arena, "no value: %s", reason)));
    }
    return 0;
}

static int compute(struct results *results)
{
    results->totals.metrics.len = results->parts.metrics.len = 0;
    vec_each(planned, &results->planned_metrics)
        TRY(add_row(results, &results->totals, planned, PLACE_ALL, 0));
    if (results_have_parts(results))
        TRY(add_parts(results));
    return add_notes(results);
}

int metric_rows_compute(struct results *results)
{
    if (results->planned_metrics.len)
        TRY(compute(results));
    return results->metric_arena.failed ? -ENOMEM : 0;
}

void metric_rows_bottlenecks(const struct results *results, struct arena *arena, string_vec *lines)
{
    size_t count = results->totals.metrics.len;
    struct topdown_share *shares = arena_new(arena, struct topdown_share, count);
    for (size_t i = 0; shares && i < count; i++) {
        const struct metric_row *row = &results->totals.metrics.items[i];
        const struct cgroup *cgroup = row->planned->cgroup;
        shares[i] = (struct topdown_share){row->planned->metric, cgroup ? cgroup->name : NULL,
                                           row->reading.result.value};
    }
    if (shares)
        arena->failed |= bottlenecks_describe(shares, count, arena, lines) < 0;
}
