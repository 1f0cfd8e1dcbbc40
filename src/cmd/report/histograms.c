/* The reports that need no profile: -b, --mem-mode, --cache-lines and --group. */
#include "cmd/report/request.h"
#include "io/sink.h"
#include "views/histogram/histogram.h"

enum {
    ROWS_SHOWN = 30
};

int report_choose_view(struct report_request *request, enum histogram_view view,
                       struct tally_error *err)
{
    if (request->view && request->view != view)
        return error_set(err, EINVAL, "%s and %s cannot be combined",
                         histogram_view_flag(request->view), histogram_view_flag(view));
    request->view = view;
    return 0;
}

/* What the user has asked for that a flat table cannot give, or NULL. */
static const char *unserved(const struct report_request *request)
{
    const struct report_options *report = &request->report;
    if (request->inputs.len > 1)
        return "several recordings";
    if (request->format > FORMAT_JSON && request->format != FORMAT_DEFAULT)
        return "any --format but text and json";
    if (report->callers || report->callees)
        return "--callers or --callees";
    if (request->input.keep & (KEEP_INLINED | KEEP_KERNEL_FOLDED))
        return "--inline or --fold-kernel";
    if (request->page.has_source)
        return "--source";
    if (report->header || request->header_only)
        return "--header";
    if (request->view == VIEW_GROUP && request->input.event)
        return "-e";
    if (request->view == VIEW_GROUP && report->show_samples)
        return "-n";
    return request->tui ? "--tui" : request->profile_flag;
}

int report_histogram(struct report_request *request, struct tally_error *err)
{
    const struct report_options *report = &request->report;
    struct input_options *input = &request->input;
    if (unserved(request))
        return error_set(err, EINVAL, "%s cannot be combined with %s",
                         histogram_view_flag(request->view), unserved(request));
    struct histogram_options options = {
        .view = request->view,
        .event = input->event,
        .mangled = input->keep & KEEP_MANGLED,
        .full_names = input->keep & KEEP_PARAMETERS,
        .json = request->format == FORMAT_JSON,
        .quiet = report->quiet,
        .percent_limit = report->percent_limit,
        .separator = report->separator,
        .look.colour = request->colour == COLOUR_AUTO
                           ? !input->output && look_wants_colour(STDOUT_FILENO)
                           : request->colour == COLOUR_ALWAYS,
    };
    bool is_for_programs =
        options.json || options.quiet || options.separator || request->stdio || cli_runs_as_perf();
    options.most_rows = is_for_programs || options.percent_limit >= 0 ? 0 : ROWS_SHOWN;
    vec_each(text, &request->sorts)
        TRY(histogram_keys_add(&options.keys, options.view, *text, err));
    input->replay.input = request->inputs.len ? request->inputs.items[0] : NULL;
    input_finish(input);
    GUARD(histogram_fini) struct histogram histogram = {0};
    TRY(histogram_read(&histogram, &options, &input->replay, err));
    if (histogram.replay.damage)
        say("tally: warning: %s", histogram.replay.damage);
    GUARD(buf_fini) struct buf out = {0};
    return histogram_write(&histogram, &out) < 0 ? error_oom(err)
                                                 : cli_write(input->output, &out, err);
}
