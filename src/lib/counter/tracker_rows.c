/* Turning a tracker's entries into each task's counts. */
#include <stdio.h>

#include "lib/counter/tracker_state.h"

struct known_task {
    struct task_id *id;
    bool exited;
};

/* What one task's samples in one ring stood for. */
struct share {
    uint32_t ring, task;
    uint64_t amount;
};

/* The entries are replayed in order of time, since a tid may be used again. */
struct replay {
    struct counter_set *set;
    count_visitor *visit;
    void *context;
    struct map latest; /* tid to index in `tasks` */
    VEC(struct known_task) tasks;
    VEC(struct share) shares;
    struct map share_index; /* ring and task to index in `shares` */
    const struct task_id *owner_of_rest;
};

static struct task_id *find_task(const struct replay *replay, pid_t tid)
{
    uint32_t index = map_get(&replay->latest, (uint64_t)tid);
    return index == MAP_NONE ? NULL : replay->tasks.items[index].id;
}

static struct task_id *begin_task(struct replay *replay, pid_t pid, pid_t tid, const char *comm)
{
    struct task_id *task = counter_set_new_task(replay->set, pid, tid);
    if (!task || vec_push(&replay->tasks, (struct known_task){task, false}) < 0 ||
        map_put(&replay->latest, (uint64_t)tid, (uint32_t)replay->tasks.len - 1) < 0)
        return NULL;
    snprintf(task->comm, sizeof task->comm, "%s", comm);
    const struct task_id *leader = find_task(replay, pid);
    task->leader = leader ? leader : task;
    return task;
}

static void give(const struct replay *replay, struct tracked_ring *tracked, struct count count)
{
    tracked->given = reading_plus(tracked->given, count.reading);
    cell_emit(replay->set->plan, tracked->cell, count, replay->visit, replay->context);
}

static int add_share(struct replay *replay, struct share share)
{
    uint64_t key = (uint64_t)share.ring << 32 | share.task;
    uint32_t index = map_get(&replay->share_index, key);
    if (index != MAP_NONE) {
        replay->shares.items[index].amount += share.amount;
        return 0;
    }
    TRY(vec_push(&replay->shares, share));
    return map_put(&replay->share_index, key, (uint32_t)replay->shares.len - 1);
}

static uint64_t amount_of(const struct replay *replay, size_t ring, uint32_t task)
{
    uint32_t index = map_get(&replay->share_index, (uint64_t)ring << 32 | task);
    return index == MAP_NONE ? 0 : replay->shares.items[index].amount;
}

static int replay_entry(struct replay *replay, const struct entry *entry)
{
    struct task_id *task = find_task(replay, entry->tid);
    if (entry->type == ENTRY_FORK || !task) {
        const struct task_id *creator =
            find_task(replay, entry->type == ENTRY_FORK ? entry->creator : entry->pid);
        task = begin_task(replay, entry->pid, entry->tid, creator ? creator->comm : "?");
    }
    if (!task)
        return -ENOMEM;
    uint32_t index = map_get(&replay->latest, (uint64_t)entry->tid);
    if (entry->type == ENTRY_NAME)
        memcpy(task->comm, entry->comm, sizeof task->comm);
    if (entry->type == ENTRY_SHARE)
        return add_share(replay, (struct share){entry->ring, index, entry->reading.raw});
    replay->tasks.items[index].exited |= entry->type == ENTRY_EXIT || entry->type == ENTRY_GONE;
    if (entry->type == ENTRY_EXIT) {
        give(replay, &replay->set->tracker->rings.items[entry->ring],
             (struct count){.task = task, .reading = entry->reading});
    }
    return 0;
}

/* The first `upto` of `whole` equal parts of an amount. Differences of these add up exactly. */
static uint64_t portion(uint64_t amount, uint64_t upto, uint64_t whole)
{
    return (uint64_t)((unsigned __int128)amount * upto / whole);
}

/* Divides a cell's total among the tasks that were on its CPU: by their samples, the rest by time.
 */
