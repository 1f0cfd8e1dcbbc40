/* What a `stat` command line asks for. `stat` runs it and `explain` describes it. */
#pragma once

#include "target/launch/control.h"
#include "target/selection/selection.h"

enum stat_format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON_LINES,
    FORMAT_JSON,
};

enum {
    REPEAT_FOR_EVER = 0,
};

struct stat_request {
    struct selection selection;

    /* Running. */
    uint64_t interval_ns, interval_count, timeout_ns, repeat;
    int64_t delay_ms;
    const char *control, *pre, *post;
    bool sync, strict, no_multiplex, regions;

    /* `stat record` and `stat report`. */
    const char *recording, *input;
    char *const *command_line; /* from the word `stat` on */

    /* Output. */
    enum stat_format format;
    const char *separator, *output;
    int log_fd;
    int big_numbers; /* 1 yes, -1 no, 0 on a terminal */
    bool as_perf;    /* keep to perf's layout, keys and statuses */
    bool append, summary, no_summary_label, clear, each_run, no_scale, quiet, verbose, metric_only;
};

/* The request points into itself, so it must not be moved. */
void request_init(struct stat_request *request);
void request_fini(struct stat_request *request);
/* Checks the options against each other, and prepares the selection. Opens nothing. */
int request_prepare(struct stat_request *request, struct tally_error *err);

/* perf's exit statuses for its own failures. */
enum {
    EXIT_PERF_USAGE = 129,
    EXIT_PERF_FAILED = 255,
};

static inline bool request_repeats(const struct stat_request *request)
{
    return request->repeat != 1;
}
