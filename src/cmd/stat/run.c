#include "cmd/stat/run.h"

#include "lib/counter/attach.h"
#include "lib/counter/hotplug.h"
#include "sys/clock.h"
#include "target/launch/unfollowed.h"
#include "target/selection/describe.h"

/* Accounts for the time up to `now`, and takes the new enabled state from the counter set. */
static void note_switch(struct stat_run *run, uint64_t now)
{
    const struct plan *plan = run->set.plan;
    bool on = false;
    bool countable = false;
    for (size_t i = 0; i < plan->series.len; i++) {
        const struct series *series = &plan->series.items[i];
        bool enabled = run->set.enabled[i];
        run->was_on[i] |= enabled;
        run->was_on_in_interval[i] |= enabled;
        bool counts = !series->hidden && !series->absent.reason;
        countable |= counts;
        on |= counts && enabled;
    }
    if (run->on)
        run->on_ns += now - run->on_since;
    run->on = on || (!countable && run->all_on);
    run->on_since = now;
    tracker_mark(run->set.tracker, run->on);
}

static bool switch_now(struct stat_run *run, const char *event, bool on)
{
    /* The elapsed time must span all the counting, or CPU utilisation could exceed 100%. */
    uint64_t before = clock_now();
    bool found = counter_set_switch(&run->set, event, on);
    run->all_on = event ? run->all_on : on;
    note_switch(run, on ? before : clock_now());
    return found;
}

bool run_switch(struct stat_run *run, const char *event, bool on)
{
    const struct target *target = &run->set.plan->target;
    if (!target->from_exec && !target_logs_exits(target))
        counter_set_settle(&run->set, event, on);
    bool found = switch_now(run, event, on);
    if (!target->from_exec && target_logs_exits(target))
        counter_set_settle(&run->set, event, on);
    return found;
}

static void keep_count(void *context, const struct count *count)
{
    struct stat_run *run = context;
    run->counts_lost |= vec_push(&run->counts, *count) < 0;
}

static int take_reading(struct stat_run *run, struct tally_error *err)
{
    run->counts.len = 0;
    counter_set_visit(&run->set, keep_count, run);
    note_switch(run, clock_now());
    return run->counts_lost ? error_oom(err) : counter_set_check(&run->set, err);
}

static int store_reading(struct stat_run *run, const bool *was_on, struct tally_error *err)
{
    struct stat_session *session = run->session;
    struct recorded_reading reading = {&run->counts, was_on, run->on_since - run->epoch,
                                       run->on_ns};
    return session->request->recording
               ? stat_recording_add(&session->recording, &session->report, reading, err)
               : 0;
}

/* Prints the change since the previous interval, from the reading that was taken last. */
static int print_interval(struct stat_run *run, struct tally_error *err)
{
    struct stat_session *session = run->session;
    const struct plan *plan = run->set.plan;
    TRY(store_reading(run, run->was_on_in_interval, err));
    for (size_t i = 0; i < run->counts.len; i++) {
        struct count change = run->counts.items[i];
        if (i == run->previous.len) {
            if (vec_push(&run->previous, change) < 0)
                return error_oom(err);
            continue;
        }
        if (!change.failed)
            change.reading = reading_minus(change.reading, run->previous.items[i].reading);
        if (plan->series.items[change.series].part->snapshot)
            change.reading.raw = run->counts.items[i].reading.raw;
        run->previous.items[i] = change;
    }
    results_clear(&session->interval);
    TRY(error_if_shortage(err, results_add_run(&session->interval, &run->previous,
                                               run->was_on_in_interval,
                                               run->on_ns - run->on_ns_before_interval)));
    for (size_t i = 0; i < run->counts.len; i++)
        run->previous.items[i] = run->counts.items[i];
    memcpy(run->was_on_in_interval, run->set.enabled, plan->series.len);
    run->on_ns_before_interval = run->on_ns;
    run->intervals++;

    TRY(error_if_shortage(err, results_finish(&session->interval)));
    report_interval(&session->report, &session->interval, run->on_since - run->epoch);
    return 0;
}

