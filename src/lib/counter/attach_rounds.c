/*
 * A thread that starts while we attach has inherited all, some or none of its creator's events.
 * Opening on it may count it twice, and not opening may miss it. So each round does this:
 *
 * 1. List the threads, and open the events on each that is not known to have them.
 * 2. Wait until those threads have settled: each has slept, ended or run for a while. A clone()
 * that was under way gave its child nothing, and only then is that child sure to be in /proc.
 * 3. Ask the markers whether a thread had inherited events already, and if so close its own.
 * Closing an event destroys its inherited copies too, which is the cure for a partial inheritance.
 *
 * The attach is exact once every thread of a complete listing has turned out to be covered. Most
 * targets start no thread meanwhile, so markers are used only after one has: the threads that have
 * run are then opened anew, between markers.
 *
 * The events are left enabled, and the start is a first reading. A thread's time then shows whether
 * it has run, and no fork can race with a later call to enable them.
 */
#include "lib/counter/attach_rounds.h"

#include "lib/counter/attach_list.h"
#include "lib/counter/attach_markers.h"
#include "lib/counter/open.h"
#include "sys/clock.h"

/* Attaching gives up only after both this time and FEWEST_ROUNDS. */
#define ATTACH_TIMEOUT_NS (250 * NS_PER_MS)
#define SETTLE_TIMEOUT_NS (40 * NS_PER_MS)

enum {
    FEWEST_ROUNDS = 4,
    SETTLE_PAUSE_NS = 100000,
    /* Several times the CPU time that clone() takes after it has copied the events. */
    CLONE_NS = 400000,
    SETTLE_STRETCHES = 4, /* in which a thread must be seen to run for that long */
    FORK_NS_PER_PAGE = 50,
};

#define NO_TIME UINT64_MAX

/* What is known of the task with the same index in the set. */
struct attached_thread {
    bool opened;    /* it has events of its own, or has refused them by ending */
    bool on_trial;  /* it may have inherited events as well */
    bool unsettled; /* it may be in a clone() that began before its events were open */
    bool ended;
    bool may_have_forked; /* before its events were enabled, which their time does not show */
    uint64_t mark_time;   /* its events' time when its latest stretch of running began */
    unsigned stretches;
    unsigned partial_in; /* the first round in which a thread had only some of its events */
    struct marker_pair markers;
};

struct attach_state {
    struct counter_set *set;
    struct thread_listing listing;
    VEC(struct attached_thread) threads;
    struct map by_tid;  /* to the index in `threads` */
    struct map leaders; /* pid to index in `ids` */
    VEC(struct task_id *) ids;
    VEC(uint32_t) marked; /* the threads that have markers, or had them */
    struct markers markers;
    unsigned round;
    bool busy; /* a thread has started since the first listing */
    struct tally_error *err;
};

static struct task *task_of(const struct attach_state *a, const struct attached_thread *thread)
{
    return &a->set->tasks.items[thread - a->threads.items];
}

static bool needs_rounds(const struct target *target)
{
    return target->inherit && target->kind != TARGET_THREADS;
}

static struct task_id *new_id(struct attach_state *a, pid_t pid, pid_t tid)
{
    struct task_id *id = counter_set_new_task(a->set, pid, tid);
    const struct target *target = &a->set->plan->target;
    /* In the first listing, check_settled() follows at once and reads the name with the state. */
    if (id && target->by_task && !a->round && needs_rounds(target))
        strcpy(id->comm, "?");
    else if (id && target->by_task)
        error_keep_shortage(&a->set->shortage, proc_comm(tid, id->comm));
    return id;
}

static struct task_id *leader_of(struct attach_state *a, pid_t pid)
{
    uint32_t index = map_get(&a->leaders, (uint64_t)pid);
    if (index != MAP_NONE)
        return a->ids.items[index];
    struct task_id *id = new_id(a, pid, pid);
    if (!id || map_put(&a->leaders, (uint64_t)pid, (uint32_t)a->ids.len) < 0 ||
        vec_push(&a->ids, id) < 0)
        return NULL;
    return id;
}

