#include "trace/recorder/wall.h"

#include "sys/clock.h"
#include "trace/sources/pause/procfs.h"

#define POLL_NS (50 * NS_PER_MS)
#define EAGER_POLL_NS (10 * NS_PER_MS)

enum {
    POLL_WORK_NS = 500000,   /* for each of its two jobs */
    EDGE_WORK_NS = 50000000, /* at the start and the end, when every thread may need it */
    READINGS_PER_SECTION = 1024,
};

struct sampling_change {
    uint64_t time;
    enum sampling_change_kind {
        TURNED_ON,
        TURNED_OFF,
        BEGAN_TO_LOSE
    } kind;
    uint64_t lost_until;
};

void wall_init(struct wall *wall, const struct setup *setup, struct stack_builder *builder,
               struct record_sink *sink, uint64_t clock_offset)
{
    const struct process_table *processes = &sink->symbols.tasks->processes;
    *wall = (struct wall){setup,
                          builder,
                          clock_offset,
                          {setup, processes, sink, {sink->writer}},
                          {setup, processes, &wall->off_cpu, &sink->symbols},
                          {sink->writer},
                          .catch_up_due = UINT64_MAX,
                          .poll_due = UINT64_MAX};
}

void wall_fini(struct wall *wall)
{
    off_cpu_fini(&wall->off_cpu);
    wakers_fini(&wall->wakers);
    argument_store_fini(&wall->arguments);
    blocked_stacks_fini(&wall->blocked);
    recent_stacks_fini(&wall->recent);
    vec_fini(&wall->changes);
    vec_fini(&wall->readings);
}

static struct writer *writer_of(const struct wall *wall)
{
    return wall->off_cpu.sink->writer;
}

static bool has_switches(const struct wall *wall)
{
    return wall->setup->wall && wall->setup->sampler_used != SAMPLER_PAUSE;
}

static void find_next_due(struct wall *wall)
{
    wall->catch_up_due = min_u64(blocked_stacks_due(&wall->blocked),
                                 wall->changes.len ? wall->changes.items->time : UINT64_MAX);
}

static void write_readings(struct wall *wall)
{
    if (wall->readings.len)
        write_section(writer_of(wall), SECTION_QUEUED, 0, wall->readings.items,
                      wall->readings.len * sizeof *wall->readings.items);
    wall->readings.len = 0;
}

static int read_queued(struct wall *wall, pid_t pid, pid_t tid)
{
    GUARD(fd_close) int fd = -1;
    char text[TASK_FILE_BYTES];
    struct task_progress progress;
    int rc = task_file_read(&fd, pid, tid, "schedstat", text);
    /* A kernel that keeps no such sums shows zeros. */
    if (rc < 0 || !task_progress_parse(text, &progress) || !progress.arrivals)
        return error_if_shortage(NULL, rc);
    if (wall->readings.len == READINGS_PER_SECTION)
        write_readings(wall);
    return vec_push(&wall->readings, (struct queued_reading){clock_now() - wall->clock_offset,
                                                             progress.queued_ns, (uint32_t)tid});
}

static int read_if_unseen(struct wall *wall, const struct thread *thread)
{
    return off_cpu_take_unseen(&wall->off_cpu, thread)
               ? read_queued(wall, thread->process->pid, thread->tid) ?: 1
               : 0;
}

/* The records come too late for most waits, so without any samples of them it looks unprompted. */
static bool is_eager(const struct wall *wall)
{
    const struct setup *setup = wall->setup;
    return setup->stacks == STACKS_UNWOUND &&
           !series_opens(&setup->selection.plan.series.items[setup->switches]);
}

static int copy_if_stackless(struct wall *wall, const struct thread *thread)
{
    bool is_wanted = off_cpu_take_stackless(&wall->off_cpu, thread) ||
                     (is_eager(wall) &&
                      off_cpu_take_guess(&wall->off_cpu, thread, clock_now() - wall->clock_offset));
    return is_wanted ? blocked_stacks_copy(&wall->blocked, wall->builder->runtimes, thread,
                                           wall->clock_offset)
                           ?: 1
                     : 0;
}

/* Visits the threads from *next on, until the time is up. A visit returns 1 if it did any work. */
static int take_turns(struct wall *wall, size_t *next, uint64_t most_ns,
                      int (*visit)(struct wall *, const struct thread *))
{
    const struct process_table *table = wall->off_cpu.processes;
    uint64_t until = clock_now() + most_ns;
    for (size_t left = table->threads.len; left; left--) {
        *next = (*next + 1) % table->threads.len;
        int worked = visit(wall, table->threads.items[*next]);
        TRY(worked);
        if (worked && clock_now() > until)
            break;
    }
    return 0;
}

static int copy_stacks(struct wall *wall, uint64_t most_ns)
{
    int rc = wall->setup->stacks == STACKS_UNWOUND && wall->poll_due != UINT64_MAX
                 ? take_turns(wall, &wall->next_blocked, most_ns, copy_if_stackless)
                 : 0;
    find_next_due(wall);
    return rc;
}

int wall_poll(struct wall *wall)
{
    uint64_t now = clock_now();
    wall->poll_due = now + (is_eager(wall) ? EAGER_POLL_NS : POLL_NS);
    if (wall->off_since)
        return 0;
    if (now >= wall->queues_due) {
        wall->queues_due = now + POLL_NS;
        TRY(take_turns(wall, &wall->next_queued, POLL_WORK_NS, read_if_unseen));
        write_readings(wall);
    }
    return copy_stacks(wall, POLL_WORK_NS);
}

int wall_read_command(struct wall *wall)
{
    return wall->command && has_switches(wall) && !wall->off_since
               ? read_queued(wall, wall->command, wall->command)
               : 0;
}

