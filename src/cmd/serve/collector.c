#include "cmd/serve/collector.h"

#include "cmd/serve/labels.h"
#include "lib/counter/diagnose.h"
#include "metrics/results/places.h"
#include "sys/clock.h"

/* The state of one count of counter_set_visit(), which gives them in the same order each time. */
struct count_state {
    uint32_t row;
    struct reading last;
    uint64_t waited; /* enabled time since it last ran */
};

struct collector_source {
    struct collector_context *context;
    struct event_list events; /* a shallow copy of the selection's list; it owns only its vector */
    struct cgroup cgroup;
    struct plan plan;
    struct counter_set set;
    VEC(struct count_state) slots;
    size_t visited;
    planned_metric_vec planned_metrics;
    struct map rows; /* by series and place */
    bool lost;       /* the rest of this visit is skipped, after a shortage */
    int shortage;    /* the errno of the first in the latest reading */
};

const struct collector_row *collector_find(const struct collector *collector, uint32_t series,
                                           uint32_t place)
{
    uint32_t index = map_get(&collector->source->rows, row_key(series, place));
    return index == MAP_NONE ? NULL : &collector->rows.items[index];
}

static char *keep_text(const struct buf *text)
{
    return text->failed ? NULL : strdup(buf_text(text));
}

static int add_row(struct collector *collector, uint32_t index, uint32_t place)
{
    struct collector_source *source = collector->source;
    const struct series *series = &source->plan.series.items[index];
    GUARD(buf_fini) struct buf labels = {0};
    labels_add_series(&labels, series);
    if (*collector->labels)
        buf_join(&labels, ",", collector->labels);
    labels_add_place(&labels, &source->context->places.places.items[place],
                     source->context->selection->breakdown.cpu);
    struct collector_row row = {.series = index, .place = place, .labels = keep_text(&labels)};
    if (series->part) {
        row.factor = series->part->scale * base_unit_of(series->part->unit).factor;
        row.is_level = series->part->snapshot;
    }
    vec_each(other, &collector->rows)
        row.is_repeat |= other->place == place && streq(other->labels, buf_text(&labels));
    if (!row.labels || vec_push(&collector->rows, row) < 0) {
        free(row.labels);
        return -ENOMEM;
    }
    return map_put(&source->rows, row_key(index, place), (uint32_t)collector->rows.len - 1);
}

static int find_row(struct collector *collector, uint32_t series, int cpu, uint32_t *row)
{
    uint32_t place = PLACE_ALL;
    if (cpu >= 0)
        TRY(places_find(&collector->source->context->places, NULL, cpu, &place));
    if (map_get(&collector->source->rows, row_key(series, place)) == MAP_NONE)
        TRY(add_row(collector, series, place));
    *row = map_get(&collector->source->rows, row_key(series, place));
    return 0;
}

static void take_count(void *context, const struct count *count)
{
    struct collector *collector = context;
    struct collector_source *source = collector->source;
    error_keep_shortage(&source->shortage, -count->shortage);
    if (!source->lost && source->visited == source->slots.len) {
        struct count_state fresh = {0};
        int rc = find_row(collector, count->series, count->cpu, &fresh.row)
                     ?: vec_push(&source->slots, fresh);
        source->lost = error_keep_shortage(&source->shortage, rc) < 0;
    }
    if (source->lost)
        return;
    struct count_state *slot = &source->slots.items[source->visited++];
    struct collector_row *row = &collector->rows.items[slot->row];
    row->pending.failed |= count->failed;
    /* An event that could not be read when its CPU went offline gives 0 from then on. */
    if (count->failed || count->reading.enabled < slot->last.enabled ||
        (count->reading.raw < slot->last.raw && !row->is_level))
        return;
    struct reading change = reading_minus(count->reading, slot->last);
    slot->last = count->reading;
    row->total.reading.enabled += change.enabled;
    row->total.reading.running += change.running;
    if (row->is_level) {
        /* A level whose enabled time has stopped is on a CPU that went offline. */
        row->pending.total.raw += change.enabled ? count->reading.raw : 0;
        return;
    }
    /* Time in which a CPU had no counter is held back, and is scaled with that CPU's next count. */
    if (source->plan.series.items[count->series].scope != SCOPE_TASK) {
        change.enabled += slot->waited;
        slot->waited = change.running || change.raw ? 0 : change.enabled;
        if (slot->waited)
            return;
    }
    sum_add(&row->pending, change, false);
}

