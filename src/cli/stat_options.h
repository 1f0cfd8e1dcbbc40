/* The options of `stat`, which `explain` takes too, and `record` and `top` in part. */
#pragma once

#include "cli/metric_options.h"
#include "stat/request.h"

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
#define TARGET_OPTIONS \
    {'i', "no-inherit", NULL, "leave out the tasks that the target starts"}, \
    {'p', "pid", "PID,...", "running processes"}, \
    {'t', "tid", "TID,...", "running threads"}, \
    {'a', "all-cpus", NULL, "every CPU"}, \
    {'C', "cpu", "LIST", "these CPUs, such as 0,2-3"}, \
    {'G', "cgroup", "NAME,...", "one cgroup for all the events, or one for each"}
// clang-format on

/* Applies one option to the struct request in `context`. */
int stat_options_handle(void *context, const struct cli_option *option, const char *text,
                        struct tally_error *err);
/* After the last option. `command` may be NULL. */
void stat_options_finish(struct request *request, char *const *command);

/* Fills and prepares the request. `syntax` brings the help's texts. May return CLI_HELPED. */
int stat_options_parse(struct cli_syntax syntax, int argc, char **argv, struct request *request,
                       struct tally_error *err);
