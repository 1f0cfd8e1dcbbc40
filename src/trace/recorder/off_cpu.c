#include "trace/recorder/off_cpu.h"

enum {
    LONG_QUEUE_NS = 100000 /* from a wake-up to the arrival; a shorter time gets no sample */
};

struct off_cpu_thread {
    uint64_t since;   /* 0 while the thread is on a CPU */
    uint64_t left_at; /* `since` moves on with each piece that is written; this does not */
    uint64_t guess_due;
    bool preempted;
    bool may_run; /* it was not asleep at the start, so only an arrival shows that it was away */
    bool has_unseen, was_copied;
    enum {
        LEFT_UNSAMPLED,
        LEFT_SAMPLED,
        LEFT_BEFORE_START,
        NOT_YET_RUN,
    } how;
    enum stack_quality quality;
    uint32_t cpu;
    uint64_t argument;
    struct wait_end end;            /* the latest since it last arrived */
    VEC(struct stack_frame) frames; /* at the switch; empty if this user may not sample there */
};

void off_cpu_fini(struct off_cpu *off_cpu)
{
    vec_each(state, &off_cpu->threads)
        vec_fini(&state->frames);
    vec_fini(&off_cpu->threads);
    object_store_fini(&off_cpu->objects);
}

/* NULL if the thread has never left a CPU. */
static struct off_cpu_thread *find(const struct off_cpu *off_cpu, const struct thread *thread)
{
    return thread->index < off_cpu->threads.len ? &off_cpu->threads.items[thread->index] : NULL;
}

void off_cpu_exit(struct off_cpu *off_cpu, const struct thread *thread)
{
    struct off_cpu_thread *state = find(off_cpu, thread);
    if (!state)
        return;
    vec_fini(&state->frames);
    *state = (struct off_cpu_thread){0};
}

static int write_span(struct off_cpu *off_cpu, const struct thread *thread,
                      const struct off_cpu_thread *state, uint64_t since, uint64_t time,
                      struct wait_details details)
{
    const struct stack_frame *leaf = state->frames.len ? state->frames.items : NULL;
    details.argument = state->argument;
    struct sample sample = {.ip = leaf ? leaf->addr : 0,
                            .time = time,
                            .period = time - since,
                            .pid = (uint32_t)thread->process->pid,
                            .tid = (uint32_t)thread->tid,
                            .cpu = state->cpu,
                            .raw = &details,
                            .raw_size = state->preempted ? 0 : sizeof details};
    off_cpu->asleep_ns += state->how == LEFT_BEFORE_START ? sample.period : 0;
    off_cpu->unsampled_ns += state->how == LEFT_UNSAMPLED ? sample.period : 0;
    return record_sink_sample(
        off_cpu->sink, off_cpu->setup->waiting + state->preempted, thread, &sample,
        leaf && leaf->kind == FRAME_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        (struct call_stack){leaf, state->frames.len, leaf ? state->quality : STACK_UNCHECKED});
}

/*
 * A wake-up can come while its thread is still leaving the CPU. But it may also have kept the
 * thread from leaving, and then this is a later wait, whose own wake-up may be unseen.
 */
static bool is_woken(const struct off_cpu *off_cpu, const struct off_cpu_thread *state,
                     uint64_t time)
{
    uint64_t woken = state->end.time;
    if (state->preempted || !woken || woken > time || state->left_at < off_cpu->lost_until)
        return false;
    return woken >= state->since ||
           (setup_has_every_task(off_cpu->setup) ? state->since : time) - woken < LONG_QUEUE_NS;
}

/* Writes the time until `time` that no earlier sample has covered. */
static int write_until(struct off_cpu *off_cpu, const struct thread *thread,
                       struct off_cpu_thread *state, uint64_t time, bool arrives)
{
    uint64_t since = max_u64(state->since, off_cpu->enabled_since);
    arrives &= time <= off_cpu->enabled_until;
    time = min_u64(time, off_cpu->enabled_until);
    if (!state->since || !off_cpu->enabled_since || time <= since || (state->may_run && !arrives))
        return 0;
    struct wait_details details = {.ending = arrives ? WAIT_ENDING_UNSEEN : WAIT_GOES_ON};
    if (is_woken(off_cpu, state, time)) {
        uint64_t woken = max_u64(state->end.time, since + 1);
        details = (struct wait_details){.waker = state->end.waker, .ending = state->end.ending};
        if (time - woken < LONG_QUEUE_NS) {
            details.queued_ns = (uint32_t)(time - woken);
        } else {
            TRY(write_span(off_cpu, thread, state, since, woken, details));
            since = woken;
            state->preempted = true;
        }
    }
    TRY(write_span(off_cpu, thread, state, since, time, details));
    state->has_unseen |= !state->preempted && details.ending == WAIT_ENDING_UNSEEN;
    state->preempted |= details.ending != WAIT_GOES_ON;
    state->since = time;
    state->end.time = 0;
    return 0;
}

