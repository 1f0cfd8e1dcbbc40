/* The loop in which a run waits: for signals, its target, timers, rings and --control. No threads.
 */
#include <poll.h>
#include <sys/wait.h>

#include "counter/gauge.h"
#include "counter/hotplug.h"
#include "counter/tracker.h"
#include "stat/describe.h"
#include "stat/run.h"
#include "sys/clock.h"

#define NEVER UINT64_MAX
/* How long a command that was told to end may take, before the counts are printed without it. */
#define GRACE_NS (5 * NS_PER_SEC)
/* How often /proc is asked about targets that have no pidfd: threads, and any before Linux 5.3. */
#define TARGET_TICK_NS (10 * NS_PER_MS)

enum timer {
    TIMER_DELAY,
    TIMER_INTERVAL,
    TIMER_TIMEOUT,
    TIMER_GAUGES,
    TIMER_TARGETS,
    TIMER_GRACE,
    TIMERS
};

enum {
    POLL_SIGNALS,
    POLL_CONTROL,
    POLL_HOTPLUG,
    POLL_TARGET,
    POLL_RINGS,
};

struct waiter {
    struct run *run;
    struct session *session;
    const struct request *request;
    VEC(struct pollfd) fds;
    uint64_t due[TIMERS];
    size_t target; /* the first of the attached ids that may still run */
    bool done;
};

static bool handle_command(void *context, const char *command, const char *event)
{
    struct waiter *w = context;
    struct report *report = &w->session->report;
    bool on = streq(command, "enable");
    if (on || streq(command, "disable")) {
        if (!run_switch(w->run, event, on))
            notes_add(&w->session->notes, "--control: there is no event '%s' to %s", event,
                      command);
        else if (event)
            report_message(report, "Event %s %sd", event, command);
        else
            report_message(report, "Events %sd", command);
        return true;
    }
    if (streq(command, "evlist")) {
        vec_each(series, &w->request->plan.series)
            if (!series->hidden)
                report_message(report, "%s", series->name);
        return true;
    }
    /* The last two are for `record`, and perf's `stat` passes over them too. */
    if (streq(command, "ping") || streq(command, "snapshot") || streq(command, "stop"))
        return true;
    notes_add(&w->session->notes, "--control: unknown command; the commands are enable, disable, "
                                  "evlist and ping");
    return false;
}

static bool child_ignores(const struct waiter *w, int number)
{
    struct proc_task task;
    return proc_task(w->run->child.pid, &task) == 0 && (task.ignored_signals >> (number - 1) & 1);
}

/* Ends the count: at once if there is no command, and else when the signal has ended that. */
static void stop(struct waiter *w, const char *cause, int number)
{
    w->session->outcome.ended_by = cause;
    if (!w->request->argv) {
        w->done = true;
        return;
    }
    /* A script's background job ignores SIGINT, and the command has inherited that. */
    if (child_ignores(w, number))
        number = SIGTERM;
    kill(w->run->child.pid, number);
    if (w->due[TIMER_GRACE] == NEVER)
        w->due[TIMER_GRACE] = clock_now() + (child_ignores(w, number) ? 0 : GRACE_NS);
}

static void time_is_up(struct waiter *w, const char *cause)
{
    w->due[TIMER_INTERVAL] = w->due[TIMER_TIMEOUT] = NEVER;
    /* What the command does while it ends is outside the time that was asked for. */
    run_switch(w->run, NULL, false);
    w->run->stopped_child = w->request->argv != NULL;
    stop(w, cause, SIGTERM);
}

static void reap_child(struct waiter *w)
{
    struct run *run = w->run;
    if (!w->request->argv ||
        wait4(run->child.pid, &run->wait_status, WNOHANG, &run->set.usage) <= 0)
        return;
    run->child_ended = run->set.has_usage = w->done = true;
}

static void handle_signals(struct waiter *w)
{
    while (!w->done) {
        struct caught caught = signals_next(&w->session->signals);
        if (!caught.number)
            return;
        if (caught.number == SIGCHLD) {
            reap_child(w);
            continue;
        }
        if (!w->session->signal)
            w->session->signal = caught.number;
        /* Ctrl-C has reached the command too, and it may well carry on. */
        if (!caught.from_terminal || !w->request->argv)
            stop(w, "signal", caught.number);
    }
}

static bool has_ended(const struct target *target, pid_t id)
{
    struct proc_task task;
    return proc_task(id, &task) == -ESRCH ||
           (task.ended && (target->kind == TARGET_THREADS || task.threads <= 1));
}

/* All the targets must end, so it is enough to watch one at a time. */
static void watch_targets(struct waiter *w)
{
    const struct target *target = &w->request->plan.target;
    int *fd = &w->fds.items[POLL_TARGET].fd;
    fd_close(fd);
    while (w->target < target->id_count && has_ended(target, target->ids[w->target]))
        w->target++;
    w->done |= w->target == target->id_count;
    if (!w->done && target->kind == TARGET_PROCESSES)
        *fd = proc_pidfd(target->ids[w->target]);
    w->due[TIMER_TARGETS] = *fd < 0 ? clock_now() + TARGET_TICK_NS : NEVER;
}

