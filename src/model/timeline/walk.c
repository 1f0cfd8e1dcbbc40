/* Walks a thread's time, and the critical path, backwards. */
#include "model/timeline/timeline.h"

enum {
    /* A tick speaks for this many periods at most; the kernel's time may have had no ticks. */
    TICK_REACH = 5,
    MOST_STILL_JUMPS = 64, /* from waker to waker at one instant, which only a false file repeats */
    JUMPED = 1,
    /* See was_told_to_end(). */
    BRIEF_WAIT_NS = 50 * NS_PER_MS,
    BRIEF_WAIT_SHARE = 20,
    MOST_PREEMPTIONS = 8, /* between two waits, in stays_on_detour() */
};

struct walk {
    const struct timeline *timeline;
    stretch_visitor *visit;
    void *context;
};

/* Visits the stretch, and whatever part of it lies in a gap as unknown. */
static int emit(const struct walk *walk, struct stretch stretch)
{
    const struct timeline *timeline = walk->timeline;
    for (size_t before = vec_count_up_to(&timeline->gaps, start, stretch.end - 1);
         stretch.end > stretch.start;) {
        const struct gap *gap = before ? &timeline->gaps.items[before - 1] : NULL;
        struct stretch part = stretch;
        if (gap && gap->end >= stretch.end) {
            part = (struct stretch){max_u64(gap->start, stretch.start),
                                    stretch.end,
                                    stretch.thread,
                                    TIMELINE_NONE,
                                    stretch.wait,
                                    STATE_UNKNOWN};
            before--;
        } else if (gap) {
            part.start = max_u64(gap->end, stretch.start);
        }
        int rc = walk->visit(walk->context, &part);
        if (rc)
            return rc;
        stretch.end = part.start;
    }
    return 0;
}

/* A tick stands for the running time before it, and the last one for the rest. */
static int emit_running(const struct walk *walk, uint32_t index, uint64_t start, uint64_t end)
{
    const struct timeline_thread *thread = &walk->timeline->threads.items[index];
    const struct tick *ticks = thread->ticks.items;
    uint64_t reach = TICK_REACH * walk->timeline->tick_ns;
    int rc = 0;
    for (size_t next = vec_count_up_to(&thread->ticks, time, end - 1); !rc && end > start; next--) {
        uint64_t from = max_u64(start, next ? ticks[next - 1].time : 0);
        uint64_t covered = thread->ticks.len ? end - min_u64(end - from, reach) : end;
        uint32_t stack =
            thread->ticks.len ? ticks[min_u64(next, thread->ticks.len - 1)].stack : TIMELINE_NONE;
        rc = emit(walk, (struct stretch){covered, end, index, stack})
                 ?: emit(walk, (struct stretch){from, covered, index, TIMELINE_NONE});
        end = from;
    }
    return rc;
}

static int emit_wait(const struct walk *walk, uint32_t index, const struct wait *wait,
                     uint64_t start, uint64_t end)
{
    /* Between an exit and the waiter's arrival lie the rest of that exit, and the run queue. */
    bool is_unknown = wait->waker_kind == WAKER_EXIT ||
                      (wait->waker_kind == WAKER_LOST && wait_is_unblocked(wait));
    enum thread_state after = is_unknown ? STATE_UNKNOWN : STATE_RUNNABLE;
    return emit(walk, (struct stretch){max_u64(start, wait->woken), min_u64(end, wait->end), index,
                                       wait->stack, wait, after})
               ?: emit(walk,
                       (struct stretch){max_u64(start, wait->start), min_u64(end, wait->woken),
                                        index, wait->stack, wait, STATE_BLOCKED});
}

int timeline_walk(const struct timeline *timeline, uint32_t thread, uint64_t start, uint64_t end,
                  stretch_visitor *visit, void *context)
{
    const struct walk walk = {timeline, visit, context};
    const struct timeline_thread *own = &timeline->threads.items[thread];
    start = max_u64(start, own->start);
    end = min_u64(end, own->end);
    int rc = 0;
    for (size_t before = vec_count_up_to(&own->waits, start, end - 1); !rc && end > start;) {
        const struct wait *wait = before ? &own->waits.items[--before] : NULL;
        rc = emit_running(&walk, thread, max_u64(start, wait ? wait->end : 0), end)
                 ?: wait ? emit_wait(&walk, thread, wait, start, end)
                         : 0;
        end = wait ? wait->start : start;
    }
    return rc;
}

struct path_walk {
    struct walk outer;
    uint32_t thread;
    uint64_t time; /* all after it has been visited */
    unsigned still_jumps;
    bool has_jumped;
    /* Unless it is 0, the path goes back to that thread once it has reached this time. */
    uint64_t detour_end;
    uint32_t detour_from;
};

/*
 * A task that ends just after another has begun to wait for it was most likely killed, or saw a
 * flag, and neither leaves a record. If not, the two were as good as tied. Either way, only the
 * wait itself is the task's doing.
 */
static bool was_told_to_end(const struct timeline_thread *waker, const struct wait *wait)
{
    uint64_t length = wait->woken - wait->start;
    return waker->has_exited && waker->end <= wait->woken + NS_PER_MS && length < BRIEF_WAIT_NS &&
           waker->start + length * BRIEF_WAIT_SHARE < wait->start;
}