int run_interval(struct stat_run *run, struct tally_error *err)
{
    TRY(take_reading(run, err));
    TRY(print_interval(run, err));
    return hotplug_refresh(&run->set, err);
}

/* Replaces the command's summed counts with those of each of its tasks. */
static int split_by_task(struct stat_run *run, struct tally_error *err)
{
    const struct plan *plan = run->set.plan;
    size_t kept = 0;
    vec_each(count, &run->counts) {
        const struct series *series = &plan->series.items[count->series];
        if (series->scope != SCOPE_TASK || series->event->source != SOURCE_PERF)
            run->counts.items[kept++] = *count;
    }
    run->counts.len = kept;
    int rc = tracker_visit(&run->set, describe_command(&run->session->request->selection),
                           keep_count, run);
    return run->counts_lost ? error_oom(err) : rc < 0 ? error_shortage(err, -rc) : 0;
}

static int describe(struct stat_run *run, const struct counter_set *set, struct tally_error *err)
{
    struct buf *counted = &run->session->outcome.counted;
    buf_clear(counted);
    return error_if_shortage(err, describe_target(&run->session->request->selection, set, counted));
}

/*
 * exec() carries the peak of the old program over, so a command's is never below tally's. Rusage
 * has a bound for that, which includes the program that started tally. /proc has tally's own, but
 * reading it is a large part of a short run, and a small peak is not worth that.
 */
static bool may_be_own_peak(uint64_t bytes)
{
    enum {
        SLACK_BYTES = 512 << 10, /* the kernel updates its count of pages in batches */
        SMALL_BYTES = 4 << 20,
    };
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    struct proc_task self;
    return bytes <= (uint64_t)usage.ru_maxrss * 1024 + SLACK_BYTES &&
           (bytes <= SMALL_BYTES || proc_task(getpid(), &self) < 0 ||
            bytes <= self.peak_bytes + SLACK_BYTES);
}

static void add_usage(struct stat_session *session, const struct rusage *usage)
{
    struct run_outcome *outcome = &session->outcome;
    moments_add(&outcome->user_ns, (double)timeval_ns(usage->ru_utime));
    moments_add(&outcome->system_ns, (double)timeval_ns(usage->ru_stime));
    enum stat_format format = session->request->format;
    if ((format != FORMAT_TEXT || session->request->as_perf) && format != FORMAT_JSON)
        return;
    uint64_t peak = (uint64_t)usage->ru_maxrss * 1024;
    moments_add(&outcome->peak_bytes, (double)peak);
    outcome->peak_is_bound = outcome->peak_is_bound || may_be_own_peak(peak);
}

static int collect(struct stat_run *run, struct tally_error *err)
{
    struct stat_session *session = run->session;
    const struct stat_request *request = session->request;
    const struct target *target = &request->selection.plan.target;
    /*
     * Stop counting, so that tasks that outlive the command do not change while their rows are
     * computed.
     */
    if (target_logs_exits(target))
        switch_now(run, NULL, false);
    TRY(take_reading(run, err));
    int accepted =
        session->signal ? 1 : passes_accept(&session->passes, session->request, &run->counts);
    if (accepted <= 0)
        return error_if_shortage(err, accepted);
    TRY(hotplug_refresh(&run->set, err));
    if (target_is_attached(target) && target->by_task)
        attach_refresh_names(&run->set);
    bool cut_short = request->interval_count && run->intervals >= request->interval_count;
    if (request->interval_ns && !cut_short && !run->denied)
        TRY(print_interval(run, err));

    if (target->kind == TARGET_COMMAND) {
        tracker_drain(run->set.tracker);
        TRY(describe(run, &run->set, err));
    }
    unfollowed_detect(&run->set, run->counts.items, run->counts.len);
    if (target_logs_exits(target))
        TRY(split_by_task(run, err));
    TRY(counter_set_check(&run->set, err));
    if (!request->interval_ns && !run->denied)
        TRY(store_reading(run, run->was_on, err));
    TRY(error_if_shortage(
        err, results_add_run(&session->results, &run->counts, run->was_on, run->on_ns)));
    if (request_repeats(request) && vec_push(&session->outcome.run_ns, run->on_ns) < 0)
        return error_oom(err);
    if (run->set.has_usage && target->kind == TARGET_COMMAND)
        add_usage(session, &run->set.usage);
    session->outcome.runs++;
    passes_advance(&session->passes, &session->request->selection.plan);
    return 0;
}