int off_cpu_add(struct off_cpu *off_cpu, const struct thread *thread, const struct sample *sample,
                bool preempted)
{
    struct off_cpu_thread *state = vec_reach(&off_cpu->threads, thread->index);
    if (!state)
        return -ENOMEM;
    state->preempted = preempted;
    state->how = state->frames.len ? LEFT_SAMPLED : LEFT_UNSAMPLED;
    return write_span(off_cpu, thread, state, sample->time - sample->period, sample->time,
                      (struct wait_details){0});
}

static int keep_stack(struct off_cpu *off_cpu, const struct thread *thread,
                      struct off_cpu_thread *state, struct call_stack stack, uint64_t argument)
{
    state->quality = stack.quality;
    state->argument = argument;
    state->how = LEFT_SAMPLED;
    state->frames.len = 0;
    /* A switch happens in the kernel, so its event cannot leave the kernel out by itself. */
    bool user_only = off_cpu->setup->events.items->attr.f.exclude_kernel;
    for (size_t i = 0; i < stack.count; i++)
        if (!user_only || stack.frames[i].kind != FRAME_KERNEL)
            TRY(vec_push(&state->frames, stack.frames[i]));
    return object_store_add(&off_cpu->objects, thread->process, argument, stack);
}

int off_cpu_take_stack(struct off_cpu *off_cpu, const struct thread *thread, uint32_t cpu,
                       struct call_stack stack, uint64_t argument)
{
    if (thread->exited)
        return 0;
    struct off_cpu_thread *state = vec_reach(&off_cpu->threads, thread->index);
    if (!state)
        return -ENOMEM;
    if (state->since)
        state->end.time = 0;
    state->since = 0;
    state->cpu = cpu;
    return keep_stack(off_cpu, thread, state, stack, argument);
}

int off_cpu_switch(struct off_cpu *off_cpu, const struct thread *thread, uint64_t time,
                   const struct context_switch *change)
{
    if (thread->exited)
        return 0;
    struct off_cpu_thread *state = vec_reach(&off_cpu->threads, thread->index);
    if (!state)
        return -ENOMEM;
    if (!change->is_out)
        TRY(write_until(off_cpu, thread, state, time, true));
    /* If it leaves twice, records were lost, and the stack is that of an earlier wait. */
    if (!change->is_out || state->since) {
        state->frames.len = 0;
        state->how = LEFT_UNSAMPLED;
        state->argument = state->end.time = 0;
    }
    state->since = state->left_at = change->is_out ? time : 0;
    state->may_run = state->was_copied = false;
    state->guess_due = 0;
    state->preempted = change->is_preempted;
    return 0;
}

int off_cpu_wake(struct off_cpu *off_cpu, const struct thread *thread, struct wait_end end)
{
    struct off_cpu_thread *state = vec_reach(&off_cpu->threads, thread->index);
    if (state)
        state->end = end;
    return state ? 0 : -ENOMEM;
}

int off_cpu_fork(struct off_cpu *off_cpu, const struct thread *thread, uint64_t time)
{
    const struct setup *setup = off_cpu->setup;
    const struct target *target = &setup->selection.plan.target;
    bool is_followed = target->kind == TARGET_CPUS ? setup_has_every_task(setup) : target->inherit;
    off_cpu_exit(off_cpu, thread);
    if (!is_followed || setup->sampler_used == SAMPLER_PAUSE)
        return 0;
    struct off_cpu_thread *state = vec_reach(&off_cpu->threads, thread->index);
    if (state)
        *state = (struct off_cpu_thread){time, time, .preempted = true, .how = NOT_YET_RUN};
    return state ? 0 : -ENOMEM;
}

