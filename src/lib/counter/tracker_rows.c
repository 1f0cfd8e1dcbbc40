/* Turning a tracker's entries into each task's counts. */
#include <stdio.h>

#include "lib/counter/tracker_state.h"

struct known_task {
    struct task_id *id;
    bool exited;
};

/* The sum of one task's sample periods in one ring. */
struct task_share {
    uint32_t ring, task;
    uint64_t amount;
};

/* The entries are replayed in order of time, since a tid may be used again. */
struct attribution {
    struct counter_set *set;
    count_visitor *visit;
    void *context;
    struct map latest; /* tid to index in `tasks` */
    VEC(struct known_task) tasks;
    VEC(struct task_share) shares;
    struct map share_index; /* ring and task to index in `shares` */
    const struct task_id *remainder_task;
};

static struct task_id *find_task(const struct attribution *state, pid_t tid)
{
    uint32_t index = map_get(&state->latest, (uint64_t)tid);
    return index == MAP_NONE ? NULL : state->tasks.items[index].id;
}

static struct task_id *begin_task(struct attribution *state, pid_t pid, pid_t tid, const char *comm)
{
    struct task_id *task = counter_set_new_task(state->set, pid, tid);
    if (!task || vec_push(&state->tasks, (struct known_task){task, false}) < 0 ||
        map_put(&state->latest, (uint64_t)tid, (uint32_t)state->tasks.len - 1) < 0)
        return NULL;
    snprintf(task->comm, sizeof task->comm, "%s", comm);
    const struct task_id *leader = find_task(state, pid);
    task->leader = leader ? leader : task;
    return task;
}

static void attribute(const struct attribution *state, struct tracked_ring *tracked,
                      struct count count)
{
    tracked->attributed = reading_plus(tracked->attributed, count.reading);
    open_event_emit(state->set->plan, tracked->opened, count, state->visit, state->context);
}

static int add_share(struct attribution *state, struct task_share share)
{
    uint64_t key = (uint64_t)share.ring << 32 | share.task;
    uint32_t index = map_get(&state->share_index, key);
    if (index != MAP_NONE) {
        state->shares.items[index].amount += share.amount;
        return 0;
    }
    TRY(vec_push(&state->shares, share));
    return map_put(&state->share_index, key, (uint32_t)state->shares.len - 1);
}

static uint64_t amount_of(const struct attribution *state, size_t ring, uint32_t task)
{
    uint32_t index = map_get(&state->share_index, (uint64_t)ring << 32 | task);
    return index == MAP_NONE ? 0 : state->shares.items[index].amount;
}

static int apply_entry(struct attribution *state, const struct tracker_entry *entry)
{
    struct task_id *task = find_task(state, entry->tid);
    if (entry->type == ENTRY_FORK || !task) {
        const struct task_id *creator =
            find_task(state, entry->type == ENTRY_FORK ? entry->creator : entry->pid);
        task = begin_task(state, entry->pid, entry->tid, creator ? creator->comm : "?");
    }
    if (!task)
        return -ENOMEM;
    uint32_t index = map_get(&state->latest, (uint64_t)entry->tid);
    if (entry->type == ENTRY_NAME)
        memcpy(task->comm, entry->comm, sizeof task->comm);
    if (entry->type == ENTRY_SHARE)
        return add_share(state, (struct task_share){entry->ring, index, entry->reading.raw});
    state->tasks.items[index].exited |= entry->type == ENTRY_EXIT || entry->type == ENTRY_GONE;
    if (entry->type == ENTRY_EXIT) {
        attribute(state, &state->set->tracker->rings.items[entry->ring],
                  (struct count){.task = task, .reading = entry->reading});
    }
    return 0;
}

/* amount * upto / whole. Taking differences of these leaves no rounding error in the sum. */
static uint64_t portion(uint64_t amount, uint64_t upto, uint64_t whole)
{
    return (uint64_t)((unsigned __int128)amount * upto / whole);
}

/*
 * Divides an event's total among the tasks that ran on its CPU: by their samples, and the remainder
 * by their time.
 */
