/* Sums the waits by call site, and what their wakers were doing meanwhile. */
#include "model/timeline/releases.h"
#include "model/timeline/summary.h"

enum {
    /* A waker that did more during one wait is looked at in as many evenly spaced instants. */
    MOST_STRETCHES = 64,
    SHORTEST_STRETCH_NS = 1000,
    MOST_PASSES = 32,     /* of the blame from one thread to another */
    LONG_QUEUE = 8,       /* after as many passes, a lock's holder is looked up */
    SITE_INSTANTS = 4096, /* a holder is looked up once for each such part of a site's time */
    IDLE_SHARE = 200, /* an idle thread runs for under one part in this many of the elapsed time */
};

struct site_state {
    VEC(uint64_t) lengths;
    uint32_t last_thread; /* plus one */
};

struct wait_tally {
    struct time_summary *summary;
    struct map by_key;
    size_t budget;                 /* of stretches, for the current wait */
    VEC(struct site_state) states; /* one for each of the summary's waits */
    VEC(uint64_t) blamed;          /* on each thread */
    release_vec releases;          /* empty until a long queue needs them */
};

static void wait_tally_fini(struct wait_tally *tally)
{
    vec_each(state, &tally->states)
        vec_fini(&state->lengths);
    vec_fini(&tally->states);
    vec_fini(&tally->blamed);
    vec_fini(&tally->releases);
    map_fini(&tally->by_key);
}

struct blaming {
    struct wait_tally *tally;
    struct wait_site *site;
    const struct wait *wait;
    bool is_inferred;
    uint64_t scale; /* the time that a nanosecond of a stretch stands for */
    unsigned passes;
    bool has_holder; /* the blame has reached the lock's holder, and stays there */
};

static int blame_thread(struct blaming blaming, uint32_t index, uint64_t start, uint64_t end);

/* A waker that was itself queued for the same lock, or waiting for a child, only passed it on. */
static bool passes_blame(const struct blaming *blaming, const struct stretch *stretch)
{
    const struct timeline *timeline = blaming->tally->summary->timeline;
    if (stretch->state != STATE_BLOCKED || blaming->passes >= MOST_PASSES || blaming->has_holder ||
        !wait_has_waker(stretch->wait))
        return false;
    enum wait_kind kind = wait_kind_of(timeline, stretch->wait);
    return kind == WAIT_CHILD ||
           (kind == WAIT_LOCK && blaming->site->kind == WAIT_LOCK &&
            lock_of(timeline, stretch->wait) == lock_of(timeline, blaming->wait));
}

/* Not the middle of the step, which could fall in with a thread's own period. */
static uint64_t instant_in(uint64_t start, uint64_t step)
{
    return start + (hash_word(start) >> 16) % step;
}

static uint64_t instants_for(const struct blaming *blaming, const struct stretch *stretch)
{
    uint64_t ns = stretch->end - stretch->start;
    uint64_t parts = ns * blaming->scale / (blaming->site->total_ns / SITE_INSTANTS + 1);
    return min_u64(min_u64(parts + 1, ns), MOST_STRETCHES / 4);
}

/* Once one queue was long, a wait that adds little to its site is not worth following. */
static bool skips_queue(const struct blaming *blaming, const struct stretch *stretch)
{
    return wait_kind_of(blaming->tally->summary->timeline, stretch->wait) == WAIT_LOCK &&
           (blaming->passes > LONG_QUEUE ||
            (blaming->tally->releases.len && instants_for(blaming, stretch) == 1));
}

/* Following a queue of any length would take time in the square of that length. */
static int blame_holders(struct blaming blaming, // NOLINT(misc-no-recursion)
                         const struct stretch *queued)
{
    const struct timeline *timeline = blaming.tally->summary->timeline;
    release_vec *releases = &blaming.tally->releases;
    if (!releases->len)
        TRY(releases_find(releases, timeline));
    uint64_t lock = lock_of(timeline, queued->wait);
    uint64_t scale = blaming.scale;
    uint64_t start = queued->start;
    blaming.has_holder = true;
    for (uint64_t left = instants_for(&blaming, queued); left; left--) {
        uint64_t step = (queued->end - start) / left;
        uint64_t instant = instant_in(start, step);
        const struct wait *next = releases_next(releases, lock, instant) ?: queued->wait;
        blaming.scale = scale * step;
        TRY(blame_thread(blaming, next->waker, instant, instant + 1));
        start += step;
    }
    return 0;
}

