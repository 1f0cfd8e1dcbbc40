/*
 * What the records do not say about the end of a wait. A task's exit wakes others only after the
 * kernel has stopped following it, and an ordinary user sees no wake-ups at all.
 */
#include "model/timeline/reader.h"

enum {
    MOST_EXITS_TRIED = 128,
    MOST_BLOCKS_TRIED = 16,
    /* How long after an exit the thread that it woke may run. */
    SHORT_LAG_NS = 2 * NS_PER_MS,
    LONG_LAG_NS = 25 * NS_PER_MS,
    HANDOFF_NS = 100000,
    LEAST_HANDOFFS = 8,
};

struct moment {
    uint64_t time;
    uint32_t thread;
    uint32_t ran_ns; /* before a thread blocked, up to HANDOFF_NS */
};

typedef VEC(struct moment) moment_vec;

static void moment_vec_fini(moment_vec *moments)
{
    vec_fini(moments);
}

static int compare_moments(const void *a, const void *b)
{
    return COMPARE(((const struct moment *)a)->time, ((const struct moment *)b)->time);
}

static void mark_lost_wakers(struct timeline *timeline)
{
    vec_each(thread, &timeline->threads) {
        vec_each(wait, &thread->waits) {
            size_t before = vec_count_up_to(&timeline->gaps, start, wait->end);
            if (wait->waker_kind == WAKER_UNSEEN && before &&
                timeline->gaps.items[before - 1].end >= wait->start)
                wait->waker_kind = WAKER_LOST;
        }
    }
}

/* A worker's exit() kills the first thread, whatever that is waiting for. */
static bool was_killed_in(const struct timeline *timeline, uint32_t waiter, const struct wait *wait)
{
    const struct timeline_thread *thread = &timeline->threads.items[waiter];
    return !timeline->has_wakeups && timeline->processes.items[thread->process].leader == waiter &&
           thread->has_exited && wait == vec_last(&thread->waits) &&
           thread->end - wait->end < DYING_NS;
}

static bool ran_soon_after(const struct wait *wait, const struct timeline_thread *gone)
{
    uint64_t lag = wait->end - gone->end;
    return lag <= SHORT_LAG_NS || (lag <= LONG_LAG_NS && lag <= (gone->end - wait->start) / 4);
}

static bool exit_explains(const struct timeline *timeline, uint32_t waiter, const struct wait *wait,
                          const struct timeline_thread *gone)
{
    const struct timeline_process *processes = timeline->processes.items;
    uint32_t own = timeline->threads.items[waiter].process;
    bool is_sibling = gone->process == own;
    bool ends_process = !is_sibling && gone->end == processes[gone->process].end;
    bool is_child = ends_process && processes[gone->process].parent == own;
    uint64_t lag = wait->end - gone->end;
    bool is_prompt = lag <= SHORT_LAG_NS;
    bool is_soon = ran_soon_after(wait, gone);
    if (is_sibling && is_prompt && was_killed_in(timeline, waiter, wait))
        return true;
    switch (wait_kind_of(timeline, wait)) {
    case WAIT_CHILD:
        /* A process may take long to free its memory, but a join that ends late has timed out. */
        return timeline->sites.items[wait->stack].is_join
                   ? is_sibling && lag <= LONG_LAG_NS + 2 * (gone->end - wait->start)
                   : is_child;
    case WAIT_LOCK:
        /* Without the C library's debug symbols, a join is only a futex. */
        return is_sibling && (is_prompt || (is_soon && gone->creator == waiter));
    case WAIT_PIPE:
    case WAIT_SOCKET:
        return ends_process && is_soon;
    case WAIT_POLL:
    case WAIT_SIGNAL:
        return is_child && is_soon;
    case WAIT_OTHER:
        /* The last is the next stage of a pipeline. */
        return ((is_child || (is_sibling && gone->creator == waiter)) && is_soon) ||
               (ends_process && is_prompt &&
                processes[gone->process].parent == processes[own].parent);
    default:
        return false;
    }
}

/* The latest exit that fits, unless that of a task which the waiter itself started fits as well. */
static void find_exit(const struct timeline *timeline, const moment_vec *exits, uint32_t waiter,
                      struct wait *wait)
{
    const struct moment *found = NULL;
    size_t next = vec_count_up_to(exits, time, wait->end);
    for (size_t i = next;
         i-- > 0 && next - i <= MOST_EXITS_TRIED && exits->items[i].time > wait->start;) {
        const struct timeline_thread *gone = &timeline->threads.items[exits->items[i].thread];
        if (exits->items[i].thread == waiter || !exit_explains(timeline, waiter, wait, gone))
            continue;
        bool is_own = gone->creator == waiter;
        if (!found || (is_own && ran_soon_after(wait, gone)))
            found = &exits->items[i];
        if (is_own)
            break;
    }
    if (found)
        *wait = (struct wait){wait->start,   found->time,  wait->end, wait->stack,
                              found->thread, wait->object, WAKER_EXIT};
}

