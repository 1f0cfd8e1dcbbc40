#include "counter/tracker.h"

#include <stdio.h>
#include <time.h>

#include "base/cursor.h"
#include "base/map.h"
#include "ring/ring.h"

enum {
    CENSUS_PAGES = 1,
    RING_BYTES = 512 << 10, /* 10,000 exits, should they all come before we are woken */
    ALL_RINGS_BYTES = 32 << 20,
    WAKE_BYTES = 2048,
};

/* A fork, a new name or an exit's reading. */
struct entry {
    uint64_t time;
    uint32_t type;
    uint32_t ring;
    pid_t pid, tid;
    union {
        pid_t creator;
        char comm[COMM_SIZE];
        struct reading reading;
    };
};

struct tracked_ring {
    struct ring ring;
    const struct cell *cell;
    struct reading exited; /* the sum of the readings that were attributed */
};

struct tracker {
    const struct counter_set *set;
    VEC(struct tracked_ring) rings;
    VEC(struct entry) entries;
    uint32_t draining; /* the ring that entries now come from */
    struct census census;
    bool keeps_entries;
};

void tracker_prepare(const struct plan *plan, const struct member *member, union perf_attr *attr)
{
    bool logs_exits = target_logs_exits(&plan->target);
    bool is_clock = member->series == plan->clock;
    if (!logs_exits && !(is_clock && plan->target.census))
        return;
    attr->f.task = is_clock;
    attr->f.watermark = 1;
    attr->f.wakeup_watermark = WAKE_BYTES;
    if (!logs_exits)
        return;
    attr->f.comm = is_clock;
    attr->f.inherit_stat = 1;
    attr->f.sample_id_all = 1;
    attr->f.sample_type = PERF_SAMPLE_TIME;
    attr->f.use_clockid = 1; /* one that all CPUs agree on */
    attr->f.clockid = CLOCK_MONOTONIC;
}

static int map_all(struct tracker *tracker, size_t pages)
{
    vec_each(tracked, &tracker->rings) {
        int rc = ring_map(&tracked->ring, tracked->cell->fd, pages);
        if (rc == 0)
            continue;
        vec_each(mapped, &tracker->rings)
            ring_unmap(&mapped->ring);
        return rc;
    }
    return 0;
}

static int map_evenly(struct tracker *tracker, struct tally_error *err)
{
    size_t count = tracker->rings.len;
    size_t pages = RING_BYTES / ring_page_size();
    while (pages > 1 && pages * ring_page_size() * count > ALL_RINGS_BYTES)
        pages /= 2;
    /* The user's other sessions draw on the same budget, so it may still be too much. */
    int rc = -EPERM;
    for (pages = ring_pages_within_budget(count, pages); pages && (rc == -EPERM || rc == -ENOMEM);
         pages /= 2)
        rc = map_all(tracker, pages);
    return rc < 0 ? ring_refusal(rc, count, err) : 0;
}

int tracker_open(struct counter_set *set, struct tally_error *err)
{
    const struct plan *plan = set->plan;
    bool logs_exits = target_logs_exits(&plan->target);
    if (!logs_exits && !plan->target.census)
        return 0;
    struct tracker *tracker = set->tracker = calloc(1, sizeof *tracker);
    if (!tracker)
        return error_oom(err);
    tracker->set = set;
    tracker->keeps_entries = logs_exits;
    vec_each(cell, &set->tasks.items[0].cells)
        if ((logs_exits || cell->member->series == plan->clock) &&
            vec_push(&tracker->rings, (struct tracked_ring){.cell = cell}) < 0)
            return error_oom(err);
    tracker->census.complete = tracker->rings.len > 0;
    if (logs_exits)
        return map_evenly(tracker, err);
    /* The census only words the heading, so it is not worth an error. */
    if (map_all(tracker, CENSUS_PAGES) < 0) {
        tracker->rings.len = 0;
        tracker->census.complete = false;
    }
    return 0;
}

