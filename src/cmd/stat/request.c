#include "cmd/stat/request.h"

void request_init(struct stat_request *request)
{
    *request = (struct stat_request){.repeat = 1, .log_fd = STDERR_FILENO};
    selection_init(&request->selection);
}

void request_fini(struct stat_request *request)
{
    selection_fini(&request->selection);
}

static int conflict(struct tally_error *err, const char *message, const char *hint)
{
    return error_set_hint(err, EINVAL, hint, "%s", message);
}

static int check_options(const struct stat_request *r, struct tally_error *err)
{
    if (!r->interval_ns && (r->interval_count || r->clear))
        return conflict(err, "--interval-count and --interval-clear need -I", "as in -I 1000");
    if (r->output && r->log_fd != STDERR_FILENO)
        return conflict(err, "-o and --log-fd cannot be combined", "");
    TRY(control_check_delay(r->delay_ms, r->control, err));
    if (request_repeats(r) && !r->selection.argv && !r->timeout_ns)
        return conflict(err, "-r needs a command or a --timeout to repeat", "");
    if (r->selection.no_events &&
        (r->metric_only || metric_options_any(&r->selection.metric_options)))
        return conflict(err, "-n counts nothing, so it gives no metrics", "");
    if (r->each_run && !request_repeats(r))
        return conflict(err, "--table lists the runs of -r", "as in -r 5 --table");
    if (r->regions && (!r->selection.argv || request_repeats(r)))
        return conflict(err, "--regions needs a command that is run once", "");
    if (r->recording &&
        (request_repeats(r) || r->no_multiplex || r->regions || r->selection.no_events))
        return conflict(err, "'stat record' stores the events of one run",
                        "leave out -r, -n, --no-multiplex and --regions");
    return 0;
}

int request_prepare(struct stat_request *r, struct tally_error *err)
{
    TRY(check_options(r, err));
    struct run_mode mode = {.delayed = r->delay_ms != 0,
                            .controlled = r->control != NULL,
                            .intervals = r->interval_ns != 0,
                            .time_limited = r->timeout_ns != 0,
                            .task_counts = r->format == FORMAT_TEXT && !r->quiet && !r->as_perf};
    r->selection.stall_events = r->as_perf;
    TRY(selection_prepare(&r->selection, mode, err));
    const struct target *target = &r->selection.plan.target;
    if (r->recording && r->interval_ns && target_logs_exits(target))
        return conflict(err,
                        "a command's tasks give their counts only as they exit, so 'stat record' "
                        "cannot store their intervals",
                        "drop -I, or the breakdown by task");
    if (target->kind == TARGET_COMMAND && target->by_task && request_repeats(r))
        return conflict(err, "each run of a command has other tasks, so -r cannot average them",
                        "drop -r, or the breakdown by task");
    return 0;
}
