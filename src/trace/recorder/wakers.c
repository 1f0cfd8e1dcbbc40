#include "trace/recorder/wakers.h"

void wakers_fini(struct wakers *wakers)
{
    map_fini(&wakers->tid_by_outer_pid);
    vec_fini(&wakers->outer_pids);
}

void wakers_forget(struct wakers *wakers, const struct thread *thread)
{
    if (thread->index < wakers->outer_pids.len)
        wakers->outer_pids.items[thread->index] = 0;
}

static int learn_outer_pid(struct wakers *wakers, uint32_t tid, uint32_t outer_pid)
{
    const struct thread *thread = thread_by_tid(wakers->processes, (pid_t)tid);
    if (!tid || !thread || thread->exited)
        return 0;
    uint32_t *known = vec_reach(&wakers->outer_pids, thread->index);
    if (!known)
        return -ENOMEM;
    if (*known == outer_pid)
        return 0;
    *known = outer_pid;
    return map_put(&wakers->tid_by_outer_pid, outer_pid, tid);
}

static const struct thread *find_woken(const struct wakers *wakers, uint32_t pid)
{
    if (wakers->setup->wakeups.count <= WAKEUP_OWN_PID)
        return thread_by_tid(wakers->processes, (pid_t)pid);
    const struct thread *thread =
        thread_by_tid(wakers->processes, (pid_t)map_get(&wakers->tid_by_outer_pid, pid));
    /* Either number may have gone to another task since. */
    return thread && thread->index < wakers->outer_pids.len &&
                   wakers->outer_pids.items[thread->index] == pid
               ? thread
               : NULL;
}

int wakers_take(struct wakers *wakers, enum wakeup_event event, const struct sample *sample)
{
    struct wakeup_fields wakeup;
    if (!wakeup_decode(&wakers->setup->wakeups, sample, &wakeup))
        return 0;
    if (event == WAKEUP_OWN_PID)
        return learn_outer_pid(wakers, sample->tid, wakeup.own_pid);
    const struct thread *woken = find_woken(wakers, wakeup.woken_pid);
    /* A thread that is woken on its own CPU has not left it. */
    if (!woken || woken->exited || wakeup.woken_pid == wakeup.own_pid)
        return 0;
    /* The idle task works only for interrupts. */
    struct wait_end end = {sample->time, WAIT_ENDED_BY_INTERRUPT};
    if (!wakeup.in_interrupt && wakeup.own_pid)
        end = (struct wait_end){sample->time, WAIT_ENDED_BY_TASK,
                                (pid_t)sample->tid > 0 ? sample->tid : 0};
    return off_cpu_wake(wakers->off_cpu, woken, end);
}
