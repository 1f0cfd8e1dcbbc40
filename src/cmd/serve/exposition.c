#include "cmd/serve/exposition.h"

#include <inttypes.h>

#include "cmd/serve/metric_samples.h"
#include "sys/clock.h"

struct metrics_page {
    struct buf *out;
    VEC(const struct collector *) collectors; /* those within the limit on series */
    size_t reserved, series_dropped, samples;

    /*
     * The metric family being written. Its HELP and TYPE lines are written with its first sample.
     */
    const char *name, *type, *help;
};

static void begin_family(struct metrics_page *page, const char *name, const char *type,
                         const char *help)
{
    page->name = name;
    page->type = type;
    page->help = help;
}

static void begin_sample(struct metrics_page *page, const char *labels, const char *more_labels)
{
    struct buf *out = page->out;
    if (page->help)
        buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", page->name, page->help, page->name,
                   page->type);
    page->help = NULL;
    page->samples++;
    buf_puts(out, page->name);
    if (labels) {
        buf_putc(out, '{');
        buf_puts(out, labels);
        buf_repeat(out, ',', more_labels != NULL);
        buf_puts(out, more_labels ? more_labels : "");
        buf_putc(out, '}');
    }
    buf_putc(out, ' ');
}

static void add_count(struct metrics_page *page, const char *labels, uint64_t count, double factor)
{
    begin_sample(page, labels, NULL);
    if (factor == 1 || !count)
        buf_printf(page->out, "%" PRIu64 "\n", count);
    else
        buf_printf(page->out, "%.15g\n", (double)count * factor);
}

static void add_number(struct metrics_page *page, const char *labels, double value)
{
    begin_sample(page, labels, NULL);
    if (value == 1)
        buf_puts(page->out, "1\n");
    else
        buf_printf(page->out, "%.9g\n", value);
}

static void add_total(struct metrics_page *page, const struct collector_row *row)
{
    if (!row->absence && !row->is_level)
        add_count(page, row->labels, total_count(&row->total), row->factor);
}

static void add_ratio(struct metrics_page *page, const struct collector_row *row)
{
    if (!row->absence && !row->is_level)
        add_number(page, row->labels, collector_row_running_ratio(row));
}

static void add_level(struct metrics_page *page, const struct collector_row *row)
{
    if (!row->absence && row->is_level)
        add_count(page, row->labels, row->total.reading.raw, row->factor);
}

static void add_absence(struct metrics_page *page, const struct collector_row *row)
{
    if (!row->absence)
        return;
    begin_sample(page, row->labels, row->absence);
    buf_puts(page->out, "1\n");
}

static void add_rows(struct metrics_page *page,
                     void (*add)(struct metrics_page *, const struct collector_row *))
{
    vec_each(collector, &page->collectors)
        vec_each(row, &(*collector)->rows)
            if (!row->is_repeat)
                add(page, row);
}

static void add_events(struct metrics_page *page)
{
    begin_family(page, "tally_events_total", "counter",
                 "Events counted, in the base unit that the unit label names.");
    add_rows(page, add_total);
    begin_family(page, "tally_event_running_ratio", "gauge",
                 "Share of the time since the last scrape that the event had a counter. Below 1, "
                 "the count is an estimate.");
    add_rows(page, add_ratio);
    begin_family(page, "tally_event_level", "gauge", "Events that are a level and not a count.");
    add_rows(page, add_level);
    begin_family(page, "tally_event_absent", "gauge", "Events that have no figure, and why.");
    add_rows(page, add_absence);
}

static void add_remarks(struct metrics_page *page, const struct metric_samples *samples,
                        bool absent)
{
    vec_each(sample, &samples->all) {
        if (sample->remark && sample->absent == absent) {
            begin_sample(page, sample->labels, sample->remark);
            buf_puts(page->out, "1\n");
        }
    }
}

static void add_metrics(struct metrics_page *page, const struct collector_context *context)
{
    GUARD(metric_samples_fini) struct metric_samples samples = {context};
    vec_each(collector, &page->collectors)
        page->out->failed |= metric_samples_add(&samples, *collector) < 0;
    begin_family(page, "tally_metric", "gauge", "Metrics over the time since the last scrape.");
    vec_each(sample, &samples.all)
        if (!sample->absent)
            add_number(page, sample->labels, sample->value);
    begin_family(page, "tally_metric_caveat", "gauge", "What qualifies a metric's value.");
    add_remarks(page, &samples, false);
    begin_family(page, "tally_metric_absent", "gauge", "Metrics that have no value, and why.");
    add_remarks(page, &samples, true);
}

static void add_own(struct metrics_page *page, const char *name, const char *help, uint64_t count,
                    double factor)
{
    begin_family(page, name, strstr(name, "_total") ? "counter" : "gauge", help);
    add_count(page, NULL, count, factor);
}

