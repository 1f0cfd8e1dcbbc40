#include "lib/api/fast_read.h"

#include <sys/mman.h>

#include "lib/event/format.h"
#include "lib/ring/ring.h"

void fast_reader_prepare(struct plan *plan)
{
    vec_each(group, &plan->groups) {
        struct pmu_format format;
        if (group->pmu->kind != PMU_CORE || group->scope != SCOPE_TASK ||
            format_read(group->pmu->name, "rdpmc", &format, NULL) < 0)
            continue;
        vec_each(member, &group->members)
            if (member->part->pmu == group->pmu)
                format_put(format, 1, &member->attr);
    }
}

static bool can_read_fast(const struct counter_set *set)
{
    const struct plan *plan = set->plan;
    if (plan->target.kind != TARGET_SELF || set->cpu_events.len || set->gauges.len > 1)
        return false;
    vec_each(series, &plan->series) {
        if (series->absent.reason)
            continue;
        if (series->hidden || series->skewed || series->event->part_count > 1 ||
            series->part->scale != 1 || series->part->snapshot ||
            (series->event->source != SOURCE_PERF && series->event->source != SOURCE_DURATION))
            return false;
    }
    vec_each(opened, &set->tasks.items[0].events)
        if (opened->group_size > FAST_GROUP_EVENTS)
            return false;
    return true;
}

static bool record_owner(struct fast_reader *fast)
{
    if (fast->owner)
        return true;
    size_t size = ring_page_size();
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    if (madvise(page, size, MADV_WIPEONFORK) < 0) {
        munmap(page, size);
        return false;
    }
    fast->owner = page;
    *fast->owner = cpu_thread_pointer();
    return true;
}

static void unmap_pages(struct fast_slot *slots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (slots[i].page)
            munmap((void *)slots[i].page, ring_page_size());
        slots[i].page = NULL;
    }
}

/* A group is read in one way, so all its events get a page or none does. */
static void map_pages(struct fast_reader *fast, const struct open_event *events,
                      struct fast_slot *slots)
{
    /* A top-down register holds fractions of `slots`, which only the kernel turns into counts. */
    if (events->group->topdown)
        return;
    for (size_t i = 0; i < events->group_size; i++)
        if (events[i].member->part->pmu->kind != PMU_CORE)
            return;
    for (size_t i = 0; i < events->group_size && record_owner(fast); i++) {
        void *page =
            mmap(NULL, ring_page_size(), PROT_READ, MAP_SHARED | MAP_POPULATE, events[i].fd, 0);
        if (page == MAP_FAILED) {
            unmap_pages(slots, i);
            return;
        }
        slots[i].page = page;
    }
}

void fast_reader_init(struct fast_reader *fast, struct counter_set *set, bool user_reads)
{
    if (!can_read_fast(set))
        return;
    const open_event_vec *events = &set->tasks.items[0].events;
    fast->slots = arena_new(&set->arena, struct fast_slot, events->len);
    fast->groups = arena_new(&set->arena, struct fast_group, events->len);
    if (!fast->slots || !fast->groups)
        return;
    vec_each(opened, events) {
        struct fast_slot *slot = &fast->slots[fast->slot_count++];
        slot->series = opened->member->series;
        if (!opened->group_size)
            continue;
        fast->groups[fast->group_count++] =
            (struct fast_group){opened->fd, opened->group_size, opened->grouped, slot};
        if (user_reads && CPU_READS_COUNTERS)
            map_pages(fast, opened, slot);
    }
    fast->wall = set->gauges.len ? set->gauges.items : NULL;
    fast->usable = true;
}

void fast_reader_fini(struct fast_reader *fast)
{
    if (!fast->owner)
        return;
    /* In a forked child the pages are not mapped, and their addresses may have been reused. */
    if (*fast->owner)
        unmap_pages(fast->slots, fast->slot_count);
    munmap(fast->owner, ring_page_size());
}

void fast_reader_rebase(struct fast_reader *fast, const struct counter_set *set)
{
    for (size_t i = 0; i < fast->slot_count; i++)
        fast->slots[i].base = set->tasks.items[0].events.items[i].base;
}