/* NULL without memory. */
static struct attached_thread *thread_for(struct attach_state *a, struct listed_thread listed)
{
    uint32_t index = map_get(&a->by_tid, (uint64_t)listed.tid);
    if (index != MAP_NONE)
        return &a->threads.items[index];
    struct task_id *leader = leader_of(a, listed.pid);
    struct task task = {listed.tid == listed.pid ? leader : new_id(a, listed.pid, listed.tid)};
    if (!leader || !task.id ||
        map_put(&a->by_tid, (uint64_t)listed.tid, (uint32_t)a->threads.len) < 0 ||
        vec_push(&a->set->tasks, task) < 0 ||
        vec_push(&a->threads, (struct attached_thread){0}) < 0)
        return NULL;
    task.id->leader = leader;
    return vec_last(&a->threads);
}

/* For how long the thread and its heirs have run since its events were enabled, or NO_TIME. */
static uint64_t time_run(const struct task *task)
{
    struct reading readings[LIMIT_GROUP_EVENTS + 1];
    return open_group_read(task->events.items, readings) ? readings[0].enabled : NO_TIME;
}

static void close_events(struct attach_state *a, struct attached_thread *thread)
{
    open_events_close(&task_of(a, thread)->events, 0);
    markers_close(&a->markers, &thread->markers);
    *thread = (struct attached_thread){0};
}

/* A thread that has vanished is normal: it keeps an entry with no events. */
static int open_events(struct attach_state *a, struct attached_thread *thread)
{
    struct task *task = task_of(a, thread);
    int rc = open_task(a->set, task, a->err);
    *thread = (struct attached_thread){.opened = true,
                                       .unsettled = task->events.len > 0,
                                       .may_have_forked = true,
                                       .mark_time = NO_TIME,
                                       .markers = thread->markers};
    return rc == -ESRCH ? 0 : rc;
}

/* Without markers, an event that is enabled from its start tells whether the thread ran meanwhile.
 */
static int open_unmarked(struct attach_state *a, struct attached_thread *thread)
{
    union perf_attr attr = perf_dummy();
    attr.f.read_format = PERF_READ_TIMES;
    struct perf_site site = {.tid = task_of(a, thread)->id->tid, .cpu = -1};
    GUARD(fd_close) int timer = perf_open(&attr, site, -1);
    TRY(open_events(a, thread));
    struct reading reading;
    thread->may_have_forked =
        timer < 0 || read(timer, &reading, sizeof reading) != sizeof reading || reading.enabled;
    return 0;
}

static int open_marked(struct attach_state *a, struct attached_thread *thread)
{
    const struct task *task = task_of(a, thread);
    if (markers_open_first(&a->markers, &thread->markers, task->id->tid) < 0)
        return error_oom(a->err);
    if (!thread->markers.serial)
        return open_unmarked(a, thread);
    TRY(open_events(a, thread));
    if (!task->events.len)
        markers_close(&a->markers, &thread->markers);
    else if (vec_push(&a->marked, (uint32_t)(thread - a->threads.items)) < 0 ||
             markers_open_second(&a->markers, &thread->markers, task->id->tid) < 0 ||
             markers_drain(&a->markers) < 0)
        return error_oom(a->err);
    return 0;
}

/* A thread from which `tid` is known to have inherited that much, or NULL. */
static struct attached_thread *find_ancestor(const struct attach_state *a, pid_t tid,
                                             enum inheritance inheritance)
{
    vec_each(index, &a->marked) {
        struct attached_thread *thread = &a->threads.items[*index];
        if (thread->markers.serial && task_of(a, thread)->id->tid != tid &&
            markers_seen_on(&a->markers, &thread->markers, tid) == inheritance)
            return thread;
    }
    return NULL;
}

