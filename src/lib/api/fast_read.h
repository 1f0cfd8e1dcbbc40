/*
 * The fast path for reading a thread's own counters, for sets in which each value is one event. It
 * does not walk the plan, and reads hardware counters in user space where it can. It is inline,
 * since a region may add only a few nanoseconds. Reading changes nothing.
 */
#pragma once

#include "lib/api/user_read.h"
#include "lib/counter/set.h"
#include "sys/clock.h"

enum {
    FAST_GROUP_EVENTS = 64, /* the most events in one group */
};

struct fast_slot {
    const event_page *page; /* NULL unless its group can be read in user space */
    struct reading base;
    size_t series;
};

struct fast_group {
    int fd;
    uint32_t count;
    bool grouped;
    const struct fast_slot *slots;
};

struct fast_reader {
    bool usable;
    size_t group_count;
    struct fast_group *groups;
    size_t slot_count;
    struct fast_slot *slots;
    const struct gauge *wall; /* duration_time, if the set has it */
    /*
     * The owning thread's thread pointer. fork() wipes its page, as it drops the events' pages. A
     * later thread may get the same pointer, but by then the events are off their counters.
     */
    uintptr_t *owner;
};

/* Call it before opening. It sets the `rdpmc` term on PMUs that have one. */
void fast_reader_prepare(struct plan *plan);
/* Leaves `usable` false if the fast path cannot read the set. */
void fast_reader_init(struct fast_reader *fast, struct counter_set *set, bool user_reads);
void fast_reader_fini(struct fast_reader *fast);
/* Call it after the set has been reset. */
void fast_reader_rebase(struct fast_reader *fast, const struct counter_set *set);

ALWAYS_INLINE bool fast_reader_is_owner(const struct fast_reader *fast)
{
    return *fast->owner == cpu_thread_pointer();
}

typedef void fast_sink(void *context, size_t series, struct reading reading);

ALWAYS_INLINE bool fast_read_user(const struct fast_group *group, fast_sink *put, void *context)
{
    for (const struct fast_slot *slot = group->slots; slot < group->slots + group->count; slot++) {
        struct reading reading;
        if (!user_read(slot->page, cpu_counter, cpu_ticks, &reading))
            return false;
        put(context, slot->series, reading_minus(reading, slot->base));
    }
    return true;
}

ALWAYS_INLINE bool fast_read_kernel(const struct fast_group *group, fast_sink *put, void *context)
{
    /* Alone: raw, enabled, running. As a group: count, enabled, running, then each raw. */
    uint64_t words[3 + FAST_GROUP_EVENTS];
    size_t size = (3 + (group->grouped ? (size_t)group->count : 0)) * sizeof *words;
    if (UNLIKELY(cpu_read(group->fd, words, size) != (long)size))
        return false;
    const uint64_t *raw = words + (group->grouped ? 3 : 0);
    for (size_t i = 0; i < group->count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the system call filled them
        struct reading reading = {raw[i], words[1], words[2]};
        put(context, group->slots[i].series, reading_minus(reading, group->slots[i].base));
    }
    return true;
}

/* Calls `put` at least once for each counted series; the last call wins. False if a read failed. */
ALWAYS_INLINE bool fast_read(const struct fast_reader *fast, fast_sink *put, void *context)
{
    const struct fast_group *end = fast->groups + fast->group_count;
    for (const struct fast_group *group = fast->groups; group < end; group++) {
        if (group->slots->page && fast_reader_is_owner(fast) && fast_read_user(group, put, context))
            continue;
        if (!fast_read_kernel(group, put, context))
            return false;
    }
    if (fast->wall) {
        const struct gauge *wall = fast->wall;
        uint64_t ns = wall->total + (wall->on ? clock_now() - wall->last_value : 0);
        put(context, wall->series, (struct reading){ns, ns, ns});
    }
    return true;
}