static void add_errors(struct metrics_page *page, const struct prometheus_exporter *exporter)
{
    static const char *const omissions[OMISSIONS] = {"reason=\"series\"", "reason=\"descriptors\"",
                                                     "reason=\"error\""};
    static const char *const failures[FAILURES] = {"stage=\"cgroups\"", "stage=\"hotplug\"",
                                                   "stage=\"read\"", "stage=\"textfile\"",
                                                   "stage=\"profile\""};
    begin_family(page, "tally_cgroups_left_out", "gauge",
                 "Cgroups that match but are not counted.");
    for (size_t i = 0; i < OMISSIONS; i++)
        add_count(page, omissions[i], exporter->omitted[i], 1);
    begin_family(page, "tally_errors_total", "counter", "Failures that the exporter outlived.");
    for (size_t i = 0; i < FAILURES; i++)
        if (i != FAILED_PROFILE || exporter->profiles.enabled)
            add_count(page, failures[i], exporter->failures[i], 1);
    add_own(page, "tally_series_dropped", "Series that the limit kept off this page.",
            page->series_dropped, 1);
    add_own(page, "tally_connections_dropped_total",
            "Connections that were closed for being slow, oversized or too many.",
            exporter->connections_dropped, 1);
}

static void add_profiles(struct metrics_page *page, const struct profile_counts *profiles)
{
    static const char *const outcomes[OUTCOMES] = {"outcome=\"served\"", "outcome=\"refused\"",
                                                   "outcome=\"abandoned\"", "outcome=\"failed\""};
    begin_family(page, "tally_profiles_total", "counter",
                 "Requests for a profile that have ended.");
    for (size_t i = 0; i < OUTCOMES; i++)
        add_count(page, outcomes[i], profiles->outcomes[i], 1);
    add_own(page, "tally_profile_cpu_seconds_total",
            "Processor time of the processes that took profiles.", profiles->cpu_ns, 1e-9);
    add_own(page, "tally_profile_peak_memory_bytes",
            "Peak memory of the process that took the latest profile.", profiles->peak_bytes, 1);
}

static void add_usage(struct metrics_page *page)
{
    struct timespec time;
    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time) == 0)
        add_own(page, "tally_cpu_seconds_total", "The exporter's own processor time.",
                timespec_ns(time), 1e-9);
    char text[256];
    const char *pages =
        file_read(AT_FDCWD, "/proc/self/statm", text, sizeof text) >= 0 ? strchr(text, ' ') : NULL;
    if (pages)
        add_own(page, "tally_resident_memory_bytes", "The exporter's own memory.",
                strtoull(pages, NULL, 10) * (uint64_t)getpagesize(), 1);
}

/* No name starts with process_, since node_exporter has those and would refuse the textfile. */
static void add_health(struct metrics_page *page, const struct prometheus_exporter *exporter)
{
    size_t series = page->samples;
    begin_family(page, "tally_build_info", "gauge", "The exporter's version.");
    add_count(page, "version=\"" TALLY_VERSION "\"", 1, 1);
    add_own(page, "tally_start_time_seconds", "When counting began, in Unix time.",
            exporter->start_ns / NS_PER_MS, 1e-3);
    add_own(page, "tally_scrapes_total", "Pages made, this one included.", exporter->scrapes, 1);
    add_own(page, "tally_series", "Series of events and metrics on this page.", series, 1);
    add_own(page, "tally_series_limit", "The value of --max-series.", exporter->limit.series, 1);
    add_own(page, "tally_descriptors", "Descriptors that events hold.", exporter->used.descriptors,
            1);
    add_own(page, "tally_descriptors_limit", "Descriptors that events may hold.",
            exporter->limit.descriptors, 1);
    add_own(page, "tally_cgroups", "Cgroups being counted.", exporter->live.len, 1);
    add_own(page, "tally_cpu_changes_total", "Times that CPUs were seen to leave or come.",
            exporter->cpu_changes, 1);
    add_errors(page, exporter);
    if (exporter->profiles.enabled)
        add_profiles(page, &exporter->profiles);
    add_usage(page);
}

/*
 * A collector that was within the limit when it was opened can gain rows when a CPU comes online.
 */
static void include(struct metrics_page *page, const struct collector *collector, size_t limit)
{
    size_t series = collector_series(collector);
    if (page->reserved + series > limit) {
        page->series_dropped += series;
        return;
    }
    page->reserved += series;
    page->out->failed |= vec_push(&page->collectors, collector) < 0;
}

int exposition_scrape(struct prometheus_exporter *exporter, struct buf *out,
                      struct tally_error *err)
{
    uint64_t start = clock_now();
    TRY(exporter_read(exporter, err));
    exporter->scrapes++;
    struct metrics_page page = {.out = out};
    include(&page, &exporter->target, exporter->limit.series);
    vec_each(tracked, &exporter->live)
        include(&page, &(*tracked)->collector, exporter->limit.series);
    vec_each(tracked, &exporter->removed)
        if (!(*tracked)->reported)
            include(&page, &(*tracked)->collector, exporter->limit.series);
    add_events(&page);
    add_metrics(&page, &exporter->context);
    add_health(&page, exporter);
    add_own(&page, "tally_scrape_duration_seconds", "The time that this page took to make.",
            clock_now() - start, 1e-9);
    vec_fini(&page.collectors);
    if (out->failed)
        return error_oom(err);
    vec_each(tracked, &exporter->removed)
        (*tracked)->reported = true;
    return 0;
}
