/* A profile as text, in tally's layout or perf's, and as JSON and folded stacks. */
#pragma once

#include "io/table.h"
#include "views/report/graph.h"
#include "views/report/keys.h"

#define EVERY_EVENT UINT32_MAX

/* The columns of perf's layout: each enum sort_key, and these figures. */
enum {
    COLUMN_CHILDREN = SORT_KEYS,
    COLUMN_SELF,
    COLUMN_KERNEL,
    COLUMN_USER,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    PERF_COLUMNS
};

struct column_order {
    unsigned items[PERF_COLUMNS];
    size_t len;
};

/* Appends the column, unless it is there already. */
void column_order_add(struct column_order *order, unsigned column);

struct report_options {
    uint32_t event;
    bool no_children, header;
    bool omits_origin;    /* no comment says which command made the recording, and where */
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
    const char *symbol_part;    /* if set, only the functions whose names contain it have rows */
    struct column_order fields; /* if not empty, these come first, and sort the rows */
    bool show_samples, show_period, show_modes, quiet, relative, hierarchy;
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
/* The same for a view that has no profile. Without memory it sets out->failed. */
void report_replay_header(struct replay *replay, struct buf *out);
