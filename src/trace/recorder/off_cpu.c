#include "trace/recorder/off_cpu.h"

struct off_cpu_thread {
    uint64_t since; /* 0 while the thread is on a CPU */
    bool preempted;
    enum {
        LEFT_UNSAMPLED,
        LEFT_SAMPLED,
        LEFT_BEFORE_START
    } how;
    enum stack_quality quality;
    uint32_t cpu;
    VEC(struct stack_frame) frames; /* at the switch; empty if this user may not sample there */
};

void off_cpu_fini(struct off_cpu *off_cpu)
{
    vec_each(state, &off_cpu->threads)
        vec_fini(&state->frames);
    vec_fini(&off_cpu->threads);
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
                      const struct off_cpu_thread *state, uint64_t since, uint64_t time)
{
    const struct stack_frame *leaf = state->frames.len ? state->frames.items : NULL;
    struct sample sample = {.ip = leaf ? leaf->addr : 0,
                            .time = time,
                            .period = time - since,
                            .pid = (uint32_t)thread->process->pid,
                            .tid = (uint32_t)thread->tid,
                            .cpu = state->cpu};
    off_cpu->asleep_ns += state->how == LEFT_BEFORE_START ? sample.period : 0;
    off_cpu->unsampled_ns += state->how == LEFT_UNSAMPLED ? sample.period : 0;
    return record_sink_sample(
        off_cpu->sink, off_cpu->setup->waiting + state->preempted, thread, &sample,
        leaf && leaf->kind == FRAME_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        (struct call_stack){leaf, state->frames.len, leaf ? state->quality : STACK_UNCHECKED});
}

/* Writes one sample for the time until `time` that no earlier sample has covered. */
static int write_until(struct off_cpu *off_cpu, const struct thread *thread,
                       struct off_cpu_thread *state, uint64_t time)
{
    uint64_t since = max_u64(state->since, off_cpu->enabled_since);
    time = min_u64(time, off_cpu->enabled_until);
    if (!state->since || !off_cpu->enabled_since || time <= since)
        return 0;
    state->since = time;
    return write_span(off_cpu, thread, state, since, time);
}

int off_cpu_add(struct off_cpu *off_cpu, const struct thread *thread, const struct sample *sample,
                bool preempted)
{
    struct off_cpu_thread *state = vec_reach(&off_cpu->threads, thread->index);
    if (!state)
        return -ENOMEM;
    state->preempted = preempted;
    state->how = state->frames.len ? LEFT_SAMPLED : LEFT_UNSAMPLED;
    return write_span(off_cpu, thread, state, sample->time - sample->period, sample->time);
}

int off_cpu_take_stack(struct off_cpu *off_cpu, const struct thread *thread, uint32_t cpu,
                       struct call_stack stack)
{
    if (thread->exited)
        return 0;
    struct off_cpu_thread *state = vec_reach(&off_cpu->threads, thread->index);
    if (!state)
        return -ENOMEM;
    state->since = 0;
    state->quality = stack.quality;
    state->cpu = cpu;
    state->how = LEFT_SAMPLED;
    state->frames.len = 0;
    /* A switch happens in the kernel, so its event cannot leave the kernel out by itself. */
    bool user_only = off_cpu->setup->events.items->attr.f.exclude_kernel;
    for (size_t i = 0; i < stack.count; i++)
        if (!user_only || stack.frames[i].kind != FRAME_KERNEL)
            TRY(vec_push(&state->frames, stack.frames[i]));
    return 0;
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
        TRY(write_until(off_cpu, thread, state, time));
    /* If it leaves twice, records were lost, and the stack is that of an earlier wait. */
    if (!change->is_out || state->since) {
        state->frames.len = 0;
        state->how = LEFT_UNSAMPLED;
    }
    state->since = change->is_out ? time : 0;
    state->preempted = change->is_preempted;
    return 0;
}

int off_cpu_flush(struct off_cpu *off_cpu, uint64_t time, uint64_t least_ns)
{
    for (size_t i = 0; off_cpu->setup->wall && i < off_cpu->processes->threads.len; i++) {
        const struct thread *thread = off_cpu->processes->threads.items[i];
        struct off_cpu_thread *state = find(off_cpu, thread);
        if (state && !thread->exited && state->since + least_ns <= time)
            TRY(write_until(off_cpu, thread, state, time));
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

/* A thread that is asleep already leaves no record until it wakes, which it may never do. */
static int start_thread(struct off_cpu *off_cpu, const struct thread *thread, uint64_t time)
{
    TRY(off_cpu_switch(off_cpu, thread, time, &(struct context_switch){.is_out = false}));
    if (!is_sampled(&off_cpu->setup->selection.plan.target, thread))
        return 0;
    struct proc_task task;
    int rc = proc_task(thread->tid, &task);
    if (rc < 0 || task.running || task.ended)
        return error_if_shortage(NULL, rc);
    TRY(off_cpu_switch(off_cpu, thread, time, &(struct context_switch){.is_out = true}));
    struct off_cpu_thread *state = find(off_cpu, thread);
    if (state)
        state->how = LEFT_BEFORE_START;
    return 0;
}

int off_cpu_enable(struct off_cpu *off_cpu, bool on, uint64_t time)
{
    if (!on) {
        off_cpu->enabled_until = min_u64(off_cpu->enabled_until, time);
        return off_cpu_flush(off_cpu, off_cpu->enabled_until, 0);
    }
    if (off_cpu->enabled_until == UINT64_MAX)
        return 0;
    off_cpu->enabled_since = time;
    off_cpu->enabled_until = UINT64_MAX;
    bool has_switches = off_cpu->setup->wall && off_cpu->setup->sampler_used != SAMPLER_PAUSE;
    for (size_t i = 0; has_switches && i < off_cpu->processes->threads.len; i++)
        TRY(start_thread(off_cpu, off_cpu->processes->threads.items[i], time));
    return 0;
}
