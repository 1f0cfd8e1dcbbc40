#include "cmd/top/text.h"

#include <sys/ioctl.h>

#include "io/table.h"
#include "model/profile/costs.h"
#include "model/profile/summary.h"
#include "symbols/image/demangle.h"
#include "views/report/report.h"

enum {
    DEFAULT_ENTRIES = 20,
    BEFORE_NAME_COLUMNS = 48, /* the figures, and a binary's name of the usual length */
};

enum top_field {
    FIELD_SELF,
    FIELD_TOTAL,
    FIELD_SAMPLES,
    FIELD_BINARY,
    FIELD_FUNCTION,
};

struct top_table {
    struct costs costs;
    size_t name_columns; /* 0 for no limit */
};

static uint64_t max_rows(const struct top_options *options)
{
    return options->entries ? options->entries : DEFAULT_ENTRIES;
}

static struct table_value get_cell(void *context, size_t row, int field, struct buf *scratch)
{
    const struct top_table *shown = context;
    const struct cost_row *cost = &shown->costs.rows.items[row];
    struct location_info function = profile_location(shown->costs.profile, cost->location);
    switch (field) {
    case FIELD_SELF:
        return value_real(percent_of(cost->self, shown->costs.period), 2);
    case FIELD_TOTAL:
        return value_real(percent_of(cost->total, shown->costs.period), 2);
    case FIELD_SAMPLES:
        return value_whole(cost->samples);
    case FIELD_BINARY:
        return value_text(*function.file ? function.file : "-");
    default:
        name_fit(function.brief, shown->name_columns, scratch);
        return value_text(buf_text(scratch));
    }
}

static int add_functions(const struct profile *profile, uint32_t event,
                         const struct top_options *options, const struct look *look,
                         struct buf *out)
{
    struct top_table shown = {0};
    struct winsize terminal = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col &&
        !(profile->keep & KEEP_PARAMETERS))
        shown.name_columns = max_u64(terminal.ws_col, 80) - BEFORE_NAME_COLUMNS;
    int rc = costs_init(&shown.costs, profile, event, NULL);
    struct table table = {get_cell, &shown};
    costs_sort(&shown.costs, false);
    vec_each(row, &shown.costs.rows)
        table.rows += percent_of(row->self, shown.costs.period) >= options->browse.percent_limit;
    table.rows = min_u64(table.rows, max_rows(options));
    struct column percent = {FIELD_SELF, .title = "Self", .suffix = "%", .width = 7, .right = true};
    table_add(&table, percent);
    percent.field = FIELD_TOTAL;
    percent.title = "Total";
    if (!options->browse.no_children)
        table_add(&table, percent);
    table_add(&table,
              (struct column){FIELD_SAMPLES, .title = "Samples", .width = 8, .right = true});
    table_add(&table, (struct column){FIELD_BINARY, .title = "Binary"});
    table_add(&table, (struct column){FIELD_FUNCTION, .title = "Function"});
    if (rc == 0)
        table_to_text(&table, look, out);
    costs_fini(&shown.costs);
    return rc;
}

/* Writes the rows that `report --sort` would give, one to a line. */
static int add_sorted(const struct profile *profile, uint32_t event,
                      const struct top_options *options, const struct look *look, struct buf *out)
{
    static const struct filter none;
    struct report_options report = {.event = event,
                                    .no_children = true,
                                    .percent_limit = options->browse.percent_limit,
                                    .look = *look,
                                    .keys = options->keys,
                                    .graph.shape = GRAPH_NONE,
                                    .row_filter = &none,
                                    .filter = &none,
                                    .show_samples = true,
                                    .quiet = true,
                                    .relative = true};
    GUARD(buf_fini) struct buf rows = {0};
    TRY(report_columns(profile, &report, &rows));
    const char *end = buf_text(&rows);
    for (uint64_t left = max_rows(options); left && *end && *end != '\n'; left--)
        end += strcspn(end, "\n") + (strchr(end, '\n') != NULL);
    buf_add(out, buf_text(&rows), (size_t)(end - buf_text(&rows)));
    return rows.failed ? -ENOMEM : 0;
}

static void add_no_samples(const struct profile *profile, const struct look *look, struct buf *out)
{
    GUARD(buf_fini) struct buf words = {0};
    buf_puts(&words, "no samples");
    if (profile->lost || profile->filtered) {
        buf_puts(&words, "; ");
        summary_trust(profile, 0, &words);
    }
    report_flush_comment(look, STYLE_PLAIN, &words, out);
}

int top_text(const struct profile *profile, const char *title, const struct top_options *options,
             struct buf *out)
{
    struct look look = {.colour = look_wants_colour(STDOUT_FILENO), .titles = true};
    report_comment(&look, STYLE_STRONG, title, out);
    uint32_t event = profile_next_event(profile, 0);
    if (event >= profile->events.len)
        add_no_samples(profile, &look, out);
    for (; event < profile->events.len; event = profile_next_event(profile, event + 1)) {
        GUARD(buf_fini) struct buf words = {0};
        summary_event(profile, event, &words);
        report_flush_comment(&look, STYLE_PLAIN, &words, out);
        summary_trust(profile, event, &words);
        report_flush_comment(&look, STYLE_PLAIN, &words, out);
        TRY((options->keys.len ? add_sorted : add_functions)(profile, event, options, &look, out));
    }
    buf_putc(out, '\n');
    return out->failed ? -ENOMEM : 0;
}