static int infer_exits(struct timeline *timeline)
{
    GUARD(moment_vec_fini) moment_vec exits = {0};
    struct timeline_thread *threads = timeline->threads.items;
    for (uint32_t i = 0; i < timeline->threads.len; i++)
        if (threads[i].has_exited && threads[i].in_target)
            TRY(vec_push(&exits, (struct moment){threads[i].end, i}));
    vec_sort(&exits, compare_moments);
    for (uint32_t i = 0; i < timeline->threads.len; i++)
        vec_each(wait, &threads[i].waits)
            if (wait->waker_kind == WAKER_UNSEEN)
                find_exit(timeline, &exits, i, wait);
    return 0;
}

/* Without the C library's debug symbols, a join is a futex whose waits mostly end with a thread. */
static int infer_joins(struct timeline *timeline)
{
    int64_t *votes = calloc(timeline->sites.len + 1, sizeof *votes);
    if (!votes)
        return -ENOMEM;
    vec_each(thread, &timeline->threads) {
        vec_each(wait, &thread->waits)
            if (wait_kind_of(timeline, wait) == WAIT_LOCK && wait->woken > wait->start)
                votes[wait->stack] += wait->waker_kind == WAKER_EXIT ? 1 : -1;
    }
    for (size_t i = 0; i < timeline->sites.len; i++) {
        struct call_site *site = &timeline->sites.items[i];
        if (votes[i] > 0 && profile_leaf(&timeline->profile, site->node).unnamed)
            *site = (struct call_site){site->node, WAIT_CHILD, true};
    }
    free(votes);
    return 0;
}

/* The kernel adds a thread's time on the run queue to its sum when the thread arrives. */
static void spread_queued(struct timeline *timeline, struct timeline_thread *thread,
                          struct queued_reading from, struct queued_reading to)
{
    size_t first = vec_count_up_to(&thread->waits, end, from.time);
    size_t last = vec_count_up_to(&thread->waits, end, to.time);
    struct wait *waits = thread->waits.items;
    double rest = (double)to.queued_ns - (double)from.queued_ns;
    double unseen = 0;
    for (size_t i = first; i < last; i++) {
        rest -= (double)(waits[i].end - waits[i].woken);
        unseen +=
            waits[i].waker_kind == WAKER_UNSEEN ? (double)(waits[i].woken - waits[i].start) : 0;
    }
    for (size_t i = first; i < last && rest > 0; i++) {
        if (waits[i].waker_kind != WAKER_UNSEEN || waits[i].woken == waits[i].start)
            continue;
        uint64_t blocked = waits[i].woken - waits[i].start;
        uint64_t queued =
            min_u64((uint64_t)((double)blocked * fmin(rest / unseen, 1)), blocked - 1);
        waits[i].woken -= queued;
        timeline->estimated_queued_ns += queued;
    }
}

static int compare_readings(const void *left, const void *right)
{
    const struct queued_reading *a = left;
    const struct queued_reading *b = right;
    return COMPARE(a->tid, b->tid) ?: COMPARE(a->time, b->time);
}

static void infer_queues(struct timeline_reader *r)
{
    vec_sort(&r->readings, compare_readings);
    const struct queued_reading *readings = r->readings.items;
    vec_each(thread, &r->timeline->threads) {
        /* A new thread's sum starts at 0. */
        struct queued_reading from = {.time = thread->creator == TIMELINE_NONE ? 0 : thread->start};
        for (size_t i = vec_count_up_to(&r->readings, tid, (uint32_t)thread->tid - 1);
             i < r->readings.len && readings[i].tid == (uint32_t)thread->tid; i++) {
            if (from.time && readings[i].time < from.time)
                continue;
            if (from.time)
                spread_queued(r->timeline, thread, from, readings[i]);
            from = readings[i];
            if (from.time >= thread->end)
                break;
        }
    }
}

/* The one thread that blocked just as this wait ended. Threads that only share a timer's tick run
 * too briefly. */
static const struct moment *find_handoff(const moment_vec *blocks, uint32_t waiter,
                                         const struct wait *wait)
{
    const struct moment *found = NULL;
    uint64_t reach =
        min_u64(HANDOFF_NS, (wait->woken - wait->start) / 2 + (wait->end - wait->woken));
    size_t next = vec_count_up_to(blocks, time, wait->woken + reach);
    for (size_t i = next; i-- > 0 && blocks->items[i].time + reach >= wait->woken;) {
        const struct moment *block = &blocks->items[i];
        if (next - i > MOST_BLOCKS_TRIED)
            return NULL;
        if (block->thread == waiter || block->time <= wait->start ||
            block->time - block->ran_ns >= wait->woken ||
            block->ran_ns < min_u64(HANDOFF_NS, (wait->woken - wait->start) / 16))
            continue;
        if (found && found->thread != block->thread)
            return NULL;
        found = block;
    }
    return found;
}

