/* What a `stat` command line asks for. `stat` runs it and `explain` describes it. */
#pragma once

#include "lib/counter/plan.h"
#include "metrics/metric/metric.h"

enum stat_format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON_LINES,
    FORMAT_JSON,
};

enum cpu_level {
    BY_NO_CPU,
    BY_CPU,
    BY_CORE,
    BY_DIE,
    BY_SOCKET,
    BY_NODE,
};

enum task_level {
    BY_NO_TASK,
    BY_THREAD,
    BY_PROCESS,
};

/* An option whose place among the others matters. */
struct event_option {
    enum {
        EVENT_LIST,
        EVENT_FILTER,
        EVENT_CGROUPS
    } kind; /* -e, --filter or -G */
    const char *text;
    size_t events_before; /* from request_prepare() */
};

enum {
    DELAY_UNTIL_ENABLED = -1,
    REPEAT_FOR_EVER = 0,
};

struct request {
    /* From the command line. */
    char *const *argv; /* NULL if there is no command */
    VEC(struct event_option) event_options;
    struct metric_options metric_options;
    struct tables tables; /* its paths */
    unsigned detail, levels;
    bool no_events, one_group, no_merge, no_multiplex;
    pid_vec pids, tids;
    bool all_cpus, no_inherit;
    const char *cpu_list;
    bool sampled;     /* by `record`: the last event is then a dummy for its sideband */
    bool has_cgroups; /* among the event options */
    const char *each_cgroup;
    enum cpu_level cpu_level;
    enum task_level task_level;
    uint64_t interval_ns, interval_count, timeout_ns, repeat;
    int64_t delay_ms;
    const char *control, *pre, *post;
    bool sync, strict, summary, no_summary_label, clear, each_run, no_scale, quiet, verbose,
        regions, metric_only;
    enum stat_format format;
    const char *separator, *output;
    int log_fd;
    bool append;
    int big_numbers; /* 1 yes, -1 no, 0 on a terminal */

    /* From request_prepare(). */
    struct event_list events;
    struct metrics metrics;
    const char *failed_text; /* the event list that an error's column is in */
    struct cpuset cpus;
    string_vec remarks; /* about the command line itself */
    struct plan plan;
};

/* The request points into itself, so it must not be moved. */
void request_init(struct request *request);
void request_fini(struct request *request);
/* Checks the options against each other, resolves the events, and makes the plan. Opens nothing. */
int request_prepare(struct request *request, struct tally_error *err);

static inline bool request_repeats(const struct request *request)
{
    return request->repeat != 1;
}
