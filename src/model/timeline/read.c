/* Reads a timeline, and closes what the records leave open. */
#include "model/timeline/reader.h"

enum {
    LAST_MOMENTS_MS = 100, /* in which a process's exit ends its other threads */
};

void timeline_fini(struct timeline *timeline)
{
    vec_each(thread, &timeline->threads) {
        vec_fini(&thread->waits);
        vec_fini(&thread->ticks);
    }
    vec_each(process, &timeline->processes)
        vec_fini(&process->argv);
    vec_fini(&timeline->threads);
    vec_fini(&timeline->processes);
    vec_fini(&timeline->sites);
    vec_fini(&timeline->gaps);
    vec_fini(&timeline->objects);
    profile_fini(&timeline->profile);
}

static void timeline_reader_fini(struct timeline_reader *r)
{
    loader_free(r->loader);
    map_fini(&r->thread_by_tid);
    map_fini(&r->process_by_pid);
    map_fini(&r->objects);
    vec_fini(&r->early);
    vec_fini(&r->latest);
    vec_fini(&r->arguments);
    vec_fini(&r->readings);
}

/* With --no-inherit, a new task has the record of its fork and no other. */
static bool is_left_out(const struct timeline_reader *r, const struct timeline_thread *thread)
{
    return r->has_spans && r->timeline->has_exact_times && thread->creator != TIMELINE_NONE &&
           !thread->has_exited && !thread->waits.len && !thread->ticks.len;
}

/* A thread that its process's exit has killed may wait for a CPU, but it runs no more user code. */
static bool outlives(const struct timeline *timeline, const struct timeline_thread *thread,
                     uint64_t time, uint64_t end)
{
    size_t next = vec_count_up_to(&thread->ticks, time, time + timeline->tick_ns);
    if (next < thread->ticks.len) {
        uint32_t node = timeline_node(timeline, thread->ticks.items[next].stack);
        if (!profile_leaf(&timeline->profile, node).in_kernel)
            return true;
    }
    uint64_t life = time - min_u64(time, timeline->start);
    return end > time + min_u64(life, LAST_MOMENTS_MS * NS_PER_MS);
}

/* The command ends with its first thread, unless that has left others to go on. */
static void find_last_thread(const struct timeline_reader *r)
{
    struct timeline *timeline = r->timeline;
    const struct timeline_thread *first = NULL;
    vec_each(thread, &timeline->threads) {
        if (thread->process != timeline->command || (first && is_left_out(r, thread)))
            continue;
        uint64_t end = thread->has_exited ? thread->end : r->last_time;
        if (!first || (end > timeline->end && outlives(timeline, thread, first->end, end))) {
            timeline->last_thread = (uint32_t)(thread - timeline->threads.items);
            timeline->end = end;
        }
        first = first ?: thread;
    }
}

static void find_ends(struct timeline_reader *r)
{
    struct timeline *timeline = r->timeline;
    pid_t command = r->has_wall_section ? (pid_t)r->wall.command : r->launched;
    timeline->command = timeline->last_thread = TIMELINE_NONE;
    for (size_t i = timeline->processes.len; command && i-- > 0;)
        if (timeline->processes.items[i].pid == command)
            timeline->command = (uint32_t)i;
    /* `perf sched record sleep 10` asks about the whole machine. */
    if (timeline->command != TIMELINE_NONE && r->wall.flags & WALL_HAS_EVERY_TASK &&
        streq(timeline->threads.items[timeline->processes.items[timeline->command].leader].comm,
              "sleep"))
        timeline->command = TIMELINE_NONE;
    timeline->start = r->launch_time ?: r->replay->first_time ?: r->last_time;
    timeline->end = r->last_time;
    find_last_thread(r);
    timeline->end = max_u64(timeline->end, timeline->start);
}

/* A wait is written when it ends, so where records are missing, silence does not mean running. */
static int mark_silent_ends(struct timeline *timeline)
{
    vec_each(thread, &timeline->threads) {
        uint64_t last = max_u64(thread->waits.len ? vec_last(&thread->waits)->end : 0,
                                thread->ticks.len ? vec_last(&thread->ticks)->time : thread->start);
        if (!thread->has_exited && last && last < timeline->end)
            TRY(vec_push(&thread->waits, (struct wait){last, last, timeline->end, TIMELINE_NONE,
                                                       TIMELINE_NONE, TIMELINE_NONE, WAKER_LOST}));
    }
    return 0;
}