/*
 * Whether the user may count nothing of a target other than the command. Waiting is then pointless.
 * perf's clients learn from a command's failure too that they may not count.
 */
static bool all_denied(const struct stat_request *request)
{
    const struct plan *plan = &request->selection.plan;
    bool any = false;
    vec_each(series, &plan->series) {
        if (!series->hidden && !series->absent.reason)
            return false;
        any |= series->absent.state == TALLY_NOT_PERMITTED;
    }
    return any && (plan->target.kind != TARGET_COMMAND || request->as_perf);
}

static int start(struct stat_run *run, struct tally_error *err)
{
    struct stat_session *session = run->session;
    const struct stat_request *request = session->request;
    if (request->selection.argv)
        TRY(spawn_settle(&run->child, err));
    /* A held child still has tally's name, and will have exited when the names are next read. */
    vec_each(task, &run->set.tasks)
        if (request->selection.argv && (request->selection.plan.target.kind == TARGET_COMMAND ||
                                        task->id->tid == run->child.pid))
            strncpy(task->id->comm, describe_command(&request->selection),
                    sizeof task->id->comm - 1);
    run->hotplug = hotplug_watch(&run->set);
    run->all_on = !request->delay_ms;
    uint64_t before = clock_now();
    counter_set_start(&run->set, run->all_on);
    note_switch(run, before);
    run->epoch = run->on_since;
    if (request->selection.argv)
        TRY(spawn_release(&run->child, err));
    run->set.command = run->child.pid;
    return 0;
}

int run_once(struct stat_run *run, struct stat_session *session, struct tally_error *err)
{
    struct stat_request *request = session->request;
    struct plan *plan = &request->selection.plan;
    *run = (struct stat_run){.session = session, .child.socket = -1, .hotplug = -1};
    if (request->selection.argv)
        TRY(spawn_prepare(&run->child, &session->signals, request->selection.argv,
                          spawn_mode_for(&plan->target), err));
    TRY(counter_set_open(&run->set, plan, run->child.pid, &session->notes, err));
    run->was_on = arena_new(&run->set.arena, bool, plan->series.len);
    run->was_on_in_interval = arena_new(&run->set.arena, bool, plan->series.len);
    if (!run->was_on || !run->was_on_in_interval)
        return error_oom(err);
    notes_add_plan(&session->notes, plan);
    /* Describe the target before waiting: an attached task's name vanishes when it exits. */
    TRY(describe(run, plan->target.kind == TARGET_COMMAND ? NULL : &run->set, err));

    run->denied = session->outcome.denied = all_denied(request);
    if (request->recording && !run->denied) {
        TRY(stat_recording_begin(&session->recording, request, err));
        /* As in perf, the reader of a pipe shows the counts. */
        request->quiet |= streq(request->recording, "-");
    }
    if (!run->denied) {
        TRY(start(run, err));
        TRY(run_wait(run, err));
    }
    run->discarded = session->signal && session->outcome.runs;
    if (!run->discarded)
        return collect(run, err);
    notes_add(&session->notes, "the run that the signal cut short is left out");
    return 0;
}

void run_fini(struct stat_run *run)
{
    spawn_abandon(&run->child);
    fd_close(&run->hotplug);
    counter_set_close(&run->set);
    vec_fini(&run->counts);
    vec_fini(&run->previous);
}