static bool is_covered(const struct attach_state *a, pid_t tid)
{
    uint32_t index = map_get(&a->by_tid, (uint64_t)tid);
    return (index != MAP_NONE && a->threads.items[index].opened) ||
           find_ancestor(a, tid, INHERITS_ALL);
}

static int start_markers(struct attach_state *a)
{
    struct plan *plan = a->set->plan;
    a->busy = true;
    TRY(plan_online(plan, a->err));
    int rc = markers_init(&a->markers, &plan->online, plan_descriptors(plan, 1));
    return rc < 0 ? error_oom(a->err) : 0;
}

/* Opens the events on each listed thread that may lack them, and puts it on trial. */
static int open_uncovered(struct attach_state *a)
{
    if (markers_drain(&a->markers) < 0)
        return error_oom(a->err);
    /* The newest come first, since they are the likeliest to start another and end. */
    for (size_t i = a->listing.threads.len; i-- > 0;) {
        struct listed_thread listed = a->listing.threads.items[i];
        if (is_covered(a, listed.tid))
            continue;
        if (!a->busy)
            TRY(start_markers(a));
        struct attached_thread *thread = thread_for(a, listed);
        TRY(thread ? open_marked(a, thread) : error_oom(a->err));
        thread->on_trial = true;
    }
    return 0;
}

/* Destroys the copies that no marker would reveal. */
static int reopen_unmarked(struct attach_state *a)
{
    vec_each(thread, &a->threads) {
        struct task *task = task_of(a, thread);
        if (thread->markers.serial || !task->events.len)
            continue;
        bool has_run = time_run(task) != 0;
        if (!has_run && !thread->may_have_forked)
            continue;
        /* Open before closing: closing a tracepoint's last event takes tens of milliseconds. */
        open_event_vec old = task->events;
        task->events = (open_event_vec){0};
        bool on_trial = thread->on_trial;
        int rc = has_run ? open_marked(a, thread) : open_unmarked(a, thread);
        thread->on_trial = on_trial;
        open_events_close(&old, 0);
        vec_fini(&old);
        TRY(rc);
    }
    return 0;
}

/* On the `last_look`, an uninterruptible sleep has lasted too long to be part of clone(). */
static int check_settled(struct attach_state *a, struct attached_thread *thread, bool last_look)
{
    const struct task *task = task_of(a, thread);
    struct proc_stat stat = {0};
    int rc = proc_thread_stat(task->id->pid, task->id->tid, &stat);
    TRY(error_if_shortage(a->err, rc));
    if (rc == 0 && a->set->plan->target.by_task)
        memcpy(task->id->comm, stat.comm, sizeof stat.comm);
    thread->ended = rc == -ESRCH || char_in(stat.state, "ZX");
    if (!char_in(stat.state, last_look ? "R" : "RD") || task->id->tid == proc_own_tid()) {
        thread->unsettled = false;
        return 0;
    }
    uint64_t time = time_run(task);
    uint64_t pages = a->set->plan->target.tree ? stat.resident_pages : 0;
    /* The time also runs while a hypervisor has paused the CPU, so one long stretch proves nothing.
     */
    if (time != NO_TIME && thread->mark_time == NO_TIME) {
        thread->mark_time = time;
    } else if (time != NO_TIME && time - thread->mark_time >=
                                      (CLONE_NS + pages * FORK_NS_PER_PAGE) / SETTLE_STRETCHES) {
        thread->mark_time = time;
        thread->stretches++;
    }
    /* A group cannot be read while a clone() has a part of it, so no time proves nothing either. */
    thread->unsettled = thread->stretches < SETTLE_STRETCHES;
    return 0;
}

/* Returns 1 once every thread has settled, or 0 if some have not had the CPU in time. */
static int await_settled(struct attach_state *a)
{
    uint64_t deadline = clock_now() + SETTLE_TIMEOUT_NS;
    for (;;) {
        bool last_look = clock_now() > deadline;
        bool settled = true;
        vec_each(thread, &a->threads) {
            if (thread->unsettled)
                TRY(check_settled(a, thread, last_look));
            settled &= !thread->unsettled;
        }
        if (markers_drain(&a->markers) < 0)
            return error_oom(a->err);
        if (settled || last_look)
            return settled;
        nanosleep(&(struct timespec){0, SETTLE_PAUSE_NS}, NULL);
    }
}