static int explain_row(const struct collector_source *source, struct collector_row *row)
{
    GUARD(arena_fini) struct arena scratch = {0};
    GUARD(buf_fini) struct buf labels = {0};
    struct absence absence = diagnose_absence(&scratch, &source->plan, row->series);
    label_add(&labels, "state", state_name(absence.state));
    label_add(&labels, "reason", absence_text(&absence, &scratch));
    TRY(scratch.failed ? -ENOMEM : -absence.shortage);
    row->absence = keep_text(&labels);
    return row->absence ? 0 : -ENOMEM;
}

/*
 * Only the change since the last reading is scaled. Rescaling the whole count would make it
 * decrease whenever the event ran during a quiet period.
 */
static int update_row(const struct collector_source *source, struct collector_row *row)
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

int collector_read(struct collector *collector)
{
    struct collector_source *source = collector->source;
    if (!source)
        return 0;
    source->visited = 0;
    source->lost = false;
    source->shortage = 0;
    counter_set_visit(&source->set, take_count, collector);
    collector->time = clock_now();
    bool next_window = collector->time - collector->newer_time >= NS_PER_SEC;
    if (next_window) {
        collector->older_time = collector->newer_time;
        collector->newer_time = collector->time;
    }
    vec_each(row, &collector->rows) {
        error_keep_shortage(&source->shortage, update_row(source, row));
        if (next_window) {
            row->older = row->newer;
            row->newer = row->total;
        }
    }
    return -source->shortage;
}

double collector_row_running_ratio(const struct collector_row *row)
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

/*
 * A metric belongs to the cgroups' collectors if they count any of its events, and else to the
 * target's.
 */
static bool owns_metric(const struct collector_source *source, const struct metric *metric)
{
    const struct collector_context *context = source->context;
    bool of_cgroups = false;
    for (size_t i = 0; context->by_cgroup && i < metric->value_inputs; i++)
        of_cgroups |=
            cgroup_can_own(&context->selection->events.events.items[metric->inputs[i].event]);
    return of_cgroups == (source->cgroup.name != NULL);
}

static int choose_metrics(struct collector_source *source)
{
    planned_metric_vec *planned_metrics = &source->planned_metrics;
    TRY(planned_metrics_find(&source->context->selection->metrics, &source->plan,
                             &source->plan.arena, planned_metrics));
    size_t kept = 0;
    vec_each(planned, planned_metrics)
        if (owns_metric(source, planned->metric))
            planned_metrics->items[kept++] = *planned;
    planned_metrics->len = kept;
    return 0;
}

