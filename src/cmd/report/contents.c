/* The reports on the file itself: --stats, --tasks and --dump-raw-trace. */
#include "views/contents/contents.h"

#include "cmd/report/request.h"

/* What the user has asked for that only a profile can give, or NULL. */
static const char *unserved(const struct report_request *request)
{
    if (request->inputs.len > 1)
        return "several recordings";
    if (request->format != FORMAT_DEFAULT && request->format != FORMAT_TEXT)
        return "any --format but text";
    if (request->input.replay.filter.active || request->input.event)
        return "filters";
    if (request->view)
        return histogram_view_flag(request->view);
    if (request->report.callers || request->report.callees)
        return "--callers or --callees";
    if (request->columns_flag)
        return "the options of perf's layout";
    if (request->report.percent_limit > 0)
        return "--percent-limit";
    if (request->input.replay.max_frames || request->input.keep & KEEP_KERNEL_FOLDED)
        return "--max-stack or --fold-kernel";
    if (request->page.has_source)
        return "--source";
    if (request->contents == CONTENTS_DUMP && request->input.output)
        return "-o";
    return request->header_only ? "--header-only" : request->tui ? "--tui" : NULL;
}

static int write_contents(struct replay *replay, const void *context, struct buf *out,
                          struct tally_error *err)
{
    const struct report_request *request = context;
    GUARD(buf_fini) struct buf body = {0};
    TRY((request->contents == CONTENTS_TASKS ? contents_tasks
                                             : contents_record_counts)(replay, &body, err));
    if (request->report.header)
        report_replay_header(replay, out);
    buf_add(out, buf_text(&body), body.len);
    out->failed |= body.failed;
    return 0;
}

static const char *const flags[] = {
    [CONTENTS_STATS] = "--stats",
    [CONTENTS_TASKS] = "--tasks",
    [CONTENTS_DUMP] = "--dump-raw-trace",
};

int report_choose_contents(struct report_request *request, enum report_contents contents,
                           struct tally_error *err)
{
    if (request->contents && request->contents != contents)
        return error_set(err, EINVAL, "%s and %s cannot be combined", flags[request->contents],
                         flags[contents]);
    request->contents = contents;
    return 0;
}

int report_contents(struct report_request *request, struct tally_error *err)
{
    struct input_options *input = &request->input;
    if (unserved(request))
        return error_set(err, EINVAL, "%s cannot be combined with %s", flags[request->contents],
                         unserved(request));
    input->replay.input = request->inputs.len ? request->inputs.items[0] : NULL;
    input->replay.kinds = REPLAY_TASK;
    if (request->contents != CONTENTS_DUMP)
        return input_print(input, write_contents, request, err);
    input_finish(input);
    return contents_dump(&input->replay, request->report.header, true, err);
}
