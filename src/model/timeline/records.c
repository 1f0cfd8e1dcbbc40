/* Puts a replay's tasks, switches, wake-ups and samples into the timeline. */
#include "model/timeline/reader.h"

enum {
    EARLY_WAKEUP_NS = 20000,
    LOWEST_ADDRESS = 4096, /* a lower argument is a descriptor or a flag */
    MOST_CPUS = 1 << 16,
    ASSUMED_LOSS_MS = 100, /* where the file does not say when a loss began */
};

static struct timeline_thread *thread_at(const struct timeline_reader *r, uint32_t index)
{
    return &r->timeline->threads.items[index];
}

static struct wait *last_wait(const struct timeline_thread *thread)
{
    return thread->waits.items && thread->waits.len ? vec_last(&thread->waits) : NULL;
}

static int add_process(struct timeline_reader *r, pid_t pid, pid_t ppid, uint32_t *index)
{
    struct timeline *timeline = r->timeline;
    *index = (uint32_t)timeline->processes.len;
    struct timeline_process added = {pid, ppid, map_get(&r->process_by_pid, (uint32_t)ppid),
                                     .leader = (uint32_t)timeline->threads.len};
    return vec_push(&timeline->processes, added)
               ?: map_put(&r->process_by_pid, (uint32_t)pid, *index);
}

static int add_thread(struct timeline_reader *r, const struct thread *known, uint32_t process,
                      uint32_t *index)
{
    struct timeline *timeline = r->timeline;
    *index = (uint32_t)timeline->threads.len;
    struct timeline_thread added = {known->tid, arena_strdup(&timeline->profile.arena, known->comm),
                                    process, .creator = TIMELINE_NONE};
    return vec_push(&timeline->threads, added)
               ?: map_put(&r->thread_by_tid, (uint32_t)known->tid, *index);
}

/* Gives TIMELINE_NONE for an idle CPU, and for a task that has lost its ids as it exits. */
static int find_thread(struct timeline_reader *r, pid_t tid, uint32_t *index)
{
    *index = tid > 0 ? map_get(&r->thread_by_tid, (uint32_t)tid) : TIMELINE_NONE;
    if (tid <= 0 || *index != MAP_NONE)
        return 0;
    const struct thread *known = thread_get(&r->replay->processes, tid, tid);
    if (!known)
        return -ENOMEM;
    uint32_t process = map_get(&r->process_by_pid, (uint32_t)known->process->pid);
    if (process == MAP_NONE)
        TRY(add_process(r, known->process->pid, 0, &process));
    return add_thread(r, known, process, index);
}

static int take_fork(struct timeline_reader *r, const struct replayed_record *record)
{
    const struct sideband *change = &record->sideband;
    uint64_t time = record->at.sample.time;
    uint32_t creator = TIMELINE_NONE;
    /* perf makes up a fork with no time for each task that runs already. */
    if (time)
        TRY(find_thread(r, change->parent_tid, &creator));
    uint32_t process = map_get(&r->process_by_pid, (uint32_t)change->pid);
    if (process == MAP_NONE || (time && change->pid == change->tid))
        TRY(add_process(r, change->pid, change->parent_pid, &process));
    uint32_t index;
    TRY(add_thread(r, record->at.thread, process, &index));
    thread_at(r, index)->creator = creator;
    thread_at(r, index)->start = time;
    return 0;
}

/* Another thread's exec kills the leader, ends its own records, and takes over the leader's id. */
static void take_over(struct timeline_reader *r, struct timeline_thread *leader)
{
    const struct timeline_thread *caller = thread_at(r, r->last_exit);
    struct wait *wait = last_wait(leader);
    leader->has_exited = false;
    if (wait && wait->waker_kind == WAKER_UNSEEN && leader->end - wait->end < DYING_NS &&
        caller != leader && caller->process == leader->process) {
        wait->waker = r->last_exit;
        wait->waker_kind = WAKER_EXIT;
    }
}

static int take_task(struct timeline_reader *r, const struct replayed_record *record)
{
    const struct sideband *change = &record->sideband;
    uint64_t time = record->at.sample.time;
    if (change->tid <= 0)
        return 0;
    if (change->type == PERF_RECORD_FORK)
        return take_fork(r, record);
    uint32_t index;
    TRY(find_thread(r, change->tid, &index));
    struct timeline_thread *thread = thread_at(r, index);
    if (change->type == PERF_RECORD_EXIT) {
        thread->has_exited = true;
        thread->end = time;
        r->last_exit = index;
        struct timeline_process *process = &r->timeline->processes.items[thread->process];
        process->ppid = process->ppid ?: change->parent_pid;
        return 0;
    }
    thread->comm = arena_strdup(&r->timeline->profile.arena, change->comm);
    if (change->is_exec && thread->has_exited)
        take_over(r, thread);
    if (change->is_exec)
        r->timeline->processes.items[thread->process].exec_time = time;
    bool is_first = r->timeline->threads.len == 1 && !thread->waits.len && !thread->ticks.len;
    if (!r->launched && (streq(change->comm, "perf-exec") || (is_first && change->is_exec)))
        r->launched = change->pid;
    pid_t command = r->has_wall_section ? (pid_t)r->wall.command : r->launched;
    if (change->is_exec && change->pid == command && !r->launch_time)
        r->launch_time = time;
    return 0;
}

