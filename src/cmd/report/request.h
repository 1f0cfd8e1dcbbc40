/* What the user asked of `tally report`. */
#pragma once

#include "cmd/cli/input_options.h"
#include "views/histogram/keys.h"
#include "views/picture/picture.h"
#include "views/report/report.h"

enum report_format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_FOLDED,
    FORMAT_SVG,
    FORMAT_HTML,
    FORMAT_PPROF,
    FORMAT_FIREFOX,
    FORMAT_COLUMNS,
    FORMAT_BROWSER,
    FORMAT_DEFAULT,
};

enum report_colour {
    COLOUR_AUTO,
    COLOUR_ALWAYS,
    COLOUR_NEVER,
};

enum report_contents {
    CONTENTS_NONE,
    CONTENTS_STATS,
    CONTENTS_TASKS,
    CONTENTS_DUMP,
};

struct report_request {
    struct input_options input;
    struct report_options report;
    struct page_options page;
    struct filter row_filter;
    string_vec inputs;
    enum report_format format;
    const char *columns_flag;  /* the last option that only perf's layout has */
    enum report_colour colour; /* --stdio-color */
    bool stdio, tui, header_only, has_keys, chose_inline, chose_children, with_thread_counts;
    enum report_contents contents;

    enum histogram_view view;
    string_vec sorts;              /* which keys they may name depends on the view */
    struct tally_error sort_error; /* why perf's layout cannot take them, if `has_bad_sort` */
    bool has_bad_sort;
    const char *profile_flag; /* the last option of perf's layout that no histogram serves */
};

/* contents.c */

int report_choose_contents(struct report_request *request, enum report_contents contents,
                           struct tally_error *err);
int report_contents(struct report_request *request, struct tally_error *err);

/* fields.c */

/* As in perf, the keys of --sort and --fields add up. */
int report_add_sort_keys(struct report_request *request, const char *text, struct tally_error *err);
int report_parse_fields(struct report_request *request, const char *text, struct tally_error *err);

/* histograms.c */

int report_choose_view(struct report_request *request, enum histogram_view view,
                       struct tally_error *err);
/* Reads the recording and writes the view. */
int report_histogram(struct report_request *request, struct tally_error *err);

/* output.c */

/* The KEEP_ flags that the chosen format and options need. */
unsigned report_keep_flags(const struct report_request *request);
/* Writes the profile in the chosen format. It may drop other events, if all are too large. */
int report_write(struct profile *profile, struct report_request *request, uint32_t event,
                 struct tally_error *err);
