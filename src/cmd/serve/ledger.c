#include "cmd/serve/ledger.h"

#include "cmd/serve/labels.h"
#include "lib/counter/diagnose.h"
#include "metrics/results/places.h"
#include "sys/clock.h"

/* One of the counts that a visit gives; they come in the same order each time. */
struct slot {
    uint32_t row;
    struct reading last;
    uint64_t waited; /* enabled time since it last ran */
};

struct ledger_source {
    struct ledger_context *context;
    struct event_list events; /* a copy of the selection's that owns only its vector */
    struct cgroup cgroup;
    struct plan plan;
    struct counter_set set;
    VEC(struct slot) slots;
    size_t visited;
    measure_vec measures;
    struct map rows; /* by series and place */
    bool lost;       /* memory ran out during a visit */
};

const struct ledger_row *ledger_find(const struct ledger *ledger, uint32_t series, uint32_t place)
{
    uint32_t index = map_get(&ledger->source->rows, row_key(series, place));
    return index == MAP_NONE ? NULL : &ledger->rows.items[index];
}

static char *keep_text(const struct buf *text)
{
    return text->failed ? NULL : strdup(buf_text(text));
}

static int add_row(struct ledger *ledger, uint32_t index, uint32_t place)
{
    struct ledger_source *source = ledger->source;
    const struct series *series = &source->plan.series.items[index];
    GUARD(buf_fini) struct buf labels = {0};
    labels_add_series(&labels, series);
    if (*ledger->labels)
        buf_join(&labels, ",", ledger->labels);
    labels_add_place(&labels, &source->context->places.places.items[place],
                     source->context->selection->breakdown.cpu);
    struct ledger_row row = {.series = index, .place = place, .labels = keep_text(&labels)};
    if (series->part) {
        row.factor = series->part->scale * base_unit_of(series->part->unit).factor;
        row.is_level = series->part->snapshot;
    }
    vec_each(other, &ledger->rows)
        row.is_repeat |= other->place == place && streq(other->labels, buf_text(&labels));
    if (!row.labels || vec_push(&ledger->rows, row) < 0) {
        free(row.labels);
        return -ENOMEM;
    }
    return map_put(&source->rows, row_key(index, place), (uint32_t)ledger->rows.len - 1);
}

static int find_row(struct ledger *ledger, uint32_t series, int cpu, uint32_t *row)
{
    uint32_t place = PLACE_ALL;
    if (cpu >= 0)
        TRY(places_find(&ledger->source->context->places, NULL, cpu, &place));
    if (map_get(&ledger->source->rows, row_key(series, place)) == MAP_NONE)
        TRY(add_row(ledger, series, place));
    *row = map_get(&ledger->source->rows, row_key(series, place));
    return 0;
}

static void take_count(void *context, const struct count *count)
{
    struct ledger *ledger = context;
    struct ledger_source *source = ledger->source;
    if (!source->lost && source->visited == source->slots.len) {
        struct slot fresh = {0};
        source->lost = find_row(ledger, count->series, count->cpu, &fresh.row) < 0 ||
                       vec_push(&source->slots, fresh) < 0;
    }
    if (source->lost)
        return;
    struct slot *slot = &source->slots.items[source->visited++];
    struct ledger_row *row = &ledger->rows.items[slot->row];
    row->pending.failed |= count->failed;
    /* An event that could not be read when its CPU left gives 0 from then on. */
    if (count->failed || count->reading.enabled < slot->last.enabled ||
        (count->reading.raw < slot->last.raw && !row->is_level))
        return;
    struct reading change = reading_minus(count->reading, slot->last);
    slot->last = count->reading;
    row->total.reading.enabled += change.enabled;
    row->total.reading.running += change.running;
    if (row->is_level) {
        /* One that stands still is on a CPU that has left. */
        row->pending.total.raw += change.enabled ? count->reading.raw : 0;
        return;
    }
    /* A CPU's time without a counter waits for that CPU's next turn, to be scaled by it. */
    if (source->plan.series.items[count->series].scope != SCOPE_TASK) {
        change.enabled += slot->waited;
        slot->waited = change.running || change.raw ? 0 : change.enabled;
        if (slot->waited)
            return;
    }
    sum_add(&row->pending, change, false);
}

static int explain_row(const struct ledger_source *source, struct ledger_row *row)
{
    GUARD(arena_fini) struct arena scratch = {0};
    GUARD(buf_fini) struct buf labels = {0};
    struct absence absence = diagnose_absence(&scratch, &source->plan, row->series);
    label_add(&labels, "state", state_name(absence.state));
    label_add(&labels, "reason", absence_text(&absence, &scratch));
    row->absence = keep_text(&labels);
    return row->absence ? 0 : -ENOMEM;
}

