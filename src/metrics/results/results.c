#include "metrics/results/results.h"

#include "lib/counter/diagnose.h"
#include "metrics/results/metric_rows.h"
#include "metrics/results/places.h"

static void note_times_of_no_cpu(const struct plan *plan, struct notes *notes)
{
    vec_each(series, &plan->series)
        if (!series->hidden && (series->event->source == SOURCE_USER_TIME ||
                                series->event->source == SOURCE_SYSTEM_TIME))
            notes_add(notes, "a task's user_time and system_time are not kept by CPU, so the first "
                             "row has them for all CPUs; task-clock is kept by CPU");
}

int results_init(struct results *results, struct plan *plan, const struct metrics *metrics,
                 struct breakdown breakdown, struct notes *notes, struct tally_error *err)
{
    *results =
        (struct results){.plan = plan, .metrics = metrics, .breakdown = breakdown, .notes = notes};
    size_t series = plan->series.len;
    results->derivations = arena_new(&results->arena, struct derivation, series);
    results->absences = arena_new(&results->arena, struct absence, series);
    if (planned_metrics_find(metrics, plan, &results->arena, &results->planned_metrics) < 0 ||
        results->arena.failed)
        return error_oom(err);
    if (breakdown.cpu)
        TRY(plan_online(plan, err));
    if (breakdown.cpu && !breakdown.task && plan->target.kind != TARGET_CPUS)
        note_times_of_no_cpu(plan, notes);
    return error_if_shortage(err, places_init(results));
}

static void row_set_fini(struct row_set *set)
{
    vec_fini(&set->rows);
    vec_fini(&set->metrics);
    map_fini(&set->index);
}

void results_clear(struct results *results)
{
    row_set_fini(&results->parts);
    row_set_fini(&results->totals);
    arena_fini(&results->metric_arena);
    results->elapsed = (struct moments){0};
}

void results_fini(struct results *results)
{
    results_clear(results);
    vec_fini(&results->planned_metrics);
    vec_fini(&results->places);
    map_fini(&results->place_index);
    free(results->cpu_places);
    arena_fini(&results->arena);
}

bool results_lack_metric(const struct results *results)
{
    vec_each(row, &results->totals.metrics)
        if (row->reading.result.reason)
            return true;
    return false;
}

bool results_have_parts(const struct results *results)
{
    return results->breakdown.cpu || results->breakdown.task;
}

const struct row_set *results_shown(const struct results *results)
{
    return results_have_parts(results) ? &results->parts : &results->totals;
}

const struct result_row *results_find(const struct row_set *set, uint32_t series, uint32_t place)
{
    uint32_t index = map_get(&set->index, row_key(series, place));
    return index == MAP_NONE ? NULL : &set->rows.items[index];
}

static int add_to_row(struct row_set *set, uint32_t place, const struct count *count)
{
    uint32_t index = map_get(&set->index, row_key(count->series, place));
    if (index == MAP_NONE) {
        index = (uint32_t)set->rows.len;
        TRY(vec_push(&set->rows, (struct result_row){.series = count->series, .place = place}));
        TRY(map_put(&set->index, row_key(count->series, place), index));
    }
    struct result_row *row = &set->rows.items[index];
    sum_add(&row->sum, count->reading, count->failed);
    row->touched = true;
    row->apportioned |= count->apportioned && place != PLACE_ALL;
    return 0;
}

static int add_count(struct results *results, const struct count *count)
{
    TRY(-count->shortage);
    TRY(add_to_row(&results->totals, PLACE_ALL, count));
    /*
     * A matrix shows a thread only on the CPUs that it ran on, and -a shows only the threads that
     * ran.
     */
    bool idle = !count->reading.raw && !count->reading.enabled && !count->reading.running;
    bool sparse = results->breakdown.task &&
                  (results->breakdown.cpu || target_is_every_task(&results->plan->target));
    if (!results_have_parts(results) || (idle && !count->failed && count->task && sparse))
        return 0;
    uint32_t place;
    TRY(places_find(results, count->task, count->cpu, &place));
    return add_to_row(&results->parts, place, count);
}

/* Every series has a row even if nothing was read for it; perf gives it one on each CPU. */
static int add_empty_rows(struct results *results, bool only_missing)
{
    for (uint32_t i = 0; i < results->plan->series.len; i++) {
        const struct series *series = &results->plan->series.items[i];
        struct count count = {.series = i, .cpu = -1};
        uint32_t total = map_get(&results->totals.index, row_key(i, PLACE_ALL));
        bool was_read = total != MAP_NONE && results->totals.rows.items[total].touched;
        if (series->hidden || series->in_other_pass || (was_read && !series->absent.reason) ||
            (only_missing && total != MAP_NONE))
            continue;
        if (!results->breakdown.cpu || results->breakdown.task) {
            TRY(add_count(results, &count));
            continue;
        }
        struct cpuset cpus;
        places_cpus_of(results, series, &cpus);
        if (cpuset_next(&cpus, -1) < 0)
            TRY(add_count(results, &count));
        cpuset_each(cpu, &cpus) {
            count.cpu = cpu;
            TRY(add_count(results, &count));
        }
    }
    return 0;
}

static struct absence explain_absence(struct results *results, uint32_t index, bool was_on)
{
    const struct series *series = &results->plan->series.items[index];
    if (series->absent.reason)
        return series->absent;
    if (!was_on)
        return (struct absence){TALLY_NEVER_SCHEDULED, "counting was off the whole time", ""};
    if (!results->absences[index].reason)
        results->absences[index] = diagnose_absence(&results->arena, results->plan, index);
    error_keep_shortage(&results->shortage, -results->absences[index].shortage);
    return results->absences[index];
}

