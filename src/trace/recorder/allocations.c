#include "trace/recorder/allocations.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "trace/sources/alloc/alloc.h"

enum {
    NO_CODE = 1 /* an address that has no name */
};

/* The pieces of a mapping share one. */
struct allocation_site {
    size_t users, count;
    pid_t tid;
    enum stack_quality quality;
    uint64_t ip;
    uint64_t addrs[];
};

struct live_memory {
    struct allocation_site *site; /* NULL if it has been freed */
    uint64_t size, weight;
    uint64_t address, sequence; /* of a mapping */
};

struct heap {
    pid_t pid; /* 0 if the entry is free */
    VEC(struct live_memory) blocks, mappings;
    struct map by_slot;
};

static void let_go(struct live_memory *memory)
{
    if (memory->site && !--memory->site->users)
        free(memory->site);
    memory->site = NULL;
}

static void heap_fini(struct heap *heap)
{
    vec_each(block, &heap->blocks)
        let_go(block);
    vec_each(mapping, &heap->mappings)
        let_go(mapping);
    vec_fini(&heap->blocks);
    vec_fini(&heap->mappings);
    map_fini(&heap->by_slot);
    *heap = (struct heap){0};
}

void allocations_fini(struct allocations *allocations)
{
    vec_each(heap, &allocations->heaps)
        heap_fini(heap);
    vec_fini(&allocations->heaps);
    map_fini(&allocations->by_pid);
}

static struct heap *find_heap(const struct allocations *allocations, pid_t pid)
{
    uint32_t index = map_get(&allocations->by_pid, (uint64_t)pid);
    struct heap *heap = index == MAP_NONE ? NULL : &allocations->heaps.items[index];
    return heap && heap->pid == pid ? heap : NULL;
}

static struct heap *add_heap(struct allocations *allocations, pid_t pid)
{
    uint32_t index = 0;
    while (index < allocations->heaps.len && allocations->heaps.items[index].pid)
        index++;
    struct heap *heap = vec_reach(&allocations->heaps, index);
    if (!heap || map_put(&allocations->by_pid, (uint64_t)pid, index) < 0)
        return NULL;
    heap->pid = pid;
    return heap;
}

/* Returns 1 if the old range began in anonymous memory, 0 if not, or -ENOMEM. */
static int unmap(struct heap *heap, const struct alloc_change *change)
{
    uint64_t start = change->old_address;
    uint64_t end = start + change->old_size;
    bool was_mapped = false;
    uint64_t left = change->old_size ?: 1;
    /* The latest mappings tend to go first. */
    for (size_t i = heap->mappings.len; left && i-- > 0;) {
        struct live_memory *old = &heap->mappings.items[i];
        uint64_t old_end = old->address + old->size;
        if (old->sequence >= change->old_sequence)
            continue;
        was_mapped |= start - old->address < old->size;
        if (max_u64(start, old->address) >= min_u64(end, old_end))
            continue;
        left -= min_u64(left, min_u64(end, old_end) - max_u64(start, old->address));
        if (old_end > end) {
            struct live_memory above = {old->site, old_end - end, old_end - end, end,
                                        old->sequence};
            TRY(vec_push(&heap->mappings, above));
            above.site->users++;
            old = &heap->mappings.items[i];
        }
        if (old->address < start) {
            old->size = old->weight = start - old->address;
        } else {
            let_go(old);
            *old = heap->mappings.items[--heap->mappings.len];
        }
    }
    return was_mapped;
}

/* The size over the chance of being sampled, whose mean is the size. */
static uint64_t weight_of(const struct alloc_change *change)
{
    double size = (double)change->size;
    if (change->kind != ALLOC_BLOCK || !change->interval)
        return change->size;
    return (uint64_t)llround(size / -expm1(-size / (double)change->interval));
}

static void add_to(struct byte_estimate *total, const struct live_memory *memory)
{
    double weight = (double)memory->weight;
    total->bytes += weight;
    total->variance += weight * fmax(weight - (double)memory->size, 0);
}