void tracker_free(struct tracker *tracker)
{
    if (!tracker)
        return;
    vec_each(tracked, &tracker->rings)
        ring_unmap(&tracked->ring);
    vec_fini(&tracker->rings);
    vec_fini(&tracker->entries);
    free(tracker);
}

size_t tracker_ring_count(const struct tracker *tracker)
{
    return tracker ? tracker->rings.len : 0;
}

int tracker_ring_fd(const struct tracker *tracker, size_t index)
{
    return tracker->rings.items[index].cell->fd;
}

struct census tracker_census(const struct tracker *tracker)
{
    return tracker ? tracker->census : (struct census){0};
}

static void count_fork(struct tracker *tracker, const struct entry *fork)
{
    if (fork->pid != fork->tid && fork->pid == tracker->set->command)
        tracker->census.threads++;
    else if (fork->pid != fork->tid)
        tracker->census.other_threads++;
    else if (fork->pid != tracker->set->command)
        tracker->census.processes++;
}

static int take_record(void *context, const struct perf_event_header *record)
{
    struct tracker *tracker = context;
    struct cursor cursor = {(const char *)(record + 1), record->size - sizeof *record, false};
    struct entry entry = {.type = record->type, .ring = tracker->draining};
    entry.pid = (pid_t)cursor_u32(&cursor);
    if (record->type == PERF_RECORD_FORK) {
        cursor_u32(&cursor);
        entry.tid = (pid_t)cursor_u32(&cursor);
        entry.creator = (pid_t)cursor_u32(&cursor);
        count_fork(tracker, &entry);
    } else if (record->type == PERF_RECORD_COMM) {
        entry.tid = (pid_t)cursor_u32(&cursor);
        memcpy(entry.comm, cursor.at, strnlen(cursor.at, min_u64(cursor.left, COMM_SIZE - 1)));
    } else if (record->type == PERF_RECORD_READ) {
        entry.tid = (pid_t)cursor_u32(&cursor);
        cursor_copy(&cursor, &entry.reading, sizeof entry.reading);
        if (!entry.reading.raw && !entry.reading.running)
            return 0; /* it never ran on this CPU */
    } else {
        tracker->census.complete &= record->type != PERF_RECORD_LOST;
        return 0;
    }
    if (!tracker->keeps_entries)
        return 0;
    if (cursor.left >= sizeof entry.time)
        memcpy(&entry.time, cursor.at + cursor.left - sizeof entry.time, sizeof entry.time);
    return cursor.failed ? -EBADMSG : vec_push(&tracker->entries, entry);
}

void tracker_drain(struct tracker *tracker)
{
    for (size_t i = 0; i < tracker_ring_count(tracker); i++) {
        struct ring *ring = &tracker->rings.items[i].ring;
        tracker->draining = (uint32_t)i;
        /* The kernel reports a loss only before its next record, so a full ring counts as one. */
        bool full = ring->page->data_head - ring->page->data_tail > ring->size - 64;
        if (ring_drain(ring, take_record, tracker) < 0 || full)
            tracker->census.complete = false;
    }
}

/* Replays the entries in order of time, since a tid may be used again. */
struct replay {
    struct counter_set *set;
    struct map latest; /* tid to index in `tasks` */
    VEC(struct task_id *) tasks;
    VEC(bool) exited;
};

static struct task_id *find_task(const struct replay *replay, pid_t tid)
{
    uint32_t index = map_get(&replay->latest, (uint64_t)tid);
    return index == MAP_NONE ? NULL : replay->tasks.items[index];
}

static struct task_id *begin_task(struct replay *replay, pid_t pid, pid_t tid, const char *comm)
{
    struct task_id *task = counter_set_new_task(replay->set, pid, tid);
    if (!task || vec_push(&replay->tasks, task) < 0 || vec_push(&replay->exited, false) < 0 ||
        map_put(&replay->latest, (uint64_t)tid, (uint32_t)replay->tasks.len - 1) < 0)
        return NULL;
    snprintf(task->comm, sizeof task->comm, "%s", comm);
    const struct task_id *leader = find_task(replay, pid);
    task->leader = leader ? leader : task;
    return task;
}

