/* The options of `stat`, which `explain` takes too, and `record` and `top` in part. */
#pragma once

#include "cmd/cli/metric_options.h"
#include "cmd/stat/request.h"

enum {
    OPT_FILTER = CLI_LONG_ONLY,
    OPT_ALL_USER,
    OPT_ALL_KERNEL,
    OPT_NO_MERGE,
    OPT_STRICT,
    OPT_NO_MULTIPLEX,
    OPT_METRIC_ONLY,
    OPT_EACH_CGROUP,
    OPT_PER_CORE,
    OPT_PER_DIE,
    OPT_PER_SOCKET,
    OPT_PER_NODE,
    OPT_PER_THREAD,
    OPT_PER_PROCESS,
    OPT_REGIONS,
    OPT_INTERVAL_COUNT,
    OPT_INTERVAL_CLEAR,
    OPT_SUMMARY,
    OPT_NO_CSV_SUMMARY,
    OPT_TABLE,
    OPT_TIMEOUT,
    OPT_CONTROL,
    OPT_PRE,
    OPT_POST,
    OPT_FORMAT,
    OPT_APPEND,
    OPT_LOG_FD,
    OPT_NO_BIG_NUM,
    OPT_NO_SCALE,
    OPT_SCALE,
    OPT_HYBRID_MERGE,
    OPT_OTHER_COMMANDS, /* the first id that another command may use */
};

/* Rows for a command's table of options. */
// clang-format off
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

/* Applies one option to the struct request in `context`. */
int stat_options_handle(void *context, const struct cli_option *option, const char *text,
                        struct tally_error *err);
/* After the last option. `command` may be NULL. */
void stat_options_finish(struct request *request, char *const *command);

/* Sets the exit status. On a negative result, the error is still to be shown. */
typedef int request_runner(struct request *request, int *status, struct tally_error *err);

/* A whole command that takes all of stat's options. `syntax` brings the help's texts. */
int stat_options_run(struct cli_syntax syntax, int argc, char **argv, request_runner *run);
