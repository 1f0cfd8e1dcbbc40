/* The pause sampler as a source: its thread, and how the main thread steers it. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/bounds.h"
#include "stacks/goroutine.h"
#include "sys/clock.h"
#include "trace/sources/pause/access.h"
#include "trace/sources/pause/pauser.h"

enum {
    SHORTEST_PERIOD_NS = 100000,
    SPIN_NS = 25000, /* a thread on another CPU stops sooner than this one could wake */
    BRIEF_NS = 100000,
    TICKS_PER_BURIAL = 16, /* of orphans */
    WAKE_SIGNAL = SIGURG,  /* ends the thread's waits, and does nothing by default */
};

#define LONGEST_TICK_NS (20 * NS_PER_MS)
#define STUCK_NS (10 * NS_PER_MS)
#define RELEASE_NS NS_PER_SEC
#define TRANSFER_NS (RELEASE_NS / 2) /* of that time, a transfer has this long to finish */

enum order {
    ORDER_WAIT, /* the command has not started */
    ORDER_RUN,
    ORDER_PARK, /* tally is about to be suspended, and must hold no thread */
    ORDER_END,
};

struct pause_source {
    struct sample_source base;
    const char *event;
    pthread_t thread;
    bool running;
    struct sigaction before_suspend;

    _Atomic enum order order;
    atomic_bool wants_samples, has_samples, is_parked, has_ended;
    atomic_int failure; /* an errno */

    pthread_mutex_t lock;
    struct pause_report report; /* a copy of the thread's */

    /* Only the thread uses these. */
    struct pauser pauser;
    timer_t alarm;
    uint64_t alarm_due;
};

static struct pause_source *suspendable; /* for the handler of SIGTSTP */

static void sleep_until(uint64_t time)
{
    struct timespec until = ns_timespec(time);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* waitid() has no timeout. The alarm repeats, in case it rings just before the call. */
static void set_alarm(struct pause_source *source, uint64_t due)
{
    if (due != source->alarm_due)
        timer_settime(source->alarm, TIMER_ABSTIME,
                      &(struct itimerspec){ns_timespec(NS_PER_MS), ns_timespec(due)}, NULL);
    source->alarm_due = due;
}

/* Serves stops until that time, or until no thread is held. */
static int serve_until(struct pause_source *source, uint64_t due)
{
    struct pauser *pauser = &source->pauser;
    int rc = 0;
    uint64_t now = clock_now();
    uint64_t spin_end = now + (pauser->expects_stop ? SPIN_NS : 0);
    pauser->expects_stop = false;
    for (; rc >= 0 && pauser->held; now = clock_now()) {
        bool waits = now >= spin_end && now < due;
        if (waits)
            set_alarm(source, due);
        rc = pauser_serve(pauser, waits);
        if (!rc && now >= due && now >= spin_end)
            break;
        if (now >= due + pauser->tick)
            break;
    }
    set_alarm(source, 0);
    return rc < 0 ? rc : 0;
}

static int release_all(struct pause_source *source)
{
    int rc = 0;
    for (uint64_t end = clock_now() + RELEASE_NS; source->pauser.held && clock_now() < end;) {
        if (clock_now() >= end - RELEASE_NS + TRANSFER_NS)
            pauser_cut_transfers(&source->pauser);
        int served = serve_until(source, clock_now() + NS_PER_MS);
        rc = rc ?: served;
    }
    return rc;
}

static void publish(struct pause_source *source)
{
    if (source->pauser.family.has_left_out_threads)
        pauser_note_gap(&source->pauser, GAP_THREADS, "");
    if (source->pauser.family.has_unread_tasks)
        pauser_note_gap(&source->pauser, GAP_UNREAD, "");
    pthread_mutex_lock(&source->lock);
    source->report = source->pauser.report;
    pthread_mutex_unlock(&source->lock);
}

static int park(struct pause_source *source)
{
    TRY(release_all(source));
    source->is_parked = true;
    while (source->order == ORDER_PARK)
        sleep_until(clock_now() + NS_PER_MS);
    source->is_parked = false;
    return 0;
}

static int run_tick(struct pause_source *source, uint64_t due)
{
    struct pauser *pauser = &source->pauser;
    set_alarm(source, due + STUCK_NS);
    bool wanted = source->wants_samples;
    if (wanted != pauser->is_enabled)
        TRY(pauser_enable(pauser, wanted));
    source->has_samples = wanted;
    TRY(pauser_tick(pauser));
    TRY(serve_until(source, due));
    int rc = pauser->ticks % TICKS_PER_BURIAL == 0;
    while (rc > 0)
        rc = pauser_serve(pauser, false);
    TRY(rc);
    publish(source);
    return output_flush(&pauser->output, false);
}

static int run_ticks(struct pause_source *source)
{
    struct pauser *pauser = &source->pauser;
    pauser->is_enabled = source->wants_samples;
    TRY(family_begin(&pauser->family, pauser->command));
    for (uint64_t due = clock_now(); source->order != ORDER_END;) {
        if (source->order == ORDER_PARK)
            TRY(park(source));
        /* Uneven steps keep the ticks from falling in with the workload's own timers. */
        uint64_t step = (uint64_t)((0.75 + erand48(pauser->random) / 2) * (double)pauser->tick);
        due = max_u64(due + step, clock_now() + pauser->tick / 4);
        TRY(run_tick(source, due));
        if (source->order == ORDER_RUN)
            sleep_until(due);
    }
    TRY(release_all(source));
    return pauser->is_enabled ? pauser_enable(pauser, false) : 0;
}

/* Since Linux 6.12, a short slice lets any user's thread run as soon as it wakes. */
static void ask_for_punctuality(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attr = {sizeof attr, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0), .slice_ns = BRIEF_NS};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attr, 0);
    prctl(PR_SET_TIMERSLACK, 1);
}

