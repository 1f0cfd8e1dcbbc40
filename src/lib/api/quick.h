/*
 * The short way to read a thread's own counters, for sets in which each value is one event: no
 * walk over the plan, and no system call where the CPU can be asked. Inline, since a region's
 * whole budget is a few nanoseconds. Reading changes nothing.
 */
#pragma once

#include "lib/api/user_read.h"
#include "lib/counter/set.h"
#include "sys/clock.h"

enum {
    QUICK_BATCH = 64, /* the most events in one batch */
};

struct quick_slot {
    const event_page *page; /* NULL unless its batch can be read in user space */
    struct reading base;
    size_t series;
};

struct quick_batch {
    int fd;
    uint32_t count;
    bool grouped;
    const struct quick_slot *slots;
};

struct quick {
    bool usable;
    size_t batch_count;
    struct quick_batch *batches;
    size_t slot_count;
    struct quick_slot *slots;
    const struct gauge *wall; /* duration_time, if the set has it */
    /*
     * The owner's thread pointer, in a page that fork() wipes; the child has no event pages either.
     * A later thread may get the same pointer, but by then the events are off their counters.
     */
    uintptr_t *owner;
};

/* Before the set is opened: asks for user-space access where the PMU wants to be asked. */
void quick_prepare(struct plan *plan);
/* Leaves `usable` false if the set does not suit. */
void quick_init(struct quick *quick, struct counter_set *set, bool user_reads);
void quick_fini(struct quick *quick);
/* Follows a reset of the set. */
void quick_rebase(struct quick *quick, const struct counter_set *set);

ALWAYS_INLINE bool quick_is_owner(const struct quick *quick)
{
    return *quick->owner == cpu_thread_pointer();
}

typedef void quick_sink(void *context, size_t series, struct reading reading);

ALWAYS_INLINE bool quick_read_user(const struct quick_batch *batch, quick_sink *put, void *context)
{
    for (const struct quick_slot *slot = batch->slots; slot < batch->slots + batch->count; slot++) {
        struct reading reading;
        if (!user_read(slot->page, cpu_counter, cpu_ticks, &reading))
            return false;
        put(context, slot->series, reading_minus(reading, slot->base));
    }
    return true;
}

ALWAYS_INLINE bool quick_read_kernel(const struct quick_batch *batch, quick_sink *put,
                                     void *context)
{
    /* Alone: raw, enabled, running. As a group: count, enabled, running, then each raw. */
    uint64_t words[3 + QUICK_BATCH];
    size_t size = (3 + (batch->grouped ? (size_t)batch->count : 0)) * sizeof *words;
    if (UNLIKELY(cpu_read(batch->fd, words, size) != (long)size))
        return false;
    const uint64_t *raw = words + (batch->grouped ? 3 : 0);
    for (size_t i = 0; i < batch->count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the system call filled them
        struct reading reading = {raw[i], words[1], words[2]};
        put(context, batch->slots[i].series, reading_minus(reading, batch->slots[i].base));
    }
    return true;
}

/* Gives each series that counts at least once; the last reading stands. False if a read failed. */
ALWAYS_INLINE bool quick_read(const struct quick *quick, quick_sink *put, void *context)
{
    const struct quick_batch *end = quick->batches + quick->batch_count;
    for (const struct quick_batch *batch = quick->batches; batch < end; batch++) {
        if (batch->slots->page && quick_is_owner(quick) && quick_read_user(batch, put, context))
            continue;
        if (!quick_read_kernel(batch, put, context))
            return false;
    }
    if (quick->wall) {
        const struct gauge *wall = quick->wall;
        uint64_t ns = wall->total + (wall->on ? clock_now() - wall->mark : 0);
        put(context, wall->series, (struct reading){ns, ns, ns});
    }
    return true;
}