static int blame_stretch(void *context, const struct stretch *stretch) // NOLINT(misc-no-recursion)
{
    struct blaming *blaming = context;
    const struct timeline *timeline = blaming->tally->summary->timeline;
    blaming->tally->budget -= blaming->tally->budget > 0;
    if (stretch->wait && passes_blame(blaming, stretch)) {
        struct blaming further = *blaming;
        further.passes++;
        further.is_inferred |= stretch->wait->waker_kind != WAKER_THREAD;
        if (skips_queue(&further, stretch))
            return blame_holders(further, stretch);
        return blame_thread(further, stretch->wait->waker, stretch->start, stretch->end);
    }
    uint64_t ns = (stretch->end - stretch->start) * blaming->scale;
    blaming->tally->blamed.items[stretch->thread] += ns;
    return time_sums_add(
        &blaming->site->blame,
        (struct time_sum){timeline->sites.items[stretch_stack(timeline, stretch)].node,
                          stretch->state, CAUSE_THREAD, blaming->is_inferred, ns});
}

static bool did_much(const struct timeline_thread *thread, uint64_t start, uint64_t end,
                     size_t most)
{
    return vec_count_up_to(&thread->waits, start, end) -
               vec_count_up_to(&thread->waits, start, start) +
               vec_count_up_to(&thread->ticks, time, end) -
               vec_count_up_to(&thread->ticks, time, start) >
           most;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int blame_thread(struct blaming blaming, uint32_t index, uint64_t start, uint64_t end)
{
    const struct timeline *timeline = blaming.tally->summary->timeline;
    const struct timeline_thread *thread = &timeline->threads.items[index];
    /* Before a thread was there, its creator had yet to start it. */
    uint64_t born = min_u64(max_u64(start, thread->start), end);
    uint64_t gone = max_u64(min_u64(end, thread->end), born);
    uint64_t unknown = end - gone;
    if (born > start && thread->creator != TIMELINE_NONE && blaming.passes++ < MOST_PASSES)
        TRY(blame_thread(blaming, thread->creator, start, born));
    else
        unknown += born - start;
    if (unknown)
        TRY(blame_stretch(
            &blaming, &(struct stretch){0, unknown, index, TIMELINE_NONE, NULL, STATE_UNKNOWN}));
    size_t most = blaming.passes ? MOST_STRETCHES / 4 : MOST_STRETCHES;
    most = max_u64(min_u64(most, blaming.tally->budget), 1);
    if (gone - born <= most * SHORTEST_STRETCH_NS || !did_much(thread, born, gone, most))
        return timeline_walk(timeline, index, born, gone, blame_stretch, &blaming);
    uint64_t scale = blaming.scale;
    for (size_t left = most; left; left--) {
        uint64_t step = (gone - born) / left;
        uint64_t instant = instant_in(born, step);
        blaming.scale = scale * step;
        TRY(timeline_walk(timeline, index, instant, instant + 1, blame_stretch, &blaming));
        born += step;
    }
    return 0;
}

static enum cause cause_of(const struct timeline *timeline, const struct wait *wait,
                           enum wait_kind kind)
{
    if (wait->waker_kind == WAKER_NONE)
        return CAUSE_NONE;
    if (wait->waker_kind == WAKER_LOST)
        return CAUSE_UNKNOWN;
    if (kind == WAIT_DISK)
        return CAUSE_DISK;
    if (wait->waker_kind == WAKER_OUTSIDER)
        return CAUSE_OUTSIDER;
    if (kind == WAIT_TIMER)
        return CAUSE_TIMER;
    if (wait->waker_kind == WAKER_INTERRUPT)
        return CAUSE_INTERRUPT;
    return timeline->has_wakeups ? CAUSE_NOT_TARGET : CAUSE_UNKNOWN;
}

static int blame(struct wait_tally *tally, struct wait_site *site, const struct wait *wait)
{
    const struct timeline *timeline = tally->summary->timeline;
    tally->budget = (size_t)MOST_STRETCHES * MOST_PASSES;
    if (wait_has_waker(wait))
        return blame_thread(
            (struct blaming){tally, site, wait, wait->waker_kind != WAKER_THREAD, 1}, wait->waker,
            wait->start, wait->woken);
    struct time_sum sum = {NO_NODE, STATE_UNKNOWN, cause_of(timeline, wait, site->kind),
                           .ns = wait->woken - wait->start};
    if (sum.cause == CAUSE_OUTSIDER)
        sum.node = timeline_node(timeline, timeline->threads.items[wait->waker].root);
    return time_sums_add(&site->blame, sum);
}

static int find_site(struct wait_tally *tally, const struct timeline_thread *thread,
                     const struct wait *wait, uint32_t *index)
{
    struct time_summary *summary = tally->summary;
    const struct timeline *timeline = summary->timeline;
    struct call_site call =
        timeline->sites.items[wait->stack == TIMELINE_NONE ? thread->root : wait->stack];
    bool has_object =
        wait->object != TIMELINE_NONE && (call.kind == WAIT_LOCK || call.kind == WAIT_CONDITION);
    const char *object = has_object ? timeline->objects.items[wait->object] : NULL;
    uint64_t key = ((uint64_t)call.node << 8 | call.kind) ^ (object ? hash_text(object) : 0);
    bool has_stack = timeline->profile.stacks.nodes.items[call.node].parent != NO_NODE;
    const char *entry =
        has_stack ? "" : summary->threads.items[thread - timeline->threads.items].entry;
    key ^= *entry ? hash_word(hash_text(entry)) : 0;
    *index = map_get(&tally->by_key, key);
    if (*index != MAP_NONE)
        return 0;
    *index = (uint32_t)summary->waits.len;
    TRY(vec_push(&tally->states, (struct site_state){0}));
    TRY(vec_push(&summary->waits,
                 (struct wait_site){call.node, call.kind, object, entry, .is_idle = true}));
    return map_put(&tally->by_key, key, *index);
}

static int add_waits(struct wait_tally *tally, uint32_t index)
{
    const struct timeline_thread *thread = &tally->summary->timeline->threads.items[index];
    vec_each(wait, &thread->waits) {
        uint32_t at;
        if (wait_is_unblocked(wait))
            continue;
        TRY(find_site(tally, thread, wait, &at));
        struct wait_site *site = &tally->summary->waits.items[at];
        struct site_state *state = &tally->states.items[at];
        if (state->last_thread != index + 1) {
            state->last_thread = index + 1;
            site->threads++;
            site->thread_ns += thread->end - thread->start;
        }
        site->total_ns += wait->woken - wait->start;
        TRY(vec_push(&state->lengths, wait->woken - wait->start));
        if (wait->woken > wait->start)
            TRY(blame(tally, site, wait));
        /* A thread that waits for a disk, a child or a lock has work to do. */
        if (site->kind == WAIT_DISK || (site->kind == WAIT_CHILD && wait_has_waker(wait)) ||
            (site->kind == WAIT_LOCK && wait->waker_kind == WAKER_THREAD &&
             wait->end < thread->end - min_u64(thread->end, NS_PER_MS)))
            tally->blamed.items[index] += wait->woken - wait->start;
    }
    return 0;
}

static int mark_idle(struct wait_tally *tally, uint32_t index)
{
    const struct timeline *timeline = tally->summary->timeline;
    const struct timeline_thread *thread = &timeline->threads.items[index];
    struct thread_sum *sum = &tally->summary->threads.items[index];
    uint64_t life = thread->end - thread->start;
    uint64_t on_path = timeline->command == TIMELINE_NONE ? 0 : sum->path_ns;
    sum->is_idle =
        sum->ns[STATE_RUNNING] < life / IDLE_SHARE && sum->ns[STATE_BLOCKED] > life / 2 &&
        on_path + tally->blamed.items[index] < life / 20 && index != timeline->last_thread;
    for (size_t i = 0; !sum->is_idle && i < thread->waits.len; i++) {
        const struct wait *wait = &thread->waits.items[i];
        uint32_t at;
        if (wait->woken > wait->start) {
            TRY(find_site(tally, thread, wait, &at));
            tally->summary->waits.items[at].is_idle = false;
        }
    }
    return 0;
}

static int compare_lengths(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int compare_sites(const void *left, const void *right)
{
    const struct wait_site *a = left;
    const struct wait_site *b = right;
    return COMPARE(a->is_idle, b->is_idle) ?: COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->node, b->node);
}

int summarise_waits(struct time_summary *summary)
{
    const struct timeline *timeline = summary->timeline;
    GUARD(wait_tally_fini) struct wait_tally tally = {summary};
    if (!vec_reach(&tally.blamed, timeline->threads.len))
        return -ENOMEM;
    for (uint32_t i = 0; i < timeline->threads.len; i++)
        if (timeline->threads.items[i].in_target)
            TRY(add_waits(&tally, i));
    for (uint32_t i = 0; i < timeline->threads.len; i++)
        if (timeline->threads.items[i].in_target)
            TRY(mark_idle(&tally, i));
    for (size_t i = 0; i < summary->waits.len; i++) {
        struct wait_site *site = &summary->waits.items[i];
        vec_sort(&tally.states.items[i].lengths, compare_lengths);
        const uint64_t *lengths = tally.states.items[i].lengths.items;
        site->count = tally.states.items[i].lengths.len;
        /* By nearest rank. */
        site->p50_ns = lengths[(site->count - 1) / 2];
        site->p99_ns = lengths[(site->count * 99 - 1) / 100];
        site->max_ns = lengths[site->count - 1];
        time_sums_sort(&site->blame);
    }
    vec_sort(&summary->waits, compare_sites);
    return 0;
}