/* It is believed only if the same thread does so for most of the waiter's waits. */
static void infer_handoffs_to(const moment_vec *blocks, uint32_t waiter,
                              struct timeline_thread *thread)
{
    uint32_t leading = TIMELINE_NONE;
    size_t lead = 0;
    size_t unseen = 0;
    vec_each(wait, &thread->waits) {
        const struct moment *block =
            wait->waker_kind == WAKER_UNSEEN ? find_handoff(blocks, waiter, wait) : NULL;
        unseen += wait->waker_kind == WAKER_UNSEEN;
        if (!block)
            continue;
        leading = lead ? leading : block->thread;
        lead = block->thread == leading ? lead + 1 : lead - 1;
    }
    if (lead < LEAST_HANDOFFS || lead <= unseen / 2)
        return;
    vec_each(wait, &thread->waits) {
        const struct moment *block =
            wait->waker_kind == WAKER_UNSEEN ? find_handoff(blocks, waiter, wait) : NULL;
        if (block && block->thread == leading) {
            wait->woken = min_u64(wait->woken, block->time);
            wait->waker = leading;
            wait->waker_kind = WAKER_HANDOFF;
        }
    }
}

static int infer_handoffs(struct timeline *timeline)
{
    GUARD(moment_vec_fini) moment_vec blocks = {0};
    struct timeline_thread *threads = timeline->threads.items;
    for (uint32_t i = 0; i < timeline->threads.len; i++) {
        uint64_t since = threads[i].start;
        vec_each(wait, &threads[i].waits) {
            if (wait->woken > wait->start && threads[i].in_target)
                TRY(vec_push(&blocks,
                             (struct moment){wait->start, i,
                                             (uint32_t)min_u64(wait->start - since, HANDOFF_NS)}));
            since = wait->end;
        }
    }
    vec_sort(&blocks, compare_moments);
    for (uint32_t i = 0; i < timeline->threads.len; i++)
        infer_handoffs_to(&blocks, i, &threads[i]);
    return 0;
}

static void mark_unexplained(const struct timeline *timeline, struct timeline_thread *thread)
{
    uint64_t unknown = 0;
    uint64_t queued = 0;
    uint64_t asleep = 0;
    vec_each(wait, &thread->waits) {
        enum wait_kind kind = wait_kind_of(timeline, wait);
        uint64_t blocked = wait->woken - wait->start;
        if (wait->waker_kind == WAKER_UNSEEN && kind != WAIT_TIMER && kind != WAIT_DISK)
            unknown += blocked;
        asleep += kind == WAIT_TIMER ? blocked : 0;
        queued += wait->end - wait->woken;
    }
    /* Only some waits have stacks. If those are sleeps, the others probably are too. */
    thread->is_unexplained =
        asleep <= unknown / 100 && unknown > (thread->end - thread->start - queued) / 2;
}

static bool has_frames(const struct timeline *timeline, uint32_t stack)
{
    return stack != TIMELINE_NONE &&
           timeline->profile.stacks.nodes.items[timeline->sites.items[stack].node].parent !=
               NO_NODE;
}

/* An ordinary user gets no stack of a preemption. A sample in the run before or after stands in. */
static void place_preemptions(const struct timeline *timeline, struct timeline_thread *thread)
{
    const struct tick *ticks = thread->ticks.items;
    vec_each(wait, &thread->waits) {
        if (wait->waker_kind != WAKER_NONE || wait->woken > wait->start ||
            wait->start == thread->start || has_frames(timeline, wait->stack))
            continue;
        const struct wait *before = wait == thread->waits.items ? NULL : wait - 1;
        size_t next = vec_count_up_to(&thread->ticks, time, wait->start);
        if (next && (!before || ticks[next - 1].time > before->end))
            wait->stack = ticks[next - 1].stack;
        else if (next < thread->ticks.len &&
                 (wait == vec_last(&thread->waits) || ticks[next].time <= wait[1].start))
            wait->stack = ticks[next].stack;
    }
}

int timeline_infer(struct timeline_reader *r)
{
    struct timeline *timeline = r->timeline;
    mark_lost_wakers(timeline);
    TRY(infer_exits(timeline));
    infer_queues(r);
    vec_each(thread, &timeline->threads)
        place_preemptions(timeline, thread);
    if (timeline->has_wakeups)
        return infer_joins(timeline);
    if (timeline->has_exact_times)
        TRY(infer_handoffs(timeline));
    vec_each(thread, &timeline->threads)
        mark_unexplained(timeline, thread);
    return 0;
}
