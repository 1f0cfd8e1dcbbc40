/* For --wall: the time that a thread is blocked goes to the stacks that it is seen blocked with. */
#include "base/error.h"
#include "trace/sources/pause/pauser.h"

static struct sample stackless(const struct followed_thread *thread)
{
    return (struct sample){.pid = (uint32_t)thread->process->pid,
                           .tid = (uint32_t)thread->tid,
                           .cpu = thread->state.cpu};
}

int pauser_write_wait(struct pauser *pauser, struct followed_thread *thread, uint64_t kept)
{
    thread->wait_written_at = thread->looked_at;
    if (!pauser->is_enabled || !thread->has_wait_stack || thread->waited_ns <= (int64_t)kept)
        return 0;
    struct sample sample = stackless(thread);
    sample.period = (uint64_t)thread->waited_ns - kept;
    thread->waited_ns = (int64_t)kept;
    return output_sample(&pauser->output, &pauser->output.off_cpu, &sample, PAUSED_WAITED);
}

int pauser_begin_wait(struct pauser *pauser, struct followed_thread *thread,
                      struct captured_stack *stack)
{
    TRY(pauser_describe(pauser, thread));
    struct sample none = stackless(thread);
    thread->has_wait_stack = true;
    return output_sample(&pauser->output, &pauser->output.off_cpu, stack ? &stack->sample : &none,
                         0);
}

/* Without a stop there are only two registers. The copy is good if the thread has not woken. */
static int copy_blocked(struct pauser *pauser, struct followed_thread *thread,
                        const struct tracee *tracee)
{
    struct captured_stack stack;
    int captured = pauser_capture(pauser, thread, tracee, &stack);
    TRY(captured);
    char text[TASK_FILE_BYTES];
    struct task_progress after;
    int rc = task_file_read(&thread->progress_fd, tracee->pid, tracee->tid, "schedstat", text);
    if (rc < 0 || !task_progress_parse(text, &after) || after.arrivals != thread->progress.arrivals)
        return error_if_shortage(NULL, rc);
    return pauser_begin_wait(pauser, thread, captured ? &stack : NULL);
}

static int take_wait(struct pauser *pauser, struct followed_thread *thread,
                     const struct task_call *call, uint64_t gap)
{
    uint64_t stack_start = thread->state.layout.stack_start;
    struct tracee tracee = {thread->process->pid, thread->tid,
                            .is_compat = stack_start && stack_start <= UINT32_MAX};
    thread->wait = *call;
    int may_stop = thread->state.state == 'S' && pauser->setup->stacks != STACKS_NONE
                       ? call_survives_stop(&tracee, call, gap)
                       : 0;
    TRY(may_stop);
    if (may_stop)
        TRY(pauser_hold(pauser, thread, HOLD_FOR_WAIT));
    if (thread->hold)
        return 0;
    tracee_from_call(&tracee, call);
    return copy_blocked(pauser, thread, &tracee);
}

/* The time between two looks goes to what the second one finds, unless they are far apart. */
static int end_wait(struct pauser *pauser, struct followed_thread *thread, uint64_t gap)
{
    TRY(pauser_write_wait(pauser, thread, min_u64(gap, 2 * pauser->tick)));
    thread->has_wait_stack = false;
    return 0;
}

static int look_at_transfer(struct pauser *pauser, struct followed_thread *thread)
{
    if (thread->has_wait_stack || thread->state.state != 'S')
        return 0;
    struct captured_stack stack;
    int captured = pauser_capture(pauser, thread, &thread->transfer->first, &stack);
    return captured < 0 ? captured : pauser_begin_wait(pauser, thread, captured ? &stack : NULL);
}

int pauser_look_at_wait(struct pauser *pauser, struct followed_thread *thread, bool moved,
                        uint64_t gap)
{
    const struct setup *setup = pauser->setup;
    uint64_t interval = NS_PER_SEC / (setup->live || setup->policy.switches ? 10 : 2);
    if (!moved && thread->looked_at >= thread->wait_written_at + interval)
        TRY(pauser_write_wait(pauser, thread, 0));
    if (thread->hold == HOLD_FOR_TRANSFER)
        return look_at_transfer(pauser, thread);
    if (thread->hold || (!moved && thread->has_wait_stack))
        return 0;
    /* After a stop for its stack, it runs once to go back to the same wait. */
    bool is_returning = thread->has_wait_stack && thread->is_returning &&
                        thread->progress.arrivals <= thread->arrivals_at_stop + 1;
    if (char_in(thread->state.state, "RZX"))
        return is_returning ? 0 : end_wait(pauser, thread, gap);
    thread->is_returning = false;
    struct task_call call;
    int rc = task_call_read(thread->process->pid, thread->tid, &call);
    TRY(error_if_shortage(NULL, rc));
    if (rc == 0 && is_returning && call.sp == thread->wait.sp && call.pc == thread->wait.pc)
        return 0;
    TRY(end_wait(pauser, thread, gap));
    if (rc == 0)
        return take_wait(pauser, thread, &call, gap);
    return rc == -EBUSY ? 0 : pauser_begin_wait(pauser, thread, NULL);
}