static int replay_entry(struct replay *replay, const struct entry *entry, count_visitor *visit,
                        void *context)
{
    struct task_id *task = find_task(replay, entry->tid);
    if (entry->type == PERF_RECORD_FORK || !task) {
        const struct task_id *creator =
            find_task(replay, entry->type == PERF_RECORD_FORK ? entry->creator : entry->pid);
        task = begin_task(replay, entry->pid, entry->tid, creator ? creator->comm : "?");
    }
    if (!task)
        return -ENOMEM;
    if (entry->type == PERF_RECORD_COMM)
        memcpy(task->comm, entry->comm, sizeof task->comm);
    if (entry->type != PERF_RECORD_READ)
        return 0;
    struct tracked_ring *tracked = &replay->set->tracker->rings.items[entry->ring];
    tracked->exited = reading_plus(tracked->exited, entry->reading);
    replay->exited.items[map_get(&replay->latest, (uint64_t)entry->tid)] = true;
    cell_emit(replay->set->plan, tracked->cell,
              (struct count){.task = task, .reading = entry->reading}, visit, context);
    return 0;
}

/* The task that the rest belongs to: the only one that still runs, or else one that stands for all.
 */
static const struct task_id *owner_of_rest(struct replay *replay)
{
    struct counter_set *set = replay->set;
    const struct task_id *survivor = NULL;
    size_t survivors = 0;
    for (size_t i = 0; i < replay->tasks.len; i++) {
        if (!replay->exited.items[i]) {
            survivor = replay->tasks.items[i];
            survivors++;
        }
    }
    bool complete = set->tracker->census.complete;
    /* With the events off for a while, some forks went unseen. */
    if (complete && survivors == 1 && set->plan->target.from_exec)
        return survivor;
    if (complete)
        notes_add(set->notes,
                  "tasks that were still running at the end share the row (still running)");
    else
        notes_add(set->notes,
                  "a ring overflowed, so some tasks' counts are in the row (other tasks); "
                  "the total is exact; 'ulimit -l' limits the rings");
    return begin_task(replay, 0, 0, complete ? "(still running)" : "(other tasks)");
}

static int visit_rest(struct replay *replay, count_visitor *visit, void *context)
{
    const struct task_id *owner = NULL;
    vec_each(tracked, &replay->set->tracker->rings) {
        struct cell alone = *tracked->cell;
        struct reading total = {0};
        alone.batch = 1;
        struct count count = {.failed = !cells_read(&alone, &total)};
        count.reading = reading_minus(total, tracked->exited);
        if (!count.failed && !count.reading.raw && (int64_t)count.reading.running <= 0)
            continue;
        count.task = owner = owner ? owner : owner_of_rest(replay);
        if (!owner)
            return -ENOMEM;
        cell_emit(replay->set->plan, tracked->cell, count, visit, context);
    }
    return 0;
}

static int compare_entries(const void *a, const void *b)
{
    const struct entry *x = a;
    const struct entry *y = b;
    return COMPARE(x->time, y->time);
}

int tracker_visit(struct counter_set *set, const char *name, count_visitor *visit, void *context)
{
    struct tracker *tracker = set->tracker;
    struct replay replay = {.set = set};
    tracker_drain(tracker);
    vec_sort(&tracker->entries, compare_entries);
    int rc = begin_task(&replay, set->command, set->command, name) ? 0 : -ENOMEM;
    vec_each(entry, &tracker->entries)
        rc = rc < 0 ? rc : replay_entry(&replay, entry, visit, context);
    rc = rc < 0 ? rc : visit_rest(&replay, visit, context);
    map_fini(&replay.latest);
    vec_fini(&replay.tasks);
    vec_fini(&replay.exited);
    return rc;
}
