/* Decides from /proc which threads are due for a sample. */
#include <sched.h>

#include "base/error.h"
#include "sys/clock.h"
#include "trace/sources/pause/pauser.h"

enum {
    IDLE_LOOKS = 4, /* on each tick */
    HURRIED_LOOKS = 128,
    MANY_THREADS = 16, /* in a process whose CPU clock is worth reading */
    CLOCK_TICKS = 8,   /* between such readings */
    LEAST_SWEPT = 32,
    OVERDUE_PERIODS = 16,
};

#define ACTIVE_NS (100 * NS_PER_MS)
#define UNSEEN_NS (5 * NS_PER_MS)
/* The longest that a running thread's CPU time can be out of date. */
#define KERNEL_TICK_NS (10 * NS_PER_MS)
/* A child that has used less than this is probably about to call exec or PTRACE_TRACEME. */
#define YOUNG_FORK_NS (3 * NS_PER_MS)

int pauser_read_state(struct pauser *pauser, struct followed_thread *thread)
{
    struct followed_process *process = thread->process;
    char text[TASK_FILE_BYTES];
    struct task_state state;
    int rc = task_file_read(&thread->state_fd, process->pid, thread->tid, "stat", text);
    if (rc < 0 || !task_state_parse(text, &state))
        return family_lose_task(&pauser->family, rc);
    process->has_faulted |= state.faults != thread->state.faults;
    thread->state = state;
    return 0;
}

static int fetch_progress(struct pauser *pauser, struct followed_thread *thread,
                          struct task_progress *progress)
{
    if (pauser->coarse_ns) {
        char before = thread->state.state;
        TRY(pauser_read_state(pauser, thread));
        bool arrived = thread->state.state == 'R' || thread->state.state != before;
        *progress = (struct task_progress){thread->state.cpu_ticks * pauser->coarse_ns,
                                           .arrivals = thread->progress.arrivals + arrived};
        return 0;
    }
    char text[TASK_FILE_BYTES];
    int rc =
        task_file_read(&thread->progress_fd, thread->process->pid, thread->tid, "schedstat", text);
    return rc == 0 && task_progress_parse(text, progress) ? 0
                                                          : family_lose_task(&pauser->family, rc);
}

static void count_from(struct pauser *pauser, struct followed_thread *thread,
                       struct task_progress start, uint64_t time)
{
    /* With a period of several ticks, a short task must have only its share of a chance. */
    double phase = erand48(pauser->random) * (double)(pauser->period - pauser->tick);
    thread->progress = start;
    thread->charged_until = start.cpu_ns + (uint64_t)phase;
    thread->looked_at = thread->current_at = thread->wait_written_at = time;
    thread->waited_ns = 0;
    thread->preempted_ns = 0;
    thread->has_wait_stack = false;
    thread->counts = COUNTS_ON;
}

int pauser_read_progress(struct pauser *pauser, struct followed_thread *thread, uint64_t now)
{
    struct task_progress latest = {0};
    TRY(fetch_progress(pauser, thread, &latest));
    if (thread->counts == COUNTS_FROM_BIRTH)
        count_from(pauser, thread, (struct task_progress){0},
                   now - latest.cpu_ns - latest.queued_ns);
    uint64_t elapsed = now - min_u64(now, thread->looked_at);
    /* A thread that calls exec takes over its leader's id, and brings its own times. */
    bool is_another = latest.cpu_ns - thread->progress.cpu_ns > elapsed + NS_PER_SEC / 4 ||
                      latest.queued_ns < thread->progress.queued_ns ||
                      latest.arrivals < thread->progress.arrivals;
    if (thread->counts == COUNTS_FROM_LOOK || is_another) {
        count_from(pauser, thread, latest, now);
        thread->arrivals_at_stop = 0;
        return 0;
    }
    uint64_t used = latest.cpu_ns - thread->progress.cpu_ns;
    uint64_t queued = latest.queued_ns - thread->progress.queued_ns;
    if (used || latest.arrivals != thread->progress.arrivals)
        thread->current_at = thread->looked_at;
    thread->process->unseen_ns -= (int64_t)used;
    pauser->report.totals.seen_ns += pauser->is_enabled ? used : 0;
    thread->waited_ns += (int64_t)(elapsed - used - queued);
    thread->preempted_ns += queued;
    thread->progress = latest;
    thread->looked_at = now;
    return 0;
}

/*
 * A thread that is found on a CPU gets a sample of one period, as it would from a timer. Its CPU
 * time only corrects that: it gets none while it is ahead, and a heavier one when it is well
 * behind.
 */
static uint64_t weight_at(const struct pauser *pauser, const struct followed_thread *thread,
                          uint64_t cpu_ns, bool was_on_cpu)
{
    int64_t owed = (int64_t)(cpu_ns - thread->charged_until);
    int64_t margin = (int64_t)(pauser->tick / 2 + 2 * pauser->coarse_ns);
    if (owed <= (was_on_cpu ? -margin : margin))
        return 0;
    uint64_t behind = owed > 0 ? (uint64_t)owed - min_u64((uint64_t)owed, pauser->coarse_ns) : 0;
    return behind > 2 * pauser->period ? behind - behind % pauser->period : pauser->period;
}