/* The library's frames come before that of its caller, which is the sample's address. */
static struct call_stack from_caller(struct call_stack stack, const struct stack_frame *caller)
{
    for (size_t i = 0; i < stack.count; i++)
        if (stack.frames[i].addr == caller->addr)
            return (struct call_stack){stack.frames + i, stack.count - i, stack.quality};
    return stack.count ? (struct call_stack){caller, 1, STACK_CUT} : stack;
}

static int keep(struct heap *heap, const struct alloc_change *change, struct live_memory memory,
                const struct sample *sample, struct call_stack stack)
{
    struct allocation_site *site = malloc(sizeof *site + stack.count * sizeof *site->addrs);
    if (!site)
        return -ENOMEM;
    *site = (struct allocation_site){1, stack.count, (pid_t)sample->tid, stack.quality, sample->ip};
    for (size_t i = 0; i < stack.count; i++)
        site->addrs[i] = stack.frames[i].addr;
    memory.site = site;
    uint32_t index = map_get(&heap->by_slot, change->slot);
    int rc = 0;
    if (change->kind != ALLOC_BLOCK)
        rc = vec_push(&heap->mappings, memory);
    else if (index != MAP_NONE)
        heap->blocks.items[index] = memory;
    else if ((rc = vec_push(&heap->blocks, memory)) == 0)
        return map_put(&heap->by_slot, change->slot, (uint32_t)heap->blocks.len - 1);
    if (rc < 0)
        free(site);
    return rc;
}

int allocations_take(struct allocations *allocations, const struct thread *thread,
                     struct sample *sample, struct call_stack stack)
{
    struct alloc_change change;
    cursor_copy(&(struct cursor){sample->raw, sample->raw_size}, &change, sizeof change);
    pid_t pid = (pid_t)sample->pid;
    struct heap *heap = find_heap(allocations, pid) ?: add_heap(allocations, pid);
    if (!heap)
        return -ENOMEM;
    if (change.kind == ALLOC_EXEC) {
        heap_fini(heap);
    } else if (change.kind == ALLOC_BLOCK || change.kind == ALLOC_FREE) {
        uint32_t index = map_get(&heap->by_slot, change.slot);
        if (index != MAP_NONE)
            let_go(&heap->blocks.items[index]);
    } else if (change.old_size || change.kind == ALLOC_REMAP) {
        int was_mapped = unmap(heap, &change);
        if (was_mapped < 0 || (change.kind == ALLOC_REMAP && !was_mapped))
            return was_mapped;
    }
    if (!sample->period)
        return 0;
    struct live_memory memory = {NULL, change.size, weight_of(&change), change.address,
                                 change.sequence};
    const struct stack_frame caller = {sample->ip};
    stack = from_caller(stack, &caller);
    add_to(&allocations->totals[EVENT_ALLOC_BYTES], &memory);
    allocations->widest_interval = max_u64(allocations->widest_interval, change.interval);
    sample->period = memory.weight;
    sample->raw_size = 0;
    TRY(record_sink_sample(allocations->sink, EVENT_ALLOC_BYTES, thread, sample,
                           PERF_RECORD_MISC_USER, stack));
    bool is_untracked = change.kind == ALLOC_BLOCK && change.slot == NO_SLOT;
    allocations->untracked += is_untracked;
    return is_untracked ? 0 : keep(heap, &change, memory, sample, stack);
}