static void close_row(struct results *results, struct result_row *row, bool was_on,
                      uint64_t elapsed_ns)
{
    const struct series *series = &results->plan->series.items[row->series];
    struct tally_value value = sum_value(&row->sum, series);
    row->sum = (struct sum){0};
    row->touched = false;
    if (series->in_other_pass)
        return;
    row->runs++;
    row->elapsed_ns += elapsed_ns;
    row->total = reading_plus(
        row->total, (struct reading){value.raw, value.time_enabled_ns, value.time_running_ns});
    if (value.state > TALLY_ESTIMATED || !was_on) {
        row->absent = explain_absence(results, row->series, was_on);
    } else {
        if (results->unscaled)
            value.value = (double)value.raw * series->part->scale;
        moments_add(&row->value, value.value);
    }
    if (!row_has_value(row))
        row->state = row->absent.state;
    else if (value.state == TALLY_ESTIMATED || row->apportioned || row->value.count < row->runs ||
             row->state != TALLY_COUNTED)
        row->state = TALLY_ESTIMATED;
}

int results_add_run(struct results *results, const count_vec *counts, const bool *was_on,
                    uint64_t elapsed_ns)
{
    vec_each(count, counts)
        TRY(add_count(results, count));
    TRY(add_empty_rows(results, false));
    vec_each(row, &results->parts.rows)
        close_row(results, row, was_on[row->series], elapsed_ns);
    vec_each(row, &results->totals.rows)
        close_row(results, row, was_on[row->series], elapsed_ns);
    moments_add(&results->elapsed, (double)elapsed_ns);
    return results->arena.failed ? -ENOMEM : -results->shortage;
}

int results_add_absent(struct results *results)
{
    TRY(add_empty_rows(results, true));
    struct row_set *sets[] = {&results->parts, &results->totals};
    array_each(set, sets)
        vec_each(row, &(*set)->rows)
            if (!row->runs)
                close_row(results, row, false, 0);
    return 0;
}

double results_elapsed(const struct results *results, const struct result_row *row)
{
    return row && results->plan->series.items[row->series].pass
               ? (double)row->elapsed_ns / (double)row->runs
               : results->elapsed.mean;
}

static void derive_metric(const struct results *results, const struct row_set *set,
                          struct result_row *row)
{
    const struct derivation *derivation = &results->derivations[row->series];
    if (!derivation->name || !row_has_value(row))
        return;
    double divisor = results_elapsed(results, row);
    row->metric_estimated = row->state == TALLY_ESTIMATED;
    if (derivation->divisor != NO_SERIES) {
        const struct result_row *base = results_find(set, derivation->divisor, row->place);
        divisor = base ? base->value.mean : 0;
        row->metric_estimated |= base && base->state == TALLY_ESTIMATED;
    }
    row->has_metric = divisor > 0;
    row->metric = row->has_metric ? derivation->factor * row->value.mean / divisor : 0;
}

/*
 * Sorts as perf does: by core and then event, by event and then CPU, or by event and then largest
 * thread.
 */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct results *results = context;
    const struct result_row *a = left;
    const struct result_row *b = right;
    int by_series = COMPARE(a->series, b->series);
    int by_place = places_compare(&results->places.items[a->place],
                                  &results->places.items[b->place], results->breakdown.cpu);
    if (results->breakdown.cpu > BY_CPU)
        return by_place ? by_place : by_series;
    if (by_series)
        return by_series;
    int by_size = results->breakdown.cpu ? 0 : COMPARE(b->value.mean, a->value.mean);
    return by_size ? by_size : by_place;
}

static void finish_set(struct results *results, struct row_set *set)
{
    vec_each(row, &set->rows) {
        derive_metric(results, set, row);
        if (results->breakdown.cpu > BY_CPU && set == &results->parts)
            row->cpus =
                places_count_cpus(results, &results->plan->series.items[row->series], row->place);
    }
    if (set->rows.len > 1)
        qsort_r(set->rows.items, set->rows.len, sizeof *set->rows.items, compare_rows, results);
    /* Every key is there already, so this cannot fail for want of room. */
    for (uint32_t i = 0; i < set->rows.len; i++)
        map_put(&set->index, row_key(set->rows.items[i].series, set->rows.items[i].place), i);
}

/* Notes the absences that showed only in the readings. notes_add_plan() covers the others. */
static void note_absences(struct results *results)
{
    const struct row_set *set = results_shown(results);
    GUARD(string_vec_fini) string_vec noted = {0};
    vec_each(first, &set->rows) {
        const char *reason = first->absent.reason;
        if (!reason || results->plan->series.items[first->series].absent.reason ||
            string_vec_has(&noted, reason))
            continue;
        results->notes->arena.failed |= vec_push(&noted, reason) < 0;
        GUARD(string_vec_fini) string_vec names = {0};
        vec_each(row, &set->rows) {
            const char *name = results->plan->series.items[row->series].name;
            if (row->absent.reason && streq(row->absent.reason, reason) &&
                !string_vec_has(&names, name))
                results->notes->arena.failed |= vec_push(&names, name) < 0;
        }
        notes_add_absence(results->notes, &names, &first->absent);
    }
}

int results_finish(struct results *results)
{
    derive_all(results->plan, results->derivations);
    finish_set(results, &results->parts);
    finish_set(results, &results->totals);
    note_absences(results);
    TRY(metric_rows_compute(results));
    return results->notes->arena.failed ? -ENOMEM : 0;
}
