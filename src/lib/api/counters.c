#include "lib/api/counters.h"

#include <stdio.h>

#include "lib/counter/diagnose.h"

static const struct series *series_at(const struct tally_counters *counters, size_t index)
{
    return &counters->handle.plan.series.items[index];
}

static void refresh_single(struct tally_counters *counters)
{
    if (counters->fast.usable && counters->size == 1 && counters->fast.slot_count == 1)
        counters->single = counters->fast.slots[0];
}

static void find_software_group(struct tally_counters *counters)
{
    const struct fast_reader *fast = &counters->fast;
    if (!fast->usable || fast->group_count != 1 || fast->slot_count != counters->size ||
        !fast->groups->grouped || counters->handle.plan.groups.items->multiplexes)
        return;
    for (size_t i = 0; i < fast->slot_count; i++)
        if (fast->slots[i].series != i)
            return;
    counters->software_group = *fast->groups;
}

static int open_counters(struct tally_counters *counters, const char *events,
                         const struct tally_options *options, struct tally_error *err)
{
    struct api_handle *handle = &counters->handle;
    TRY(handle_plan(handle, events, options, false, err));
    vec_each(series, &handle->plan.series)
        counters->size += !series->hidden;
    if (counters->size > LIMIT_SET_EVENTS)
        return error_set(err, E2BIG, "the list has %zu events, and the limit is %d", counters->size,
                         LIMIT_SET_EVENTS);
    uint32_t flags = handle->options.flags;
    bool user_reads = handle->plan.target.kind == TARGET_SELF && !(flags & TALLY_NO_USER_READS);
    if (user_reads)
        fast_reader_prepare(&handle->plan);
    TRY(handle_open(handle, err));
    vec_each(series, &handle->plan.series)
        counters->has_absent |= series->absent.reason != NULL;
    fast_reader_init(&counters->fast, &handle->set, user_reads);
    refresh_single(counters);
    find_software_group(counters);

    /* This read faults in the read path's pages, so that later reads do not count those faults. */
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
    fast_reader_fini(&counters->fast);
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
    fast_reader_rebase(&counters->fast, &counters->handle.set);
    refresh_single(counters);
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

struct value_output {
    struct tally_value *values;
    uint64_t unequal; /* not 0 if some value's times differ */
};

ALWAYS_INLINE void put_value(void *context, size_t series, struct reading reading)
{
    struct value_output *output = context;
    output->values[series] = exact_value(reading);
    output->unequal |= reading.enabled ^ reading.running;
}

/* Scales the values that put_value() assumed were exact, and fills in the absent events. */
static __attribute__((noinline, cold)) void scale_values(const struct tally_counters *counters,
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
    struct value_output output = {values, 0};
    if (UNLIKELY(!counters->fast.usable || !fast_read(&counters->fast, put_value, &output)))
        return counters_read_all(counters, values);
    if (UNLIKELY(output.unequal || counters->has_absent))
        scale_values(counters, values);
    return 0;
}

/* Reads one software group. It avoids branches, since a system call leaves the predictor cold. */
static __attribute__((noinline)) int read_software_group(const struct tally_counters *counters,
                                                         struct tally_value *values)
{
    const struct fast_group *group = &counters->software_group;
    uint64_t words[3 + FAST_GROUP_EVENTS];
    size_t count = group->count;
    size_t size = (3 + count) * sizeof *words;
    if (UNLIKELY(cpu_read(group->fd, words, size) != (long)size))
        return read_many(counters, values);
    // NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): the system call filled them
    uint64_t enabled = words[1] - group->slots->base.enabled;
    if (UNLIKELY(enabled != words[2] - group->slots->base.running))
        return read_many(counters, values);
    for (size_t i = 0; i < count; i++) {
        uint64_t raw = words[3 + i] - group->slots[i].base.raw;
        values[i] = (struct tally_value){raw, (double)(int64_t)raw, enabled, enabled};
    }
    // NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult)
    return 0;
}

static __attribute__((noinline)) int scale_single(const struct tally_counters *counters,
                                                  struct tally_value *values)
{
    scale_values(counters, values);
    return 0;
}

/* The case of one hardware event needs no stack frame; the other cases are tail calls. */
int tally_counters_read(const struct tally_counters *counters, struct tally_value *values,
                        size_t count)
{
    if (UNLIKELY(!counters || !values))
        return -EINVAL;
    if (UNLIKELY(count < counters->size))
        return -ENOSPC;
    struct reading reading;
    if (!counters->single.page || !fast_reader_is_owner(&counters->fast) ||
        !user_read(counters->single.page, cpu_counter, cpu_ticks, &reading))
        return counters->software_group.count ? read_software_group(counters, values)
                                              : read_many(counters, values);
    reading = reading_minus(reading, counters->single.base);
    *values = exact_value(reading);
    return LIKELY(reading.enabled == reading.running) ? 0 : scale_single(counters, values);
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
    const struct fast_reader *fast = counters ? &counters->fast : NULL;
    for (size_t i = 0; fast && i < fast->group_count; i++) {
        const struct fast_group *group = &fast->groups[i];
        bool possible = group->slots->page && fast_reader_is_owner(fast);
        for (size_t j = 0; possible && j < group->count; j++)
            possible = user_read_possible(group->slots[j].page);
        in_user_space += possible;
    }
    if (!in_user_space)
        return TALLY_READ_KERNEL;
    return in_user_space == fast->group_count ? TALLY_READ_USER : TALLY_READ_MIXED;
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
    return scratch.failed || note.failed ? -ENOMEM : handle_copy_out(info, &ours, sizeof ours);
}

const char *tally_counters_note(const struct tally_counters *counters, size_t index)
{
    return counters ? handle_note(&counters->handle, index) : NULL;
}
