/* Beginning and ending regions: the path that runs in the user's loops. */
#include "lib/region/state.h"

enum {
    FIRST_FRAMES = 8,
    CALIBRATION_ROUNDS = 4,
    CALIBRATION_PAIRS = 8,
};

/* Readings go to every `stride`th element. */
struct reading_output {
    struct reading *readings;
    size_t stride;
};

ALWAYS_INLINE void put_reading(void *context, size_t series, struct reading reading)
{
    const struct reading_output *to = context;
    to->readings[series * to->stride] = reading;
}

static __attribute__((noinline)) void read_slowly(const struct region_thread_state *thread,
                                                  struct reading_output to)
{
    struct tally_value values[LIMIT_REGION_EVENTS];
    counters_read_all(thread->counters, values);
    for (size_t i = 0; i < thread->events; i++) {
        struct reading reading = {values[i].raw, values[i].time_enabled_ns,
                                  values[i].time_running_ns};
        /*
         * After a failed read, let enabled time pass with none running. Zeros would mean a count of
         * 0.
         */
        if (values[i].state > TALLY_ESTIMATED && !reading.enabled &&
            !thread->counters->handle.plan.series.items[i].absent.reason)
            reading.enabled = clock_now();
        put_reading(&to, i, reading);
    }
}

/* The readings of absent events are left as they were. */
ALWAYS_INLINE void read_counters(const struct region_thread_state *thread, struct reading_output to)
{
    const struct fast_reader *fast = &thread->counters->fast;
    if (UNLIKELY(!fast->usable || !fast_read(fast, put_reading, &to)))
        read_slowly(thread, to);
}

ALWAYS_INLINE struct region_frame *frame_at(const struct region_thread_state *thread, size_t depth)
{
    return (struct region_frame *)(void *)(thread->frames + depth * thread->frame_size);
}

ALWAYS_INLINE struct region_entry **recent_slot(struct region_thread_state *thread,
                                                const char *name)
{
    return &thread->recent[(uintptr_t)name * 0x9e3779b97f4a7c15ULL >> 59];
}

/* Names are short, and libc's strcmp() would cost more in its call than in its loop. */
ALWAYS_INLINE bool same_name(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return *a == *b;
}

static struct region_entry *find_entry(const struct region_thread_state *thread, const char *name)
{
    struct region_entry **entries = thread->entries.items;
    uint32_t index =
        interner_find(&thread->by_name, hash_text(name), i, same_name(entries[i]->name, name));
    return index == INTERNER_NONE ? NULL : entries[index];
}

static int add_entry(struct region_thread_state *thread, const char *name,
                     struct region_entry **entry)
{
    if (strlen(name) > LIMIT_REGION_NAME)
        return -ENAMETOOLONG;
    if (thread->entries.len >= LIMIT_REGION_NAMES)
        return -ENOSPC;
    *entry = arena_alloc(&thread->arena, 1,
                         sizeof **entry + thread->events * sizeof(struct event_totals));
    if (!*entry)
        return -ENOMEM;
    (*entry)->name = arena_strdup(&thread->arena, name);
    for (size_t i = 0; i < thread->events; i++)
        (*entry)->totals[i].min = UINT64_MAX;
    pthread_mutex_lock(&region_registry.lock);
    int rc = thread->arena.failed ? -ENOMEM : vec_push(&thread->entries, *entry);
    pthread_mutex_unlock(&region_registry.lock);
    return rc < 0
               ? rc
               : interner_add(&thread->by_name, hash_text(name), (uint32_t)thread->entries.len - 1);
}

static int grow_stack(struct region_thread_state *thread)
{
    if (thread->room >= LIMIT_REGION_DEPTH)
        return -EOVERFLOW;
    size_t room = thread->room ? 2 * thread->room : FIRST_FRAMES;
    char *frames = realloc(thread->frames, room * thread->frame_size);
    if (!frames)
        return -ENOMEM;
    memset(frames + thread->room * thread->frame_size, 0,
           (room - thread->room) * thread->frame_size);
    thread->frames = frames;
    thread->room = room;
    return 0;
}

/* Makes the entry and the frame for a begin. The open regions are not charged for that. */
static __attribute__((noinline)) int make_room(struct region_thread_state *thread, const char *name,
                                               struct region_entry **entry)
{
    *entry = find_entry(thread, name);
    if (*entry && thread->depth < thread->room)
        return 0;
    struct reading before[LIMIT_REGION_EVENTS] = {0};
    struct reading after[LIMIT_REGION_EVENTS] = {0};
    read_counters(thread, (struct reading_output){before, 1});
    int rc = thread->depth < thread->room ? 0 : grow_stack(thread);
    if (rc == 0 && !*entry)
        rc = add_entry(thread, name, entry);
    read_counters(thread, (struct reading_output){after, 1});
    for (size_t depth = 0; depth < thread->depth; depth++) {
        struct frame_readings *readings = frame_at(thread, depth)->readings;
        for (size_t i = 0; i < thread->events; i++)
            readings[i].start = reading_plus(readings[i].start, reading_minus(after[i], before[i]));
    }
    return rc;
}

