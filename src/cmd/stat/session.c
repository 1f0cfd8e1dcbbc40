#include "cmd/stat/session.h"

#include <inttypes.h>

#include "cmd/stat/run.h"
#include "target/selection/describe.h"

/* A hook that ends because tally got a signal has not failed. */
static int run_hook(struct stat_session *session, const char *option, const char *line,
                    struct tally_error *err)
{
    if (!line)
        return 0;
    struct watch watch = {&session->signals, &session->request->selection.plan.target, NULL,
                          &session->notes};
    TRY(watch_shell(&watch, line, err));
    session->signal = session->signal ? session->signal : watch.signal;
    int status = watch.signal ? 0 : exit_status_of(watch.wait_status);
    return status
               ? error_set(err, ECANCELED, "the %s command failed with status %d", option, status)
               : 0;
}

static int status_of(struct stat_session *session, const struct stat_run *run)
{
    const struct stat_request *request = session->request;
    const char *name = request->selection.argv ? describe_command(&request->selection) : NULL;
    if (run->denied && name)
        notes_add(&session->notes, "nothing may be counted, so %s was not run", name);
    if (run->denied || run->discarded)
        return !run->denied ? 0 : request->as_perf ? EXIT_PERF_FAILED : EXIT_TALLY_FAILED;
    int status = watch_status(&run->watch);
    if (!status && run->watch.sent_sigterm && run->watch.child_ended && !request->interval_count)
        notes_add(&session->notes, "the time was up, so %s was ended with SIGTERM", name);
    return status;
}

struct failed_runs {
    uint64_t count, first_run;
};

static void record_status(struct stat_session *session, const struct stat_run *run,
                          struct failed_runs *failures)
{
    int status = status_of(session, run);
    if (status && !failures->count++) {
        failures->first_run = session->outcome.runs;
        session->outcome.exit_status = status;
    }
}

static bool wants_another_run(struct stat_session *session, const struct stat_run *run)
{
    uint64_t repeat = session->request->repeat;
    if ((repeat != REPEAT_FOR_EVER && session->passes.rounds == repeat) || run->denied)
        return false;
    signals_drain(&session->signals, &session->signal);
    return !session->signal;
}

/* Leaves the last run open, because closing a tracepoint is slow and would delay the results. */
static int run_all(struct stat_session *session, struct stat_run *run, struct tally_error *err)
{
    const struct stat_request *request = session->request;
    struct failed_runs failures = {0};
    int rc = 0;
    for (bool again = true; again;) {
        TRY(run_hook(session, "--pre", request->pre, err));
        if (session->signal)
            break;
        if (request->sync)
            sync();
        TRY(run_once(run, session, err));
        record_status(session, run, &failures);
        again = wants_another_run(session, run);
        if (again || request->post)
            run_fini(run);
        rc = run_hook(session, "--post", request->post, err);
        again &= rc == 0 && !session->signal;
    }
    struct run_outcome *outcome = &session->outcome;
    if ((request_repeats(request) || outcome->runs > 1) && failures.count &&
        request->selection.argv)
        notes_add(&session->notes,
                  "%" PRIu64 " of %" PRIu64 " runs failed, starting with run %" PRIu64
                  " (status %d); the means include them",
                  failures.count, outcome->runs, failures.first_run, outcome->exit_status);
    if (session->signal && session->passes.rounds != request->repeat) {
        outcome->ended_by = "signal";
        outcome->exit_status = outcome->exit_status ? outcome->exit_status : 128 + session->signal;
    }
    return rc;
}

static bool is_incomplete(const struct stat_session *session)
{
    const struct results *results = &session->results;
    vec_each(row, &results_shown(results)->rows)
        if (row->absent.reason ||
            results->plan->series.items[row->series].caveats & CAVEATS_SUBSTITUTED)
            return true;
    return results_lack_metric(results);
}

static int init_results(struct stat_session *session, struct results *results,
                        struct tally_error *err)
{
    struct selection *selection = &session->request->selection;
    TRY(results_init(results, &selection->plan, &selection->metrics, selection->breakdown,
                     &session->notes, err));
    results->unscaled = session->request->no_scale;
    return 0;
}

