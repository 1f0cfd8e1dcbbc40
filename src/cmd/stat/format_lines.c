/* perf's -x and -j: the same fields in the same order, and in JSON a few more after them. */
#include "base/scratch.h"
#include "cmd/stat/pivot.h"
#include "cmd/stat/report.h"

static void add_place_columns(struct table *table, const struct row_view *view,
                              const struct stat_request *request)
{
    if (view->in_interval || view->in_summary)
        table_add(table, (struct column){F_TIME, "interval", .width = 16});
    if (request->selection.breakdown.task)
        table_add(table,
                  (struct column){F_TASK, task_level_key(request->selection.breakdown.task)});
    if (request->selection.breakdown.cpu == BY_CPU && request->format == FORMAT_JSON_LINES)
        table_add(table, (struct column){F_CPU, "cpu", .as_string = true});
    else if (request->selection.breakdown.cpu)
        table_add(table,
                  (struct column){F_CPU_LABEL, cpu_level_key(request->selection.breakdown.cpu)});
    if (request->selection.breakdown.cpu > BY_CPU)
        table_add(table, (struct column){F_CPU_COUNT, "aggregate-number"});
}

static void add_columns(struct table *table, const struct row_view *view,
                        const struct stat_request *request)
{
    bool json = request->format == FORMAT_JSON_LINES;
    int decimals = json ? 6 : 0;
    add_place_columns(table, view, request);
    table_add(table,
              (struct column){F_VALUE, "counter-value", .as_string = true, .decimals = decimals});
    table_add(table, (struct column){F_UNIT, "unit"});
    table_add(table, (struct column){F_EVENT, "event"});
    if (plan_has_cgroups(&request->selection.plan))
        table_add(table, (struct column){F_CGROUP, "cgroup", .zero_if_none = true});
    if (request_repeats(request) && !view->in_interval)
        table_add(table, (struct column){F_SPREAD, "variance", .suffix = "%"});
    table_add(table, (struct column){F_RUNNING, "event-runtime"});
    table_add(table, (struct column){F_SHARE, "pcnt-running"});
    table_add(table, (struct column){F_METRIC, "metric-value", .zero_if_none = true,
                                     .decimals = decimals});
    table_add(table, (struct column){F_METRIC_LABEL, "metric-unit", .zero_if_none = true});
    if (!json)
        return;
    if (request->as_perf) {
        table_add(table, (struct column){F_STATE_UNLESS_EVIDENT, "state"});
    } else {
        table_add(table, (struct column){F_STATE_UNLESS_COUNTED, "state"});
        table_add(table, (struct column){F_REASON, "reason"});
        table_add(table, (struct column){F_SOURCE, "source"});
        table_add(table, (struct column){F_CHOSEN_NAME, "metric"});
    }
    if (view->metrics.len)
        field_add_metric_flags(table);
    table_add(table, (struct column){F_NOTES, "notes"});
}

static void add_pivot_columns(struct table *table, const struct pivot *pivot,
                              const struct stat_request *request)
{
    add_place_columns(table, &pivot->view, request);
    if (plan_has_cgroups(&request->selection.plan))
        table_add(table, (struct column){F_CGROUP, "cgroup", .zero_if_none = true});
    pivot_add_columns(pivot, table);
    if (request->format == FORMAT_JSON_LINES)
        table_add(table, (struct column){F_NOTES, "notes"});
}

void lines_rows(struct stat_report *report, const struct results *results, bool in_interval,
                uint64_t time_ns)
{
    const struct stat_request *request = report->request;
    bool json = request->format == FORMAT_JSON_LINES;
    GUARD(pivot_fini)
    struct pivot pivot = {.view = {.results = results,
                                   .format = request->format,
                                   .in_interval = in_interval,
                                   .in_summary = !json && !in_interval && report->intervals &&
                                                 !request->no_summary_label,
                                   .time_ns = time_ns}};
    struct row_view *view = &pivot.view;
    struct table table;
    if (request->metric_only) {
        report->out.failed |= pivot_build(&pivot, report->notes) < 0;
        table = pivot_table(&pivot);
        add_pivot_columns(&table, &pivot, request);
    } else {
        report->out.failed |= view_add(view, results_shown(results), NULL) < 0 ||
                              view_add_metrics(view, results_shown(results)) < 0;
        table = view_table(view);
        add_columns(&table, view, request);
    }
    if (report->out.failed)
        return;

    /*
     * On stderr, a line of text among the JSON objects would break parsers, so notes go in a
     * member.
     */
    SCRATCH_BUF(notes, report->out.failed);
    for (const char *note; json && table.rows && report->sink.fd == STDERR_FILENO &&
                           (note = report_next_note(report));)
        buf_join(&notes, "\n", note);
    view->notes = notes.len ? buf_text(&notes) : NULL;

    if (!json && pivot.columns.len && !report->intervals)
        pivot_csv_titles(&table, request->separator, &report->out);
    if (json)
        table_to_json_lines(&table, &report->out);
    else
        table_to_csv(&table, request->separator, &report->out);
}
