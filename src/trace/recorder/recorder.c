#include "trace/recorder/recorder.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "sys/clock.h"
#include "target/launch/unfollowed.h"
#include "trace/recorder/restate.h"
#include "trace/sources/existing.h"
#include "trace/sources/pause/pause.h"
#include "trace/sources/user_regs.h"

enum {
    BATCHES_PER_STEP = 16, /* so that signals get a turn when samples come faster than they go */
    MOST_PENDING_BYTES = 1 << 20,
};

int recorder_init(struct recorder *recorder, const struct setup *setup,
                  struct sample_source *source, struct writer *writer, struct notes *notes)
{
    *recorder = (struct recorder){
        setup, notes, source, {&source->queue}, .held = {setup, &source->queue, &recorder->sink}};
    recorder->runtimes = (struct runtimes){&source->queue, &recorder->sink, notes};
    recorder->boundary = (struct boundary){UINT64_MAX, UINT64_MAX};
    recorder->allocations.sink = &recorder->sink;
    TRY(stack_builder_init(&recorder->stacks, &source->queue, &recorder->runtimes,
                           setup->stacks == STACKS_UNWOUND));
    TRY(record_sink_init(&recorder->sink, writer, &recorder->tasks, notes));
    wall_init(&recorder->wall, setup, &recorder->stacks, &recorder->sink, source->clock_offset);
    return 0;
}

void recorder_fini(struct recorder *recorder)
{
    ordering_fini(&recorder->ordering);
    disturbance_fini(&recorder->disturbance);
    stack_builder_fini(&recorder->stacks);
    runtimes_fini(&recorder->runtimes);
    held_samples_fini(&recorder->held);
    allocations_fini(&recorder->allocations);
    wall_fini(&recorder->wall);
    record_sink_fini(&recorder->sink);
    tasks_fini(&recorder->tasks);
}

static void keep_failure(struct recorder *recorder, int rc)
{
    if (rc < 0 && !recorder->failure)
        recorder->failure = -rc;
}

static int apply_sideband(void *context, const struct sideband *seen)
{
    struct recorder *recorder = context;
    if (seen->is_data) { /* only a reader needs it */
        if (recorder->setup->addresses)
            write_sideband(recorder->sink.writer, seen, recorder->sink.now);
        return 0;
    }
    struct sideband change = *seen;
    /* Their names need the address space that is about to go. */
    if (change.type == PERF_RECORD_EXIT || change.is_exec)
        TRY(held_samples_release(&recorder->held, change.tid));
    TRY(allocations_see(&recorder->allocations, &recorder->tasks.processes, &change));
    stack_builder_see_mapping(&recorder->stacks, &change);
    TRY(tasks_apply(&recorder->tasks, &change));
    record_sink_sideband(&recorder->sink, &change);
    if (recorder->stacks.unwinder)
        TRY(runtimes_see(&recorder->runtimes, &recorder->tasks.processes, &change));
    if (change.type != PERF_RECORD_EXIT && !change.is_exec)
        return 0;
    const struct thread *thread = thread_get(&recorder->tasks.processes, change.pid, change.tid);
    TRY(thread ? stack_builder_forget(&recorder->stacks, thread, change.is_exec) : -ENOMEM);
    if (change.is_exec)
        return 0;
    off_cpu_exit(&recorder->wall.off_cpu, thread);
    wakers_forget(&recorder->wall.wakers, thread);
    return 0;
}

static int apply_existing(void *context, const struct sideband *seen)
{
    struct recorder *recorder = context;
    if (recorder->setup->synthesis >=
        (sideband_is_mapping(seen) ? SYNTHESIZE_NAMES : SYNTHESIZE_NOTHING))
        return 0;
    if (recorder->setup->wall && seen->type == PERF_RECORD_COMM && seen->tid == seen->pid)
        TRY(argument_store_expect(&recorder->wall.arguments, seen->pid, 0));
    return apply_sideband(recorder, seen);
}

void recorder_start(struct recorder *recorder, bool enabled)
{
    uint64_t start = source_clock(recorder->source);
    recorder->source->ops->start(recorder->source, enabled);
    /* After the source has started, so that no mapping falls between the two. */
    keep_failure(recorder,
                 existing_tasks(&recorder->setup->selection.plan.target, apply_existing, recorder));
    keep_failure(recorder, wall_start(&recorder->wall, enabled, start));
}

