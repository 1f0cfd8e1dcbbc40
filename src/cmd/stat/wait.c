/* A run's event loop, over signals, the target, timers, rings and --control. It has no threads. */
#include "cmd/stat/run.h"
#include "lib/counter/gauge.h"
#include "lib/counter/hotplug.h"
#include "lib/counter/tracker.h"
#include "sys/clock.h"

enum run_timer {
    TIMER_DELAY,
    TIMER_INTERVAL,
    TIMER_TIMEOUT,
    TIMER_GAUGES,
    TIMERS
};

enum {
    POLL_CONTROL = WATCH_FDS,
    POLL_HOTPLUG,
    POLL_RINGS,
};

struct run_loop {
    struct stat_run *run;
    struct stat_session *session;
    const struct stat_request *request;
    VEC(struct pollfd) fds;
    uint64_t due[TIMERS];
};

static bool handle_command(void *context, const char *command, const char *event)
{
    struct run_loop *w = context;
    struct stat_report *report = &w->session->report;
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
        vec_each(series, &w->request->selection.plan.series)
            if (!series->hidden)
                report_message(report, "%s", series->name);
        return true;
    }
    /* snapshot and stop are for `record`; perf's `stat` ignores them too. */
    if (streq(command, "ping") || streq(command, "snapshot") || streq(command, "stop"))
        return true;
    notes_add(&w->session->notes, "--control: unknown command; the commands are enable, disable, "
                                  "evlist and ping");
    return false;
}

static void stop_counting(struct run_loop *w, const char *cause)
{
    w->due[TIMER_INTERVAL] = w->due[TIMER_TIMEOUT] = NEVER;
    /* Stop counting first: what the command does while it exits is outside the requested time. */
    run_switch(w->run, NULL, false);
    w->session->outcome.ended_by = cause;
    watch_finish(&w->run->watch);
}

static void start_timers(struct run_loop *w)
{
    const struct stat_request *request = w->request;
    w->due[TIMER_INTERVAL] = request->interval_ns ? w->run->epoch + request->interval_ns : NEVER;
    w->due[TIMER_TIMEOUT] = request->timeout_ns ? w->run->epoch + request->timeout_ns : NEVER;
}

static int fire(struct run_loop *w, enum run_timer timer, struct tally_error *err)
{
    const struct stat_request *request = w->request;
    struct stat_run *run = w->run;
    w->due[timer] = NEVER;
    switch (timer) {
    case TIMER_DELAY:
        run_switch(run, NULL, true);
        run->epoch = run->on_since;
        start_timers(w);
        return 0;
    case TIMER_INTERVAL:
        TRY(run_interval(run, err));
        /* Schedule from the start time, so that delays do not accumulate. */
        uint64_t past = (clock_now() - run->epoch) / request->interval_ns;
        w->due[timer] = run->epoch + (past + 1) * request->interval_ns;
        if (run->intervals == request->interval_count)
            stop_counting(w, "interval-count");
        else if (w->session->report.sink.failure == EPIPE)
            stop_counting(w, "closed-output");
        return 0;
    case TIMER_TIMEOUT:
        stop_counting(w, "timeout");
        return 0;
    default:
        gauges_poll(&run->set);
        w->due[timer] = clock_now() + gauges_period_ns(&run->set);
        return 0;
    }
}

static int poll_once(struct run_loop *w, struct tally_error *err)
{
    struct watch *watch = &w->run->watch;
    struct pollfd *fds = w->fds.items;
    uint64_t due = NEVER;
    array_each(time, w->due)
        due = min_u64(due, *time);
    fds[POLL_CONTROL].fd = w->session->control.commands;
    TRY(watch_sleep(watch, fds, w->fds.len, due, err));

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
    watch_serve(watch, fds);
    if (fds[POLL_HOTPLUG].revents && hotplug_notified(fds[POLL_HOTPLUG].fd))
        TRY(hotplug_refresh(&w->run->set, err));
    for (enum run_timer timer = 0; timer < TIMERS && !watch->done; timer++)
        if (w->due[timer] != NEVER && w->due[timer] <= clock_now())
            TRY(fire(w, timer, err));
    return 0;
}

static int wait_until_done(struct run_loop *w, struct tally_error *err)
{
    struct stat_run *run = w->run;
    const struct stat_request *request = w->request;
    for (size_t i = 0; i < POLL_RINGS + tracker_ring_count(run->set.tracker); i++) {
        int fd = i < POLL_RINGS ? -1 : tracker_ring_fd(run->set.tracker, i - POLL_RINGS);
        if (vec_push(&w->fds, (struct pollfd){i == POLL_HOTPLUG ? run->hotplug : fd, POLLIN, 0}) <
            0)
            return error_oom(err);
    }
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
    while (!run->watch.done)
        TRY(poll_once(w, err));
    return 0;
}

int run_wait(struct stat_run *run, struct tally_error *err)
{
    struct stat_session *session = run->session;
    const struct stat_request *request = session->request;
    struct run_loop w = {.run = run, .session = session, .request = request};
    struct watch *watch = &run->watch;
    *watch = (struct watch){&session->signals, &request->selection.plan.target,
                            request->selection.argv ? &run->child : NULL, &session->notes};
    watch_begin(watch);
    int rc = wait_until_done(&w, err);
    watch_end(watch);
    vec_fini(&w.fds);
    session->signal = watch->signal;
    if (watch->forwarded)
        session->outcome.ended_by = "signal";
    run->set.usage = watch->usage;
    run->set.has_usage = watch->child_ended;
    return rc;
}
