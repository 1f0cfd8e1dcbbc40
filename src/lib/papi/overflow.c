#include "lib/papi/overflow.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <ucontext.h>

#include "lib/papi/event_set.h"
#include "lib/papi/options.h"

enum {
    VECTOR_BITS = 63, /* an event's bit in the overflow vector is its position in the set */
    /*
     * The kernel stops an event after so many overflows that the handler has not seen. With no such
     * bound, a thread that blocks the signal would fill its queue, and be killed by SIGIO.
     */
    UNHANDLED_OVERFLOWS = 1024,
};

/* The latest set with watches that this thread started, plus one. A thread runs one at a time. */
static __thread int watched_handle;

static struct papi_event_set *watched_set(void)
{
    struct papi_event_set *set;
    if (!watched_handle || event_set_find(watched_handle - 1, &set) < 0)
        return NULL;
    bool has_watches = set->overflow.interrupts.len || set->overflow.has_timer;
    return has_watches && set->counters && set->counters->opener == library_thread() ? set : NULL;
}

static uintptr_t address_of(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return context->uc_mcontext.pc;
#else
#error "PAPI_overflow needs the program counter of this architecture"
#endif
}

static void report(struct papi_event_set *set, size_t position, long long weight, void *context)
{
    struct papi_watch *watch = &set->events.items[position].watch;
    uintptr_t address = address_of(context);
    if (watch->histograms)
        profil_add(watch, address, weight);
    else // NOLINTNEXTLINE(performance-no-int-to-ptr): the handler takes a pointer
        watch->handler(set->handle, (void *)address, 1LL << position, context);
}

static void poll_counts(struct papi_event_set *set, void *context)
{
    size_t count = set->events.len;
    long long values[count];
    if (event_set_read(set, values) < 0)
        return;
    /* A handler may stop the set, and then change or destroy it. */
    for (size_t i = 0; i < count && watched_set() == set && set->running; i++) {
        struct papi_event *event = &set->events.items[i];
        struct papi_watch *watch = &event->watch;
        long long passed =
            watch->polled ? (values[i] - event->offset - watch->reached) / watch->threshold : 0;
        if (passed <= 0)
            continue;
        watch->reached += passed * watch->threshold;
        report(set, i, passed, context);
    }
}

static void note_interrupt(struct papi_event_set *set, const siginfo_t *info)
{
    vec_each(interrupt, &set->overflow.interrupts) {
        if (info->si_code <= 0 || interrupt->fd != info->si_fd)
            continue;
        __atomic_add_fetch(&interrupt->credit, 1, __ATOMIC_RELAXED);
        __atomic_add_fetch(&interrupt->waiting, 1, __ATOMIC_RELAXED);
        set->lost |= info->si_code == POLL_HUP; /* the kernel has stopped the event */
    }
}

/* A handler may stop the set, and then change or destroy it. */
static void report_waiting(struct papi_event_set *set, void *context)
{
    for (size_t i = 0; watched_set() == set && i < set->overflow.interrupts.len;) {
        struct papi_interrupt *interrupt = &set->overflow.interrupts.items[i];
        if (!interrupt->waiting || !set->running) {
            interrupt->waiting = 0;
            i++;
            continue;
        }
        interrupt->waiting--;
        report(set, interrupt->position, 1, context);
    }
}

void overflow_collect(struct papi_event_set *set)
{
    if (!set->overflow.interrupts.len || watched_set() != set)
        return;
    int saved = errno;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, OVERFLOW_SIGNAL);
    bool taken = false;
    for (siginfo_t info; sigtimedwait(&signals, &info, &(struct timespec){0}) > 0; taken = true)
        note_interrupt(set, &info);
    if (taken)
        raise(OVERFLOW_SIGNAL); /* one signal stands for them all */
    errno = saved;
}

/* The counters pause meanwhile, so that a handler neither is counted nor causes its own signal. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved = errno;
    struct papi_event_set *set = watched_set();
    if (set && set->running)
        papi_counters_switch(set->counters, false);
    if (set && info->si_code == SI_TIMER) {
        poll_counts(set, context);
    } else if (set) {
        note_interrupt(set, info);
        report_waiting(set, context);
    }
    set = watched_set();
    if (set && set->running)
        overflow_resume(set);
    errno = saved;
}

static int connect_interrupts(struct papi_event_set *set, const struct papi_event *event)
{
    struct f_owner_ex owner = {F_OWNER_TID, gettid()};
    vec_each(opened, &set->counters->set.tasks.items->events) {
        if (opened->member->series != event->counters[0])
            continue;
        struct papi_interrupt interrupt = {opened->fd, (size_t)(event - set->events.items),
                                           UNHANDLED_OVERFLOWS};
        if (vec_push(&set->overflow.interrupts, interrupt) < 0)
            return fail(PAPI_ENOMEM);
        if (fcntl(opened->fd, F_SETOWN_EX, &owner) < 0 ||
            fcntl(opened->fd, F_SETSIG, OVERFLOW_SIGNAL) < 0 ||
            fcntl(opened->fd, F_SETFL, O_ASYNC) < 0)
            return fail(PAPI_ESYS);
    }
    return PAPI_OK;
}

static int connect_timer(struct papi_overflow *overflow)
{
    if (overflow->has_timer)
        return PAPI_OK;
    const PAPI_itimer_option_t *itimer = &options_defaults()->itimer;
    struct sigevent notice = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = OVERFLOW_SIGNAL};
    notice._sigev_un._tid = gettid();
    clockid_t clock = itimer->itimer_num == ITIMER_REAL ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
    overflow->poll_ns = (uint64_t)itimer->ns;
    overflow->has_timer = timer_create(clock, &notice, &overflow->timer) == 0;
    return overflow->has_timer ? PAPI_OK : fail(PAPI_ESYS);
}

int overflow_connect(struct papi_event_set *set)
{
    const struct target *target = &set->counters->plan.target;
    vec_each(event, &set->events) {
        if (!event->watch.threshold)
            continue;
        if (target->kind != TARGET_SELF || target->inherit)
            return fail_because(PAPI_EINVAL, "only a thread's own events can overflow");
        /* The handler stays for good, since a signal may still be queued after the last stop. */
        struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
        if (sigaction(OVERFLOW_SIGNAL, &action, NULL) < 0)
            return fail(PAPI_ESYS);
        TRY(event->watch.polled ? connect_timer(&set->overflow) : connect_interrupts(set, event));
    }
    return PAPI_OK;
}