bool recorder_enable(struct recorder *recorder, const char *event, bool on)
{
    uint64_t time = source_clock(recorder->source);
    bool found = recorder->source->ops->enable(recorder->source, event, on);
    if (!event)
        keep_failure(recorder, wall_enable(&recorder->wall, on, time));
    return found;
}

static uint64_t call_argument(const struct sample *sample)
{
    return sample->register_abi
               ? sampled_call_argument(sample->registers,
                                       sample->register_abi == PERF_SAMPLE_REGS_ABI_32)
               : 0;
}

/* The pause sampler sees no switches, and says itself how long a thread was off the CPU. */
static int take_paused_wait(struct recorder *recorder, const struct queued_record *queued,
                            const struct sample *sample)
{
    const struct thread *thread =
        thread_get(&recorder->tasks.processes, (pid_t)sample->pid, (pid_t)sample->tid);
    if (!thread)
        return -ENOMEM;
    uint16_t misc = queued->record->misc;
    if (!(misc & PAUSED_WAITED)) {
        struct call_stack stack = {&(struct stack_frame){sample->ip}, sample->ip != 0,
                                   STACK_UNCHECKED};
        if (sample->ip && recorder->setup->stacks != STACKS_NONE)
            TRY(stack_builder_build(&recorder->stacks, thread, queued, sample, &stack));
        TRY(off_cpu_take_stack(&recorder->wall.off_cpu, thread, sample->cpu, stack,
                               call_argument(sample)));
    }
    return misc & (PAUSED_WAITED | PAUSED_PREEMPTED)
               ? off_cpu_add(&recorder->wall.off_cpu, thread, sample, misc & PAUSED_PREEMPTED)
               : 0;
}

static int take_repeated_stack(struct recorder *recorder, uint32_t cpu, uint64_t key)
{
    const struct keyed_stack *known = recent_stacks_find(&recorder->wall.recent, cpu, key);
    if (!known)
        return 0;
    const struct thread *thread = thread_get(&recorder->tasks.processes, known->pid, known->tid);
    struct call_stack stack = {known->frames.items, known->frames.len, known->quality};
    return thread ? off_cpu_take_stack(&recorder->wall.off_cpu, thread, cpu, stack, known->argument)
                  : -ENOMEM;
}

/* The sample that comes just before the record of a thread's leaving its CPU. */
static int take_switch_stack(struct recorder *recorder, const struct queued_record *queued,
                             const struct sample *sample)
{
    struct switch_head head = {0};
    if (sample->raw_size >= sizeof head)
        memcpy(&head, sample->raw, sizeof head);
    if (head.kind == SWITCH_REPEATS) {
        recorder->disturbance.repeats++;
        return take_repeated_stack(recorder, sample->cpu, head.key);
    }
    TRY(disturbance_add_sample(&recorder->disturbance, queued->origin->series, sample->period));
    if (!sample->tid)
        return 0;
    const struct thread *thread =
        thread_get(&recorder->tasks.processes, (pid_t)sample->pid, (pid_t)sample->tid);
    struct call_stack stack;
    TRY(thread ? stack_builder_build(&recorder->stacks, thread, queued, sample, &stack) : -ENOMEM);
    uint64_t argument = call_argument(sample);
    TRY(head.key ? recent_stacks_keep(&recorder->wall.recent, sample, &head, stack, argument) : 0);
    return off_cpu_take_stack(&recorder->wall.off_cpu, thread, sample->cpu, stack, argument);
}

static int take_allocation(struct recorder *recorder, const struct queued_record *queued,
                           struct sample *sample)
{
    const struct thread *thread =
        thread_get(&recorder->tasks.processes, (pid_t)sample->pid, (pid_t)sample->tid);
    struct call_stack stack = {0};
    if (thread && sample->period)
        TRY(stack_builder_build(&recorder->stacks, thread, queued, sample, &stack));
    return thread ? allocations_take(&recorder->allocations, thread, sample, stack) : -ENOMEM;
}

