/* Stopping a thread, what is done while it is stopped, and letting it go. */
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/error.h"
#include "sys/clock.h"
#include "sys/wait_info.h"
#include "trace/sources/pause/pauser.h"
#include "trace/sources/pause/privileged_exec.h"

#define SHUNNED_NS (50 * NS_PER_MS)

enum {
    AT_CALL = SIGTRAP | 0x80,                      /* a stop at a call's entry or exit */
    AT_REQUEST = SIGTRAP | PTRACE_EVENT_STOP << 8, /* the one that was asked for */
    AT_EXEC = SIGTRAP | PTRACE_EVENT_EXEC << 8,
    LONGEST_CALL_INSTRUCTION = 4,
};

static long request(int what, pid_t tid, long data)
{
    return ptrace(what, tid, NULL, (void *)data); // NOLINT(performance-no-int-to-ptr)
}

/* The signal that the thread was about to get, or 0. */
static int signal_of(int stop)
{
    return stop < NSIG ? stop : 0;
}

void pauser_note_gap(struct pauser *pauser, enum pause_gap gap, const char *name)
{
    __auto_type known = &pauser->report.gaps[gap];
    for (size_t i = 0; i < known->count; i++)
        if (streq(known->names[i], name))
            return;
    if (known->count < ARRAY_LEN(known->names))
        memcpy(known->names[known->count++], name, strnlen(name, COMM_SIZE - 1));
}

/*
 * The kernel gives the same refusal for a thread that has just exited, and for a leader whose id
 * another thread's exec has just taken.
 */
static int note_refusal(struct pauser *pauser, struct followed_thread *thread)
{
    struct task_status status;
    int rc = task_status_read(thread->tid, &status) ?: pauser_read_state(pauser, thread);
    if (rc == 0 && !status.tracer && tracee_is_allowed(thread->tid))
        return 0;
    thread->shunned_until = clock_now() + SHUNNED_NS;
    if (rc == 0 && !thread->state.is_exiting && !char_in(thread->state.state, "ZX") &&
        status.tracer != proc_own_tid())
        pauser_note_gap(pauser, status.tracer ? GAP_TRACED : GAP_FORBIDDEN, thread->state.comm);
    return error_if_shortage(NULL, rc);
}

void pauser_bury(const struct pauser *pauser, const struct followed_thread *thread)
{
    siginfo_t info = {0};
    int flags = WEXITED | __WALL | WNOHANG;
    if (thread->hold && thread->tid != pauser->command &&
        waitid(P_PID, (id_t)thread->tid, &info, flags | WNOWAIT) == 0 && info.si_pid &&
        !wait_info_is_stop(&info))
        waitid(P_PID, (id_t)thread->tid, &info, flags);
}

static _Thread_local const struct pauser *volatile seizing; /* while that call is in progress */

void pauser_handle_alarm(int number)
{
    if (!seizing)
        return;
    int saved = errno;
    vec_each(thread, &seizing->family.threads)
        pauser_bury(seizing, *thread);
    errno = saved;
}

static long seize(const struct pauser *pauser, pid_t tid)
{
    seizing = pauser;
    long rc = request(PTRACE_SEIZE, tid, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC);
    seizing = NULL;
    return rc;
}

int pauser_hold(struct pauser *pauser, struct followed_thread *thread, enum hold why)
{
    if (thread->process->tracers || thread->looked_at < thread->shunned_until)
        return 0;
    if (seize(pauser, thread->tid) < 0)
        return errno == ESRCH ? 0 : error_if_shortage(NULL, -errno) ?: note_refusal(pauser, thread);
    /* If attaching had to wait for the thread's own exec, it has its leader's id by now. */
    if (request(PTRACE_INTERRUPT, thread->tid, 0) < 0)
        request(PTRACE_INTERRUPT, thread->process->pid, 0);
    thread->hold = why;
    thread->arrivals_at_request = thread->progress.arrivals;
    pauser->held++;
    pauser->expects_stop |= (int)thread->state.cpu != sched_getcpu();
    return 0;
}

void pauser_forget_hold(struct pauser *pauser, struct followed_thread *thread)
{
    pauser->held -= thread->hold != HOLD_NONE;
    thread->hold = HOLD_NONE;
    free(thread->transfer);
    thread->transfer = NULL;
}

/* A thread that has been killed cannot be detached, so it stays held until it is buried. */
static void release(struct pauser *pauser, struct followed_thread *thread, int stop)
{
    if (request(PTRACE_DETACH, thread->tid, signal_of(stop)) == 0)
        pauser_forget_hold(pauser, thread);
}