static int sample(struct pause_source *source)
{
    ask_for_punctuality();
    struct sigevent wake = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = WAKE_SIGNAL};
    wake._sigev_un._tid = proc_own_tid();
    if (timer_create(CLOCK_MONOTONIC, &wake, &source->alarm) < 0)
        return -errno;
    int rc = run_ticks(source);
    if (rc < 0)
        release_all(source);
    timer_delete(source->alarm);
    return rc;
}

static void *run_thread(void *context)
{
    struct pause_source *source = context;
    sigset_t wake;
    sigemptyset(&wake);
    sigaddset(&wake, WAKE_SIGNAL);
    while (source->order == ORDER_WAIT)
        sigwaitinfo(&wake, NULL);
    pthread_sigmask(SIG_UNBLOCK, &wake, NULL);
    int rc = source->order == ORDER_END ? 0 : sample(source);
    int flushed = output_flush(&source->pauser.output, true);
    source->failure = -(rc ?: flushed);
    publish(source);
    source->has_ended = true;
    return NULL;
}

static void give_order(struct pause_source *source, enum order order)
{
    source->order = order;
    pthread_kill(source->thread, WAKE_SIGNAL);
}

/* A thread that tally held while it was suspended would stay stopped. */
static void suspend(int number)
{
    int saved = errno;
    struct pause_source *source = suspendable;
    give_order(source, ORDER_PARK);
    while (!source->is_parked && !source->has_ended)
        sleep_until(clock_now() + BRIEF_NS);
    struct sigaction own;
    sigaction(number, &source->before_suspend, &own);
    raise(number);
    sigaction(number, &own, NULL);
    give_order(source, ORDER_RUN);
    while (source->is_parked)
        sleep_until(clock_now() + BRIEF_NS);
    errno = saved;
}

void pause_source_begin(struct sample_source *base, pid_t command)
{
    struct pause_source *source = (struct pause_source *)base;
    if (!source->running)
        return;
    source->pauser.command = command;
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = pauser_handle_alarm}, NULL);
    give_order(source, ORDER_RUN);
    suspendable = source;
    sigaction(SIGTSTP, NULL, &source->before_suspend);
    if (source->before_suspend.sa_handler != SIG_IGN)
        sigaction(SIGTSTP,
                  &(struct sigaction){.sa_handler = suspend, .sa_flags = SA_NODEFER | SA_RESTART},
                  NULL);
}

