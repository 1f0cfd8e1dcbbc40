/*
 * What will be opened for a list of events and a target: rows, groups, CPUs, and each fallback.
 * Making a plan opens nothing. A counter set runs it, and writes back what the kernel refused, so
 * that a second run starts from there.
 */
#pragma once

#include "lib/event/event.h"
#include "sys/proc.h"

enum target_kind {
    TARGET_SELF,      /* the calling thread */
    TARGET_COMMAND,   /* a process that is about to be started */
    TARGET_PROCESSES, /* running ones; with no ids, all on the machine */
    TARGET_THREADS,
    TARGET_CPUS,
};

struct target {
    enum target_kind kind;
    const pid_t *ids;
    size_t id_count;
    size_t named_ids;          /* with `tree`, the first ids; the rest are their descendants */
    const struct cpuset *cpus; /* NULL: all that are online, now or later */
    bool inherit;              /* include the tasks that the target starts */
    bool tree;                 /* include the descendants that exist already */
    bool listed;               /* nobody named the ids, so it is no error if some have ended */
    bool by_cpu;               /* keep a task's counts apart for each CPU */
    bool by_task;              /* keep the counts of each of a command's tasks */
    bool by_pmu;               /* a row for each instance of a PMU */
    bool task_counts;          /* count the tasks that a command starts, if that is cheap */
    bool switchable;           /* single events may be turned on and off */
    bool keeps_counters;       /* nothing else is to use them while its events are off */
    bool from_exec;            /* the command's exec starts the count */
    bool sampled;              /* its events are to write samples */
    bool whole_run;  /* one reading, from the command's exec to its exit, with all its tasks */
    bool has_rusage; /* the command's rusage covers what is counted */
};

enum scope {
    SCOPE_TASK,
    SCOPE_CPU,
    SCOPE_CGROUP,
};

/* Ways in which a row differs from what was asked. notes.c has the words for each. */
enum caveat {
    CAVEAT_USER_ONLY = 1 << 0,
    CAVEAT_NO_EXCLUDE = 1 << 1,
    CAVEAT_RUSAGE = 1 << 2,
    CAVEAT_LEVEL_IGNORED = 1 << 3,
    CAVEAT_ALWAYS_KERNEL = 1 << 4,
    CAVEAT_NEVER_USER = 1 << 5,
    CAVEAT_NOT_PRECISE = 1 << 6,
    CAVEAT_SPLIT = 1 << 7,
    CAVEAT_SEPARATED = 1 << 8,
    CAVEAT_NO_CGROUP = 1 << 9,
    CAVEAT_POWERCAP = 1 << 10,
    CAVEAT_TICKS = 1 << 11,
    CAVEAT_APPORTIONED = 1 << 12,
    CAVEAT_BY_TIME = 1 << 13,
    CAVEAT_SOME_CORES = 1 << 14,
    CAVEAT_HOST_ONLY = 1 << 15,
    CAVEAT_LESS_PRECISE = 1 << 16,
    /* The figure is not of the event as it was typed. */
    CAVEATS_SUBSTITUTED = CAVEAT_USER_ONLY | CAVEAT_NO_EXCLUDE | CAVEAT_RUSAGE | CAVEAT_NO_CGROUP |
                          CAVEAT_APPORTIONED | CAVEAT_SOME_CORES,
};

/* One row of results: an event, summed over its PMU's instances unless they are shown apart. */
struct series {
    const struct resolved_event *event; /* NULL for the plan's clock */
    const struct event_part *part;      /* its first; NULL if the event is unavailable */
    const char *name;
    const char *pmu; /* set if the name tells which PMU */
    enum scope scope;
    const struct cgroup *cgroup;
    struct modifiers modifiers; /* as counted */
    unsigned caveats;
    struct absence absent;     /* its reason is NULL while the event counts */
    struct absence refused;    /* the refusal that caused a fallback */
    struct cpuset *clock_cpus; /* the CPUs whose clock gives its enabled time; see TIME_NONE */
    bool skewed;               /* its enabled and running times come from different reads */
    bool misses_tasks;         /* tasks that started during the attach or a switch may be wrong */
    bool hidden;
    unsigned precision; /* with CAVEAT_LESS_PRECISE, the lowest at which a part is sampled */
    bool ibs_refused;   /* it lost its precision because IBS cannot leave out a mode */
    unsigned pass;      /* from 1, if it is counted in only one of several runs */
    bool in_other_pass; /* this run is not its pass */
};

/*
 * Where a reading's enabled time comes from. Time that a task spends on another CPU or kind of core
 * must not count as multiplexing.
 */
enum time_rule {
    TIME_OWN,
    TIME_RUNNING, /* it needs no counter, so it ran whenever it could */
    TIME_SHARED,  /* the task's whole time: once for all the series' PMUs and CPUs */
    TIME_NONE,    /* a TIME_SHARED member or the clock gives it */
};

/* Fallbacks that a member has been through. */
enum {
    TRIED_USER_ONLY = 1 << 0,
    TRIED_NO_EXCLUDE = 1 << 1,
    TRIED_NO_SAMPLES = 1 << 2,
    TRIED_NO_LOST = 1 << 3,
    TRIED_HOST_ONLY = 1 << 4,
    TRIED_WITH_GUESTS = 1 << 5,
    TRIED_IBS_FILTER = 1 << 6,
};

