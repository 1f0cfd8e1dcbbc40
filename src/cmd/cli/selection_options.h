/* The options that fill a selection: the target, the events, the metrics and the breakdown. */
#pragma once

#include "cmd/cli/cli.h"
#include "target/selection/selection.h"

/* A command numbers its own long options from CLI_LONG_ONLY, below these. */
enum {
    OPT_FILTER = CLI_LONG_ONLY + 300,
    OPT_ALL_USER,
    OPT_ALL_KERNEL,
    OPT_EACH_CGROUP,
    OPT_PER_CORE,
    OPT_PER_CLUSTER,
    OPT_PER_CACHE,
    OPT_PER_DIE,
    OPT_PER_SOCKET,
    OPT_PER_NODE,
    OPT_PER_THREAD,
    OPT_PER_PROCESS,
    OPT_NO_MERGE,
    OPT_METRIC,
    OPT_TOPDOWN,
    OPT_TOPDOWN_LEVEL,
    OPT_METRIC_NO_GROUP,
    OPT_METRIC_NO_THRESHOLD,
    OPT_EVENTS_DIR,
    OPT_TREE,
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

#define EVENT_OPTIONS \
    {.help = "Events"}, \
    {'e', "event", "LIST", "events to count, such as cycles:u,{a,b},pmu/event=1/"}, \
    {OPT_FILTER, "filter", "EXPR", "filter for the tracepoints of the -e before it"}, \
    {'d', "detailed", NULL, "add cache events; up to three times for more"}, \
    {OPT_ALL_USER, "all-user", NULL, "count in user mode only"}, \
    {OPT_ALL_KERNEL, "all-kernel", NULL, "count in the kernel only"}

#define TASK_AND_CPU_OPTIONS \
    {'i', "no-inherit", NULL, "leave out the tasks that the target starts"}, \
    {'p', "pid", "PID,...", "running processes"}, \
    {OPT_TREE, "tree", NULL, "with -p, also the descendants that exist already"}, \
    {'t', "tid", "TID,...", "running threads"}, \
    {'a', "all-cpus", NULL, "every CPU"}, \
    {'C', "cpu", "LIST", "these CPUs, such as 0,2-3"}

#define TARGET_OPTIONS \
    TASK_AND_CPU_OPTIONS, \
    {'G', "cgroup", "NAME,...", "one cgroup for all the events, or one for each"}

/* `part` is what the command gives for each place, such as "a row". */
#define BREAKDOWN_OPTIONS(part) \
    {.help = "Breakdown"}, \
    {'A', "no-aggr", NULL, part " for each CPU"}, \
    {OPT_PER_CORE, "per-core", NULL, part " for each core"}, \
    {OPT_PER_DIE, "per-die", NULL, part " for each die"}, \
    {OPT_PER_SOCKET, "per-socket", NULL, part " for each socket"}, \
    {OPT_PER_NODE, "per-node", NULL, part " for each NUMA node"}, \
    {OPT_NO_MERGE, "no-merge", NULL, part " for each instance of a PMU"}
// clang-format on

/*
 * Takes the options above and ignores any other. A command that gives one of their letters another
 * meaning must not pass it on.
 */
int selection_options_handle(struct selection *selection, const struct cli_option *option,
                             const char *text, struct tally_error *err);
/* The same for METRIC_OPTIONS alone. */
int metric_options_handle(struct metric_options *options, struct tables *tables,
                          const struct cli_option *option, const char *text,
                          struct tally_error *err);
/* The argument of -D: milliseconds, or DELAY_UNTIL_ENABLED. */
int delay_option_parse(const struct cli_option *option, const char *text, int64_t *delay_ms,
                       struct tally_error *err);