static int take_sample(struct recorder *recorder, const struct queued_record *queued)
{
    const struct setup *setup = recorder->setup;
    uint32_t series = queued->origin->series;
    struct sample sample;
    TRY(queued_sample(queued, &sample));
    if (setup->alloc)
        return take_allocation(recorder, queued, &sample);
    if (series == setup->switches)
        return (setup->sampler_used == SAMPLER_PAUSE ? take_paused_wait : take_switch_stack)(
            recorder, queued, &sample);
    enum wakeup_event wakeup =
        wakeup_event_of(&setup->wakeups, &setup->selection.plan.series.items[series]);
    if (wakeup != WAKEUP_EVENTS) {
        recorder->disturbance.switches++;
        return setup->has_wakeups ? wakers_take(&recorder->wall.wakers, wakeup, &sample) : 0;
    }
    if (series_fetches(&setup->selection.plan.series.items[series])) {
        write_sample(recorder->sink.writer, setup->event_of_series[series], &sample,
                     PERF_RECORD_MISC_USER, STACK_UNCHECKED);
        return 0;
    }
    TRY(disturbance_add_sample(&recorder->disturbance, series, sample.period));
    /* An idle CPU is nobody's time, and an attached task's events run before its waits count. */
    if (setup->wall && (!sample.tid || sample.time < recorder->wall.start))
        return 0;
    const struct thread *thread =
        thread_get(&recorder->tasks.processes, (pid_t)sample.pid, (pid_t)sample.tid);
    struct call_stack stack;
    TRY(thread ? stack_builder_build(&recorder->stacks, thread, queued, &sample, &stack) : -ENOMEM);
    if (UNLIKELY(setup->stacks == STACKS_BY_BRANCHES))
        stack_builder_add_callers(&recorder->stacks, &sample, setup->hardware.branch_depth, &stack);
    return held_samples_take(&recorder->held, thread, queued, &sample, stack);
}

static int take_switch(struct recorder *recorder, const struct queued_record *queued)
{
    struct sample id;
    struct context_switch change;
    recorder->disturbance.switches++;
    if (sample_id_decode(queued->record, queued->origin->attr->sample_type, &id) < 0 ||
        context_switch_decode(queued->record, &change) <= 0)
        return 0;
    if (recorder->setup->switch_events)
        write_switch(recorder->sink.writer, queued->record->misc, &change, id);
    if ((pid_t)id.tid <= 0) /* a task that is exiting may have lost its ids already */
        return 0;
    recorder->disturbance.departures += change.is_out;
    if (!recorder->setup->wall)
        return 0;
    const struct thread *thread =
        thread_get(&recorder->tasks.processes, (pid_t)id.pid, (pid_t)id.tid);
    return thread ? off_cpu_switch(&recorder->wall.off_cpu, thread, id.time, &change) : -ENOMEM;
}

/* With --stat, the kernel gives a thread's count on each CPU when it exits. */
static void take_count(struct recorder *recorder, const struct queued_record *queued)
{
    uint32_t event = recorder->setup->event_of_series[queued->origin->series];
    struct sample id;
    if (event == NO_EVENT ||
        sample_id_decode(queued->record, queued->origin->attr->sample_type, &id) < 0)
        return;
    struct cursor body = record_body(queued->record);
    id.pid = cursor_u32(&body);
    id.tid = cursor_u32(&body);
    write_count(recorder->sink.writer, event, cursor_u64(&body), id);
}

static void take_loss(struct recorder *recorder, const struct queued_record *queued)
{
    struct cursor body = record_body(queued->record);
    cursor_u64(&body); /* the event's id */
    if (queued->origin->series == recorder->setup->sideband) {
        recorder->lost_sideband += cursor_u64(&body);
        argument_store_see_loss(&recorder->wall.arguments);
    } else {
        record_sink_loss(&recorder->sink, cursor_u64(&body));
    }
}

static void take_pmu_loss(struct recorder *recorder, const struct perf_event_header *record)
{
    struct cursor body = record_body(record);
    uint64_t count = cursor_u64(&body);
    recorder->lost_by_pmu += count;
    record_sink_loss(&recorder->sink, count);
}