/* Whether the second looks like a stage of the first one's pipeline, which the first held up. */
static bool held_up(const struct timeline *timeline, uint32_t busy, uint32_t other)
{
    const struct timeline_thread *a = &timeline->threads.items[busy];
    const struct timeline_thread *b = &timeline->threads.items[other];
    const struct timeline_process *processes = timeline->processes.items;
    return !a->is_unexplained && b->is_unexplained && a->process != b->process &&
           processes[a->process].parent == processes[b->process].parent;
}

/* The stages of a pipeline end together. Going back from the busy one would explain nothing. */
static bool stays_on_detour(const struct timeline *timeline, const struct path_walk *path)
{
    const struct timeline_thread *from = &timeline->threads.items[path->detour_from];
    size_t before = vec_count_up_to(&from->waits, end, path->time);
    for (size_t i = before; i-- > 0 && before - i <= MOST_PREEMPTIONS;) {
        const struct wait *wait = &from->waits.items[i];
        if (wait_has_waker(wait) && held_up(timeline, path->thread, wait->waker))
            return true;
        if (!wait_is_unblocked(wait))
            break;
    }
    return held_up(timeline, path->thread, path->detour_from);
}

static int follow(void *context, const struct stretch *stretch)
{
    struct path_walk *path = context;
    const struct wait *wait = stretch->wait;
    if (wait && stretch->end == wait->woken && wait_has_waker(wait) &&
        path->outer.timeline->threads.items[wait->waker].start < wait->woken &&
        path->still_jumps++ < MOST_STILL_JUMPS) {
        if (!path->detour_end &&
            was_told_to_end(&path->outer.timeline->threads.items[wait->waker], wait)) {
            path->detour_end = wait->start;
            path->detour_from = path->thread;
        }
        path->thread = wait->waker;
        path->has_jumped = true;
        return JUMPED;
    }
    path->time = stretch->start;
    path->still_jumps = 0;
    return path->outer.visit(path->outer.context, stretch);
}

static uint32_t busiest_thread(const struct timeline *timeline)
{
    uint32_t busiest = TIMELINE_NONE;
    uint64_t most = 0;
    for (uint32_t i = 0; i < timeline->threads.len; i++) {
        const struct timeline_thread *thread = &timeline->threads.items[i];
        uint64_t running = thread->end - thread->start;
        vec_each(wait, &thread->waits)
            running -= wait->end - wait->start;
        if (thread->in_target && running >= most) {
            busiest = i;
            most = running;
        }
    }
    return busiest;
}

static int skip_to(struct path_walk *path, uint64_t time)
{
    struct stretch unknown = {time, path->time, path->thread, TIMELINE_NONE, NULL, STATE_UNKNOWN};
    path->time = min_u64(path->time, time);
    return emit(&path->outer, unknown);
}

int timeline_walk_path(const struct timeline *timeline, stretch_visitor *visit, void *context)
{
    struct path_walk path = {{timeline, visit, context}, timeline->last_thread, timeline->end};
    if (path.thread == TIMELINE_NONE)
        path.thread = busiest_thread(timeline);
    int rc = 0;
    while (!rc && path.thread != TIMELINE_NONE && path.time > timeline->start) {
        const struct timeline_thread *thread = &timeline->threads.items[path.thread];
        path.has_jumped = false;
        rc = skip_to(&path, max_u64(thread->end, path.detour_end))
                 ?: timeline_walk(timeline, path.thread, path.detour_end, path.time, follow, &path);
        if (path.has_jumped) {
            rc = 0;
        } else if (path.time == path.detour_end) {
            if (!stays_on_detour(timeline, &path))
                path.thread = path.detour_from;
            path.detour_end = 0;
        } else if (thread->creator != TIMELINE_NONE &&
                   timeline->threads.items[thread->creator].in_target) {
            path.thread = thread->creator;
        } else if (!rc) {
            rc = skip_to(&path, max_u64(timeline->start, path.detour_end));
        }
    }
    return rc;
}

int timeline_marked_node(struct timeline *timeline, const struct stretch *stretch, uint32_t *node)
{
    static const enum location_kind marks[THREAD_STATES] = {[STATE_RUNNABLE] = LOCATION_RUNNABLE,
                                                            [STATE_BLOCKED] = LOCATION_WAITING,
                                                            [STATE_UNKNOWN] = LOCATION_UNKNOWN};
    struct profile *profile = &timeline->profile;
    uint32_t stack = stretch_stack(timeline, stretch);
    *node = timeline_node(timeline, stack);
    if (stretch->state == STATE_RUNNING)
        return 0;
    uint32_t mark;
    TRY(intern_mark(&profile->table, marks[stretch->state], &mark));
    return stack_intern(&profile->stacks, timeline->sites.items[stack].node, mark, node);
}

static int weigh(void *context, const struct stretch *stretch)
{
    struct timeline *timeline = context;
    struct profile *profile = &timeline->profile;
    uint32_t node;
    TRY(timeline_marked_node(timeline, stretch, &node));
    uint64_t ns = stretch->end - stretch->start;
    profile->events.items->samples++;
    profile->events.items->period += ns;
    return stack_add(&profile->stacks, (struct stack_weight){0, node, 1, ns});
}

int timeline_weigh_path(struct timeline *timeline)
{
    struct profile *profile = &timeline->profile;
    profile->events.len = 0;
    TRY(vec_push(&profile->events,
                 (struct event_total){"critical path", .is_time = true, .has_stacks = true}));
    profile->first_time = timeline->start;
    profile->last_time = timeline->end;
    return timeline_walk_path(timeline, weigh, timeline);
}
