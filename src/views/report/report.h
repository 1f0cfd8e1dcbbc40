/* A profile as text, in tally's layout or perf's, and as JSON and folded stacks. */
#pragma once

#include "io/table.h"
#include "views/report/graph.h"
#include "views/report/keys.h"

#define EVERY_EVENT UINT32_MAX

struct report_options {
    uint32_t event;
    bool no_children, header;
    double percent_limit; /* negative if none was given */
    struct look look;
    unsigned width, height; /* of the terminal or the page; 0 for no limit */
    const char *callers, *callees;

    /* perf's layout only. */
    struct sort_keys keys;
    struct graph_options graph;
    const struct filter *row_filter; /* its files and symbols select rows, not samples */
    const struct filter *filter;     /* the filter that selected the samples */
    const char *separator;
    bool show_samples, show_period, quiet, relative;
};

static inline bool report_shows(const struct report_options *options, uint32_t event)
{
    return options->event == EVERY_EVENT || options->event == event;
}

/* Writes the hottest functions and the call tree, or one function's callers and callees. */
int report_text(const struct profile *profile, const struct report_options *options,
                struct buf *out, struct tally_error *err);
/* Writes the layout of `perf report --stdio`. */
int report_columns(const struct profile *profile, const struct report_options *options,
                   struct buf *out);
int report_json(const struct profile *profile, const struct report_options *options,
                struct buf *out);
int report_folded(const struct profile *profile, uint32_t event, struct buf *out);

/* Writes the line "# text". */
void report_comment(const struct look *look, enum style style, const char *text, struct buf *out);
/* The same for the text in `line`, which it empties. A failure of `line` becomes one of `out`. */
void report_flush_comment(const struct look *look, enum style style, struct buf *line,
                          struct buf *out);
/* Ends a report with a note, if it has been cut. */
void report_truncation_note(const struct report_budget *budget, const struct look *look,
                            struct buf *out);
/* Writes what was recorded and how far to trust it, as comments. */
void report_preface(const struct profile *profile, const struct report_options *options,
                    struct buf *out);
void report_header(const string_vec *header, const struct look *look, struct buf *out);