/*
 * Only the change since the last reading is scaled. Scaling the whole count anew would lower it
 * whenever the event ran through a quiet spell.
 */
static int settle_row(const struct ledger_source *source, struct ledger_row *row)
{
    const struct series *series = &source->plan.series.items[row->series];
    struct reading *total = &row->total.reading;
    bool failed = row->pending.failed;
    row->pending.failed = false;
    struct tally_value change = sum_value(&row->pending, series);
    if (change.state <= TALLY_ESTIMATED) {
        total->raw = change.raw + (row->is_level ? 0 : total->raw);
        double missed = change.value / series->part->scale - (double)change.raw;
        if (change.time_running_ns < change.time_enabled_ns && missed > 0)
            row->total.estimated += (uint64_t)(missed + 0.5);
        row->pending = (struct sum){0};
    }
    if (failed || series->absent.reason || (total->enabled && !total->running && !total->raw))
        return row->absence ? 0 : explain_row(source, row);
    free(row->absence);
    row->absence = NULL;
    return 0;
}

int ledger_read(struct ledger *ledger)
{
    struct ledger_source *source = ledger->source;
    if (!source)
        return 0;
    source->visited = 0;
    source->lost = false;
    counter_set_visit(&source->set, take_count, ledger);
    ledger->time = clock_now();
    bool next_window = ledger->time - ledger->newer_time >= NS_PER_SEC;
    if (next_window) {
        ledger->older_time = ledger->newer_time;
        ledger->newer_time = ledger->time;
    }
    vec_each(row, &ledger->rows) {
        source->lost |= settle_row(source, row) < 0;
        if (next_window) {
            row->older = row->newer;
            row->newer = row->total;
        }
    }
    return source->lost ? -ENOMEM : 0;
}

double ledger_row_running_ratio(const struct ledger_row *row)
{
    struct reading window = reading_minus(row->total.reading, row->older.reading);
    if (row->total.estimated == row->older.estimated && window.raw != 0)
        return 1; /* its two times may come from different reads */
    return window.running >= window.enabled ? 1 : (double)window.running / (double)window.enabled;
}

static bool cgroup_can_own(const struct resolved_event *event)
{
    return event->source == SOURCE_PERF && event->part_count &&
           event->parts[0].pmu->kind != PMU_SYSTEM;
}

/* A metric goes with the ledger that has some of its events, and a cgroup's comes first. */
static bool owns_metric(const struct ledger_source *source, const struct metric *metric)
{
    const struct ledger_context *context = source->context;
    bool of_cgroups = false;
    for (size_t i = 0; context->by_cgroup && i < metric->value_inputs; i++)
        of_cgroups |=
            cgroup_can_own(&context->selection->events.events.items[metric->inputs[i].event]);
    return of_cgroups == (source->cgroup.name != NULL);
}

static int choose_measures(struct ledger_source *source)
{
    measure_vec *measures = &source->measures;
    TRY(measures_find(&source->context->selection->metrics, &source->plan, &source->plan.arena,
                      measures));
    size_t kept = 0;
    vec_each(measure, measures)
        if (owns_metric(source, measure->metric))
            measures->items[kept++] = *measure;
    measures->len = kept;
    return 0;
}

static int choose_events(struct ledger_source *source, const struct cgroup *cgroup)
{
    const struct ledger_context *context = source->context;
    source->events = context->selection->events;
    memset(&source->events.events, 0, sizeof source->events.events);
    if (cgroup)
        source->cgroup = (struct cgroup){strdup(cgroup->name), strdup(cgroup->path)};
    if (cgroup && !(source->cgroup.name && source->cgroup.path))
        return -ENOMEM;
    vec_each(event, &context->selection->events.events) {
        if (context->by_cgroup && cgroup_can_own(event) != (cgroup != NULL))
            continue;
        TRY(vec_push(&source->events.events, *event));
        vec_last(&source->events.events)->cgroup = cgroup ? &source->cgroup : NULL;
    }
    return 0;
}