uint64_t pauser_weight(const struct pauser *pauser, const struct followed_thread *thread,
                       bool was_on_cpu)
{
    return weight_at(pauser, thread, thread->progress.cpu_ns, was_on_cpu);
}

/* The place of a thread that finishes a transfer is known without a stop. */
static int sample_transfer(struct pauser *pauser, struct followed_thread *thread)
{
    uint64_t weight = pauser_weight(pauser, thread, false);
    if (!weight || pauser->skips_calls) {
        thread->charged_until += weight;
        return 0;
    }
    struct captured_stack stack;
    int rc = pauser_capture(pauser, thread, &thread->transfer->first, &stack);
    return rc <= 0 ? rc : pauser_write(pauser, thread, &stack, weight);
}

static bool is_young_fork(const struct followed_thread *thread)
{
    return thread->state.is_forked && thread->process->is_new &&
           thread->tid == thread->process->pid && thread->progress.cpu_ns < YOUNG_FORK_NS;
}

/* It has arrived on a CPU once more than it has left one. Returns 1 or 0. */
static int is_on_cpu(const struct followed_thread *thread)
{
    struct task_status status;
    int rc = task_status_read(thread->tid, &status);
    return rc < 0 ? error_if_shortage(NULL, rc)
                  : thread->progress.arrivals > status.sleeps + status.preemptions;
}

/*
 * Returns 1 if a stop would probably give a sample. A thread that waits for a CPU is where the
 * scheduler chose to leave it, which is no fair sample, unless this thread has just displaced it.
 */
static int is_due(const struct pauser *pauser, struct followed_thread *thread, uint64_t used,
                  uint64_t gap)
{
    /* One that has not run since its last stop would only lose its turn again. */
    if (thread->hold || thread->state.state != 'R' || thread->state.is_exiting ||
        thread->progress.arrivals <= thread->arrivals_at_stop || is_young_fork(thread))
        return 0;
    thread->was_displaced = false;
    if (pauser->coarse_ns)
        return pauser_weight(pauser, thread, true) > 0;
    if (pauser_weight(pauser, thread, false) > OVERDUE_PERIODS * pauser->period)
        return 1;
    if ((int)thread->state.cpu == sched_getcpu()) {
        thread->was_displaced = used >= gap - gap / 8;
        return used && pauser_weight(pauser, thread, thread->was_displaced);
    }
    uint64_t since = thread->looked_at - min_u64(thread->looked_at, thread->current_at);
    if (!weight_at(pauser, thread, thread->progress.cpu_ns + min_u64(since, KERNEL_TICK_NS), true))
        return 0;
    return thread->was_queued ? is_on_cpu(thread) : 1;
}

int pauser_end_thread(struct pauser *pauser, struct followed_thread *thread)
{
    pauser_bury(pauser, thread);
    pauser_forget_hold(pauser, thread);
    pauser->ended++;
    TRY(pauser_write_wait(pauser, thread, 0));
    return family_end_thread(&pauser->family, thread);
}

static int activate(struct pauser *pauser, struct followed_thread *thread, uint64_t now)
{
    thread->active_at = now;
    if (thread->is_active)
        return 0;
    thread->is_active = true;
    return vec_push(&pauser->active, thread);
}

/* A leader that has exited stays, since another thread's exec would bring it back. */
static bool is_over(const struct followed_thread *thread)
{
    return char_in(thread->state.state, "ZX") &&
           (thread->tid != thread->process->pid || thread->process->threads == 1);
}

/* The tracer is not told when a leader exits before its threads, or when one's exec replaces it. */
static int check_held_leader(struct pauser *pauser, struct followed_thread *leader)
{
    struct task_status status;
    int rc = task_status_read(leader->tid, &status);
    if (leader->state.state == 'Z' || (rc == 0 && !status.tracer))
        pauser_forget_hold(pauser, leader);
    return error_if_shortage(NULL, rc);
}

