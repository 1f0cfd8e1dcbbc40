/* The options of every command that computes metrics, or takes events from vendors' tables. */
#pragma once

#include "cmd/cli/cli.h"
#include "metrics/metric/metric.h"

enum {
    OPT_METRIC = CLI_LONG_ONLY + 300,
    OPT_TOPDOWN,
    OPT_TOPDOWN_LEVEL,
    OPT_METRIC_NO_GROUP,
    OPT_METRIC_NO_THRESHOLD,
    OPT_EVENTS_DIR,
};

/* Rows for a command's table of options. */
// clang-format off
#define EVENTS_DIR_OPTION \
    {OPT_EVENTS_DIR, "events-dir", "DIR", "load events and metrics from pmu-events JSON"}

#define METRIC_OPTIONS \
    {.help = "Metrics"}, \
    {'M', "metrics", "NAME,...", "metrics or groups; 'tally list metric' shows them"}, \
    {OPT_METRIC, "metric", "NAME=EXPR", "define one, such as cpi=cycles/instructions"}, \
    {OPT_TOPDOWN, "topdown", NULL, "where the CPU's pipeline slots go"}, \
    {OPT_TOPDOWN_LEVEL, "td-level", "N", "the same, to level 1 or 2"}, \
    {OPT_METRIC_NO_GROUP, "metric-no-group", NULL, "leave a metric's events ungrouped"}, \
    {OPT_METRIC_NO_THRESHOLD, "metric-no-threshold", NULL, "count nothing for thresholds"}, \
    EVENTS_DIR_OPTION
// clang-format on

/* Takes the options above, and passes over any other. stat_options_handle() calls it. */
int metric_options_handle(struct metric_options *options, struct tables *tables,
                          const struct cli_option *option, const char *text,
                          struct tally_error *err);