static void start(struct sample_source *base, bool enabled)
{
    ((struct pause_source *)base)->wants_samples = enabled;
}

/* It waits for the thread, since --control's answer means that the change has been made. */
static bool enable(struct sample_source *base, const char *event, bool on)
{
    struct pause_source *source = (struct pause_source *)base;
    if (event && !streq(event, source->event))
        return false;
    source->wants_samples = on;
    while (source->order == ORDER_RUN && source->has_samples != on && !source->has_ended) {
        give_order(source, ORDER_RUN);
        sleep_until(clock_now() + BRIEF_NS);
    }
    return true;
}

static void stop(struct sample_source *base)
{
    struct pause_source *source = (struct pause_source *)base;
    if (!source->running)
        return;
    struct sigaction current;
    if (sigaction(SIGTSTP, NULL, &current) == 0 && current.sa_handler == suspend)
        sigaction(SIGTSTP, &source->before_suspend, NULL);
    give_order(source, ORDER_END);
    pthread_join(source->thread, NULL);
    source->running = false;
}

static bool count_lost(const struct sample_source *base, uint64_t *lost)
{
    *lost = 0;
    return true;
}

static int check(const struct sample_source *base, struct tally_error *err)
{
    int code = ((const struct pause_source *)base)->failure;
    return code
               ? error_set_hint(err, code, code == EMFILE ? "raise the limit with 'ulimit -n'" : "",
                                "the recording ended early: %s", strerror(code))
               : 0;
}

static void close_source(struct sample_source *base)
{
    struct pause_source *source = (struct pause_source *)base;
    struct pauser *pauser = &source->pauser;
    stop(base);
    family_fini(&pauser->family);
    output_fini(&pauser->output);
    vec_fini(&pauser->active);
    buf_fini(&pauser->maps);
    free(pauser->stack);
    buf_fini(&pauser->snapshot);
    queue_fini(&base->queue);
    free(source);
}

static struct pause_report read_report(struct sample_source *base)
{
    struct pause_source *source = (struct pause_source *)base;
    pthread_mutex_lock(&source->lock);
    struct pause_report report = source->report;
    pthread_mutex_unlock(&source->lock);
    return report;
}

struct pause_totals pause_source_totals(struct sample_source *source)
{
    return read_report(source).totals;
}

void pause_source_add_notes(struct sample_source *source, struct notes *notes)
{
    static const char *const texts[GAP_KINDS] = {
        [GAP_FORBIDDEN] = " has no samples while this user may not trace it, as when it gains "
                          "privilege or cannot be read; run tally with sudo",
        [GAP_TRACED] = " has no samples while another program traces it",
        [GAP_PRIVILEGE] = " was paused during its exec, and so did not gain any privilege that "
                          "its file grants; run tally with sudo",
        [GAP_CALL] = " may have got EINTR or a short count from a call that was paused, as after "
                     "Ctrl-Z: this kernel does not let tally resume it; use --sampler perf",
        [GAP_THREADS] = "new threads are left out, since pausing cannot tell which thread started "
                        "them; use -p",
        [GAP_UNREAD] = "a task has no samples, since /proc does not let this user read its files; "
                       "run tally with sudo",
    };
    struct pause_report report = read_report(source);
    for (size_t gap = 0; gap < GAP_KINDS; gap++)
        for (size_t i = 0; i < report.gaps[gap].count; i++)
            notes_add(notes, "%s%s", report.gaps[gap].names[i], texts[gap]);
}

static void limit_rate(struct setup *setup, struct member *clock, struct notes *notes)
{
    struct perf_event_attr *attr = &clock->attr.f;
    uint64_t most_hz = NS_PER_SEC / SHORTEST_PERIOD_NS;
    if (attr->freq ? attr->sample_freq <= most_hz : attr->sample_period >= SHORTEST_PERIOD_NS)
        return;
    attr->sample_period = attr->freq ? most_hz : SHORTEST_PERIOD_NS;
    setup->frequency_used = attr->freq ? most_hz : 0;
    notes_add(notes, "the rate is lowered to %" PRIu64 " Hz, the highest for pausing", most_hz);
}

