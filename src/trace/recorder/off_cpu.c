#include "trace/recorder/recorder.h"

struct off_cpu {
    uint64_t since; /* 0 while the thread is on a CPU */
    bool preempted;
    enum stack_quality quality;
    uint32_t cpu;
    VEC(uint64_t) chain; /* at the switch; empty if this user gets none */
};

void off_cpu_free(struct off_cpu *off_cpu)
{
    if (off_cpu)
        vec_fini(&off_cpu->chain);
    free(off_cpu);
}

static struct off_cpu *state_of(struct recorder *recorder, struct thread *thread)
{
    if (!thread->off_cpu)
        thread->off_cpu = calloc(1, sizeof *thread->off_cpu);
    recorder_check(recorder, thread->off_cpu ? 0 : -ENOMEM);
    return thread->off_cpu;
}

/* One sample, weighted by the time from the start of the absence, or its last piece, until `time`.
 */
static void write_absence(struct recorder *recorder, const struct thread *thread, uint64_t time)
{
    struct off_cpu *off = thread->off_cpu;
    uint64_t since = max_u64(off->since, recorder->enabled_since);
    time = min_u64(time, recorder->enabled_until);
    if (!off->since || !recorder->enabled_since || time <= since)
        return;
    bool has_stack = off->chain.len > 1;
    struct sample sample = {.ip = has_stack ? off->chain.items[1] : 0,
                            .time = time,
                            .period = time - since,
                            .pid = (uint32_t)thread->process->pid,
                            .tid = (uint32_t)thread->tid,
                            .cpu = off->cpu,
                            .chain = off->chain.items,
                            .chain_len = off->chain.len};
    bool in_kernel = has_stack && off->chain.items[0] == (uint64_t)PERF_CONTEXT_KERNEL;
    recorder_emit(recorder, recorder->setup->waiting + off->preempted, &sample,
                  in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                  has_stack ? off->quality : STACK_UNCHECKED);
    off->since = time;
    recorder->stackless_ns += has_stack ? 0 : sample.period;
}

/* The kernel writes this sample just before the record of the switch. */
void off_cpu_stack(struct recorder *recorder, struct thread *thread, const struct sample *sample,
                   enum stack_quality quality)
{
    struct off_cpu *off = thread->exited ? NULL : state_of(recorder, thread);
    if (!off)
        return;
    *off = (struct off_cpu){.quality = quality,
                            .cpu = sample->cpu,
                            .chain.items = off->chain.items,
                            .chain.cap = off->chain.cap};
    for (size_t i = 0; i < sample->chain_len; i++)
        recorder_check(recorder, vec_push(&off->chain, sample->chain[i]));
}

void off_cpu_leave(struct recorder *recorder, struct thread *thread, uint64_t time, bool preempted)
{
    struct off_cpu *off = thread->exited ? NULL : state_of(recorder, thread);
    if (!off)
        return;
    off->since = time;
    off->preempted = preempted;
}

void off_cpu_return(struct recorder *recorder, struct thread *thread, uint64_t time)
{
    if (!thread->off_cpu)
        return;
    write_absence(recorder, thread, time);
    thread->off_cpu->since = 0;
    thread->off_cpu->chain.len = 0;
}

void off_cpu_flush(struct recorder *recorder, uint64_t time, uint64_t least)
{
    for (size_t i = 0; recorder->setup->wall && i < recorder->processes.threads.len; i++) {
        const struct thread *thread = recorder->processes.threads.items[i];
        if (thread->off_cpu && !thread->exited && thread->off_cpu->since + least <= time)
            write_absence(recorder, thread, time);
    }
}

static bool is_sampled(const struct target *target, const struct thread *thread)
{
    for (size_t i = 0; i < target->id_count; i++)
        if (target->ids[i] == (target->kind == TARGET_THREADS ? thread->tid : thread->process->pid))
            return true;
    return target->kind == TARGET_COMMAND &&
           (target->inherit || thread->tid == thread->process->pid);
}

void recorder_switch(struct recorder *recorder, bool on, uint64_t now)
{
    uint64_t time = now - recorder->capture->clock_offset;
    if (!on) {
        recorder->enabled_until = min_u64(recorder->enabled_until, time);
        off_cpu_flush(recorder, recorder->enabled_until, 0);
        return;
    }
    if (recorder->enabled_until == UINT64_MAX)
        return;
    recorder->enabled_since = time;
    recorder->enabled_until = UINT64_MAX;
    /* A thread that is asleep already leaves no record until it wakes, which it may never do. */
    for (size_t i = 0; recorder->setup->wall && i < recorder->processes.threads.len; i++) {
        struct thread *thread = recorder->processes.threads.items[i];
        struct proc_task task;
        off_cpu_return(recorder, thread, time);
        if (is_sampled(&recorder->setup->selection.plan.target, thread) &&
            proc_task(thread->tid, &task) == 0 && !task.running && !task.ended)
            off_cpu_leave(recorder, thread, time, false);
    }
}
