/* The call graph under each row of perf's layout. */
#pragma once

#include "base/buf.h"
#include "model/profile/costs.h"
#include "views/report/budget.h"

/* A zeroed struct with a threshold of 0.5 is perf's default. */
struct graph_options {
    enum {
        GRAPH_TREE,
        GRAPH_FRACTAL, /* each percentage is relative to the parent */
        GRAPH_FLAT,
        GRAPH_FOLDED,
        GRAPH_NONE,
    } shape;
    enum {
        ORDER_DEFAULT, /* callers first with --children, else callees first */
        ORDER_CALLER,
        ORDER_CALLEE,
    } order;
    enum {
        SHOW_PERCENT,
        SHOW_PERIOD,
        SHOW_COUNT,
    } value;
    double threshold; /* in percent */
    uint64_t max_paths;
    bool by_line;
    unsigned label_style; /* LABEL_ flags, which the rows follow too */
};

/* Parses perf's argument of -g, such as "graph,0.5,caller". */
int graph_parse(struct graph_options *options, const char *text, struct tally_error *err);
/* `whole` is the period that the percentages are of. */
int graph_add(const struct costs *costs, const struct cost_row *row, uint64_t whole, bool children,
              const struct graph_options *options, struct report_budget *budget, struct buf *out);