/* gVisor has no `schedstat`, and a kernel that keeps no such figures gives zeros. */
static int find_time_step(uint64_t *coarse_ns)
{
    GUARD(fd_close) int fd = -1;
    char text[TASK_FILE_BYTES];
    struct task_progress own;
    int rc = task_file_read(&fd, getpid(), getpid(), "schedstat", text);
    bool is_fine = rc == 0 && task_progress_parse(text, &own) && own.arrivals;
    *coarse_ns = is_fine ? 0 : NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
    return error_if_shortage(NULL, rc);
}

static int init_pauser(struct pause_source *source, struct setup *setup, const struct member *clock)
{
    struct pauser *pauser = &source->pauser;
    const struct perf_event_attr *attr = &clock->attr.f;
    pauser->period = attr->freq ? NS_PER_SEC / attr->sample_freq : attr->sample_period;
    pauser->tick = min_u64(pauser->period, LONGEST_TICK_NS);
    pauser->skips_calls = attr->exclude_kernel;
    if (!setup->stack_chosen)
        setup->stack_bytes = LIMIT_LIVE_STACK;
    pauser->most_stack = setup->stack_bytes;
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    pauser->most_open = files.rlim_cur / 8;
    uint64_t seed = clock_now();
    memcpy(pauser->random, &seed, sizeof pauser->random);
    output_init(&pauser->output, &source->base, setup, clock);
    pauser->stack = malloc(LIMIT_LIVE_STACK + sizeof(struct goroutine_head) + GOROUTINE_BYTES);
    TRY(pauser->stack ? find_time_step(&pauser->coarse_ns) : -ENOMEM);
    return family_open(&pauser->family);
}

static int start_thread(struct pause_source *source, struct tally_error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&source->thread, NULL, run_thread, source);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    source->running = code == 0;
    return code ? error_set(err, code, "cannot start a thread: %s", strerror(code)) : 0;
}

static void note_method(const struct pauser *pauser, struct notes *notes)
{
    notes_add(notes, "sampled by pausing threads, which shows no kernel frames: %s",
              pauser->skips_calls
                  ? "system calls are left out, but page faults count for the code that made them"
                  : "time in the kernel counts for the code that entered it");
    if (pauser->coarse_ns)
        notes_add(notes,
                  "this kernel gives a thread's CPU time only in steps of %" PRIu64
                  " ms, so the shares of threads that run briefly are rough",
                  (uint64_t)(pauser->coarse_ns / NS_PER_MS));
}

int pause_source_open(struct sample_source **source, struct setup *setup, pid_t child,
                      struct notes *notes, struct tally_error *err)
{
    static const struct sample_source_ops ops = {start,      enable, stop,
                                                 count_lost, check,  close_source};
    const struct target *target = &setup->selection.plan.target;
    struct member *clock;
    *source = NULL;
    TRY(pause_check_setup(setup, &clock, err));
    TRY(pause_check_target(target, err));
    setup_forget_refusals(setup);
    limit_rate(setup, clock, notes);
    TRY(setup_describe(setup, notes, err));
    struct pause_source *pause = malloc(sizeof *pause);
    if (!pause)
        return error_oom(err);
    *pause = (struct pause_source){
        {&ops},
        setup->events.items->name,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .pauser = {setup, .family = {target, &pause->pauser.output, .fd = -1}}};
    *source = &pause->base;
    int64_t offset = 0;
    int rc = queue_init(&pause->base.queue) ?: proc_time_namespace_offset(&offset) ?: init_pauser(pause, setup, clock);
    if (rc < 0)
        return error_set(err, -rc, "cannot set up the sampler: %s", strerror(-rc));
    pause->base.clock_offset = (uint64_t)offset;
    /* An orphan must stay a descendant, both to be recognised and for Yama. */
    if (target->kind == TARGET_COMMAND && target->inherit)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    note_method(&pause->pauser, notes);
    return start_thread(pause, err);
}
