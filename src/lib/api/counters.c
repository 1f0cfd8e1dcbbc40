#include "lib/api/counters.h"

#include <stdio.h>

#include "lib/counter/diagnose.h"

static const struct series *series_at(const struct tally_counters *counters, size_t index)
{
    return &counters->handle.plan.series.items[index];
}

static void refresh_only(struct tally_counters *counters)
{
    if (counters->quick.usable && counters->size == 1 && counters->quick.slot_count == 1)
        counters->only = counters->quick.slots[0];
}

static void find_whole(struct tally_counters *counters)
{
    const struct quick *quick = &counters->quick;
    if (!quick->usable || quick->batch_count != 1 || quick->slot_count != counters->size ||
        !quick->batches->grouped || counters->handle.plan.groups.items->multiplexes)
        return;
    for (size_t i = 0; i < quick->slot_count; i++)
        if (quick->slots[i].series != i)
            return;
    counters->whole = *quick->batches;
}

static int open_counters(struct tally_counters *counters, const char *events,
                         const struct tally_options *options, struct tally_error *err)
{
    struct handle *handle = &counters->handle;
    TRY(handle_plan(handle, events, options, false, err));
    vec_each(series, &handle->plan.series)
        counters->size += !series->hidden;
    if (counters->size > LIMIT_SET_EVENTS)
        return error_set(err, E2BIG, "the list has %zu events, and the limit is %d", counters->size,
                         LIMIT_SET_EVENTS);
    uint32_t flags = handle->options.flags;
    bool user_reads = handle->plan.target.kind == TARGET_SELF && !(flags & TALLY_NO_USER_READS);
    if (user_reads)
        quick_prepare(&handle->plan);
    TRY(handle_open(handle, err));
    vec_each(series, &handle->plan.series)
        counters->has_absent |= series->absent.reason != NULL;
    quick_init(&counters->quick, &handle->set, user_reads);
    refresh_only(counters);
    find_whole(counters);

    /* One read now brings in the pages of the read path, so that no later one counts their faults.
     */
    struct tally_value values[counters->size];
    tally_counters_read(counters, values, counters->size);
    counter_set_start(&handle->set, !(flags & TALLY_STOPPED));
    TRY(counter_set_check(&handle->set, err));
    return 0;
}

int tally_counters_open(const char *events, const struct tally_options *options,
                        struct tally_counters **counters, struct tally_error *error)
{
    if (!counters)
        return error_set(error, EINVAL, "there is nowhere to put the counters");
    *counters = calloc(1, sizeof **counters);
    if (!*counters)
        return error_oom(error);
    int rc = open_counters(*counters, events, options, error);
    if (rc < 0) {
        tally_counters_close(*counters);
        *counters = NULL;
    }
    return rc;
}

int tally_counters_close(struct tally_counters *counters)
{
    if (!counters)
        return 0;
    quick_fini(&counters->quick);
    handle_fini(&counters->handle);
    free(counters);
    return 0;
}

size_t tally_counters_size(const struct tally_counters *counters)
{
    return counters ? counters->size : 0;
}

int tally_counters_start(struct tally_counters *counters)
{
    return counters ? handle_switch(&counters->handle, true) : -EINVAL;
}

int tally_counters_stop(struct tally_counters *counters)
{
    return counters ? handle_switch(&counters->handle, false) : -EINVAL;
}

int tally_counters_reset(struct tally_counters *counters)
{
    if (!counters)
        return -EINVAL;
    counter_set_reset(&counters->handle.set);
    quick_rebase(&counters->quick, &counters->handle.set);
    refresh_only(counters);
    return 0;
}

struct series_sums {
    struct sum *sums;
    int shortage;
};

static void add_count(void *context, const struct count *count)
{
    struct series_sums *all = context;
    sum_add(&all->sums[count->series], count->reading, count->failed);
    error_keep_shortage(&all->shortage, -count->shortage);
}

int counters_read_all(const struct tally_counters *counters, struct tally_value *values)
{
    struct sum sums[counters->size];
    memset(sums, 0, sizeof sums);
    struct series_sums all = {sums};
    counter_set_visit(&counters->handle.set, add_count, &all);
    for (size_t i = 0; i < counters->size; i++)
        values[i] = sum_value(&sums[i], series_at(counters, i));
    return -all.shortage;
}

ALWAYS_INLINE struct tally_value exact_value(struct reading reading)
{
    return (struct tally_value){reading.raw,     (double)reading.raw, reading.enabled,
                                reading.running, TALLY_COUNTED,       0};
}

struct filling {
    struct tally_value *values;
    uint64_t unequal; /* not 0 if some value's times differ */
};

ALWAYS_INLINE void put_value(void *context, size_t series, struct reading reading)
{
    struct filling *filling = context;
    filling->values[series] = exact_value(reading);
    filling->unequal |= reading.enabled ^ reading.running;
}

/* Mends the values that put_value() took for exact, and fills those that it never saw. */
static __attribute__((noinline, cold)) void settle(const struct tally_counters *counters,
                                                   struct tally_value *values)
{
    for (size_t i = 0; i < counters->size; i++) {
        const struct series *series = series_at(counters, i);
        struct reading reading = {0};
        if (!series->absent.reason)
            reading = (struct reading){values[i].raw, values[i].time_enabled_ns,
                                       values[i].time_running_ns};
        values[i] = reading_value(reading, series);
    }
}

