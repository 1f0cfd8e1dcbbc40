#include "cmd/stat/report.h"

#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <time.h>

#include "metrics/results/metric_rows.h"

/* Only the text format follows the locale. tally never calls setlocale(). */
static void use_locale_separators(struct stat_report *report)
{
    locale_t locale = newlocale(LC_NUMERIC_MASK, "", (locale_t)0);
    report->out.failed |= !locale && errno == ENOMEM;
    const char *thousands = locale ? nl_langinfo_l(THOUSEP, locale) : "";
    bool as_locale = *thousands || report->request->as_perf;
    snprintf(report->thousands, sizeof report->thousands, "%s", as_locale ? thousands : ",");
    snprintf(report->point, sizeof report->point, "%s",
             *thousands ? nl_langinfo_l(RADIXCHAR, locale) : ".");
    report->look.thousands = report->thousands;
    report->look.point = report->point;
    if (locale)
        freelocale(locale);
}

int report_open(struct stat_report *report, const struct stat_request *request,
                const struct run_outcome *outcome, struct notes *notes,
                const sigset_t *waiting_mask, struct tally_error *err)
{
    *report = (struct stat_report){.request = request, .outcome = outcome, .notes = notes};
    report->json.out = &report->out;
    TRY(sink_open_masked(&report->sink, request->output, request->log_fd, request->append,
                         waiting_mask, err));
    report->is_scripted =
        request->as_perf && report->sink.fd == STDERR_FILENO && !isatty(STDERR_FILENO);
    if (request->as_perf && report->sink.owned && request->format <= FORMAT_CSV) {
        char date[32];
        buf_printf(&report->out, "# started on %s\n", ctime_r(&(time_t){time(NULL)}, date) ?: "\n");
    }
    if (request->format != FORMAT_TEXT)
        return 0;
    bool terminal = isatty(report->sink.fd);
    report->look.colour = terminal && look_wants_colour(report->sink.fd);
    if (request->big_numbers ? request->big_numbers > 0 : terminal || request->as_perf)
        use_locale_separators(report);
    return 0;
}

int report_close(struct stat_report *report, struct tally_error *err)
{
    buf_fini(&report->out);
    vec_fini(&report->bottlenecks);
    arena_fini(&report->arena);
    return sink_close(&report->sink, err);
}

const char *cpu_level_key(enum cpu_level level)
{
    static const char *const keys[] = {"",      "cpu", "core",   "cluster",
                                       "cache", "die", "socket", "node"};
    return keys[level];
}

const char *task_level_key(enum task_level level)
{
    static const char *const keys[] = {"", "thread", "process"};
    return keys[level];
}

bool plan_has_cgroups(const struct plan *plan)
{
    vec_each(event, &plan->events->events)
        if (event->cgroup)
            return true;
    return false;
}

static bool json_on_stderr(const struct stat_report *report)
{
    return report->request->format >= FORMAT_JSON_LINES && report->sink.fd == STDERR_FILENO;
}

bool report_shows_messages(const struct stat_report *report)
{
    return !report->request->quiet && !json_on_stderr(report);
}

/* Whether the note only gives the reason for what a row shows: no value, ":u" or another source. */
static bool explains_a_row(const struct plan *plan, const char *note)
{
    vec_each(series, &plan->series) {
        const char *reason = series->absent.reason ?: series->refused.reason;
        if (reason && *reason && strstr(note, reason))
            return true;
    }
    return false;
}

/* Scripts search perf's output for an event's name, and would take such a note for its row. */
const char *report_next_note(struct stat_report *report)
{
    const string_vec *lines = &report->notes->lines;
    while (report->notes_shown < lines->len) {
        const char *note = lines->items[report->notes_shown++];
        if (!report->is_scripted || report->outcome->denied ||
            !explains_a_row(&report->request->selection.plan, note))
            return note;
    }
    return NULL;
}

static void flush(struct stat_report *report)
{
    const struct stat_request *request = report->request;
    bool apart = request->format == FORMAT_TEXT ? !text_has_notes(report) : !json_on_stderr(report);
    /*
     * CSV has no field for notes, so they go to stderr first. If the CSV is on stderr too, they are
     * comments, and the last line is still a row.
     */
    for (const char *note; apart && (note = report_next_note(report));)
        report_message(report, "%stally: %s", report->sink.fd == STDERR_FILENO ? "# " : "", note);
    report->out.failed |= report->arena.failed || report->notes->arena.failed;
    /* As in perf, --quiet silences stderr but not a file. */
    if (request->quiet && report->sink.fd == STDERR_FILENO)
        buf_clear(&report->out);
    else
        sink_flush(&report->sink, &report->out);
}

void report_interval(struct stat_report *report, const struct results *results, uint64_t time_ns)
{
    if (report->request->format == FORMAT_TEXT)
        text_interval(report, results, time_ns);
    else if (report->request->format == FORMAT_JSON)
        document_interval(report, results, time_ns);
    else
        lines_rows(report, results, true, time_ns);
    report->intervals++;
    flush(report);
}

void report_final(struct stat_report *report, const struct results *results)
{
    const struct stat_request *request = report->request;
    /*
     * A command's tasks give their counts only at exit, so a breakdown by task always gets a
     * summary.
     */
    bool rows = !report->intervals || request->summary ||
                target_logs_exits(&request->selection.plan.target);
    metric_rows_bottlenecks(results, &report->arena, &report->bottlenecks);
    /* The bottlenecks become notes if no summary shows them. */
    vec_each(line, &report->bottlenecks)
        if (request->format != FORMAT_JSON && (request->format != FORMAT_TEXT || !rows))
            notes_add(report->notes, "%s", *line);
    if (request->format == FORMAT_JSON)
        document_final(report, results);
    else if (request->format == FORMAT_TEXT && rows)
        text_final(report, results);
    else if (request->format == FORMAT_TEXT)
        text_notes(report);
    else if (rows)
        lines_rows(report, results, false, 0);
    flush(report);
}