/* Resumes the thread, with its call as it would have been without the stop. */
static int resume(struct pauser *pauser, struct followed_thread *thread,
                  const struct tracee *tracee, int stop)
{
    struct task_status status;
    int rc = signal_of(stop) ? task_status_read(thread->tid, &status) : 0;
    bool is_harmless =
        stop == AT_REQUEST || (signal_of(stop) && rc == 0 && task_ignores(&status, stop));
    struct transfer transfer;
    const struct task_call *blocked = thread->hold == HOLD_FOR_WAIT ? &thread->wait : NULL;
    rc = is_harmless ? call_repair(tracee, blocked, &transfer) : error_if_shortage(NULL, rc);
    if (rc == CALL_IS_BROKEN)
        pauser_note_gap(pauser, GAP_CALL, thread->state.comm);
    thread->transfer = rc == CALL_IS_UNFINISHED ? malloc(sizeof transfer) : NULL;
    if (thread->transfer) {
        *thread->transfer = transfer;
        thread->hold = HOLD_FOR_TRANSFER;
        request(PTRACE_SYSCALL, thread->tid, 0);
        return 0;
    }
    if (rc == CALL_IS_UNFINISHED)
        transfer_end(&transfer);
    release(pauser, thread, stop);
    return rc == CALL_IS_UNFINISHED ? -ENOMEM : rc;
}

static int serve_transfer(struct pauser *pauser, struct followed_thread *thread, int stop)
{
    int rc = 0;
    struct task_status status;
    if (stop == AT_CALL) {
        rc = transfer_step(thread->transfer);
    } else if (signal_of(stop) && (rc = task_status_read(thread->tid, &status)) == 0 &&
               task_ignores(&status, stop) && !thread->transfer->is_cut) {
        rc = CALL_IS_UNFINISHED; /* it gets this signal only because it is traced */
    } else {
        transfer_end(thread->transfer);
    }
    if (rc == CALL_IS_UNFINISHED)
        request(PTRACE_SYSCALL, thread->tid, 0);
    else
        release(pauser, thread, stop);
    return error_if_shortage(NULL, rc);
}

void pauser_cut_transfers(struct pauser *pauser)
{
    vec_each(item, &pauser->family.threads) {
        struct followed_thread *thread = *item;
        if (thread->hold == HOLD_FOR_TRANSFER) {
            thread->transfer->is_cut = true;
            request(PTRACE_INTERRUPT, thread->tid, 0);
        }
    }
}

/*
 * A thread that was waiting for a CPU inside a call either was preempted there, or had been woken.
 * In the second case the place says nothing of where its CPU time went. Returns 1 for that.
 */
static int had_only_woken(struct followed_thread *thread, const struct tracee *tracee,
                          int64_t number)
{
    struct task_status status;
    int rc = task_status_read(thread->tid, &status);
    if (rc < 0)
        return error_if_shortage(NULL, rc);
    int64_t sleeps = (int64_t)(status.sleeps - thread->sleeps - thread->stops);
    int64_t preemptions = (int64_t)(status.preemptions - thread->preemptions);
    thread->sleeps = status.sleeps;
    thread->preemptions = status.preemptions;
    thread->stops = 0;
    return call_only_waits(number, tracee->is_compat) ? sleeps > 0 : sleeps > preemptions;
}

/* Sets *weight to the CPU time that the stopped thread's place stands for, or 0. */
static int weigh(struct pauser *pauser, struct followed_thread *thread, const struct tracee *tracee,
                 bool was_on_cpu, uint64_t *weight)
{
    *weight = pauser->is_enabled ? pauser_weight(pauser, thread, was_on_cpu) : 0;
    int64_t number =
        *weight && (!was_on_cpu || pauser->skips_calls) ? tracee_call_number(tracee) : -1;
    if (number < 0)
        return 0;
    int woken = was_on_cpu ? 0 : had_only_woken(thread, tracee, number);
    thread->charged_until += !woken && pauser->skips_calls ? *weight : 0;
    *weight = woken || pauser->skips_calls ? 0 : *weight;
    return woken < 0 ? woken : 0;
}

static bool is_in_wait(const struct followed_thread *thread, const struct tracee *tracee)
{
    return tracee_sp(tracee) == thread->wait.sp &&
           thread->wait.pc - tracee_pc(tracee) <= LONGEST_CALL_INSTRUCTION;
}