static void apportion(struct attribution *state, size_t ring, struct reading total)
{
    struct tracker *tracker = state->set->tracker;
    struct tracked_ring *tracked = &tracker->rings.items[ring];
    const struct plan *plan = state->set->plan;
    struct series *series = plan_series_of(plan, tracked->opened->member);
    bool exact = tracker_samples_exactly(series, tracked->opened->member);
    size_t sideband = tracker->rings.len - 1;
    while (sideband && tracker->rings.items[sideband].opened->cpu != tracked->opened->cpu)
        sideband--;

    uint64_t all_time = 0;
    uint64_t sampled = 0;
    size_t tasks_on_cpu = 0;
    for (uint32_t task = 0; task < state->tasks.len; task++) {
        all_time += amount_of(state, sideband, task);
        tasks_on_cpu += amount_of(state, sideband, task) > 0;
        sampled += amount_of(state, ring, task);
    }
    bool guessed = !exact && !series->hidden && (tasks_on_cpu > 1 || tracker->lost);
    uint64_t explained = min_u64(sampled, total.raw);
    uint64_t time_so_far = 0;
    uint64_t sampled_so_far = 0;
    for (uint32_t task = 0; task < state->tasks.len; task++) {
        uint64_t time = amount_of(state, sideband, task);
        uint64_t own = amount_of(state, ring, task);
        if (!time && !own)
            continue;
        struct reading upto = {sampled ? portion(explained, sampled_so_far += own, sampled) : 0, 0,
                               0};
        if (all_time) {
            time_so_far += time;
            upto.raw += exact ? 0 : portion(total.raw - explained, time_so_far, all_time);
            upto.enabled = portion(total.enabled, time_so_far, all_time);
            upto.running = portion(total.running, time_so_far, all_time);
        }
        attribute(state, tracked,
                  (struct count){.task = state->tasks.items[task].id,
                                 .reading = reading_minus(upto, tracked->attributed),
                                 .apportioned = guessed});
    }
    if (guessed)
        series->caveats |= CAVEAT_APPORTIONED;
}

/* The task for unattributed counts: the only one still running, or else a placeholder. */
static const struct task_id *choose_remainder_task(struct attribution *state)
{
    struct counter_set *set = state->set;
    bool lost = set->tracker->lost;
    if (lost)
        notes_add(set->notes,
                  "a ring overflowed, so part of some tasks' counts is in the row (other tasks); "
                  "the total is exact; 'ulimit -l' limits the rings");
    if (lost || set->plan->lacks_exit_records)
        return begin_task(state, 0, 0, "(other tasks)");

    const struct task_id *survivor = NULL;
    size_t survivors = 0;
    vec_each(task, &state->tasks) {
        survivor = task->exited ? survivor : task->id;
        survivors += !task->exited;
    }
    if (survivors == 1)
        return survivor;
    notes_add(set->notes, "tasks that were still running at the end share the row (still running)");
    return begin_task(state, 0, 0, "(still running)");
}

static int finish_ring(struct attribution *state, size_t ring)
{
    struct tracked_ring *tracked = &state->set->tracker->rings.items[ring];
    if (tracked->opened->member->series == state->set->plan->sideband)
        return 0;
    struct open_event alone = *tracked->opened;
    struct reading total = {0};
    alone.group_size = 1;
    struct count rest = {.failed = !open_group_read(&alone, &total)};
    if (state->set->plan->lacks_exit_records && !rest.failed)
        apportion(state, ring, total);
    rest.reading = reading_minus(total, tracked->attributed);
    if (!rest.failed && !rest.reading.raw && (int64_t)rest.reading.running <= 0)
        return 0;
    if (!state->remainder_task)
        state->remainder_task = choose_remainder_task(state);
    rest.task = state->remainder_task;
    if (!rest.task)
        return -ENOMEM;
    attribute(state, tracked, rest);
    return 0;
}

static int compare_entries(const void *a, const void *b)
{
    const struct tracker_entry *x = a;
    const struct tracker_entry *y = b;
    return x->time != y->time ? COMPARE(x->time, y->time) : COMPARE(x->type, y->type);
}

int tracker_visit(struct counter_set *set, const char *name, count_visitor *visit, void *context)
{
    struct tracker *tracker = set->tracker;
    struct attribution state = {.set = set, .visit = visit, .context = context};
    tracker_drain(tracker);
    vec_sort(&tracker->entries, compare_entries);
    int rc = begin_task(&state, set->command, set->command, name) ? 0 : -ENOMEM;
    vec_each(entry, &tracker->entries)
        rc = rc < 0 ? rc : apply_entry(&state, entry);
    for (size_t ring = 0; ring < tracker->rings.len && rc == 0; ring++)
        rc = finish_ring(&state, ring);
    notes_add_plan(set->notes, set->plan);
    if (!tracker->task_counts.complete && tracker->lost)
        notes_add(set->notes, "a ring overflowed, so some tasks may have the wrong name, or '?'");
    if (tracker->throttled)
        notes_add(set->notes,
                  "the kernel paused a hardware event for sampling too often, so its total is too "
                  "low; raise kernel.perf_event_max_sample_rate, or drop the breakdown by task");
    map_fini(&state.latest);
    map_fini(&state.share_index);
    vec_fini(&state.tasks);
    vec_fini(&state.shares);
    return rc < 0 ? rc : -set->shortage;
}