static void share_out(struct replay *replay, size_t ring, struct reading total)
{
    struct tracker *tracker = replay->set->tracker;
    struct tracked_ring *tracked = &tracker->rings.items[ring];
    const struct plan *plan = replay->set->plan;
    struct series *series = plan_series_of(plan, tracked->cell->member);
    bool exact = tracker_samples_exactly(series, tracked->cell->member);
    size_t sideband = tracker->rings.len - 1;
    while (sideband && tracker->rings.items[sideband].cell->cpu != tracked->cell->cpu)
        sideband--;

    uint64_t all_time = 0;
    uint64_t sampled = 0;
    size_t sharers = 0;
    for (uint32_t task = 0; task < replay->tasks.len; task++) {
        all_time += amount_of(replay, sideband, task);
        sharers += amount_of(replay, sideband, task) > 0;
        sampled += amount_of(replay, ring, task);
    }
    bool guessed = !exact && !series->hidden && (sharers > 1 || tracker->lost);
    uint64_t explained = min_u64(sampled, total.raw);
    uint64_t time_so_far = 0;
    uint64_t sampled_so_far = 0;
    for (uint32_t task = 0; task < replay->tasks.len; task++) {
        uint64_t time = amount_of(replay, sideband, task);
        uint64_t own = amount_of(replay, ring, task);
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
        give(replay, tracked,
             (struct count){.task = replay->tasks.items[task].id,
                            .reading = reading_minus(upto, tracked->given),
                            .shared_out = guessed});
    }
    if (guessed)
        series->caveats |= CAVEAT_SHARED_OUT;
}

/* The only task that still runs, or else one that stands for all that cannot be told apart. */
static const struct task_id *choose_owner_of_rest(struct replay *replay)
{
    struct counter_set *set = replay->set;
    bool lost = set->tracker->lost;
    if (lost)
        notes_add(set->notes,
                  "a ring overflowed, so part of some tasks' counts is in the row (other tasks); "
                  "the total is exact; 'ulimit -l' limits the rings");
    if (lost || set->plan->lacks_exit_records)
        return begin_task(replay, 0, 0, "(other tasks)");

    const struct task_id *survivor = NULL;
    size_t survivors = 0;
    vec_each(task, &replay->tasks) {
        survivor = task->exited ? survivor : task->id;
        survivors += !task->exited;
    }
    if (survivors == 1)
        return survivor;
    notes_add(set->notes, "tasks that were still running at the end share the row (still running)");
    return begin_task(replay, 0, 0, "(still running)");
}

static int finish_ring(struct replay *replay, size_t ring)
{
    struct tracked_ring *tracked = &replay->set->tracker->rings.items[ring];
    if (tracked->cell->member->series == replay->set->plan->sideband)
        return 0;
    struct open_event alone = *tracked->cell;
    struct reading total = {0};
    alone.batch = 1;
    struct count rest = {.failed = !cells_read(&alone, &total)};
    if (replay->set->plan->lacks_exit_records && !rest.failed)
        share_out(replay, ring, total);
    rest.reading = reading_minus(total, tracked->given);
    if (!rest.failed && !rest.reading.raw && (int64_t)rest.reading.running <= 0)
        return 0;
    if (!replay->owner_of_rest)
        replay->owner_of_rest = choose_owner_of_rest(replay);
    rest.task = replay->owner_of_rest;
    if (!rest.task)
        return -ENOMEM;
    give(replay, tracked, rest);
    return 0;
}

static int compare_entries(const void *a, const void *b)
{
    const struct entry *x = a;
    const struct entry *y = b;
    return x->time != y->time ? COMPARE(x->time, y->time) : COMPARE(x->type, y->type);
}

int tracker_visit(struct counter_set *set, const char *name, count_visitor *visit, void *context)
{
    struct tracker *tracker = set->tracker;
    struct replay replay = {.set = set, .visit = visit, .context = context};
    tracker_drain(tracker);
    vec_sort(&tracker->entries, compare_entries);
    int rc = begin_task(&replay, set->command, set->command, name) ? 0 : -ENOMEM;
    vec_each(entry, &tracker->entries)
        rc = rc < 0 ? rc : replay_entry(&replay, entry);
    for (size_t ring = 0; ring < tracker->rings.len && rc == 0; ring++)
        rc = finish_ring(&replay, ring);
    notes_add_plan(set->notes, set->plan);
    if (!tracker->census.complete && tracker->lost)
        notes_add(set->notes, "a ring overflowed, so some tasks may have the wrong name, or '?'");
    if (tracker->throttled)
        notes_add(set->notes,
                  "the kernel paused a hardware event for sampling too often, so its total is too "
                  "low; raise kernel.perf_event_max_sample_rate, or drop the breakdown by task");
    map_fini(&replay.latest);
    map_fini(&replay.share_index);
    vec_fini(&replay.tasks);
    vec_fini(&replay.shares);
    return rc < 0 ? rc : -set->shortage;
}