static struct wait *open_wait(const struct timeline_thread *thread)
{
    struct wait *last = last_wait(thread);
    return last && last->end == NOT_YET ? last : NULL;
}

/* Keeps the waits in order and apart, whatever the file says. */
static int add_wait(struct timeline_thread *thread, struct wait wait)
{
    const struct wait *last = last_wait(thread);
    wait.start = max_u64(wait.start, last ? last->end : 0);
    wait.woken = max_u64(wait.woken, wait.start);
    return wait.end > wait.start ? vec_push(&thread->waits, wait) : 0;
}

static int find_waker(struct timeline_reader *r, const struct wait_details *details,
                      struct wait *wait)
{
    if (details->ending == WAIT_ENDED_BY_TASK)
        TRY(find_thread(r, (pid_t)details->waker, &wait->waker));
    wait->waker_kind = wait->waker != TIMELINE_NONE                 ? WAKER_THREAD
                       : details->ending == WAIT_ENDED_BY_INTERRUPT ? WAKER_INTERRUPT
                       : details->ending == WAIT_GOES_ON            ? WAKER_NONE
                                                                    : WAKER_UNSEEN;
    return 0;
}

/* A sample of time off the CPU. One that begins where the last ended is more of the same wait. */
static int take_span(struct timeline_reader *r, struct replayed_sample *at, uint32_t index,
                     bool is_blocked)
{
    const struct sample *sample = &at->sample;
    uint64_t start = sample->time - min_u64(sample->period, sample->time);
    struct wait wait = {start, start, sample->time, .waker = TIMELINE_NONE,
                        .object = TIMELINE_NONE};
    if (is_blocked) {
        struct wait_details details = {0};
        if (sample->raw_size >= sizeof details)
            memcpy(&details, sample->raw, sizeof details);
        wait.woken = wait.end - min_u64(details.queued_ns, wait.end - start);
        TRY(find_waker(r, &details, &wait));
        if (details.argument >= LOWEST_ADDRESS)
            TRY(timeline_find_object(r, (pid_t)sample->pid, details.argument, &wait.object));
    }
    TRY(loader_pin(r->loader, at, &wait.stack));
    struct timeline_thread *thread = thread_at(r, index);
    struct wait *last = last_wait(thread);
    if (!last || last->end != start || (is_blocked && last->woken != start))
        return open_wait(thread) ? 0 : add_wait(thread, wait);
    if (is_blocked) {
        wait.start = last->start;
        *last = wait;
    }
    last->end = wait.end;
    return 0;
}

static int take_tick(struct timeline_reader *r, struct replayed_sample *at, uint32_t index)
{
    const union perf_attr *attr = &r->replay->reader.events.items[at->event].attr;
    bool is_clock = perf_is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
                    perf_is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
    if (!is_clock && !(attr->f.freq && attr->f.type == PERF_TYPE_HARDWARE))
        return 0;
    r->timeline->tick_ns = attr->f.freq && attr->f.sample_freq
                               ? NS_PER_SEC / attr->f.sample_freq
                               : min_u64(attr->f.sample_period, NS_PER_SEC);
    struct timeline_thread *thread = thread_at(r, index);
    struct tick tick = {
        max_u64(at->sample.time, thread->ticks.len ? vec_last(&thread->ticks)->time : 0)};
    return loader_pin(r->loader, at, &tick.stack) ?: vec_push(&thread->ticks, tick);
}

static int take_sample(struct timeline_reader *r, struct replayed_sample *at)
{
    enum event_role role = r->replay->reader.events.items[at->event].role;
    uint32_t index;
    TRY(find_thread(r, (pid_t)at->sample.tid, &index));
    if (index == TIMELINE_NONE)
        return 0;
    return role > ROLE_ON_CPU ? take_span(r, at, index, role == ROLE_WAITING)
                              : take_tick(r, at, index);
}

/* A thread whose first record is a wake-up or an arrival has been off the CPU since its start. */
static int wait_since_start(struct timeline_thread *thread)
{
    if (thread->waits.len || thread->ticks.len)
        return 0;
    bool is_new = thread->creator != TIMELINE_NONE;
    return vec_push(&thread->waits,
                    (struct wait){thread->start, is_new ? thread->start : NOT_YET, NOT_YET,
                                  TIMELINE_NONE, TIMELINE_NONE, TIMELINE_NONE,
                                  is_new ? WAKER_NONE : WAKER_UNSEEN});
}

