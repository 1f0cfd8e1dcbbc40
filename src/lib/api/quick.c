#include "lib/api/quick.h"

#include <sys/mman.h>

#include "lib/event/format.h"
#include "lib/ring/ring.h"

void quick_prepare(struct plan *plan)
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

static bool suits(const struct counter_set *set)
{
    const struct plan *plan = set->plan;
    if (plan->target.kind != TARGET_SELF || set->cpu_cells.len || set->gauges.len > 1)
        return false;
    vec_each(series, &plan->series) {
        if (series->absent.reason)
            continue;
        if (series->hidden || series->skewed || series->event->part_count > 1 ||
            series->part->scale != 1 || series->part->snapshot ||
            (series->event->source != SOURCE_PERF && series->event->source != SOURCE_DURATION))
            return false;
    }
    vec_each(cell, &set->tasks.items[0].cells)
        if (cell->batch > QUICK_BATCH)
            return false;
    return true;
}

static bool claim(struct quick *quick)
{
    if (quick->owner)
        return true;
    size_t size = ring_page_size();
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    if (madvise(page, size, MADV_WIPEONFORK) < 0) {
        munmap(page, size);
        return false;
    }
    quick->owner = page;
    *quick->owner = cpu_thread_pointer();
    return true;
}

static void unmap_pages(struct quick_slot *slots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (slots[i].page)
            munmap((void *)slots[i].page, ring_page_size());
        slots[i].page = NULL;
    }
}

/* A batch is read in one way, so all its events get a page or none does. */
static void map_pages(struct quick *quick, const struct open_event *cells, struct quick_slot *slots)
{
    /* A top-down event's register holds shares of `slots`, which only the kernel makes counts of.
     */
    if (cells->group->topdown)
        return;
    for (size_t i = 0; i < cells->batch; i++)
        if (cells[i].member->part->pmu->kind != PMU_CORE)
            return;
    for (size_t i = 0; i < cells->batch && claim(quick); i++) {
        void *page =
            mmap(NULL, ring_page_size(), PROT_READ, MAP_SHARED | MAP_POPULATE, cells[i].fd, 0);
        if (page == MAP_FAILED) {
            unmap_pages(slots, i);
            return;
        }
        slots[i].page = page;
    }
}

void quick_init(struct quick *quick, struct counter_set *set, bool user_reads)
{
    if (!suits(set))
        return;
    const cell_vec *cells = &set->tasks.items[0].cells;
    quick->slots = arena_new(&set->arena, struct quick_slot, cells->len);
    quick->batches = arena_new(&set->arena, struct quick_batch, cells->len);
    if (!quick->slots || !quick->batches)
        return;
    vec_each(cell, cells) {
        struct quick_slot *slot = &quick->slots[quick->slot_count++];
        slot->series = cell->member->series;
        if (!cell->batch)
            continue;
        quick->batches[quick->batch_count++] =
            (struct quick_batch){cell->fd, cell->batch, cell->grouped, slot};
        if (user_reads && CPU_READS_COUNTERS)
            map_pages(quick, cell, slot);
    }
    quick->wall = set->gauges.len ? set->gauges.items : NULL;
    quick->usable = true;
}

void quick_fini(struct quick *quick)
{
    if (!quick->owner)
        return;
    /* In a forked child those addresses are free, and may be something else's by now. */
    if (*quick->owner)
        unmap_pages(quick->slots, quick->slot_count);
    munmap(quick->owner, ring_page_size());
}

void quick_rebase(struct quick *quick, const struct counter_set *set)
{
    for (size_t i = 0; i < quick->slot_count; i++)
        quick->slots[i].base = set->tasks.items[0].cells.items[i].base;
}