void overflow_disconnect(struct papi_event_set *set)
{
    struct papi_overflow old = set->overflow;
    set->overflow = (struct papi_overflow){0};
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (old.has_timer)
        timer_delete(old.timer);
    vec_fini(&old.interrupts);
}

static void set_timer(const struct papi_overflow *overflow, uint64_t ns)
{
    struct itimerspec interval = {ns_timespec(ns), ns_timespec(ns)};
    if (overflow->has_timer)
        timer_settime(overflow->timer, 0, &interval, NULL);
}

int overflow_start(struct papi_event_set *set)
{
    if (!set->overflow.interrupts.len && !set->overflow.has_timer)
        return PAPI_OK;
    const struct papi_event_set *other = watched_set();
    if (other && other->running)
        return fail_because(PAPI_EISRUN, "the thread runs another set that overflows");
    watched_handle = set->handle + 1;
    set_timer(&set->overflow, set->overflow.poll_ns);
    return PAPI_OK;
}

int overflow_resume(struct papi_event_set *set)
{
    vec_each(interrupt, &set->overflow.interrupts) {
        int credit = __atomic_exchange_n(&interrupt->credit, 0, __ATOMIC_RELAXED);
        if (credit && ioctl(interrupt->fd, PERF_EVENT_IOC_REFRESH, credit) < 0)
            return fail(PAPI_ESYS);
    }
    return papi_counters_switch(set->counters, true);
}

void overflow_stop(struct papi_event_set *set)
{
    set_timer(&set->overflow, 0);
    overflow_collect(set);
}

static int check_watch(const struct papi_event_set *set, int position,
                       const struct papi_watch *watch)
{
    if (position < 0)
        return fail_because(PAPI_ENOEVNT, "the set does not have that event");
    if (watch->threshold < 0 || (watch->threshold && !watch->handler && !watch->histograms))
        return fail(PAPI_EINVAL);
    if (position >= VECTOR_BITS)
        return fail_because(PAPI_ECOUNT, "only a set's first %d events can overflow", VECTOR_BITS);
    if (watch_period(watch) && definition_is_derived(&set->events.items[position].definition))
        return fail_because(PAPI_EINVAL, "a derived event needs PAPI_OVERFLOW_FORCE_SW");
    return PAPI_OK;
}

static void swap_watches(struct papi_watch *a, struct papi_watch *b)
{
    struct papi_watch first = *a;
    *a = *b;
    *b = first;
}

int overflow_watch(int handle, int code, struct papi_watch watch)
{
    GUARD(watch_fini) struct papi_watch spare = watch;
    struct papi_event_set *set;
    TRY(event_set_find_stopped(handle, &set));
    int position = event_set_position(set, code);
    TRY(check_watch(set, position, &spare));
    LOCKED;
    event_set_close(set);
    swap_watches(&set->events.items[position].watch, &spare);
    int rc = watch.threshold ? event_set_open(set) : PAPI_OK;
    if (rc < 0)
        swap_watches(&set->events.items[position].watch, &spare);
    return rc;
}

int PAPI_overflow(int handle, int code, int threshold, int flags, PAPI_overflow_handler_t handler)
{
    if (flags & ~(PAPI_OVERFLOW_FORCE_SW | PAPI_OVERFLOW_HARDWARE))
        return fail(PAPI_EINVAL);
    bool polled = threshold && (flags & PAPI_OVERFLOW_FORCE_SW);
    return overflow_watch(handle, code, (struct papi_watch){threshold, polled, .handler = handler});
}

int PAPI_get_overflow_event_index(int handle, long long vector, int *positions, int *number)
{
    if (!vector || !positions || !number || *number < 1)
        return fail(PAPI_EINVAL);
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    if (!set->events.len)
        return fail(PAPI_EINVAL);
    int found = 0;
    for (int i = 0; i < VECTOR_BITS && (size_t)i < set->events.len && found < *number; i++)
        if (vector >> i & 1)
            positions[found++] = i;
    *number = found;
    return PAPI_OK;
}

/* libsde looks these up for PAPI's component of software-defined events, which is left out. */
EXPORTED void papi_sde_check_overflow_status(uint32_t id, long long latest);
EXPORTED int papi_sde_set_timer_for_overflow(void);

void papi_sde_check_overflow_status(uint32_t id, long long latest)
{
}

int papi_sde_set_timer_for_overflow(void)
{
    return PAPI_ENOSUPP;
}