static __attribute__((noinline)) int read_many(const struct tally_counters *counters,
                                               struct tally_value *values)
{
    struct filling filling = {values, 0};
    if (UNLIKELY(!counters->quick.usable || !quick_read(&counters->quick, put_value, &filling)))
        return counters_read_all(counters, values);
    if (UNLIKELY(filling.unequal || counters->has_absent))
        settle(counters, values);
    return 0;
}

/* A system call leaves the branch predictor cold, so after it each branch that is saved shows. */
static __attribute__((noinline)) int read_whole(const struct tally_counters *counters,
                                                struct tally_value *values)
{
    const struct quick_batch *batch = &counters->whole;
    uint64_t words[3 + QUICK_BATCH];
    size_t count = batch->count;
    size_t size = (3 + count) * sizeof *words;
    if (UNLIKELY(cpu_read(batch->fd, words, size) != (long)size))
        return read_many(counters, values);
    // NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): the system call filled them
    uint64_t enabled = words[1] - batch->slots->base.enabled;
    if (UNLIKELY(enabled != words[2] - batch->slots->base.running))
        return read_many(counters, values);
    for (size_t i = 0; i < count; i++) {
        uint64_t raw = words[3 + i] - batch->slots[i].base.raw;
        values[i] = (struct tally_value){raw, (double)(int64_t)raw, enabled, enabled};
    }
    // NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult)
    return 0;
}

static __attribute__((noinline)) int settle_one(const struct tally_counters *counters,
                                                struct tally_value *values)
{
    settle(counters, values);
    return 0;
}

/* One hardware event is read here, with no stack frame; the rest is a jump away. */
int tally_counters_read(const struct tally_counters *counters, struct tally_value *values,
                        size_t count)
{
    if (UNLIKELY(!counters || !values))
        return -EINVAL;
    if (UNLIKELY(count < counters->size))
        return -ENOSPC;
    struct reading reading;
    if (!counters->only.page || !quick_is_owner(&counters->quick) ||
        !user_read(counters->only.page, cpu_counter, cpu_ticks, &reading))
        return counters->whole.count ? read_whole(counters, values) : read_many(counters, values);
    reading = reading_minus(reading, counters->only.base);
    *values = exact_value(reading);
    return LIKELY(reading.enabled == reading.running) ? 0 : settle_one(counters, values);
}

static struct reading reading_of(const struct tally_value *value)
{
    return (struct reading){value->raw, value->time_enabled_ns, value->time_running_ns};
}

int tally_counters_diff(const struct tally_counters *counters, const struct tally_value *before,
                        const struct tally_value *after, struct tally_value *change, size_t count)
{
    if (!counters || !before || !after || !change)
        return -EINVAL;
    if (count < counters->size)
        return -ENOSPC;
    for (size_t i = 0; i < counters->size; i++) {
        const struct series *series = series_at(counters, i);
        if (after[i].state <= TALLY_ESTIMATED && !series->part->snapshot &&
            after[i].raw < before[i].raw)
            return -ERANGE;
    }
    for (size_t i = 0; i < counters->size; i++) {
        const struct series *series = series_at(counters, i);
        if (after[i].state > TALLY_ESTIMATED || series->part->snapshot) {
            change[i] = after[i];
            continue;
        }
        struct reading span = reading_minus(reading_of(&after[i]), reading_of(&before[i]));
        /* Extrapolated times may run a few nanoseconds ahead of the kernel's own. */
        if ((int64_t)span.enabled < 0 || (int64_t)span.running < 0)
            span.enabled = span.running = 0;
        change[i] = reading_value(span, series);
    }
    return 0;
}

enum tally_read_path tally_counters_read_path(const struct tally_counters *counters)
{
    size_t in_user_space = 0;
    const struct quick *quick = counters ? &counters->quick : NULL;
    for (size_t i = 0; quick && i < quick->batch_count; i++) {
        const struct quick_batch *batch = &quick->batches[i];
        bool possible = batch->slots->page && quick_is_owner(quick);
        for (size_t j = 0; possible && j < batch->count; j++)
            possible = user_read_possible(batch->slots[j].page);
        in_user_space += possible;
    }
    if (!in_user_space)
        return TALLY_READ_KERNEL;
    return in_user_space == quick->batch_count ? TALLY_READ_USER : TALLY_READ_MIXED;
}

int tally_counters_describe(const struct tally_counters *counters, size_t index,
                            struct tally_event_info *info)
{
    if (!counters || index >= counters->size)
        return -EINVAL;
    const struct series *series = series_at(counters, index);
    struct tally_value values[counters->size];
    TRY(counters_read_all(counters, values));
    struct tally_event_info ours = {.name = series->name,
                                    .unit = series_unit(series),
                                    .scope = scope_name(series->scope),
                                    .state = values[index].state};
    GUARD(arena_fini) struct arena scratch = {0};
    GUARD(buf_fini) struct buf note = {0};
    if (ours.state > TALLY_ESTIMATED) {
        struct absence absence =
            diagnose_absence(&scratch, &counters->handle.plan, (uint32_t)index);
        TRY(-absence.shortage);
        snprintf(ours.reason, sizeof ours.reason, "%s", absence_text(&absence, &scratch));
    } else {
        notes_describe_series(series, &note);
        snprintf(ours.note, sizeof ours.note, "%s", buf_text(&note));
    }
    return scratch.failed || note.failed ? -ENOMEM : handle_give_struct(info, &ours, sizeof ours);
}

const char *tally_counters_note(const struct tally_counters *counters, size_t index)
{
    return counters ? handle_note(&counters->handle, index) : NULL;
}