static int choose_events(struct collector_source *source, const struct cgroup *cgroup)
{
    const struct collector_context *context = source->context;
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

/*
 * Keeps the rows that have counted anything, and adds a row for each absent event to give the
 * reason.
 */
static int prepare_rows(struct collector *collector)
{
    struct collector_source *source = collector->source;
    collector->older_time = collector->newer_time = clock_now();
    size_t kept = 0;
    vec_each(row, &collector->rows) {
        free(row->absence);
        row->absence = NULL;
        row->pending = (struct sum){0};
        row->older = row->newer = row->total;
        if (row->total.reading.running || row->total.reading.raw)
            collector->rows.items[kept++] = *row;
        else
            free(row->labels);
    }
    collector->rows.len = kept;
    for (uint32_t i = 0; i < kept; i++) {
        const struct collector_row *row = &collector->rows.items[i];
        TRY(map_put(&source->rows, row_key(row->series, row->place), i));
    }
    for (uint32_t i = 0; i < source->plan.series.len; i++) {
        const struct series *series = &source->plan.series.items[i];
        uint32_t row;
        if (!series->hidden && series->absent.reason)
            TRY(find_row(collector, i, -1, &row));
    }
    return collector_read(collector);
}

static int start_source(struct collector *collector, const struct cgroup *cgroup,
                        struct tally_error *err)
{
    struct collector_source *source = collector->source;
    struct collector_context *context = source->context;
    if (choose_events(source, cgroup) < 0)
        return error_oom(err);
    TRY(plan_build(&source->plan, &source->events, &context->selection->plan.target, err));
    TRY(counter_set_open(&source->set, &source->plan, 0, &context->notes, err));
    counter_set_start(&source->set, true);
    TRY(counter_set_check(&source->set, err));
    return error_if_shortage(err, choose_metrics(source) ?: prepare_rows(collector));
}

static void drop_source(struct collector *collector)
{
    struct collector_source *source = collector->source;
    if (!source)
        return;
    counter_set_close(&source->set);
    plan_fini(&source->plan);
    if (source->events.tracefs != source->context->selection->events.tracefs)
        fd_close(&source->events.tracefs);
    vec_fini(&source->events.events);
    vec_fini(&source->slots);
    vec_fini(&source->planned_metrics);
    map_fini(&source->rows);
    free((char *)source->cgroup.name);
    free((char *)source->cgroup.path);
    free(source);
    collector->source = NULL;
}

int collector_open(struct collector *collector, struct collector_context *context,
                   const struct cgroup *cgroup, struct tally_error *err)
{
    if (!collector->labels) {
        GUARD(buf_fini) struct buf labels = {0};
        if (cgroup)
            label_add(&labels, "cgroup", cgroup->name);
        collector->labels = keep_text(&labels);
    }
    collector->source = collector->labels ? calloc(1, sizeof *collector->source) : NULL;
    if (!collector->source)
        return error_oom(err);
    collector->source->context = context;
    int rc = start_source(collector, cgroup, err);
    if (rc < 0)
        drop_source(collector);
    return rc;
}

void collector_close(struct collector *collector)
{
    collector_read(collector);
    drop_source(collector);
}

void collector_fini(struct collector *collector)
{
    drop_source(collector);
    vec_each(row, &collector->rows) {
        free(row->labels);
        free(row->absence);
    }
    vec_fini(&collector->rows);
    free(collector->labels);
    *collector = (struct collector){0};
}

struct counter_set *collector_set(const struct collector *collector)
{
    return collector->source ? &collector->source->set : NULL;
}

int collector_visit_metrics(const struct collector *collector, metric_visitor *visit, void *context)
{
    const struct collector_source *source = collector->source;
    if (!source)
        return 0;
    vec_each(planned, &source->planned_metrics) {
        bool placed = false;
        for (uint32_t place = PLACE_ALL + 1; place < source->context->places.places.len; place++) {
            bool here = false;
            for (size_t i = 0; i < planned->metric->value_inputs && !here; i++)
                here = collector_find(collector, planned->series[i], place) != NULL;
            if (here)
                TRY(visit(context, collector, planned, place));
            placed |= here;
        }
        if (!placed)
            TRY(visit(context, collector, planned, PLACE_ALL));
    }
    return 0;
}

size_t collector_descriptors(const struct collector *collector)
{
    const struct counter_set *set = collector_set(collector);
    if (!set)
        return 0;
    size_t count = set->anchors.len;
    vec_each(event, &set->cpu_events)
        count += event->fd >= 0;
    vec_each(task, &set->tasks)
        count += task->events.len;
    return count;
}

static int count_metric(void *count, const struct collector *collector,
                        const struct planned_metric *planned, uint32_t place)
{
    *(size_t *)count += 2; /* its value may come with a caveat */
    return 0;
}

size_t collector_series(const struct collector *collector)
{
    size_t count = 0;
    collector_visit_metrics(collector, count_metric, &count);
    vec_each(row, &collector->rows)
        count += row->is_repeat ? 0 : row->absence || row->is_level ? 1 : 2;
    return count;
}