static int take_sideband(struct recorder *recorder, const struct queued_record *queued)
{
    struct sideband change;
    if (sideband_decode(queued->record, &change) <= 0)
        return 0;
    struct sample id;
    if (sample_id_decode(queued->record, queued->origin->attr->sample_type, &id) == 0)
        change.cpu = id.cpu;
    if (change.is_data)
        return apply_sideband(recorder, &change);
    argument_store_see(&recorder->wall.arguments, &change, queued->time);
    int is_false_exit = tasks_is_false_exit(&recorder->tasks, &change);
    TRY(is_false_exit);
    if (is_false_exit && !recorder->lost_sideband) {
        if (recorder->setup->selection.plan.target.kind == TARGET_CPUS)
            return 0; /* a CPU's events go on sampling the task */
        const struct thread *thread =
            thread_get(&recorder->tasks.processes, change.pid, change.tid);
        if (!thread)
            return -ENOMEM;
        unfollowed_note(recorder->notes, thread->comm);
        recorder->unfollowed = true;
    }
    /* A thread that calls exec takes its leader's tid, and no exit is reported for its own. */
    for (struct sideband gone; tasks_find_replaced(&recorder->tasks, &change, &gone);)
        TRY(apply_sideband(recorder, &gone));
    TRY(apply_sideband(recorder, &change));
    if (change.type != PERF_RECORD_FORK || !recorder->setup->wall)
        return 0;
    const struct thread *thread = thread_get(&recorder->tasks.processes, change.pid, change.tid);
    return thread ? off_cpu_fork(&recorder->wall.off_cpu, thread, queued->time) : -ENOMEM;
}

static int take_record(struct recorder *recorder, const struct queued_record *queued)
{
    recorder->sink.now = max_u64(recorder->sink.now, queued->time);
    if (UNLIKELY(recorder->wall.catch_up_due < queued->time))
        keep_failure(recorder, wall_catch_up(&recorder->wall, queued->time));
    switch (queued->record->type) {
    case PERF_RECORD_SAMPLE:
        return take_sample(recorder, queued);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return take_switch(recorder, queued);
    case PERF_RECORD_READ:
        take_count(recorder, queued);
        return 0;
    case PERF_RECORD_LOST:
        take_loss(recorder, queued);
        return held_samples_release(&recorder->held, EVERY_THREAD);
    case PERF_RECORD_LOST_SAMPLES:
        take_pmu_loss(recorder, queued->record);
        return 0;
    case PERF_RECORD_THROTTLE:
        record_sink_throttle(&recorder->sink);
        return 0;
    default:
        return take_sideband(recorder, queued);
    }
}

/* Every record before that time has been taken. False if the recording has stopped. */
static inline bool pass_boundaries(struct recorder *recorder, uint64_t time)
{
    const struct boundary *boundary = &recorder->boundary;
    const struct writer *writer = recorder->sink.writer;
    while (UNLIKELY(time > boundary->time ||
                    writer->flushed_bytes + writer->pending.len >= boundary->bytes))
        boundary->reach(boundary->context, time);
    return !recorder->stopped_at;
}

static void take_ready(struct recorder *recorder)
{
    for (const struct queued_record *queued; (queued = ordering_next(&recorder->ordering));)
        if (pass_boundaries(recorder, queued->time))
            keep_failure(recorder, take_record(recorder, queued));
    uint64_t until = recorder->ordering.complete_until;
    if (until == UINT64_MAX ? recorder->stopped_at : !pass_boundaries(recorder, until))
        return;
    keep_failure(recorder, wall_catch_up(&recorder->wall, recorder->ordering.complete_until));
    argument_store_write(&recorder->wall.arguments, recorder->ordering.complete_until);
}

static int open_early(struct recorder *recorder, const struct perf_event_header *record)
{
    struct process_mapping opened = {0};
    TRY(tasks_open_early(&recorder->tasks, record, &opened));
    return recorder->stacks.unwinder
               ? runtimes_see_early(&recorder->runtimes, opened.pid, &opened.mapping)
               : 0;
}

