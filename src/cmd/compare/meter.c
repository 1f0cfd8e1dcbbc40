#include "cmd/compare/meter.h"

#include <math.h>

#include "base/bounds.h"
#include "base/scratch.h"
#include "base/text.h"
#include "lib/counter/gauge.h"
#include "sys/clock.h"
#include "target/launch/unfollowed.h"

enum {
    TICK_MS = 100,
    RSS_BATCH_PAGES = 32, /* the kernel updates the RSS total in per-CPU batches of this size */
};

static const char *const own_names[OWN_QUANTITIES] = {"wall-time", "cpu-time", "peak-memory"};

static size_t count_absent(const struct plan *plan)
{
    size_t count = 0;
    vec_each(series, &plan->series)
        count += series->absent.reason != NULL;
    return count;
}

/*
 * Opens the new events before closing the old: the last close of an event patches kernel code,
 * which takes milliseconds.
 */
static int open_events(struct meter *meter, struct tally_error *err)
{
    struct plan *plan = &meter->selection->plan;
    struct counter_set *old = &meter->sets[meter->current];
    if (plan_defines_probes(plan))
        counter_set_close(old); /* the new ones take the same names in tracefs */
    size_t absent = count_absent(plan);
    meter->current ^= 1;
    int rc = counter_set_open(&meter->sets[meter->current], plan, meter->launcher.pid,
                              &meter->comparison->notes, err);
    counter_set_close(old);
    /* The kernel may refuse in a later run what it gave at first. */
    if (rc == 0 && count_absent(plan) > absent)
        notes_add_plan(&meter->comparison->notes, plan);
    return rc;
}

static struct compared_quantity quantity_of(const struct series *series)
{
    return (struct compared_quantity){.name = series->name,
                                      .unit = series_unit(series),
                                      .step = series->part ? series->part->scale : 1,
                                      .asked = !series->event->optional,
                                      .absent = series->absent};
}

static struct compared_quantity quantity_of_metric(const struct meter *meter,
                                                   const struct planned_metric *planned)
{
    const struct metric *metric = planned->metric;
    SCRATCH_BUF(label, meter->comparison->arena.failed);
    struct compared_quantity quantity = {
        .name = arena_strdup(&meter->comparison->arena, metric_label(metric, &label)),
        .unit = metric->unit,
        .asked = true,
        .absent = {TALLY_NOT_SUPPORTED, metric->unavailable, ""}};
    for (size_t i = 0; i < metric->value_inputs && !quantity.absent.reason; i++)
        if (planned->series[i] != NO_SERIES)
            quantity.absent = meter->selection->plan.series.items[planned->series[i]].absent;
    return quantity;
}

static int add_quantities(struct meter *meter)
{
    struct comparison *comparison = meter->comparison;
    const struct compared_quantity own[] = {
        {own_names[WALL_TIME], "ns", 1, .asked = true},
        {own_names[CPU_TIME], "ns", 1000},
        {own_names[PEAK_MEMORY], "bytes", (double)(RSS_BATCH_PAGES * sysconf(_SC_PAGESIZE))},
    };
    array_each(quantity, own)
        TRY(vec_push(&comparison->quantities, *quantity));
    vec_each(series, &meter->selection->plan.series)
        if (!series->hidden)
            TRY(vec_push(&comparison->quantities, quantity_of(series)));
    vec_each(planned, &meter->results.planned_metrics)
        TRY(vec_push(&comparison->quantities, quantity_of_metric(meter, planned)));
    return 0;
}

size_t meter_find_quantity(const struct selection *selection, const char *name)
{
    for (size_t i = 0; i < OWN_QUANTITIES; i++)
        if (text_same(name, own_names[i]))
            return i;
    size_t index = OWN_QUANTITIES;
    size_t by_stem = SIZE_MAX;
    vec_each(series, &selection->plan.series) {
        if (series->hidden)
            continue;
        if (text_same(name, series->name) || text_same(name, series->event->name))
            return index;
        if (by_stem == SIZE_MAX && series->event->stem && text_same(name, series->event->stem))
            by_stem = index;
        index++;
    }
    vec_each(metric, &selection->metrics.chosen) {
        if (metric_has_label(metric, name))
            return index;
        index++;
    }
    return by_stem;
}

int meter_init(struct meter *meter, struct tally_error *err)
{
    struct comparison *comparison = meter->comparison;
    const struct plan *plan = &meter->selection->plan;
    TRY(open_events(meter, err));
    notes_add_plan(&comparison->notes, plan);
    vec_each(remark, &meter->selection->remarks)
        notes_add(&comparison->notes, "%s", *remark);
    meter->all_on = arena_new(&comparison->arena, bool, plan->series.len);
    TRY(results_init(&meter->results, &meter->selection->plan, &meter->selection->metrics,
                     meter->selection->breakdown, &comparison->notes, err));
    if (!meter->all_on || add_quantities(meter) < 0 || comparison->arena.failed)
        return error_oom(err);
    memset(meter->all_on, true, plan->series.len);
    return 0;
}

void meter_fini(struct meter *meter)
{
    array_each(set, meter->sets)
        counter_set_close(set);
    launcher_stop(&meter->launcher);
    results_fini(&meter->results);
    vec_fini(&meter->counts);
    buf_fini(&meter->errors);
}

