#include "cmd/serve/exposition.h"

#include <inttypes.h>

#include "cmd/serve/figures.h"
#include "io/shortage.h"
#include "sys/clock.h"

struct page {
    struct buf *out;
    VEC(const struct ledger *) ledgers; /* those that fit */
    size_t reserved, series_dropped, samples;

    /* The family being written. Its heading waits for a sample. */
    const char *name, *type, *help;
};

static void begin_family(struct page *page, const char *name, const char *type, const char *help)
{
    page->name = name;
    page->type = type;
    page->help = help;
}

static void begin_sample(struct page *page, const char *labels, const char *more_labels)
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

static void add_count(struct page *page, const char *labels, uint64_t count, double factor)
{
    begin_sample(page, labels, NULL);
    if (factor == 1 || !count)
        buf_printf(page->out, "%" PRIu64 "\n", count);
    else
        buf_printf(page->out, "%.15g\n", (double)count * factor);
}

static void add_number(struct page *page, const char *labels, double value)
{
    begin_sample(page, labels, NULL);
    if (value == 1)
        buf_puts(page->out, "1\n");
    else
        buf_printf(page->out, "%.9g\n", value);
}

static void add_total(struct page *page, const struct ledger_row *row)
{
    if (!row->absence && !row->is_level)
        add_count(page, row->labels, total_count(&row->total), row->factor);
}

static void add_ratio(struct page *page, const struct ledger_row *row)
{
    if (!row->absence && !row->is_level)
        add_number(page, row->labels, ledger_row_running_ratio(row));
}

static void add_level(struct page *page, const struct ledger_row *row)
{
    if (!row->absence && row->is_level)
        add_count(page, row->labels, row->total.reading.raw, row->factor);
}

static void add_absence(struct page *page, const struct ledger_row *row)
{
    if (!row->absence)
        return;
    begin_sample(page, row->labels, row->absence);
    buf_puts(page->out, "1\n");
}

static void add_rows(struct page *page, void (*add)(struct page *, const struct ledger_row *))
{
    vec_each(ledger, &page->ledgers)
        vec_each(row, &(*ledger)->rows)
            if (!row->is_repeat)
                add(page, row);
}

static void add_events(struct page *page)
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

static void add_remarks(struct page *page, const struct figures *figures, bool absent)
{
    vec_each(figure, &figures->all) {
        if (figure->remark && figure->absent == absent) {
            begin_sample(page, figure->labels, figure->remark);
            buf_puts(page->out, "1\n");
        }
    }
}

static void add_metrics(struct page *page, const struct ledger_context *context)
{
    GUARD(figures_fini) struct figures figures = {context};
    vec_each(ledger, &page->ledgers)
        page->out->failed |= figures_add(&figures, *ledger) < 0;
    begin_family(page, "tally_metric", "gauge", "Metrics over the time since the last scrape.");
    vec_each(figure, &figures.all)
        if (!figure->absent)
            add_number(page, figure->labels, figure->value);
    begin_family(page, "tally_metric_caveat", "gauge", "What qualifies a metric's value.");
    add_remarks(page, &figures, false);
    begin_family(page, "tally_metric_absent", "gauge", "Metrics that have no value, and why.");
    add_remarks(page, &figures, true);
}

static void add_own(struct page *page, const char *name, const char *help, uint64_t count,
                    double factor)
{
    begin_family(page, name, strstr(name, "_total") ? "counter" : "gauge", help);
    add_count(page, NULL, count, factor);
}

static void add_troubles(struct page *page, const struct exporter *exporter)
{
    static const char *const omissions[OMISSIONS] = {"reason=\"series\"", "reason=\"descriptors\"",
                                                     "reason=\"error\""};
    static const char *const failures[FAILURES] = {"stage=\"cgroups\"", "stage=\"hotplug\"",
                                                   "stage=\"read\"", "stage=\"textfile\""};
    begin_family(page, "tally_cgroups_left_out", "gauge",
                 "Cgroups that match but are not counted.");
    for (size_t i = 0; i < OMISSIONS; i++)
        add_count(page, omissions[i], exporter->omitted[i], 1);
    begin_family(page, "tally_errors_total", "counter", "Failures that the exporter outlived.");
    for (size_t i = 0; i < FAILURES; i++)
        add_count(page, failures[i], exporter->failures[i], 1);
    add_own(page, "tally_series_dropped", "Series that the limit kept off this page.",
            page->series_dropped, 1);
    add_own(page, "tally_connections_dropped_total",
            "Connections that were closed for being slow, oversized or too many.",
            exporter->connections_dropped, 1);
}

static void add_usage(struct page *page)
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
static void add_health(struct page *page, const struct exporter *exporter)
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
    add_troubles(page, exporter);
    add_usage(page);
}

/* A ledger that fitted when it was opened gains rows when a CPU comes online. */
static void include(struct page *page, const struct ledger *ledger, size_t limit)
{
    size_t series = ledger_series(ledger);
    if (page->reserved + series <= limit && vec_push(&page->ledgers, ledger) == 0)
        page->reserved += series;
    else
        page->series_dropped += series;
}

void exposition_scrape(struct exporter *exporter, struct buf *out)
{
    uint64_t start = clock_now();
    exporter_read(exporter);
    exporter->scrapes++;
    struct page page = {.out = out};
    include(&page, &exporter->target, exporter->limit.series);
    vec_each(tenant, &exporter->live)
        include(&page, &(*tenant)->ledger, exporter->limit.series);
    vec_each(tenant, &exporter->removed) {
        if (!(*tenant)->reported)
            include(&page, &(*tenant)->ledger, exporter->limit.series);
        (*tenant)->reported = true;
    }
    add_events(&page);
    add_metrics(&page, &exporter->context);
    add_health(&page, exporter);
    add_own(&page, "tally_scrape_duration_seconds", "The time that this page took to make.",
            clock_now() - start, 1e-9);
    vec_fini(&page.ledgers);
    out->failed |= shortage_is_of_memory();
}