static int look(struct pauser *pauser, struct followed_thread *thread)
{
    if (thread->has_ended)
        return 0;
    uint64_t now = clock_now();
    struct task_progress before = thread->progress;
    bool is_first = thread->counts != COUNTS_ON;
    bool is_old = thread->counts == COUNTS_FROM_LOOK;
    uint64_t gap = is_old ? UINT64_MAX : is_first ? pauser->tick : now - thread->looked_at;
    int rc = pauser_read_progress(pauser, thread, now);
    /* A thread cannot block or exit without the kernel's updating its time. */
    bool moved = is_first || memcmp(&before, &thread->progress, sizeof before) != 0;
    if (rc == 0 && !pauser->coarse_ns && (moved || thread->state.state == 'Z'))
        rc = pauser_read_state(pauser, thread);
    if (rc == -ESRCH || (rc == 0 && is_over(thread)))
        return pauser_end_thread(pauser, thread);
    TRY(rc);
    if (thread->hold && moved && thread->tid == thread->process->pid)
        TRY(check_held_leader(pauser, thread));
    if (is_first)
        family_greet(&pauser->family, thread);
    if ((moved && !is_old) || thread->state.state == 'R' || thread->hold)
        TRY(activate(pauser, thread, now));
    if (!pauser->is_enabled)
        return 0;
    if (pauser->setup->wall)
        TRY(pauser_look_at_wait(pauser, thread, moved, gap));
    if (thread->hold == HOLD_FOR_TRANSFER)
        return sample_transfer(pauser, thread);
    rc = is_due(pauser, thread, thread->progress.cpu_ns - before.cpu_ns, gap);
    return rc > 0 ? pauser_hold(pauser, thread, HOLD_FOR_SAMPLE) : rc;
}

/* A thread that has stopped must not wait for the rest of the tick. */
static int look_and_serve(struct pauser *pauser, struct followed_thread *thread)
{
    size_t held = pauser->held;
    TRY(look(pauser, thread));
    if (!thread->is_active && pauser->family.threads.len > pauser->most_open)
        followed_close_files(thread);
    int rc = held > 0;
    while (rc > 0 && pauser->held)
        rc = pauser_serve(pauser, false);
    return rc < 0 ? rc : 0;
}

static int look_at_active(struct pauser *pauser)
{
    for (size_t i = 0; i < pauser->active.len; i++)
        TRY(look_and_serve(pauser, pauser->active.items[i]));
    return 0;
}

static void drop_inactive(struct pauser *pauser, uint64_t now)
{
    size_t kept = 0;
    vec_each(item, &pauser->active) {
        struct followed_thread *thread = *item;
        thread->is_active = !thread->has_ended && now < thread->active_at + ACTIVE_NS;
        if (thread->is_active)
            pauser->active.items[kept++] = thread;
    }
    pauser->active.len = kept;
}

/* One reading of a process's clock tells whether any of its idle threads has run. */
static void check_clocks(struct pauser *pauser)
{
    vec_each(item, &pauser->family.processes) {
        struct followed_process *process = *item;
        clockid_t clock;
        struct timespec time;
        if (process->threads < MANY_THREADS || !process->takes_threads ||
            clock_getcpuclockid(process->pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
            continue;
        process->unseen_ns += (int64_t)(timespec_ns(time) - process->clock_ns);
        process->clock_ns = timespec_ns(time);
        if (process->unseen_ns > (int64_t)UNSEEN_NS)
            pauser->hurried = pauser->family.threads.len;
        if (process->unseen_ns < 0 || pauser->hurried)
            process->unseen_ns = 0;
    }
}

static int look_at_idle(struct pauser *pauser)
{
    const followed_vec *threads = &pauser->family.threads;
    size_t count = pauser->hurried ? HURRIED_LOOKS : IDLE_LOOKS;
    pauser->hurried -= min_u64(pauser->hurried, count);
    for (size_t tried = 0; count && tried < threads->len; tried++) {
        pauser->next_idle = (pauser->next_idle + 1) % threads->len;
        struct followed_thread *thread = threads->items[pauser->next_idle];
        if (thread->is_active || thread->has_ended)
            continue;
        count--;
        TRY(look_and_serve(pauser, thread));
    }
    return 0;
}

int pauser_tick(struct pauser *pauser)
{
    struct followed_family *family = &pauser->family;
    uint64_t now = clock_now();
    drop_inactive(pauser, now);
    if (pauser->ended > LEAST_SWEPT + family->threads.len / 4) {
        TRY(family_sweep(family));
        pauser->ended = 0;
        pauser->greeted = family->threads.len;
    }
    TRY(family_discover(family, now));
    /* The active threads come last, so that this thread is free when they stop. */
    if (++pauser->ticks % CLOCK_TICKS == 0)
        check_clocks(pauser);
    while (pauser->greeted < family->threads.len)
        TRY(look_and_serve(pauser, family->threads.items[pauser->greeted++]));
    TRY(look_at_idle(pauser));
    return look_at_active(pauser);
}

int pauser_enable(struct pauser *pauser, bool on)
{
    pauser->is_enabled = true;
    vec_each(item, &pauser->family.threads) {
        struct followed_thread *thread = *item;
        if (thread->has_ended)
            continue;
        if (on) {
            thread->counts = COUNTS_FROM_LOOK;
            TRY(look_and_serve(pauser, thread));
        } else {
            TRY(error_if_shortage(NULL, pauser_read_progress(pauser, thread, clock_now())));
            TRY(pauser_write_wait(pauser, thread, 0));
        }
    }
    pauser->is_enabled = on;
    return 0;
}