static uint64_t clamp(uint64_t time, uint64_t start, uint64_t end)
{
    return min_u64(max_u64(time, start), end);
}

static void close_thread(const struct timeline_reader *r, struct timeline_thread *thread)
{
    const struct timeline *timeline = r->timeline;
    thread->has_exited &= thread->end <= timeline->end;
    if (!thread->has_exited)
        thread->end = timeline->end;
    /* Of the tasks that ran already, the records may name some that were not followed. */
    uint64_t first_seen = min_u64(thread->waits.len ? thread->waits.items->start : thread->end,
                                  thread->ticks.len ? thread->ticks.items->time : thread->end);
    bool is_followed = thread->process == timeline->command ||
                       (first_seen != thread->end && !(r->wall.flags & WALL_HAS_EVERY_TASK));
    if (!thread->start && !is_followed)
        thread->start = first_seen;
    thread->start = clamp(thread->start, timeline->start, timeline->end);
    thread->end = clamp(thread->end, thread->start, timeline->end);
    size_t kept = 0;
    vec_each(wait, &thread->waits) {
        if (wait->woken > thread->end) {
            wait->waker = TIMELINE_NONE;
            wait->waker_kind = WAKER_NONE;
        }
        wait->start = clamp(wait->start, thread->start, thread->end);
        wait->woken = clamp(wait->woken, thread->start, thread->end);
        wait->end = clamp(wait->end, thread->start, thread->end);
        if (wait->end > wait->start)
            thread->waits.items[kept++] = *wait;
    }
    thread->waits.len = kept;
}

/* Where whole CPUs are followed, a task is seen to wake another after the record of its exit. */
static void extend_exits(struct timeline *timeline)
{
    vec_each(thread, &timeline->threads) {
        vec_each(wait, &thread->waits) {
            struct timeline_thread *waker =
                wait->waker == TIMELINE_NONE ? NULL : &timeline->threads.items[wait->waker];
            if (waker && waker->has_exited && wait->woken != NOT_YET)
                waker->end = max_u64(waker->end, wait->woken);
        }
    }
}

static void close_tasks(const struct timeline_reader *r)
{
    struct timeline *timeline = r->timeline;
    struct timeline_process *processes = timeline->processes.items;
    bool is_mixed = timeline->command != TIMELINE_NONE && r->wall.flags & WALL_HAS_EVERY_TASK;
    for (uint32_t i = 0; i < timeline->processes.len; i++) {
        uint32_t parent = processes[i].parent;
        processes[i].in_target = !is_mixed || i == timeline->command ||
                                 (parent != TIMELINE_NONE && processes[parent].in_target);
        processes[i].start = UINT64_MAX;
    }
    vec_each(thread, &timeline->threads) {
        struct timeline_process *process = &processes[thread->process];
        bool is_followed = !is_left_out(r, thread);
        close_thread(r, thread);
        thread->in_target = process->in_target && is_followed &&
                            (thread->end > thread->start || thread->process == timeline->command);
        process->start = min_u64(process->start, thread->start);
        process->end = max_u64(process->end, thread->end);
    }
    vec_each(process, &timeline->processes)
        process->in_target = false;
    vec_each(thread, &timeline->threads) {
        processes[thread->process].in_target |= thread->in_target;
        vec_each(wait, &thread->waits)
            if (wait->waker != TIMELINE_NONE && !timeline->threads.items[wait->waker].in_target)
                wait->waker_kind = WAKER_OUTSIDER;
    }
}

static int compare_gaps(const void *a, const void *b)
{
    return COMPARE(((const struct gap *)a)->start, ((const struct gap *)b)->start);
}

static void merge_gaps(struct timeline *timeline)
{
    vec_sort(&timeline->gaps, compare_gaps);
    struct gap *gaps = timeline->gaps.items;
    size_t kept = 0;
    vec_each(gap, &timeline->gaps) {
        if (kept && gap->start <= gaps[kept - 1].end)
            gaps[kept - 1].end = max_u64(gaps[kept - 1].end, gap->end);
        else if (gap->start < gap->end)
            gaps[kept++] = *gap;
    }
    timeline->gaps.len = kept;
}

