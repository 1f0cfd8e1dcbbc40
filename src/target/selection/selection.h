/*
 * What a command line chooses to measure: the target (a command, tasks, CPUs or cgroups), the
 * events and the metrics, and the plan made from them. Every command that opens events has one.
 * cmd/cli/selection_options.h fills it. One thread at a time.
 */
#pragma once

#include "lib/counter/plan.h"
#include "metrics/metric/metric.h"
#include "metrics/results/breakdown.h"

/* -e, --filter or -G, whose order on the command line matters. */
struct event_option {
    enum {
        EVENT_LIST,
        EVENT_FILTER,
        EVENT_CGROUPS
    } kind;
    const char *text;
    size_t events_before; /* set by selection_prepare() */
};

/* One event that a command needs for itself. It joins no cgroup and no group. */
struct extra_event {
    const char *text;
    const struct resolved_event *event; /* set by selection_prepare(); its series point to it too */
    size_t index;                       /* private */
    const struct probe *probe; /* if set, it replaces the uprobe of `text`, which is in its file */
};

struct selection {
    /* From the command line. */
    char *const *argv; /* NULL if there is no command */
    pid_vec pids, tids;
    bool all_cpus, no_inherit, tree;
    const char *cpu_list;
    const char *user; /* a name or a uid, whose running processes are the target */
    bool has_cgroups; /* -G was given */
    const char *each_cgroup;
    VEC(struct event_option) event_options;
    unsigned detail, levels;
    bool no_events, one_group, no_merge;
    bool stall_events;    /* the defaults include stalled cycles where the CPU has them */
    const char *cpu_type; /* the one core PMU that is to count; NULL for all */
    struct metric_options metric_options;
    struct tables tables; /* the options give its paths */
    struct breakdown breakdown;

    VEC(struct extra_event *) extra_events;

    /* From selection_prepare(). */
    struct event_list events;
    struct metrics metrics;
    const char *failed_text; /* the event list that an error's column refers to */
    struct cpuset cpus;
    pid_vec family; /* `pids`, and then their descendants; or the processes of `user` */
    bool replaced_cycles;
    string_vec remarks; /* notes about the command line itself */
    struct plan plan;
};

/* How the caller will run the plan. A zeroed struct means one reading, from exec to exit. */
struct run_mode {
    bool sampled;      /* the events write samples to rings */
    bool delayed;      /* they are enabled later than the command's exec */
    bool controlled;   /* they may be enabled and disabled at any time */
    bool intervals;    /* they are read during the run too */
    bool time_limited; /* the run may end before the command does */
    bool lacks_cycles; /* the CPU clock is to take the place of that event */
    bool task_counts;  /* describe_target() should say how many tasks the command started */
};

/* A selection points into itself, so it must not be moved. */
void selection_init(struct selection *selection);
void selection_fini(struct selection *selection);
/* Call it before selection_prepare(). `extra` must outlive the selection. */
int selection_add_extra(struct selection *selection, struct extra_event *extra,
                        struct tally_error *err);
/* Checks the options against each other, resolves the events and makes the plan. Opens nothing. */
int selection_prepare(struct selection *selection, struct run_mode mode, struct tally_error *err);