static void start_timers(struct waiter *w)
{
    const struct request *request = w->request;
    w->due[TIMER_INTERVAL] = request->interval_ns ? w->run->epoch + request->interval_ns : NEVER;
    w->due[TIMER_TIMEOUT] = request->timeout_ns ? w->run->epoch + request->timeout_ns : NEVER;
}

static int fire(struct waiter *w, enum timer timer, struct tally_error *err)
{
    const struct request *request = w->request;
    struct run *run = w->run;
    w->due[timer] = NEVER;
    switch (timer) {
    case TIMER_DELAY:
        run_switch(run, NULL, true);
        run->epoch = run->on_since;
        start_timers(w);
        return 0;
    case TIMER_INTERVAL:
        TRY(run_interval(run, err));
        /* On the grid that began at the start, so that lateness does not add up. */
        uint64_t past = (clock_now() - run->epoch) / request->interval_ns;
        w->due[timer] = run->epoch + (past + 1) * request->interval_ns;
        if (run->intervals == request->interval_count)
            time_is_up(w, "interval-count");
        else if (w->session->report.sink.failure == EPIPE)
            time_is_up(w, "closed-output");
        return 0;
    case TIMER_TIMEOUT:
        time_is_up(w, "timeout");
        return 0;
    case TIMER_GAUGES:
        gauges_poll(&run->set);
        w->due[timer] = clock_now() + gauges_period_ns(&run->set);
        return 0;
    case TIMER_TARGETS:
        watch_targets(w);
        return 0;
    default:
        notes_add(&w->session->notes,
                  "%s (pid %d) did not end when it was told to, and is still running",
                  describe_command(request), run->child.pid);
        w->done = true;
        return 0;
    }
}

static int sleep_until_something(struct waiter *w, struct tally_error *err)
{
    uint64_t due = NEVER;
    array_each(time, w->due)
        due = min_u64(due, *time);
    uint64_t now = clock_now();
    struct timespec left = ns_timespec(due > now ? due - now : 0);
    w->fds.items[POLL_CONTROL].fd = w->session->control.commands;
    if (TEMP_FAILURE_RETRY(ppoll(w->fds.items, w->fds.len, due == NEVER ? NULL : &left, NULL)) < 0)
        return error_set(err, errno, "cannot wait: %s", strerror(errno));
    return 0;
}

static int serve(struct waiter *w, struct tally_error *err)
{
    struct pollfd *fds = w->fds.items;
    bool records = false;
    for (size_t i = POLL_RINGS; i < w->fds.len; i++) {
        records |= fds[i].revents != 0;
        if (fds[i].revents & (POLLHUP | POLLERR))
            fds[i].fd = -1;
    }
    if (records)
        tracker_drain(w->run->set.tracker);
    if (fds[POLL_CONTROL].revents)
        control_serve(&w->session->control, handle_command, w);
    if (fds[POLL_SIGNALS].revents)
        handle_signals(w);
    if (fds[POLL_TARGET].revents)
        watch_targets(w);
    if (fds[POLL_HOTPLUG].revents && hotplug_notified(fds[POLL_HOTPLUG].fd))
        TRY(hotplug_refresh(&w->run->set, err));
    for (enum timer timer = 0; timer < TIMERS && !w->done; timer++)
        if (w->due[timer] != NEVER && w->due[timer] <= clock_now())
            TRY(fire(w, timer, err));
    return 0;
}

static int wait_until_done(struct waiter *w, struct tally_error *err)
{
    struct run *run = w->run;
    const struct request *request = w->request;
    for (size_t i = 0; i < POLL_RINGS + tracker_ring_count(run->set.tracker); i++) {
        int fd = i < POLL_RINGS ? -1 : tracker_ring_fd(run->set.tracker, i - POLL_RINGS);
        if (vec_push(&w->fds, (struct pollfd){fd, POLLIN, 0}) < 0)
            return error_oom(err);
    }
    w->fds.items[POLL_SIGNALS].fd = w->session->signals.fd;
    w->fds.items[POLL_HOTPLUG].fd = run->hotplug;

    array_each(time, w->due)
        *time = NEVER;
    if (request->delay_ms > 0)
        w->due[TIMER_DELAY] = run->epoch + (uint64_t)request->delay_ms * NS_PER_MS;
    else
        start_timers(w);
    if (request->delay_ms == DELAY_UNTIL_ENABLED)
        report_message(&w->session->report, "Events disabled");
    if (gauges_period_ns(&run->set))
        w->due[TIMER_GAUGES] = 0;
    if (!request->argv && request->plan.target.id_count)
        watch_targets(w);
    while (!w->done) {
        TRY(sleep_until_something(w, err));
        TRY(serve(w, err));
    }
    return 0;
}

int run_wait(struct run *run, struct tally_error *err)
{
    struct waiter w = {.run = run, .session = run->session, .request = run->session->request};
    int rc = wait_until_done(&w, err);
    if (w.fds.len > POLL_TARGET)
        fd_close(&w.fds.items[POLL_TARGET].fd);
    vec_fini(&w.fds);
    return rc;
}