static int turn_on(struct wall *wall, uint64_t time, bool is_now)
{
    if (!off_cpu_enable(&wall->off_cpu, time) || !has_switches(wall))
        return 0;
    vec_each(item, &wall->off_cpu.processes->threads) {
        int is_sampled = off_cpu_start_thread(&wall->off_cpu, *item, is_now);
        TRY(is_sampled > 0 ? read_queued(wall, (*item)->process->pid, (*item)->tid) : is_sampled);
    }
    write_readings(wall);
    return copy_stacks(wall, EDGE_WORK_NS);
}

int wall_start(struct wall *wall, bool enabled, uint64_t time)
{
    wall->poll_due = has_switches(wall) ? clock_now() + EAGER_POLL_NS : UINT64_MAX;
    wall->start = time;
    wall->off_since = enabled ? 0 : time;
    TRY(argument_store_read(&wall->arguments, wall->clock_offset));
    return enabled ? turn_on(wall, time, true) : 0;
}

static void write_wall_section(struct wall *wall, pid_t command)
{
    const struct setup *setup = wall->setup;
    struct wall_section section = {(setup->has_wakeups ? WALL_HAS_WAKEUPS : 0) |
                                       (setup_has_every_task(setup) ? WALL_HAS_EVERY_TASK : 0),
                                   (uint32_t)command};
    write_section(writer_of(wall), SECTION_WALL, 0, &section, sizeof section);
}

void wall_set_command(struct wall *wall, pid_t pid)
{
    const struct setup *setup = wall->setup;
    if (!setup->wall)
        return;
    wall->command = setup->selection.plan.target.kind == TARGET_COMMAND ? pid : 0;
    write_wall_section(wall, wall->command);
    /* The first program that the pause sampler sees may be a later one. */
    wall->arguments.command = has_switches(wall) ? wall->command : 0;
    wall->arguments.command_argv = setup->selection.argv;
}

static int add_change(struct wall *wall, struct sampling_change change)
{
    TRY(vec_push(&wall->changes, change));
    struct sampling_change *at = vec_last(&wall->changes);
    for (; at > wall->changes.items && at[-1].time > change.time; at--)
        *at = at[-1];
    *at = change;
    find_next_due(wall);
    return 0;
}

static void write_gap(struct wall *wall, struct gap_section gap)
{
    if (gap.start && gap.start < gap.end)
        write_section(writer_of(wall), SECTION_GAP, 0, &gap, sizeof gap);
}

int wall_enable(struct wall *wall, bool on, uint64_t time)
{
    if (!wall->setup->wall || on == !wall->off_since)
        return 0;
    write_gap(wall, (struct gap_section){wall->off_since, time});
    wall->off_since = on ? 0 : time;
    return add_change(wall, (struct sampling_change){time, on ? TURNED_ON : TURNED_OFF});
}

int wall_look_ahead(struct wall *wall, const struct record_batch *batch)
{
    if (!wall->setup->wall)
        return 0;
    batch_each(queued, batch)
    {
        struct sideband change;
        if (queued->record->type == PERF_RECORD_COMM &&
            sideband_decode(queued->record, &change) > 0 && change.is_exec)
            TRY(argument_store_expect(&wall->arguments, change.pid, queued->time));
    }
    TRY(argument_store_read(&wall->arguments, wall->clock_offset));
    if (!batch->lost_since)
        return 0;
    write_gap(wall, (struct gap_section){batch->lost_since, batch->time, true});
    return add_change(wall,
                      (struct sampling_change){batch->lost_since, BEGAN_TO_LOSE, batch->time});
}

static int apply_first_change(struct wall *wall)
{
    struct sampling_change change = *wall->changes.items;
    memmove(wall->changes.items, wall->changes.items + 1, --wall->changes.len * sizeof change);
    if (change.kind == TURNED_ON)
        return turn_on(wall, change.time, false);
    if (change.kind == TURNED_OFF)
        return off_cpu_disable(&wall->off_cpu, change.time);
    wall->off_cpu.lost_until = max_u64(wall->off_cpu.lost_until, change.lost_until);
    return 0;
}

int wall_catch_up(struct wall *wall, uint64_t time)
{
    while (wall->catch_up_due < time) {
        int rc = wall->catch_up_due == blocked_stacks_due(&wall->blocked)
                     ? blocked_stacks_take(&wall->blocked, wall->builder, &wall->off_cpu)
                     : apply_first_change(wall);
        find_next_due(wall);
        TRY(rc);
    }
    return 0;
}

int wall_end_part(struct wall *wall, uint64_t time)
{
    if (!wall->setup->wall)
        return 0;
    TRY(wall_catch_up(wall, time));
    write_gap(wall, (struct gap_section){wall->off_since, time});
    return off_cpu_flush(&wall->off_cpu, time, 0);
}

int wall_begin_part(struct wall *wall)
{
    if (!wall->setup->wall)
        return 0;
    write_wall_section(wall, 0);
    object_store_fini(&wall->off_cpu.objects);
    vec_each(process, &wall->off_cpu.processes->processes)
        if ((*process)->threads && (*process)->space)
            TRY(argument_store_expect_again(&wall->arguments, (*process)->pid, (*process)->born));
    return 0;
}

int wall_finish(struct wall *wall, uint64_t time)
{
    if (!wall->setup->wall)
        return 0;
    write_gap(wall, (struct gap_section){wall->off_since, time});
    if (!wall->off_since && has_switches(wall))
        TRY(take_turns(wall, &wall->next_queued, EDGE_WORK_NS, read_if_unseen));
    write_readings(wall);
    return off_cpu_disable(&wall->off_cpu, time);
}