/* Keeps the totals that still mean the same. An event that is absent gets a row to say so. */
static int prepare_rows(struct ledger *ledger)
{
    struct ledger_source *source = ledger->source;
    ledger->older_time = ledger->newer_time = clock_now();
    size_t kept = 0;
    vec_each(row, &ledger->rows) {
        free(row->absence);
        row->absence = NULL;
        row->pending = (struct sum){0};
        row->older = row->newer = row->total;
        if (row->total.reading.running || row->total.reading.raw)
            ledger->rows.items[kept++] = *row;
        else
            free(row->labels);
    }
    ledger->rows.len = kept;
    for (uint32_t i = 0; i < kept; i++) {
        const struct ledger_row *row = &ledger->rows.items[i];
        TRY(map_put(&source->rows, row_key(row->series, row->place), i));
    }
    for (uint32_t i = 0; i < source->plan.series.len; i++) {
        const struct series *series = &source->plan.series.items[i];
        uint32_t row;
        if (!series->hidden && series->absent.reason)
            TRY(find_row(ledger, i, -1, &row));
    }
    return ledger_read(ledger);
}

static int start_source(struct ledger *ledger, const struct cgroup *cgroup, struct tally_error *err)
{
    struct ledger_source *source = ledger->source;
    struct ledger_context *context = source->context;
    if (choose_events(source, cgroup) < 0)
        return error_oom(err);
    TRY(plan_build(&source->plan, &source->events, &context->selection->plan.target, err));
    TRY(counter_set_open(&source->set, &source->plan, 0, &context->notes, err));
    counter_set_start(&source->set, true);
    TRY(counter_set_check(&source->set, err));
    return choose_measures(source) < 0 || prepare_rows(ledger) < 0 ? error_oom(err) : 0;
}

static void drop_source(struct ledger *ledger)
{
    struct ledger_source *source = ledger->source;
    if (!source)
        return;
    counter_set_close(&source->set);
    plan_fini(&source->plan);
    if (source->events.tracefs != source->context->selection->events.tracefs)
        fd_close(&source->events.tracefs);
    vec_fini(&source->events.events);
    vec_fini(&source->slots);
    vec_fini(&source->measures);
    map_fini(&source->rows);
    free((char *)source->cgroup.name);
    free((char *)source->cgroup.path);
    free(source);
    ledger->source = NULL;
}

int ledger_open(struct ledger *ledger, struct ledger_context *context, const struct cgroup *cgroup,
                struct tally_error *err)
{
    if (!ledger->labels) {
        GUARD(buf_fini) struct buf labels = {0};
        if (cgroup)
            label_add(&labels, "cgroup", cgroup->name);
        ledger->labels = keep_text(&labels);
    }
    ledger->source = ledger->labels ? calloc(1, sizeof *ledger->source) : NULL;
    if (!ledger->source)
        return error_oom(err);
    ledger->source->context = context;
    int rc = start_source(ledger, cgroup, err);
    if (rc < 0)
        drop_source(ledger);
    return rc;
}

void ledger_close(struct ledger *ledger)
{
    ledger_read(ledger);
    drop_source(ledger);
}

void ledger_fini(struct ledger *ledger)
{
    drop_source(ledger);
    vec_each(row, &ledger->rows) {
        free(row->labels);
        free(row->absence);
    }
    vec_fini(&ledger->rows);
    free(ledger->labels);
    *ledger = (struct ledger){0};
}

struct counter_set *ledger_set(const struct ledger *ledger)
{
    return ledger->source ? &ledger->source->set : NULL;
}

int ledger_visit_metrics(const struct ledger *ledger, metric_visitor *visit, void *context)
{
    const struct ledger_source *source = ledger->source;
    if (!source)
        return 0;
    vec_each(measure, &source->measures) {
        bool placed = false;
        for (uint32_t place = PLACE_ALL + 1; place < source->context->places.places.len; place++) {
            bool here = false;
            for (size_t i = 0; i < measure->metric->value_inputs && !here; i++)
                here = ledger_find(ledger, measure->series[i], place) != NULL;
            if (here)
                TRY(visit(context, ledger, measure, place));
            placed |= here;
        }
        if (!placed)
            TRY(visit(context, ledger, measure, PLACE_ALL));
    }
    return 0;
}

size_t ledger_descriptors(const struct ledger *ledger)
{
    const struct counter_set *set = ledger_set(ledger);
    if (!set)
        return 0;
    size_t count = set->anchors.len;
    vec_each(cell, &set->cpu_cells)
        count += cell->fd >= 0;
    vec_each(task, &set->tasks)
        count += task->cells.len;
    return count;
}

static int count_metric(void *count, const struct ledger *ledger,
                        const struct planned_metric *measure, uint32_t place)
{
    *(size_t *)count += 2; /* its value may come with a caveat */
    return 0;
}

size_t ledger_series(const struct ledger *ledger)
{
    size_t count = 0;
    ledger_visit_metrics(ledger, count_metric, &count);
    vec_each(row, &ledger->rows)
        count += row->is_repeat ? 0 : row->absence || row->is_level ? 1 : 2;
    return count;
}
