#include "trace/recorder/wakers.h"

/* What a frame of the kernel says about a softirq. */
enum softirq_frame {
    SAYS_NOTHING,
    DELIVERS_LOCAL_PACKETS,
    RUNS_IT_IN_TASK,
    RUNS_IT_FOR_INTERRUPT,
    SENDS,
};

void wakers_fini(struct wakers *wakers)
{
    map_fini(&wakers->kind_by_address);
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

static enum softirq_frame kind_of_function(const char *name)
{
    static const struct {
        const char *part;
        enum softirq_frame kind;
    } known[] = {
        {"process_backlog", DELIVERS_LOCAL_PACKETS},
        {"local_bh_enable", RUNS_IT_IN_TASK},
        {"irq_exit", RUNS_IT_FOR_INTERRUPT},
        {"ksoftirqd", RUNS_IT_FOR_INTERRUPT},
        {"_xmit", SENDS},
        {"_output", SENDS},
    };
    array_each(row, known)
        if (strstr(name, row->part))
            return row->kind;
    return SAYS_NOTHING;
}

/* An enum softirq_frame, or an error. */
static int kind_of_frame(struct wakers *wakers, uint64_t addr)
{
    uint32_t kind = map_get(&wakers->kind_by_address, addr);
    if (kind != MAP_NONE)
        return (int)kind;
    const char *name;
    TRY(symbol_store_name_kernel(wakers->symbols, addr - 1, &name));
    kind = kind_of_function(name);
    return map_put(&wakers->kind_by_address, addr, kind) ?: (int)kind;
}

/*
 * A packet for loopback or a veth goes into the CPU's backlog, and its sender delivers it on the
 * way out of the call. Returns 1 if the chain shows that.
 */
static int is_sender(struct wakers *wakers, const struct sample *sample)
{
    static const int outward[] = {DELIVERS_LOCAL_PACKETS, RUNS_IT_IN_TASK, SENDS};
    size_t found = 0;
    for (size_t i = 0; i < sample->chain_len && found < ARRAY_LEN(outward); i++) {
        if (sample->chain[i] >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        int kind = kind_of_frame(wakers, sample->chain[i]);
        TRY(kind);
        if (kind == RUNS_IT_FOR_INTERRUPT)
            return 0;
        found += kind == outward[found];
    }
    return found == ARRAY_LEN(outward);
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
    int by_task = event == WAKEUP_IN_SOFTIRQ ? is_sender(wakers, sample) : !wakeup.in_interrupt;
    TRY(by_task);
    /* The idle task works only for interrupts. */
    struct wait_end end = {sample->time, WAIT_ENDED_BY_INTERRUPT};
    if (by_task && wakeup.own_pid)
        end = (struct wait_end){sample->time, WAIT_ENDED_BY_TASK,
                                (pid_t)sample->tid > 0 ? sample->tid : 0};
    return off_cpu_wake(wakers->off_cpu, woken, end);
}