static int write_live(struct allocations *allocations, struct process_table *processes, pid_t pid,
                      const struct live_memory *memory)
{
    const struct allocation_site *site = memory->site;
    if (!site)
        return 0;
    const struct thread *thread = thread_get(processes, pid, site->tid);
    struct stack_frame *frames = calloc(site->count + 1, sizeof *frames);
    for (size_t i = 0; frames && i < site->count; i++)
        frames[i].addr = site->addrs[i];
    struct sample sample = {.ip = site->ip,
                            .time = allocations->sink->now,
                            .period = memory->weight,
                            .pid = (uint32_t)pid,
                            .tid = (uint32_t)site->tid};
    add_to(&allocations->totals[EVENT_LIVE_BYTES], memory);
    int rc = thread && frames
                 ? record_sink_sample(allocations->sink, EVENT_LIVE_BYTES, thread, &sample,
                                      PERF_RECORD_MISC_USER,
                                      (struct call_stack){frames, site->count, site->quality})
                 : -ENOMEM;
    free(frames);
    return rc;
}

static int end_heap(struct allocations *allocations, struct process_table *processes,
                    struct heap *heap)
{
    int rc = 0;
    vec_each(block, &heap->blocks)
        rc = rc ?: write_live(allocations, processes, heap->pid, block);
    vec_each(mapping, &heap->mappings)
        rc = rc ?: write_live(allocations, processes, heap->pid, mapping);
    heap_fini(heap);
    return rc;
}

static void unname(struct allocation_site *site, const struct sideband *change)
{
    if (site && site->ip - change->start < change->size)
        site->ip = NO_CODE;
    for (size_t i = 0; site && i < site->count; i++)
        if (site->addrs[i] - change->start < change->size)
            site->addrs[i] = NO_CODE;
}

/* Whether the new mapping takes the place of another library's code, as after dlclose(). */
static bool displaces_file(const struct process *process, const struct sideband *change)
{
    for (uint64_t offset = 0; process && offset < change->size && offset < 1 << 28;
         offset += 4096) {
        const struct mapping *old = process_find(process, change->start + offset);
        if (old && old->image && old->image->kind == IMAGE_FILE &&
            (!streq(old->image->identity.path, change->file.path) ||
             old->start - old->file_off != change->start - change->file_off))
            return true;
    }
    return false;
}

int allocations_see(struct allocations *allocations, struct process_table *processes,
                    const struct sideband *change)
{
    struct heap *heap = find_heap(allocations, change->pid);
    if (!heap)
        return 0;
    /* The source reports a thread's exit only with that of its whole program. */
    if (change->type == PERF_RECORD_EXIT)
        return end_heap(allocations, processes, heap);
    if (!sideband_is_mapping(change) ||
        !displaces_file(process_by_pid(processes, change->pid), change))
        return 0;
    /* A live sample is named at the end, when the address would give the new library's function. */
    vec_each(block, &heap->blocks)
        unname(block->site, change);
    vec_each(mapping, &heap->mappings)
        unname(mapping->site, change);
    return 0;
}

int allocations_finish(struct allocations *allocations, struct process_table *processes)
{
    vec_each(heap, &allocations->heaps)
        TRY(end_heap(allocations, processes, heap));
    return 0;
}

static void put_estimate(struct buf *out, struct byte_estimate estimate)
{
    buf_size(out, estimate.bytes);
    buf_puts(out, " +/- ");
    buf_size(out, 1.96 * sqrt(estimate.variance));
}

void allocations_add_notes(const struct allocations *allocations, struct notes *notes)
{
    GUARD(buf_fini) struct buf text = {0};
    put_estimate(&text, allocations->totals[EVENT_ALLOC_BYTES]);
    buf_puts(&text, " allocated, and ");
    put_estimate(&text, allocations->totals[EVENT_LIVE_BYTES]);
    buf_puts(&text, " live at the end (95% confidence)");
    if (allocations->widest_interval) {
        buf_puts(&text, "; a figure of B bytes is within 2 * sqrt(B * ");
        buf_size(&text, (double)allocations->widest_interval);
        buf_puts(&text, "), and -c lowers that");
    }
    notes->arena.failed |= text.failed;
    notes_add(notes, "bytes are estimates from samples: %s", buf_text(&text));
    if (allocations->untracked)
        notes_add(notes,
                  "live-bytes leaves out %" PRIu64
                  " samples, since too many were live at once; raise -c",
                  allocations->untracked);
}