int tally_region_begin(const char *name)
{
    if (UNLIKELY(!name))
        return -EINVAL;
    if (UNLIKELY(!region_thread))
        TRY(registry_join());
    struct region_thread_state *thread = region_thread;
    struct region_entry **recent = recent_slot(thread, name);
    struct region_entry *entry = *recent;
    if (UNLIKELY(!entry || !same_name(entry->name, name) || thread->depth == thread->room)) {
        TRY(make_room(thread, name, &entry));
        *recent = entry;
    }
    struct region_frame *frame = frame_at(thread, thread->depth);
    __atomic_store_n(&thread->depth, thread->depth + 1, __ATOMIC_RELAXED);
    frame->entry = entry;
    entry->depth++;
    read_counters(thread, (struct reading_output){&frame->readings->start, 2});
    return 0;
}

/* A report may be reading the totals; it checks the sequence count and tries again. */
ALWAYS_INLINE void publish(uint64_t *total, uint64_t value)
{
    __atomic_store_n(total, value, __ATOMIC_RELAXED);
}

ALWAYS_INLINE void publish_sum(struct reading *total, struct reading part)
{
    publish(&total->raw, total->raw + part.raw);
    publish(&total->enabled, total->enabled + part.enabled);
    publish(&total->running, total->running + part.running);
}

/* Adds a call to the totals, and returns its span. */
ALWAYS_INLINE struct reading account(struct event_totals *totals, struct frame_readings *call,
                                     struct reading now, bool outermost)
{
    struct reading span = reading_minus(now, call->start);
    uint64_t count = span.raw;
    bool counted = true;
    if (UNLIKELY(span.running != span.enabled)) {
        /* Time goes backwards if only one of the two reads failed; the call is then unknown. */
        if ((int64_t)(span.running | span.enabled) < 0) {
            span = (struct reading){.enabled = 1};
            call->nested = (struct reading){0};
        }
        double scaled = reading_scaled(span);
        count = scaled < 0x1p64 ? (uint64_t)scaled : UINT64_MAX;
        counted = span.running != 0;
    }
    /* In a recursive region, only the outermost call adds to the inclusive total. */
    if (outermost)
        publish_sum(&totals->inclusive, span);
    publish_sum(&totals->exclusive, reading_minus(span, call->nested));
    call->nested = (struct reading){0};
    if (counted && count < totals->min)
        publish(&totals->min, count);
    if (counted && count > totals->max)
        publish(&totals->max, count);
    return span;
}

static __attribute__((noinline, cold)) int mismatch(struct region_thread_state *thread)
{
    if (thread)
        publish(&thread->mismatches, thread->mismatches + 1);
    return -EINVAL;
}

int tally_region_end(const char *name)
{
    struct region_thread_state *thread = region_thread;
    if (UNLIKELY(!name || !thread || !thread->depth))
        return mismatch(thread);
    read_counters(thread, (struct reading_output){thread->now, 1});
    struct region_frame *frame = frame_at(thread, thread->depth - 1);
    struct region_entry *entry = frame->entry;
    if (UNLIKELY(!same_name(entry->name, name)))
        return mismatch(thread);

    size_t depth = thread->depth - 1;
    __atomic_store_n(&thread->depth, depth, __ATOMIC_RELAXED);
    struct region_frame *parent = depth ? frame_at(thread, depth - 1) : NULL;
    bool outermost = --entry->depth == 0;
    publish(&thread->sequence, thread->sequence + 1);
    __atomic_thread_fence(__ATOMIC_RELEASE); /* pairs with the acquire fence in report.c */
    for (size_t i = 0, events = thread->events; i < events; i++) {
        struct reading span =
            account(&entry->totals[i], &frame->readings[i], thread->now[i], outermost);
        if (parent)
            parent->readings[i].nested = reading_plus(parent->readings[i].nested, span);
    }
    publish(&entry->calls, entry->calls + 1);
    __atomic_store_n(&thread->sequence, thread->sequence + 1, __ATOMIC_RELEASE);
    return 0;
}

void region_calibrate(struct calibration *calibration)
{
    /* The entry stays, with no calls, which keeps it out of the report. */
    static const char name[] = "";
    struct region_thread_state *thread = region_thread;
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < CALIBRATION_ROUNDS; round++) {
        uint64_t start = clock_now();
        for (int i = 0; i < CALIBRATION_PAIRS; i++)
            if (tally_region_begin(name) < 0 || tally_region_end(name) < 0)
                return;
        least = min_u64(least, clock_now() - start);
    }
    struct region_entry *entry = thread->entries.items[0];
    pthread_mutex_lock(&region_registry.lock);
    calibration->pair_ns = (double)least / CALIBRATION_PAIRS;
    for (size_t i = 0; i < thread->events; i++) {
        calibration->overhead[i] = entry->totals[i].min == UINT64_MAX ? 0 : entry->totals[i].min;
        entry->totals[i] = (struct event_totals){.min = UINT64_MAX};
    }
    entry->calls = 0;
    pthread_mutex_unlock(&region_registry.lock);
}
