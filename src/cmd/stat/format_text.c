/* stat's table for people. Its rows keep perf's shape, since scripts read these too. */
#include <inttypes.h>

#include "base/scratch.h"
#include "cmd/stat/pivot.h"
#include "cmd/stat/report.h"
#include "target/selection/describe.h"

enum {
    TITLES_EVERY = 25 /* intervals */
};

/* A default event that this machine lacks gets a note and no row. */
static bool should_show_row(const struct results *results, const struct result_row *row)
{
    const struct series *series = &results->plan->series.items[row->series];
    return !series->event->optional || series->absent.state != TALLY_NOT_SUPPORTED;
}

static bool is_total_of_tasks(const struct results *results, const struct result_row *row)
{
    const struct series *series = &results->plan->series.items[row->series];
    return series->scope == SCOPE_TASK && series->event->source == SOURCE_PERF &&
           !series->absent.reason;
}

static void add_place_columns(struct table *table, const struct stat_request *request,
                              bool in_interval)
{
    if (in_interval)
        table_add(table,
                  (struct column){F_TIME, .title = "#           time", .width = 16, .right = true});
    if (request->selection.breakdown.task)
        table_add(table, (struct column){F_TASK, .title = "comm-id", .width = 24, .right = true});
    if (request->selection.breakdown.cpu)
        table_add(table, (struct column){F_CPU_LABEL,
                                         .title = cpu_level_key(request->selection.breakdown.cpu),
                                         .width = 7});
    if (request->selection.breakdown.cpu > BY_CPU)
        table_add(table, (struct column){F_CPU_COUNT, .title = "cpus", .width = 4, .right = true});
}

static void add_columns(struct table *table, const struct stat_request *request, bool in_interval)
{
    add_place_columns(table, request, in_interval);
    table_add(table, (struct column){F_VALUE, .title = "counts", .width = 18, .right = true,
                                     .grouped = true});
    table_add(table, (struct column){F_UNIT, .title = "unit", .width = 4});
    table_add(table,
              (struct column){F_EVENT, .title = "events", .width = request->as_perf ? 32 : 24});
    table_add(table, (struct column){F_CGROUP});
    table_add(table, (struct column){F_METRIC_MARK});
    table_add(table, (struct column){F_METRIC, .width = 8, .right = true});
    table_add(table, (struct column){F_METRIC_SIGN, .tight = true});
    table_add(table, (struct column){F_METRIC_LABEL});
    if (request_repeats(request) && !in_interval)
        table_add(table,
                  (struct column){F_SPREAD, .prefix = " ( +- ", .suffix = "% )", .right = true});
    table_add(table, (struct column){F_REMARK, .prefix = " "});
}

static void add_view(struct stat_report *report, struct row_view *view, bool titles)
{
    view->as_perf = report->request->as_perf;
    struct table table = view_table(view);
    add_columns(&table, report->request, view->in_interval);
    struct look look = report->look;
    look.titles = titles;
    table_to_text(&table, &look, &report->out);
}

static void add_pivot(struct stat_report *report, const struct row_view *empty, bool titles)
{
    GUARD(pivot_fini) struct pivot pivot = {*empty};
    report->out.failed |= pivot_build(&pivot, report->notes) < 0;
    struct table table = pivot_table(&pivot);
    add_place_columns(&table, report->request, empty->in_interval);
    pivot_add_columns(&pivot, &table);
    table_add(&table, (struct column){F_CGROUP});
    struct look look = report->look;
    look.titles = titles || !empty->in_interval;
    if (pivot.columns.len && !report->out.failed)
        table_to_text(&table, &look, &report->out);
}

static void add_rows(struct stat_report *report, struct row_view *view, bool titles)
{
    if (report->request->metric_only) {
        add_pivot(report, view, titles);
        return;
    }
    const struct results *results = view->results;
    bool as_perf = report->request->as_perf;
    int rc = view_add(view, results_shown(results), as_perf ? NULL : should_show_row);
    if (rc == 0 && report->request->selection.breakdown.task && !view->in_interval && !as_perf)
        rc = view_add(view, &results->totals, is_total_of_tasks);
    if (rc == 0 && view->in_interval)
        rc = view_add_metrics(view, results_shown(results));
    report->out.failed |= rc < 0;
    add_view(report, view, titles);
}

static bool is_shown_whole(const struct results *results, const struct metric_row *total)
{
    vec_each(row, &results_shown(results)->metrics)
        if (row->planned == total->planned && row->place == PLACE_ALL)
            return true;
    return false;
}

static void add_metrics(struct stat_report *report, const struct results *results)
{
    GUARD(view_fini) struct row_view view = {.results = results, .format = FORMAT_TEXT};
    report->out.failed |= view_add_metrics(&view, results_shown(results)) < 0;
    vec_each(total, &results->totals.metrics)
        if (report->request->selection.breakdown.task && !is_shown_whole(results, total))
            report->out.failed |= vec_push(&view.metrics, total) < 0;
    add_view(report, &view, false);
    buf_repeat(&report->out, '\n', view.metrics.len > 0);
}