static int arrive(struct timeline_reader *r, pid_t tid, uint64_t time)
{
    uint32_t index;
    TRY(find_thread(r, tid, &index));
    if (index == TIMELINE_NONE)
        return 0;
    TRY(wait_since_start(thread_at(r, index)));
    struct wait *wait = open_wait(thread_at(r, index));
    if (wait) {
        wait->end = max_u64(time, wait->start);
        wait->woken = min_u64(wait->woken, wait->end);
    }
    return 0;
}

static int leave(struct timeline_reader *r, struct replayed_record *record)
{
    struct replayed_sample *at = &record->at;
    uint64_t time = at->sample.time;
    uint32_t index;
    TRY(find_thread(r, (pid_t)at->sample.tid, &index));
    if (index == TIMELINE_NONE || thread_at(r, index)->has_exited)
        return 0;
    struct timeline_thread *thread = thread_at(r, index);
    /* Both a record and a tracepoint may tell of one switch. */
    if (open_wait(thread))
        return 0;
    struct wait wait = {time, time, NOT_YET, TIMELINE_NONE, TIMELINE_NONE, TIMELINE_NONE};
    const struct early_wakeup *early = vec_reach(&r->early, index);
    if (!early)
        return -ENOMEM;
    if (!record->context_switch.is_preempted) {
        bool is_woken = early->time && time - early->time < EARLY_WAKEUP_NS;
        wait.woken = is_woken ? time : NOT_YET;
        wait.waker = is_woken ? early->waker : TIMELINE_NONE;
        wait.waker_kind = is_woken ? early->kind : WAKER_UNSEEN;
    }
    if (at->sample.chain_len)
        TRY(loader_pin(r->loader, at, &wait.stack));
    return add_wait(thread, wait);
}

static int take_switch(struct timeline_reader *r, struct replayed_record *record)
{
    const struct context_switch *change = &record->context_switch;
    const struct sample *sample = &record->at.sample;
    r->has_switches = true;
    r->wall.flags |= change->is_cpu_wide ? WALL_HAS_EVERY_TASK : 0;
    if (!change->is_out)
        return arrive(r, (pid_t)sample->tid, sample->time);
    TRY(leave(r, record));
    return change->is_cpu_wide ? arrive(r, change->other_tid, sample->time) : 0;
}

static int take_wakeup(struct timeline_reader *r, const struct replayed_record *record)
{
    struct early_wakeup wakeup = {record->at.sample.time, TIMELINE_NONE, WAKER_INTERRUPT};
    uint32_t index;
    r->wall.flags |= WALL_HAS_WAKEUPS;
    TRY(find_thread(r, record->wakeup.tid, &index));
    if (!record->wakeup.from_interrupt) {
        TRY(find_thread(r, (pid_t)record->at.sample.tid, &wakeup.waker));
        wakeup.kind = wakeup.waker == TIMELINE_NONE ? WAKER_UNSEEN : WAKER_THREAD;
    }
    if (index == TIMELINE_NONE)
        return 0;
    TRY(wait_since_start(thread_at(r, index)));
    struct wait *wait = open_wait(thread_at(r, index));
    struct early_wakeup *early = vec_reach(&r->early, index);
    if (!early)
        return -ENOMEM;
    *early = wait ? (struct early_wakeup){0} : wakeup;
    /* A real wake-up replaces an early one, which belonged to a sleep that never began. */
    if (wait && (wait->woken == NOT_YET ||
                 (wait->woken == wait->start && wait->waker_kind != WAKER_NONE))) {
        wait->woken = max_u64(wakeup.time, wait->start);
        wait->waker = wakeup.waker;
        wait->waker_kind = wakeup.kind;
    }
    return 0;
}

/* The kernel reports a loss when the ring has room again. It began after that CPU's last record. */
static int take_loss(struct timeline_reader *r, const struct replayed_record *record,
                     uint64_t since)
{
    uint64_t end = record->at.sample.time ?: r->last_time;
    r->has_losses = true;
    if (r->has_wall_section)
        return 0; /* such a file has its gaps in sections */
    if (!since || r->has_spans)
        since = end - min_u64(end, ASSUMED_LOSS_MS * NS_PER_MS);
    return vec_push(&r->timeline->gaps, (struct gap){since, end});
}

int timeline_take_record(struct timeline_reader *r, struct replayed_record *record)
{
    const struct sample *sample = &record->at.sample;
    uint64_t *latest = vec_reach(&r->latest, sample->cpu % MOST_CPUS);
    if (!latest)
        return -ENOMEM;
    uint64_t before = *latest;
    *latest = sample->time;
    r->last_time = max_u64(r->last_time, sample->time);
    r->has_spans |= r->replay->reader.events.items[record->at.event].role != ROLE_PLAIN;
    switch (record->kind) {
    case REPLAY_SAMPLE:
        return take_sample(r, &record->at);
    case REPLAY_SWITCH:
        return take_switch(r, record);
    case REPLAY_WAKEUP:
        return take_wakeup(r, record);
    case REPLAY_TASK:
        return take_task(r, record);
    default:
        return take_loss(r, record, before);
    }
}