struct member {
    uint32_t series;
    const struct event_part *part;
    union perf_attr attr;
    enum time_rule time_rule;
    unsigned tried;
    int program;   /* the descriptor of a BPF program that runs at each overflow, or 0 */
    bool accepted; /* the kernel has accepted attr */
    bool left_out; /* its kind of core lacks the event; see coverage.h */
};

enum {
    GROUP_ALONE = -1,
    GROUP_SHARED_READ = -2, /* events put together only so that one read serves them */
    GROUP_TOPDOWN = -3,     /* Intel's top-down events, which the kernel wants behind `slots` */
};

/* Events that the kernel schedules as one. */
struct group {
    VEC(struct member) members;
    int id; /* the event list's group, or one of the above */
    const struct pmu *pmu;
    enum scope scope;
    const struct cgroup *cgroup;
    const struct cpuset *cpus; /* where it can count; NULL for anywhere */
    bool bound;                /* a task's group that is opened once for each CPU */
    bool multiplexes;
    bool weak;    /* split it if it cannot be scheduled */
    bool split;   /* it has been split */
    bool checked; /* it has been tried on the PMU */
    bool sized;   /* the driver has checked its size with the leader included */
    bool topdown;
    unsigned leader_flags; /* MOD_PINNED and MOD_EXCLUSIVE */
};

#define NO_SERIES UINT32_MAX

struct plan {
    struct arena arena;
    struct event_list *events;
    struct target target;
    VEC(struct series) series;
    VEC(struct group) groups;
    /* Hidden dummy events on each CPU, or NO_SERIES. */
    uint32_t clock;            /* its running time is the time that a task spent there */
    uint32_t sideband;         /* its ring gets the records of forks and names */
    bool lacks_exit_records;   /* set it before opening; see tracker.h */
    bool lost_at_exec;         /* the kernel will not follow the command past its exec */
    bool mediated_pmu;         /* KVM lends the core PMU to its guests */
    struct cpuset *clock_cpus; /* where the clock is opened; it may be empty */
    struct cpuset online;      /* read on first need; see plan_online() */
};

/*
 * The events and whatever the target points to must outlive the plan. Call plan_fini() even on
 * failure.
 */
int plan_build(struct plan *plan, struct event_list *events, const struct target *target,
               struct tally_error *err);
void plan_fini(struct plan *plan);
/* Fails if a shortage has left a name or a diagnosis incomplete. */
int plan_check(const struct plan *plan, struct tally_error *err);

/* Adds a hidden dummy event that follows the tasks on each of the CPUs, and gives its series. */
int plan_add_dummy(struct plan *plan, const struct cpuset *cpus, uint32_t *series);

int plan_online(struct plan *plan, struct tally_error *err);
/* Whether the group is opened once for each of plan_group_cpus(), not once for a task. */
bool plan_group_per_cpu(const struct group *group);
void plan_group_cpus(const struct plan *plan, const struct group *group, struct cpuset *cpus);
/* Whether running it puts probes into tracefs; sys/probe.h says why. */
bool plan_defines_probes(const struct plan *plan);
/* Whether this one is such a probe. It may be NULL. */
bool plan_needs_tracefs(const struct plan *plan, const struct probe *probe, enum scope scope);
size_t plan_descriptors(const struct plan *plan, size_t tasks);
/* Whether all its events are system-wide, ignoring duration_time, and there is at least one. */
bool plan_is_system_wide(const struct plan *plan);

/* Changes the levels that a series counts, and its name with them. */
void plan_set_levels(struct plan *plan, struct series *series, unsigned excludes);
const char *scope_name(enum scope scope);
const char *series_unit(const struct series *series);

static inline bool target_is_attached(const struct target *target)
{
    return target->kind == TARGET_PROCESSES || target->kind == TARGET_THREADS;
}

static inline bool target_is_every_task(const struct target *target)
{
    return target->kind == TARGET_PROCESSES && !target->id_count;
}

/* Whether each of the command's tasks leaves its counts in a ring when it exits. */
static inline bool target_logs_exits(const struct target *target)
{
    return target->kind == TARGET_COMMAND && target->by_task && target->inherit;
}

/* A clock event ignores exclude_* when counting, but obeys it when sampling. */
static inline bool plan_ignores_level(const struct plan *plan, const struct resolved_event *event)
{
    return event_is_clock(event) && !plan->target.sampled;
}

static inline struct series *plan_series_of(const struct plan *plan, const struct member *member)
{
    return &plan->series.items[member->series];
}

/* Whether perf events are still to be opened for it. */
static inline bool series_opens(const struct series *series)
{
    return !series->absent.reason && !series->in_other_pass && !(series->caveats & CAVEAT_RUSAGE);
}

static inline bool member_opens(const struct plan *plan, const struct member *member)
{
    return !member->left_out && series_opens(plan_series_of(plan, member));
}

/* Whether its figure is to come from perf events that follow the tasks. */
static inline bool series_follows_tasks(const struct series *series)
{
    return series->part && series->scope == SCOPE_TASK && series->event->source == SOURCE_PERF &&
           series_opens(series);
}

static inline bool series_is_system_wide(const struct series *series)
{
    return series->part && series->part->pmu->kind == PMU_SYSTEM;
}
