/* Mapping a command's rings and reading their records. */
#include "lib/counter/tracker_state.h"
#include "lib/ring/sample.h"
#include "sys/clock.h"

enum {
    FORK_RING_PAGES = 1,
    RING_BYTES = 512 << 10, /* 10,000 exits, should they all come before we are woken */
    ALL_RINGS_BYTES = 32 << 20,
    /* These give at most a few thousand interrupts a second. Primes avoid lockstep with loops. */
    CYCLES_PERIOD = 2000003,
    OTHER_PERIOD = 500009,
};

bool tracker_samples_exactly(const struct series *series, const struct member *member)
{
    return member->part && member->part->pmu->kind == PMU_SOFTWARE &&
           !event_is_clock(series->event);
}

static uint64_t sample_period(const struct plan *plan, const struct member *member)
{
    const struct series *series = plan_series_of(plan, member);
    if (tracker_samples_exactly(series, member))
        return 1;
    if (!member->part || member->part->pmu->kind != PMU_CORE || (member->tried & TRIED_NO_SAMPLES))
        return 0;
    bool frequent = member->attr.f.type != PERF_TYPE_HARDWARE ||
                    (uint32_t)member->attr.f.config <= PERF_COUNT_HW_INSTRUCTIONS;
    return frequent ? CYCLES_PERIOD : OTHER_PERIOD;
}

void tracker_prepare(const struct plan *plan, const struct member *member, union perf_attr *attr)
{
    bool is_sideband = member->series == plan->sideband;
    bool logs_exits = target_logs_exits(&plan->target);
    attr->f.task = is_sideband;
    if (!logs_exits)
        return;
    attr->f.comm = is_sideband;
    attr->f.sample_id_all = 1;
    attr->f.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
    attr->f.use_clockid = 1; /* one that all CPUs agree on */
    attr->f.clockid = CLOCK_MONOTONIC;
    attr->f.inherit_stat = !plan->lacks_exit_records && !is_sideband;
    if (plan->lacks_exit_records) {
        attr->f.context_switch = is_sideband;
        attr->f.sample_period = sample_period(plan, member);
    }
}

static int map_rings(struct tracker *tracker, size_t pages, struct tally_error *err)
{
    return ring_map_evenly(tracker->rings.items, tracker->rings.len, sizeof(struct tracked_ring),
                           &pages, err);
}

static size_t pages_for(size_t rings)
{
    size_t pages = RING_BYTES / ring_page_size();
    while (pages > 1 && pages * ring_page_size() * rings > ALL_RINGS_BYTES)
        pages /= 2;
    return ring_pages_within_budget(rings, pages);
}