static void add_bottlenecks(struct stat_report *report)
{
    vec_each(line, &report->bottlenecks) {
        buf_putc(&report->out, ' ');
        look_text(&report->look, STYLE_STRONG, *line, &report->out);
        buf_putc(&report->out, '\n');
    }
    buf_repeat(&report->out, '\n', report->bottlenecks.len > 0);
}

bool text_has_notes(const struct stat_report *report)
{
    return !report->request->as_perf || report->sink.fd == STDERR_FILENO;
}

void text_notes(struct stat_report *report)
{
    for (const char *note; text_has_notes(report) && (note = report_next_note(report));) {
        look_text(&report->look, STYLE_WARNING,
                  report->intervals ? "# note: " : " note: ", &report->out);
        look_text(&report->look, STYLE_PLAIN, note, &report->out);
        buf_putc(&report->out, '\n');
    }
}

static void add_counted(struct stat_report *report)
{
    look_text(&report->look, STYLE_STRONG, buf_text(&report->outcome->counted), &report->out);
    buf_printf(&report->out, ", %s\n", describe_levels(&report->request->selection.plan));
}

void text_interval(struct stat_report *report, const struct results *results, uint64_t time_ns)
{
    bool clear = report->request->clear;
    if (clear)
        buf_puts(&report->out, "\033[H\033[2J");
    if ((clear || !report->intervals) && !report->request->as_perf) {
        buf_puts(&report->out, "# counting ");
        add_counted(report);
    }
    GUARD(view_fini)
    struct row_view view = {
        .results = results, .format = FORMAT_TEXT, .in_interval = true, .time_ns = time_ns};
    add_rows(report, &view, clear || report->intervals % TITLES_EVERY == 0);
    report->intervals++; /* so that the notes are comments from the first interval on */
    text_notes(report);
    report->intervals--;
}

static void add_seconds(struct stat_report *report, const struct moments *ns, const char *what,
                        bool spread)
{
    struct buf *out = &report->out;
    if (!spread) {
        buf_printf(out, "%18.9f seconds %s\n", ns->mean / NS_PER_SEC, what);
        return;
    }
    buf_printf(out, "%18.6f +- %.6f seconds %s  ( +- %5.2f%% )\n", ns->mean / NS_PER_SEC,
               moments_error(ns) / NS_PER_SEC, what, moments_error_percent(ns));
}

static void add_peak_memory(struct stat_report *report)
{
    const struct run_outcome *outcome = report->outcome;
    const double mib = 1 << 20;
    buf_printf(&report->out, "%18.2f", outcome->peak_bytes.mean / mib);
    if (outcome->runs > 1)
        buf_printf(&report->out, " +- %.2f", moments_error(&outcome->peak_bytes) / mib);
    buf_printf(&report->out, " MiB peak memory%s", outcome->peak_is_bound ? ", at most" : "");
    if (outcome->runs > 1)
        buf_printf(&report->out, "  ( +- %5.2f%% )", moments_error_percent(&outcome->peak_bytes));
    buf_putc(&report->out, '\n');
}

static void add_each_run(struct stat_report *report, double mean_ns)
{
    buf_puts(&report->out, "           # Table of individual measurements:\n");
    vec_each(ns, &report->outcome->run_ns)
        buf_printf(&report->out, "%18.6f (%+.6f)\n", (double)*ns / NS_PER_SEC,
                   ((double)*ns - mean_ns) / NS_PER_SEC);
    buf_puts(&report->out, "\n           # Final result:\n");
}

void text_final(struct stat_report *report, const struct results *results)
{
    const struct stat_request *request = report->request;
    const struct run_outcome *outcome = report->outcome;
    struct buf *out = &report->out;
    SCRATCH_BUF(title, out->failed);
    if (outcome->title.len)
        buf_puts(&title, buf_text(&outcome->title));
    else
        describe_title(&request->selection, &title);
    buf_puts(out, "\n Performance counter stats for ");
    look_text(&report->look, STYLE_PLAIN, buf_text(&title), out);
    if (request_repeats(request))
        buf_printf(out, " (%" PRIu64 " run%s)", outcome->runs, plural(outcome->runs));
    buf_puts(out, request->as_perf ? ":\n" : ": ");
    if (!request->as_perf)
        add_counted(report);
    buf_putc(out, '\n');

    size_t before = out->len;
    GUARD(view_fini) struct row_view view = {.results = results, .format = FORMAT_TEXT};
    if (request->metric_only || !text_matrix(report, results))
        add_rows(report, &view, false);
    buf_repeat(out, '\n', out->len > before);
    if (!request->metric_only)
        add_metrics(report, results);
    add_bottlenecks(report);

    if (request->each_run)
        add_each_run(report, results->elapsed.mean);
    add_seconds(report, &results->elapsed, "time elapsed", outcome->runs > 1);
    if (outcome->user_ns.count && !(request->as_perf && request_repeats(request))) {
        buf_putc(out, '\n');
        add_seconds(report, &outcome->user_ns, "user", outcome->runs > 1);
        add_seconds(report, &outcome->system_ns, "sys", outcome->runs > 1);
        if (!request->as_perf)
            add_peak_memory(report);
    }
    buf_putc(out, '\n');
    regions_to_text(&outcome->regions, &report->look, out);
    before = out->len;
    text_notes(report);
    buf_repeat(out, '\n', out->len > before);
}