static int prepare(struct stat_session *session, struct tally_error *err)
{
    struct stat_request *request = session->request;
    TRY(control_open(&session->control, request->control, err));
    if (request->recording)
        TRY(writer_open(&session->recording.writer, request->recording, err));
    TRY(signals_init(&session->signals, err));
    if (request->recording)
        TRY(writer_create(&session->recording.writer, err));
    TRY(report_open(&session->report, request, &session->outcome, &session->notes,
                    &session->signals.mask, err));
    if (target_logs_exits(&request->selection.plan.target)) {
        int leaves_record = spawn_leaves_exit_record();
        TRY(error_if_shortage(err, leaves_record));
        request->selection.plan.lacks_exit_records = !leaves_record;
    }
    TRY(init_results(session, &session->results, err));
    if (request->interval_ns)
        TRY(init_results(session, &session->interval, err));
    vec_each(remark, &request->selection.remarks)
        notes_add(&session->notes, "%s", *remark);
    if (request->interval_ns && target_logs_exits(&request->selection.plan.target))
        notes_add(&session->notes, "a command's tasks give their own counts only as they exit, so "
                                   "intervals show all of them together and the summary each");
    if ((request->delay_ms || request->control) && !request->as_perf)
        notes_add(&session->notes, "the elapsed time is the time during which counting was on");
    return request->regions ? regions_prepare(&session->outcome.regions, request, err) : 0;
}

/* Returns 0, or the negative errno of a shortage. */
static int finish_results(struct stat_session *session)
{
    bool has_command = session->request->selection.argv != NULL;
    session->outcome.passes = session->passes.count;
    TRY(passes_finish(&session->passes, &session->results, has_command));
    TRY(results_finish(&session->results));
    return regions_collect(&session->outcome.regions, &session->notes);
}

/* Reports the runs that were made, even if a later step failed with `rc`. Returns the first error.
 */
static int report_runs(struct stat_session *session, int rc, int *status, struct tally_error *err)
{
    int shortage = 0;
    error_keep_shortage(&shortage, rc);
    if (error_keep_shortage(&shortage, finish_results(session)) < 0 && rc == 0) {
        rc = error_shortage(err, shortage);
        *status = EXIT_TALLY_FAILED;
    }
    if (session->request->strict && is_incomplete(session)) {
        notes_add(&session->notes,
                  "--strict: an event is missing or substituted, so the status is 125");
        *status = EXIT_TALLY_FAILED;
    }
    if (rc < 0 && session->request->format == FORMAT_JSON)
        notes_add(&session->notes, "tally exits with %d: %s", *status, err->message);
    /* Results that may be incomplete go to stderr, and do not replace an earlier file. */
    struct sink *sink = &session->report.sink;
    if (sink->stale && !sink->failure)
        sink->failure = shortage;
    report_final(&session->report, &session->results);
    return rc;
}

static int count_and_report(struct stat_session *session, int *status, struct tally_error *err)
{
    struct stat_run run = {.child.socket = -1, .hotplug = -1};
    struct stat_request *request = session->request;
    int rc =
        request->no_multiplex ? passes_plan(&session->passes, request, &session->notes, err) : 0;
    if (rc == 0)
        rc = run_all(session, &run, err);
    *status = rc < 0 ? EXIT_TALLY_FAILED : session->outcome.exit_status;
    if (run.child.exec_failed)
        *status = spawn_failure_status(rc);

    if (session->outcome.runs)
        rc = report_runs(session, rc, status, err);
    run_fini(&run);
    return rc;
}

int session_run(struct stat_request *request, int *status, struct tally_error *err)
{
    struct stat_session session = {
        .request = request, .signals.fd = -1, .report.sink.fd = -1, .recording.writer.fd = -1};
    *status = EXIT_TALLY_FAILED;
    int rc = prepare(&session, err);
    if (rc == 0) {
        pid_t probe_cleaner =
            plan_defines_probes(&request->selection.plan) ? spawn_probe_cleaner() : 0;
        rc = count_and_report(&session, status, err);
        spawn_stop_probe_cleaner(probe_cleaner);
    }
    int closed = report_close(&session.report, rc < 0 ? NULL : err);
    int stored =
        stat_recording_close(&session.recording, &session.notes, rc < 0 || closed < 0 ? NULL : err);
    closed = closed < 0 ? closed : stored;
    if (rc == 0 && closed < 0) {
        rc = closed;
        *status = EXIT_TALLY_FAILED;
    }
    results_fini(&session.results);
    results_fini(&session.interval);
    regions_fini(&session.outcome.regions);
    buf_fini(&session.outcome.counted);
    vec_fini(&session.outcome.run_ns);
    notes_fini(&session.notes);
    control_close(&session.control);
    signals_fini(&session.signals);
    return rc;
}