static int find_sites(struct timeline *timeline)
{
    struct profile *profile = &timeline->profile;
    vec_each(thread, &timeline->threads) {
        struct label_set labels = {thread->comm, -1, -1, -1};
        if (profile->keep & KEEP_THREADS)
            labels = (struct label_set){
                thread->comm, timeline->processes.items[thread->process].pid, thread->tid, -1};
        uint32_t location;
        uint32_t node;
        TRY(intern_root(&profile->table, labels, &profile->arena, &location));
        TRY(stack_intern(&profile->stacks, NO_NODE, location, &node));
        thread->root = (uint32_t)profile->pinned.len;
        TRY(vec_push(&profile->pinned, node));
    }
    vec_each(node, &profile->pinned)
        TRY(vec_push(&timeline->sites, call_site_of(profile, *node)));
    return 0;
}

static void note_limits(const struct timeline_reader *r)
{
    struct timeline *timeline = r->timeline;
    struct notes *notes = &timeline->profile.notes;
    if (!timeline->has_exact_times)
        notes_add(notes, "all times are estimates, and who ended a wait is inferred from exits "
                         "alone: perf events were not used, so no switch was seen; run as root");
    else if (r->has_spans && !r->has_wall_section)
        notes_add(notes, "this recording is from an older tally, and lacks wake-ups and command "
                         "lines: who ended a wait is inferred, and time on the run queue after a "
                         "wake-up counts as blocked; record it again");
    else if (!timeline->has_wakeups && r->has_spans)
        notes_add(notes, "wake-ups were not recorded, so who ended a wait is inferred from forks, "
                         "exits and switches; run as root, or with CAP_PERFMON and a readable "
                         "tracefs");
    else if (!timeline->has_wakeups)
        notes_add(notes, "this recording has no wake-ups, so who ended a wait is inferred; add "
                         "-e sched:sched_waking");
    if (!timeline->tick_ns && !r->has_spans)
        notes_add(notes, "this recording has no samples of a clock, so running time has no "
                         "stacks; 'tally record --wall' takes them");
    if (r->has_losses)
        notes_add(notes, "what happened while records were lost is unknown");
}

static int finish(struct timeline_reader *r)
{
    struct timeline *timeline = r->timeline;
    timeline->has_wakeups = r->wall.flags & WALL_HAS_WAKEUPS;
    timeline->has_exact_times = r->replay->sampler != SAMPLER_PAUSE;
    /* An older recording has the CPU of each sample if it is of whole CPUs. */
    if (r->has_spans && !r->has_wall_section && timeline->profile.events.items->has_cpus)
        r->wall.flags |= WALL_HAS_EVERY_TASK;
    find_ends(r);
    if (r->has_spans && (r->has_losses || timeline->profile.damage))
        TRY(mark_silent_ends(timeline));
    extend_exits(timeline);
    close_tasks(r);
    merge_gaps(timeline);
    TRY(find_sites(timeline));
    TRY(timeline_apply_arguments(r));
    TRY(timeline_infer(r));
    note_limits(r);
    return timeline->profile.arena.failed || timeline->profile.notes.arena.failed ? -ENOMEM : 0;
}

int timeline_read(struct timeline *timeline, const struct replay_options *options, unsigned keep,
                  struct tally_error *err)
{
    struct replay_options wanted = *options;
    wanted.kinds = REPLAY_WAKEUP | REPLAY_SWITCH | REPLAY_TASK | REPLAY_LOSS | REPLAY_SECTION;
    GUARD(timeline_reader_fini) struct timeline_reader r = {timeline};
    TRY(loader_open(&r.loader, &timeline->profile, &wanted, keep, err));
    r.replay = loader_replay(r.loader);
    struct replayed_record record;
    for (int more; (more = replay_next(r.replay, &record, err));) {
        TRY(more);
        if ((record.kind == REPLAY_SECTION ? timeline_take_section(&r, record.section)
                                           : timeline_take_record(&r, &record)) < 0)
            return error_oom(err);
    }
    TRY(loader_update(r.loader, err));
    if (!r.has_spans && !r.has_switches)
        return error_set_hint(
            err, ENODATA, "make one with 'tally record --wall' or 'perf sched record'",
            "%.200s does not say when its threads left the CPU", r.replay->reader.name);
    return finish(&r) < 0 ? error_oom(err) : 0;
}