/* False if the queue is empty. */
static bool take_batch(struct recorder *recorder)
{
    struct record_batch *batch = queue_take(&recorder->source->queue);
    if (!batch)
        return false;
    keep_failure(recorder, wall_look_ahead(&recorder->wall, batch));
    batch_each(queued, batch) if (queued->record->type == PERF_RECORD_MMAP2)
        keep_failure(recorder, open_early(recorder, queued->record));
    recorder->disturbance.copied_bytes += batch->copied_bytes;
    keep_failure(recorder, ordering_add(&recorder->ordering, batch));
    take_ready(recorder);
    recorder->sink.now =
        recorder->stopped_at ?: max_u64(recorder->sink.now, recorder->ordering.complete_until);
    if (recorder->sink.writer->pending.len > MOST_PENDING_BYTES)
        recorder_flush(recorder);
    return true;
}

void recorder_step(struct recorder *recorder)
{
    eventfd_t count;
    eventfd_read(recorder->source->queue.ready, &count);
    int taken = 0;
    while (taken < BATCHES_PER_STEP && take_batch(recorder))
        taken++;
    if (taken == BATCHES_PER_STEP)
        eventfd_write(recorder->source->queue.ready, 1);
    if (recorder->setup->wall && clock_now() >= recorder->wall.poll_due)
        keep_failure(recorder, wall_poll(&recorder->wall));
}

static void take_queue_losses(struct recorder *recorder)
{
    struct queue_losses losses = queue_losses(&recorder->source->queue);
    record_sink_loss(&recorder->sink, losses.dropped - recorder->losses.dropped);
    recorder->losses = losses;
    keep_failure(recorder, losses.out_of_memory ? -ENOMEM : 0);
}

static void flush_sink(struct recorder *recorder, bool is_last)
{
    keep_failure(recorder, record_sink_flush(&recorder->sink, is_last));
    keep_failure(recorder, -image_table_failure(&recorder->tasks.images));
}

void recorder_flush(struct recorder *recorder)
{
    take_queue_losses(recorder);
    uint64_t least_ns = NS_PER_SEC / (recorder->setup->live ? 10 : 2);
    keep_failure(recorder, off_cpu_flush(&recorder->wall.off_cpu, recorder->sink.now, least_ns));
    flush_sink(recorder, false);
}

void recorder_end_part(struct recorder *recorder, uint64_t time, bool ends_file)
{
    recorder->sink.now = max_u64(recorder->sink.now, time);
    take_queue_losses(recorder);
    keep_failure(recorder, wall_end_part(&recorder->wall, recorder->sink.now));
    recorder->sink.symbols.jit.ends_file = ends_file;
    flush_sink(recorder, false);
}

void recorder_begin_part(struct recorder *recorder)
{
    symbol_store_begin_part(&recorder->sink.symbols);
    recorder->sink.kernel_announced = false;
    runtimes_begin_part(&recorder->runtimes);
    keep_failure(recorder, wall_begin_part(&recorder->wall));
    keep_failure(recorder, restate_tasks(recorder->sink.writer, &recorder->tasks,
                                         recorder->setup->addresses));
}

/* The kernel reports a loss only before its next record, so the last one has to be asked for. */
static void take_last_loss(struct recorder *recorder)
{
    uint64_t lost;
    if (!recorder->source->ops->count_lost(recorder->source, &lost) ||
        lost <= recorder_lost_in_rings(recorder))
        return;
    uint64_t rest = lost - recorder_lost_in_rings(recorder);
    if (recorder->losses.filled || recorder->setup->alloc)
        record_sink_loss(&recorder->sink, rest);
    else
        notes_add(recorder->notes,
                  "the kernel says that it skipped %" PRIu64
                  " more sample%s, although no ring was ever full",
                  rest, plural(rest));
}

void recorder_finish(struct recorder *recorder)
{
    uint64_t end = source_clock(recorder->source);
    wall_stop_polling(&recorder->wall);
    recorder->source->ops->stop(recorder->source);
    while (take_batch(recorder))
        continue;
    ordering_end(&recorder->ordering);
    take_ready(recorder);
    keep_failure(recorder, held_samples_release(&recorder->held, EVERY_THREAD));
    keep_failure(recorder, allocations_finish(&recorder->allocations, &recorder->tasks.processes));
    if (!recorder->stopped_at) {
        take_queue_losses(recorder);
        take_last_loss(recorder);
    }
    recorder->ended_at = recorder->stopped_at ?: end;
    keep_failure(recorder, wall_finish(&recorder->wall, recorder->ended_at));
    flush_sink(recorder, true);
}