/* A wait that has ended is written at once, since its sample has the time of the wake-up. */
static bool is_due(const struct off_cpu_thread *state, uint64_t time, uint64_t least_ns)
{
    if (least_ns && !state->preempted && state->end.time >= state->since)
        return state->end.time + LONG_QUEUE_NS <= time;
    return state->since + least_ns <= time;
}

int off_cpu_flush(struct off_cpu *off_cpu, uint64_t time, uint64_t least_ns)
{
    for (size_t i = 0; off_cpu->setup->wall && i < off_cpu->processes->threads.len; i++) {
        const struct thread *thread = off_cpu->processes->threads.items[i];
        struct off_cpu_thread *state = find(off_cpu, thread);
        if (state && !thread->exited && is_due(state, time, least_ns))
            TRY(write_until(off_cpu, thread, state, time, false));
    }
    return 0;
}

static bool is_sampled(const struct target *target, const struct thread *thread)
{
    for (size_t i = 0; i < target->id_count; i++)
        if (target->ids[i] == (target->kind == TARGET_THREADS ? thread->tid : thread->process->pid))
            return true;
    return target->kind == TARGET_COMMAND &&
           (target->inherit || thread->tid == thread->process->pid);
}

bool off_cpu_enable(struct off_cpu *off_cpu, uint64_t time)
{
    if (off_cpu->enabled_until == UINT64_MAX)
        return false;
    off_cpu->enabled_since = time;
    off_cpu->enabled_until = UINT64_MAX;
    return true;
}

/* A thread that is asleep already leaves no record until it wakes, which it may never do. */
int off_cpu_start_thread(struct off_cpu *off_cpu, const struct thread *thread, bool is_now)
{
    off_cpu_exit(off_cpu, thread);
    if (thread->exited || !is_sampled(&off_cpu->setup->selection.plan.target, thread))
        return 0;
    struct proc_task task;
    int rc = proc_task(thread->tid, &task);
    TRY(error_if_shortage(NULL, rc));
    struct off_cpu_thread *state = vec_reach(&off_cpu->threads, thread->index);
    if (!state)
        return -ENOMEM;
    bool is_asleep = rc == 0 && !task.running && !task.ended;
    bool is_runnable = is_now && !is_asleep;
    *state = (struct off_cpu_thread){off_cpu->enabled_since, off_cpu->enabled_since,
                                     .preempted = is_runnable, .may_run = !is_asleep,
                                     .how = is_runnable ? NOT_YET_RUN : LEFT_BEFORE_START};
    return 1;
}

int off_cpu_disable(struct off_cpu *off_cpu, uint64_t time)
{
    off_cpu->enabled_until = min_u64(off_cpu->enabled_until, time);
    return off_cpu_flush(off_cpu, off_cpu->enabled_until, 0);
}

bool off_cpu_take_unseen(struct off_cpu *off_cpu, const struct thread *thread)
{
    struct off_cpu_thread *state = find(off_cpu, thread);
    if (!state || !state->has_unseen)
        return false;
    state->has_unseen = false;
    return true;
}

bool off_cpu_lacks_stack(const struct off_cpu *off_cpu, const struct thread *thread, uint64_t since)
{
    const struct off_cpu_thread *state = find(off_cpu, thread);
    return state && state->since && !state->preempted && !state->may_run && !state->frames.len &&
           state->left_at <= since && off_cpu->lost_until <= since;
}

bool off_cpu_take_stackless(struct off_cpu *off_cpu, const struct thread *thread)
{
    struct off_cpu_thread *state = find(off_cpu, thread);
    if (!off_cpu_lacks_stack(off_cpu, thread, UINT64_MAX) || state->was_copied)
        return false;
    return state->was_copied = true;
}

bool off_cpu_take_guess(struct off_cpu *off_cpu, const struct thread *thread, uint64_t now)
{
    struct off_cpu_thread *state = find(off_cpu, thread);
    if (!state || thread->exited || now < state->guess_due)
        return false;
    state->guess_due = state->since && !state->may_run ? now + (now - state->left_at) / 8 : 0;
    return true;
}

int off_cpu_supply_stack(struct off_cpu *off_cpu, const struct thread *thread,
                         struct call_stack stack, uint64_t argument)
{
    return keep_stack(off_cpu, thread, find(off_cpu, thread), stack, argument);
}