/* One read empties a pipe of the usual size. */
static void take_errors(struct meter *meter)
{
    char chunk[1 << 16];
    ssize_t got =
        meter->launcher.errors < 0 ? 0 : read(meter->launcher.errors, chunk, sizeof chunk);
    if (got <= 0)
        return;
    struct buf *errors = &meter->errors;
    buf_add(errors, chunk, (size_t)got);
    if (errors->len > LIMIT_ERROR_BYTES) {
        memmove(errors->data, errors->data + errors->len - LIMIT_ERROR_BYTES,
                LIMIT_ERROR_BYTES + 1);
        errors->len = LIMIT_ERROR_BYTES;
        meter->errors_cut = true;
    }
}

/* Waits for the command, and sets *end to the time at which it ended. */
static int await(struct meter *meter, struct watch *watch, uint64_t *end, struct tally_error *err)
{
    watch_begin(watch);
    for (uint64_t due = clock_now() + TICK_MS * NS_PER_MS;;) {
        struct pollfd fds[WATCH_FDS + 1] = {[WATCH_FDS] = {meter->launcher.errors, POLLIN}};
        int rc = watch_sleep(watch, fds, ARRAY_LEN(fds), due, err);
        if (rc < 0) {
            watch_finish(
                watch); /* otherwise it could block on its stderr pipe, which nobody reads */
            watch_end(watch);
            return rc;
        }
        *end = clock_now();
        watch_serve(watch, fds);
        if (fds[WATCH_FDS].revents)
            take_errors(meter);
        if (watch->done)
            return 0;
        if (*end >= due) {
            gauges_poll(&meter->sets[meter->current]);
            meter->tick(meter->context);
            due = *end + TICK_MS * NS_PER_MS;
        }
    }
}

static void keep_count(void *context, const struct count *count)
{
    struct meter *meter = context;
    meter->counts_lost |= vec_push(&meter->counts, *count) < 0;
}

static int read_events(struct meter *meter, uint64_t elapsed_ns, double *values)
{
    const struct plan *plan = &meter->selection->plan;
    meter->counts.len = 0;
    counter_set_visit(&meter->sets[meter->current], keep_count, meter);
    if (meter->counts_lost)
        return -ENOMEM;
    unfollowed_detect(&meter->sets[meter->current], meter->counts.items, meter->counts.len);
    results_clear(&meter->results);
    TRY(results_add_run(&meter->results, &meter->counts, meter->all_on, elapsed_ns));
    TRY(results_finish(&meter->results));
    size_t index = OWN_QUANTITIES;
    for (uint32_t i = 0; i < plan->series.len; i++) {
        if (plan->series.items[i].hidden)
            continue;
        const struct result_row *row = results_find(&meter->results.totals, i, PLACE_ALL);
        struct compared_quantity *quantity = &meter->comparison->quantities.items[index];
        values[index++] = row_has_value(row) ? row->value.mean : NAN;
        quantity->estimated |= row->state == TALLY_ESTIMATED;
        if (!row_has_value(row))
            quantity->absent = row->absent;
    }
    vec_each(row, &meter->results.totals.metrics) {
        struct compared_quantity *quantity = &meter->comparison->quantities.items[index];
        const char *reason = row->reading.result.reason;
        values[index++] = row->reading.result.value;
        quantity->estimated |= row->reading.flags & METRIC_ESTIMATED;
        if (reason && !quantity->absent.reason)
            quantity->absent = (struct absence){
                TALLY_NOT_SUPPORTED, arena_strdup(&meter->comparison->arena, reason), ""};
    }
    return 0;
}

int meter_run(struct meter *meter, char *const *argv, double *values, struct tally_error *err)
{
    buf_clear(&meter->errors);
    meter->errors_cut = false;
    /* Each run gets new events, so that tasks left over from an earlier run are not counted. */
    if (values)
        TRY(open_events(meter, err));
    struct counter_set *set = &meter->sets[meter->current];
    if (values)
        counter_set_start(set, true);
    TRY(counter_set_check(set, err));
    struct launched_command launch = {0};
    int rc = launcher_run(&meter->launcher, argv, &launch, err);
    meter->exec_failed = launch.child.exec_failed;
    TRY(rc);
    struct watch watch = {meter->launcher.signals, &meter->selection->plan.target, &launch.child,
                          &meter->comparison->notes};
    uint64_t end;
    TRY(await(meter, &watch, &end, err));
    meter->wait_status = watch.wait_status;
    meter->signal = watch.signal;
    if (watch.wait_status)
        take_errors(meter);
    if (!values || watch.signal)
        return 0;

    meter->floor_bytes = max_u64(meter->floor_bytes, launch.floor_bytes);
    set->usage = watch.usage;
    set->has_usage = true;
    values[WALL_TIME] = (double)(end - launch.start_ns);
    values[CPU_TIME] =
        (double)(timeval_ns(watch.usage.ru_utime) + timeval_ns(watch.usage.ru_stime));
    values[PEAK_MEMORY] = (double)watch.usage.ru_maxrss * 1024;
    TRY(error_if_shortage(err, read_events(meter, end - launch.start_ns, values)));
    return counter_set_check(set, err);
}