/* Ends the trial of a thread that has run. Returns whether it had inherited all the events. */
static bool judge(struct attach_state *a, struct attached_thread *thread)
{
    pid_t tid = task_of(a, thread)->id->tid;
    if (find_ancestor(a, tid, INHERITS_ALL)) {
        close_events(a, thread);
        return true;
    }
    thread->on_trial = thread->unsettled;
    struct attached_thread *ancestor =
        thread->unsettled ? NULL : find_ancestor(a, tid, INHERITS_PART);
    if (!ancestor)
        return false;
    close_events(a, thread);
    /* A running ancestor keeps its events for a round, in which such threads usually end. */
    if (ancestor->ended || (ancestor->partial_in && ancestor->partial_in < a->round))
        close_events(a, ancestor);
    else
        ancestor->partial_in = a->round;
    return false;
}

/* Returns whether all the threads on trial had been covered already. */
static bool judge_all(struct attach_state *a)
{
    bool covered = true;
    /* Descendants first: their proof goes when an ancestor's events are closed. */
    for (size_t i = a->threads.len; i-- > 0;)
        if (a->threads.items[i].on_trial)
            covered &= judge(a, &a->threads.items[i]);
    if (covered || !a->markers.overflowed)
        return covered;
    vec_each(thread, &a->threads)
        if (thread->markers.serial)
            close_events(a, thread);
    a->markers.overflowed = false;
    return false;
}

/* Returns 1 if every thread is covered exactly once. */
static int run_round(struct attach_state *a)
{
    int settled = await_settled(a);
    TRY(settled);
    TRY(thread_listing_update(&a->listing, &a->set->plan->target, a->err));
    TRY(open_uncovered(a));
    bool on_trial = false;
    vec_each(thread, &a->threads)
        on_trial |= thread->on_trial;
    if (on_trial)
        TRY(await_settled(a));
    if (!judge_all(a))
        return reopen_unmarked(a);
    /* Threads that wait long for a CPU are no cause for doubt if none has been seen to start. */
    return a->listing.complete && (settled || (!a->busy && a->round > 1));
}

static int attach_all(struct attach_state *a)
{
    const struct target *target = &a->set->plan->target;
    uint64_t start = clock_now();
    TRY(thread_listing_update(&a->listing, target, a->err));
    vec_each(listed, &a->listing.threads) {
        struct attached_thread *thread = thread_for(a, *listed);
        if (!thread)
            return error_oom(a->err);
        if (thread->opened)
            continue;
        TRY(open_events(a, thread));
        if (needs_rounds(target) && (thread->unsettled || target->by_task))
            TRY(check_settled(a, thread, false));
    }
    if (!needs_rounds(target))
        return 1;
    while (a->round < FEWEST_ROUNDS || clock_now() - start < ATTACH_TIMEOUT_NS) {
        a->round++;
        int exact = run_round(a);
        if (exact)
            return exact;
    }
    vec_each(thread, &a->threads)
        if (thread->on_trial)
            close_events(a, thread);
    return 0;
}

int attach_in_rounds(struct counter_set *set, pid_vec *ids, struct tally_error *err)
{
    struct attach_state a = {.set = set, .err = err};
    int rc = attach_all(&a);
    *ids = a.listing.ids;
    a.listing.ids = (pid_vec){0};
    vec_each(thread, &a.threads)
        markers_close(&a.markers, &thread->markers);
    markers_fini(&a.markers);
    thread_listing_fini(&a.listing);
    vec_fini(&a.threads);
    map_fini(&a.by_tid);
    map_fini(&a.leaders);
    vec_fini(&a.ids);
    vec_fini(&a.marked);
    return rc;
}
