/*
 * A plan with its events open. Visiting changes nothing and allocates nothing, so any number of
 * threads may do it at once. A visit of a `tree`, and every other call, needs the set to itself.
 */
#pragma once

#include <sys/resource.h>

#include "lib/counter/notes.h"
#include "lib/counter/sum.h"
#include "sys/tree_times.h"

/* A task's identity in the results. */
struct task_id {
    pid_t pid, tid; /* 0 in the row for counts that belong to no known task */
    char comm[COMM_SIZE];
    uint32_t serial;              /* from 1, in the order in which tasks were seen */
    const struct task_id *leader; /* of its process; itself for a leader */
};

/* One open event. */
struct open_event {
    const struct member *member;
    const struct group *group;
    int fd; /* -1 once its CPU has gone offline; `last` then holds its final reading */
    int cpu;
    uint16_t group_size; /* the size of the kernel group that it leads; 0 for a sibling */
    bool grouped;        /* one read of the leader gives the whole group */
    bool paused;         /* a leader whose group reads as `last`, whatever it counts */
    enum time_rule time_rule;
    struct reading base, last;
};

typedef VEC(struct open_event) open_event_vec;

struct task {
    struct task_id *id;
    open_event_vec events;
};

/* A figure that is read from somewhere other than a perf event. */
struct gauge {
    uint32_t series;
    int cpu;
    pid_t id;
    const struct powercap_zone *zone;
    struct tree_times *tree; /* with a target's `tree`; even a visit updates it */
    bool on, failed;
    int shortage;               /* the errno that kept it from being read */
    uint64_t total, last_value; /* the total so far, and the source's value at the last update */
    uint64_t time, last_time;
};

struct cpu_watch {
    int cpu, fd;
};

typedef VEC(struct cpu_watch) cpu_watch_vec;

struct counter_set {
    struct plan *plan;
    struct arena arena;
    struct notes *notes;
    VEC(struct task) tasks;
    open_event_vec cpu_events;
    VEC(struct gauge) gauges;
    VEC(int) anchors; /* guard events, which only have to stay open */
    VEC(const struct member *) probes;
    cpu_watch_vec watches;
    struct tracker *tracker; /* NULL unless the plan follows a command's tasks */
    uint32_t serials;
    pid_t owner;        /* the process that opened it */
    pid_t command;      /* once it runs */
    int switch_failure; /* the errno of a start or stop, which a security module may refuse */
    int shortage;       /* the errno of the first; see counter_set_check() */
    uint64_t fork_mark; /* what counter_set_settle() saw last */
    bool has_usage;
    struct rusage usage; /* the command's, once it has ended */
    bool *enabled;       /* for each series */
};

/*
 * Opens the plan's events; none counts yet. An event that the kernel refuses is no error: its
 * series says why. `holder` is the process that a command will inherit its events from, or be (0:
 * the caller). Call counter_set_close() even on failure.
 */
int counter_set_open(struct counter_set *set, struct plan *plan, pid_t holder, struct notes *notes,
                     struct tally_error *err);
void counter_set_close(struct counter_set *set);

/* Marks the start. Events that wait for an exec stay as they are; the rest start if `enabled`. */
void counter_set_start(struct counter_set *set, bool enabled);
/* Turns every event on or off, or those of that name with their groups. False if none has it. */
bool counter_set_switch(struct counter_set *set, const char *name, bool on);
/*
 * Keeps a task that is being forked from missing a switch, or makes the series estimates if tasks
 * keep starting. It may sleep for tens of milliseconds. Call it before counter_set_switch(), while
 * the events are still paused, or after it for a command that logs exits, which cannot be paused.
 */
void counter_set_settle(struct counter_set *set, const char *name, bool on);
/* Counts from 0 again. IOC_RESET would keep the times and the counts of exited children. */
void counter_set_reset(struct counter_set *set);

/* A part of one series' figure. Adding any selection of them with sum_add() is meaningful. */
struct count {
    uint32_t series;
    int cpu;                    /* -1 if it is not of one CPU */
    const struct task_id *task; /* NULL if it is not of one task */
    struct reading reading;     /* since the start */
    int shortage;               /* an errno, if that is why it failed */
    bool failed;
    bool apportioned; /* an estimate of this task's part of an exact total */
};

typedef void count_visitor(void *context, const struct count *count);

/* Reads everything. The order is the same at every call; counts are only ever added at the end. */
void counter_set_visit(const struct counter_set *set, count_visitor *visit, void *context);

/* For the files of this folder. */

struct task_id *counter_set_new_task(struct counter_set *set, pid_t pid, pid_t tid);
/* Reads one kernel group; false if it is a pinned group that lost its counters. */
bool open_group_read(const struct open_event *leader, struct reading *readings);
/* Applies the event's time rule to a reading of it, and visits the counts that follow from that. */
void open_event_emit(const struct plan *plan, const struct open_event *opened, struct count count,
                     count_visitor *visit, void *context);
void open_events_close(open_event_vec *events, size_t from);
void open_event_switch(struct counter_set *set, const struct open_event *leader, bool on);
/*
 * Fails if a shortage has left anything incomplete, or if an event could not be started or stopped,
 * so that its count covers the wrong time. The notes' owner checks those.
 */
int counter_set_check(const struct counter_set *set, struct tally_error *err);
