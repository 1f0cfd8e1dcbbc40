/* `tally compare` as a whole: the runs, the report, the saved result and the exit status. */
#pragma once

#include "cmd/compare/rounds.h"

enum {
    EXIT_GATE_TRIPPED = 1
};

enum compare_format {
    COMPARE_TEXT,
    COMPARE_JSON,
    COMPARE_MARKDOWN,
};

struct compare {
    /* From the command line, as are the comparison's gates and baseline. */
    struct comparison comparison;
    struct run_limits limits;
    char **lines;
    size_t line_count;
    string_vec events, prepares;
    struct metric_options metric_options;
    struct tables tables; /* only its paths */
    bool shell, show_output;
    enum compare_format format;
    const char *output, *save;

    struct selection selection;
    int status;        /* what tally exits with */
    struct buf errors; /* the stderr of the run that failed, to show after the error */
};

/* It points into itself, so it must not be moved. */
void compare_init(struct compare *compare);
void compare_fini(struct compare *compare);
/* On a negative result, the error is still to be shown. */
int compare_run(struct compare *compare, struct tally_error *err);