/* Returns 1 with a stack that is to be written. */
static int inspect(struct pauser *pauser, struct followed_thread *thread,
                   const struct tracee *tracee, struct captured_stack *stack, uint64_t *weight)
{
    int rc = pauser_read_progress(pauser, thread, clock_now());
    if (rc < 0)
        return error_if_shortage(NULL, rc);
    thread->current_at = thread->looked_at;
    thread->arrivals_at_stop = thread->progress.arrivals;
    thread->stops++;
    thread->was_queued =
        !pauser->coarse_ns && thread->progress.arrivals != thread->arrivals_at_request;
    if (thread->hold == HOLD_FOR_SAMPLE)
        TRY(weigh(pauser, thread, tracee, !thread->was_queued || thread->was_displaced, weight));
    bool is_wanted = thread->hold == HOLD_FOR_SAMPLE ? *weight : is_in_wait(thread, tracee);
    return is_wanted ? pauser_capture(pauser, thread, tracee, stack) : 0;
}

static void count_stop(struct pauser *pauser, struct followed_thread *thread, uint64_t ns)
{
    pauser->report.totals.stops++;
    pauser->report.totals.stopped_ns += ns;
    thread->waited_ns -= (int64_t)ns;
    thread->preempted_ns += ns;
}

static int keep_privilege(struct pauser *pauser, struct followed_thread *thread,
                          const struct tracee *tracee)
{
    int rc = privileged_exec_redo(tracee);
    if (rc == EXEC_LOST_PRIVILEGE)
        pauser_note_gap(pauser, GAP_PRIVILEGE, thread->state.comm);
    /* An exec that takes longer than a tick would otherwise be repeated for ever. */
    if (rc == EXEC_IS_REPEATED)
        thread->shunned_until = clock_now() + SHUNNED_NS;
    return rc < 0 ? rc : 0;
}

/*
 * Without this stop, a thread could finish its exec and run on before it is told to stop. The call
 * has yet to return, so the work is left for another stop. The thread has its leader's id by now.
 */
static void serve_exec(struct pauser *pauser, struct followed_thread *leader)
{
    pauser_forget_hold(pauser, leader);
    leader->hold = HOLD_FOR_SAMPLE;
    pauser->held++;
    request(PTRACE_INTERRUPT, leader->tid, 0);
    request(PTRACE_CONT, leader->tid, 0);
}

static int serve_stop(struct pauser *pauser, struct followed_thread *thread, int stop)
{
    uint64_t start = clock_now();
    struct tracee tracee = {thread->process->pid, thread->tid};
    if (tracee_load(&tracee) < 0) {
        release(pauser, thread, stop);
        return 0;
    }
    bool is_wait = thread->hold == HOLD_FOR_WAIT;
    struct captured_stack stack;
    uint64_t weight = 0;
    int captured = inspect(pauser, thread, &tracee, &stack, &weight);
    int redone = keep_privilege(pauser, thread, &tracee);
    if (!is_wait)
        count_stop(pauser, thread, clock_now() - start);
    TRY(resume(pauser, thread, &tracee, stop));
    TRY(redone);
    thread->state.state = 'R';
    thread->is_returning = is_wait;
    if (captured <= 0)
        return captured;
    return is_wait ? pauser_begin_wait(pauser, thread, &stack)
                   : pauser_write(pauser, thread, &stack, weight);
}

/*
 * A signal's stop is never taken off the kernel's books, so the signal is still delivered if
 * tally is killed. Taking an exit passes it on to the real parent, or buries an orphan.
 */
int pauser_serve(struct pauser *pauser, bool waits)
{
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | __WALL | WNOWAIT | (waits ? 0 : WNOHANG)) < 0 ||
        !info.si_pid)
        return 0;
    pid_t tid = info.si_pid;
    struct followed_thread *thread = family_thread(&pauser->family, tid);
    if (!wait_info_is_stop(&info)) {
        if (tid != pauser->command)
            waitid(P_PID, (id_t)tid, &info, WEXITED | __WALL | WNOHANG);
        if (thread && thread->hold)
            TRY(pauser_end_thread(pauser, thread));
        return tid != pauser->command;
    }
    /* After an exec has changed a thread's id, ptrace refuses it until its stop has been taken. */
    int status;
    if ((wait_info_hides_stop(&info) || info.si_status == AT_EXEC) &&
        waitpid(tid, &status, __WALL | WNOHANG) == tid)
        info.si_status = status >> 8;
    if (thread && info.si_status == AT_EXEC)
        serve_exec(pauser, thread);
    else if (!thread || !thread->hold) /* an exec has given it the id of an unfollowed leader */
        request(PTRACE_DETACH, tid, signal_of(info.si_status));
    else if (thread->hold == HOLD_FOR_TRANSFER)
        TRY(serve_transfer(pauser, thread, info.si_status));
    else
        TRY(serve_stop(pauser, thread, info.si_status));
    return 1;
}