int tracker_open(struct counter_set *set, struct tally_error *err)
{
    const struct plan *plan = set->plan;
    bool logs_exits = target_logs_exits(&plan->target);
    if (!logs_exits && !plan->target.task_counts)
        return 0;
    struct tracker *tracker = set->tracker = calloc(1, sizeof *tracker);
    if (!tracker)
        return error_oom(err);
    tracker->set = set;
    tracker->keeps_entries = logs_exits;
    vec_each(opened, &set->tasks.items[0].events)
        if ((logs_exits || opened->member->series == plan->sideband) &&
            vec_push(&tracker->rings, (struct tracked_ring){{opened->fd}, opened}) < 0)
            return error_oom(err);
    tracker->task_counts.complete = tracker->rings.len > 0;
    if (logs_exits)
        return map_rings(tracker, pages_for(tracker->rings.len), err);
    /* The task counts appear only in the heading, so a failure is no error. */
    if (map_rings(tracker, FORK_RING_PAGES, NULL) < 0) {
        tracker->rings.len = 0;
        tracker->task_counts.complete = false;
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
    map_fini(&tracker->shares);
    map_fini(&tracker->forks);
    free(tracker);
}

size_t tracker_ring_count(const struct tracker *tracker)
{
    return tracker ? tracker->rings.len : 0;
}

int tracker_ring_fd(const struct tracker *tracker, size_t index)
{
    return tracker->rings.items[index].opened->fd;
}

struct task_counts tracker_task_counts(const struct tracker *tracker)
{
    return tracker ? tracker->task_counts : (struct task_counts){0};
}

static void count_fork(struct tracker *tracker, const struct tracker_entry *fork)
{
    if (fork->pid != fork->tid && fork->pid == tracker->set->command)
        tracker->task_counts.threads++;
    else if (fork->pid != fork->tid)
        tracker->task_counts.other_threads++;
    else if (fork->pid != tracker->set->command)
        tracker->task_counts.processes++;
}

/* Adds to a task's one entry for the current ring, so that memory grows with tasks, not samples. */
static int add_share(struct tracker *tracker, struct running_task task, uint64_t amount)
{
    uint64_t generation = map_get(&tracker->forks, (uint32_t)task.tid) & 0xffff;
    uint64_t key = generation << 48 | (uint64_t)tracker->draining << 24 | (task.tid & 0xffffff);
    uint32_t index = map_get(&tracker->shares, key);
    if (index == MAP_NONE) {
        index = (uint32_t)tracker->entries.len;
        TRY(vec_push(&tracker->entries,
                     (struct tracker_entry){task.since, ENTRY_SHARE, tracker->draining, task.pid,
                                            task.tid}));
        TRY(map_put(&tracker->shares, key, index));
    }
    tracker->entries.items[index].reading.raw += amount;
    return 0;
}

/* Handles a switch-out at task.since. With no earlier switch-in, the task ran from the start. */
static int switch_out(struct tracker *tracker, struct running_task task)
{
    struct running_task *running = &tracker->rings.items[tracker->draining].running;
    uint64_t since = max_u64(running->since, tracker->turned_on);
    *running = (struct running_task){.since = task.since};
    return add_share(tracker, task, tracker->on && task.since > since ? task.since - since : 0);
}

static struct running_task take_task_and_time(struct cursor *cursor)
{
    struct running_task task = {.pid = (pid_t)cursor_u32(cursor)};
    task.tid = (pid_t)cursor_u32(cursor);
    task.since = cursor_u64(cursor);
    return task;
}

static int take_fork(struct tracker *tracker, struct cursor *cursor)
{
    struct tracker_entry entry = {.type = ENTRY_FORK, .pid = (pid_t)cursor_u32(cursor)};
    cursor_u32(cursor);
    entry.tid = (pid_t)cursor_u32(cursor);
    entry.creator = (pid_t)cursor_u32(cursor);
    entry.time = cursor_u64(cursor);
    count_fork(tracker, &entry);
    if (!tracker->keeps_entries)
        return 0;
    TRY(map_put(&tracker->forks, (uint32_t)entry.tid,
                map_get(&tracker->forks, (uint32_t)entry.tid) + 1));
    return vec_push(&tracker->entries, entry);
}

/* Handles the records that end in a sample_id: the task that wrote them, and the time. */
static int take_with_sample_id(struct tracker *tracker, const struct perf_event_header *record,
                               struct cursor *cursor)
{
    enum {
        SAMPLE_ID_BYTES = 16
    };
    if (cursor->left < SAMPLE_ID_BYTES)
        return -EBADMSG;
    cursor->left -= SAMPLE_ID_BYTES;
    struct running_task writer =
        take_task_and_time(&(struct cursor){cursor->at + cursor->left, SAMPLE_ID_BYTES, false});
    struct running_task *running = &tracker->rings.items[tracker->draining].running;
    if (record->type == PERF_RECORD_SWITCH && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        *running = writer;
        return 0;
    }
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_EXIT) {
        struct tracker_entry gone = {writer.since, ENTRY_GONE, tracker->draining, writer.pid,
                                     writer.tid};
        return tracker->set->plan->lacks_exit_records ? switch_out(tracker, writer)
                                                      : vec_push(&tracker->entries, gone);
    }

    struct tracker_entry entry = {writer.since, ENTRY_NAME, tracker->draining,
                                  (pid_t)cursor_u32(cursor)};
    entry.tid = (pid_t)cursor_u32(cursor);
    if (record->type == PERF_RECORD_COMM) {
        memcpy(entry.comm, cursor->at, strnlen(cursor->at, min_u64(cursor->left, COMM_SIZE - 1)));
        /* The exec that starts the count is the only sign that the command is on this CPU. */
        if (!running->tid && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
            *running = writer;
    } else {
        entry.type = ENTRY_EXIT;
        cursor_copy(cursor, &entry.reading, sizeof entry.reading);
        if (!entry.reading.raw && !entry.reading.running)
            return 0; /* it never ran on this CPU */
    }
    return cursor->failed ? -EBADMSG : vec_push(&tracker->entries, entry);
}

static int take_record(void *context, const struct perf_event_header *record)
{
    struct tracker *tracker = context;
    struct cursor cursor = record_body(record);
    switch (record->type) {
    case PERF_RECORD_FORK:
        return take_fork(tracker, &cursor);
    case PERF_RECORD_SAMPLE: {
        struct running_task task = take_task_and_time(&cursor);
        return add_share(tracker, task, cursor_u64(&cursor));
    }
    case PERF_RECORD_COMM:
    case PERF_RECORD_READ:
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_EXIT:
        return tracker->keeps_entries ? take_with_sample_id(tracker, record, &cursor) : 0;
    case PERF_RECORD_LOST:
        tracker->overflowed = true;
        return 0;
    default:
        tracker->throttled |= record->type == PERF_RECORD_THROTTLE;
        return 0;
    }
}

void tracker_drain(struct tracker *tracker)
{
    /*
     * Drain the sideband's rings, which are last, first: a task's fork then precedes its samples.
     */
    for (size_t i = tracker_ring_count(tracker); i-- > 0;) {
        struct tracked_ring *tracked = &tracker->rings.items[i];
        struct ring *ring = &tracked->ring;
        tracker->draining = (uint32_t)i;
        /* The kernel reports a loss only before its next record, so a full ring counts as one. */
        tracker->overflowed = ring->page->data_head - ring->page->data_tail > ring->size - 64;
        int rc = ring_drain(ring, take_record, tracker);
        if (error_keep_shortage(&tracker->set->shortage, rc) == 0 && !tracker->overflowed)
            continue;
        tracker->lost = true;
        tracker->task_counts.complete &=
            tracked->opened->member->series != tracker->set->plan->sideband;
    }
}

void tracker_mark(struct tracker *tracker, bool on)
{
    if (!tracker || !tracker->set->plan->lacks_exit_records || on == tracker->on)
        return;
    tracker_drain(tracker);
    int64_t offset;
    error_keep_shortage(&tracker->set->shortage, proc_time_namespace_offset(&offset));
    uint64_t now = clock_now() - (uint64_t)offset;
    for (tracker->draining = 0; tracker->draining < tracker->rings.len; tracker->draining++) {
        struct running_task *running = &tracker->rings.items[tracker->draining].running;
        struct running_task continued = {running->pid, running->tid, now};
        if (continued.tid)
            error_keep_shortage(&tracker->set->shortage, switch_out(tracker, continued));
        *running = continued;
    }
    tracker->on = on;
    tracker->turned_on = now;
}
