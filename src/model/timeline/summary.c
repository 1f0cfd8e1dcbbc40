#include "model/timeline/summary.h"

void time_summary_fini(struct time_summary *summary)
{
    time_sums_fini(&summary->path);
    vec_each(site, &summary->waits)
        time_sums_fini(&site->blame);
    vec_fini(&summary->waits);
    vec_fini(&summary->threads);
    vec_fini(&summary->processes);
    vec_fini(&summary->by_running);
}

static int add_to_path(void *context, const struct stretch *stretch)
{
    struct time_summary *summary = context;
    const struct timeline *timeline = summary->timeline;
    uint64_t ns = stretch->end - stretch->start;
    summary->path_ns[stretch->state] += ns;
    summary->path_stretches[stretch->state]++;
    summary->threads.items[stretch->thread].path_ns += ns;
    summary->processes.items[timeline->threads.items[stretch->thread].process].path_ns += ns;
    uint32_t node = timeline->sites.items[stretch_stack(timeline, stretch)].node;
    return time_sums_add(&summary->path, (struct time_sum){node, stretch->state, .ns = ns});
}

static int add_to_thread(void *sum, const struct stretch *stretch)
{
    ((struct thread_sum *)sum)->ns[stretch->state] += stretch->end - stretch->start;
    return 0;
}

static const char *entry_in(const struct timeline *timeline, uint32_t stack)
{
    const struct profile *profile = &timeline->profile;
    const char *entry = "";
    for (uint32_t node = stack == TIMELINE_NONE ? NO_NODE : timeline_node(timeline, stack);
         node != NO_NODE; node = profile->stacks.nodes.items[node].parent) {
        struct location_info location = profile_leaf(profile, node);
        if (location.kind == LOCATION_CUT)
            return "";
        if (!location_is_system(&location))
            entry = location.unnamed ? "" : location.brief;
    }
    return entry;
}

/* From a stack in the middle of its life, since the first may be from before an exec. */
static const char *entry_of(const struct timeline *timeline, const struct timeline_thread *thread)
{
    size_t ticks = thread->ticks.len;
    size_t waits = thread->waits.len;
    const char *running = ticks ? entry_in(timeline, thread->ticks.items[ticks / 2].stack) : "";
    const char *waiting = waits ? entry_in(timeline, thread->waits.items[waits / 2].stack) : "";
    return *running && (ticks > waits || !*waiting) ? running : waiting;
}

/* Where a thread next starts or stops running. */
struct transition {
    uint64_t time;
    uint32_t thread;
    uint32_t step; /* even: it starts to run, before its wait step / 2; odd: it stops */
};

static uint64_t transition_time(const struct timeline_thread *thread, uint32_t step)
{
    if (step % 2)
        return step / 2 < thread->waits.len ? thread->waits.items[step / 2].start : thread->end;
    return !step                           ? thread->start
           : step / 2 <= thread->waits.len ? thread->waits.items[step / 2 - 1].end
                                           : UINT64_MAX;
}

static void sift_down(struct transition *heap, size_t len, size_t at)
{
    struct transition moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < len; at = child) {
        child += child + 1 < len && heap[child + 1].time < heap[child].time;
        if (moved.time <= heap[child].time)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static uint64_t outside_gaps(const struct timeline *timeline, uint64_t start, uint64_t end)
{
    uint64_t ns = end - start;
    const struct gap *gaps = timeline->gaps.items;
    for (size_t i = vec_count_up_to(&timeline->gaps, start, end); i-- > 0 && gaps[i].end > start;)
        ns -= min_u64(gaps[i].end, end) - max_u64(gaps[i].start, start);
    return ns;
}

static int count_running(struct time_summary *summary, struct transition *heap)
{
    const struct timeline *timeline = summary->timeline;
    const struct timeline_thread *threads = timeline->threads.items;
    size_t len = 0;
    for (uint32_t i = 0; i < timeline->threads.len; i++)
        if (threads[i].in_target)
            heap[len++] = (struct transition){threads[i].start, i};
    for (size_t i = len / 2; i-- > 0;)
        sift_down(heap, len, i);
    size_t running = 0;
    for (uint64_t time = timeline->start; time < timeline->end;) {
        uint64_t next = min_u64(len ? heap->time : UINT64_MAX, timeline->end);
        if (next > time) {
            uint64_t *sum = vec_reach(&summary->by_running, running);
            if (!sum)
                return -ENOMEM;
            *sum += outside_gaps(timeline, time, next);
            time = next;
        } else {
            running = heap->step % 2 ? running - 1 : running + 1;
            heap->time = transition_time(&threads[heap->thread], ++heap->step);
            sift_down(heap, len, 0);
        }
    }
    return 0;
}

int time_summary_init(struct time_summary *summary, const struct timeline *timeline)
{
    *summary = (struct time_summary){timeline};
    for (size_t i = 0; i < timeline->processes.len; i++)
        TRY(vec_push(&summary->processes, (struct process_sum){0}));
    for (uint32_t i = 0; i < timeline->threads.len; i++) {
        const struct timeline_thread *thread = &timeline->threads.items[i];
        struct thread_sum sum = {.entry = entry_of(timeline, thread)};
        timeline_walk(timeline, i, 0, UINT64_MAX, add_to_thread, &sum);
        summary->processes.items[thread->process].cpu_ns += sum.ns[STATE_RUNNING];
        TRY(vec_push(&summary->threads, sum));
    }
    TRY(timeline_walk_path(timeline, add_to_path, summary));
    time_sums_sort(&summary->path);
    struct transition *heap = calloc(timeline->threads.len + 1, sizeof *heap);
    int rc = heap ? count_running(summary, heap) : -ENOMEM;
    free(heap);
    return rc ?: summarise_waits(summary);
}
