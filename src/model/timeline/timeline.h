/*
 * What every thread of a recording did and when: running, runnable or blocked, with which stack,
 * and who ended each wait. Memory grows with the switches. One thread at a time.
 */
#pragma once

#include "model/timeline/sites.h"

/* For an index of a thread, a process, a stack or an object. */
#define TIMELINE_NONE UINT32_MAX

enum thread_state {
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_BLOCKED,
    STATE_UNKNOWN,
    THREAD_STATES
};

enum waker_kind {
    WAKER_NONE, /* the thread was only preempted, or the wait outlasted the recording */
    WAKER_UNSEEN,
    WAKER_THREAD,
    WAKER_INTERRUPT,
    WAKER_OUTSIDER, /* a task that is not in the target */
    WAKER_LOST,     /* records are missing during the wait */
    /* These two are inferred. */
    WAKER_EXIT,    /* a task is no longer followed when its exit wakes another */
    WAKER_HANDOFF, /* time after time, it blocked just as the waiter ran */
};

/* One time off the CPU: blocked from `start` to `woken`, and then runnable until `end`. */
struct wait {
    uint64_t start, woken, end;
    uint32_t stack;  /* an index in the timeline's stacks */
    uint32_t waker;  /* a thread, or TIMELINE_NONE */
    uint32_t object; /* an index in the timeline's objects, or TIMELINE_NONE */
    enum waker_kind waker_kind;
};

/* A sample of a running thread. */
struct tick {
    uint64_t time;
    uint32_t stack;
};

struct timeline_thread {
    pid_t tid;
    const char *comm; /* its last name */
    uint32_t process;
    uint32_t creator; /* TIMELINE_NONE if it began before the recording */
    uint32_t root;    /* the stack that has only its name */
    bool has_exited, in_target;
    bool is_unexplained;    /* without wake-ups: it mostly waited for something unknown */
    uint64_t start, end;    /* within the recording */
    VEC(struct wait) waits; /* in order, and apart; the thread runs between them */
    VEC(struct tick) ticks; /* in order */
};

struct timeline_process {
    pid_t pid, ppid; /* the parent is 0 if it is not known */
    uint32_t parent; /* TIMELINE_NONE if it is not in the recording */
    uint32_t leader; /* its first thread */
    string_vec argv; /* of its last program; only the thread's name unless `has_argv` */
    bool has_argv, in_target;
    uint64_t exec_time; /* of its last program; 0 if it ran no new one */
    uint64_t start, end;
};

/* A time for which the records are missing. */
struct gap {
    uint64_t start, end;
};

/* A zeroed struct is empty. */
struct timeline {
    /*
     * It has the recording's description, notes and tables, and no weights. Its `pinned` nodes are
     * the timeline's stacks, whose roots have the thread's name.
     */
    struct profile profile;
    VEC(struct call_site) sites; /* one for each stack */
    VEC(struct timeline_thread) threads;
    VEC(struct timeline_process) processes;
    VEC(struct gap) gaps; /* in order, and apart */
    string_vec objects;   /* the variables that were waited on; NULL for one with no name */
    uint64_t start, end;
    uint32_t command; /* the process whose end is the end; TIMELINE_NONE for an attached target */
    uint32_t last_thread;         /* the command's thread that ended it, or TIMELINE_NONE */
    uint64_t estimated_queued_ns; /* runnable time from the kernel's sums, spread over waits */
    uint64_t tick_ns;             /* the CPU time that a tick stands for */
    bool has_wakeups;
    bool has_exact_times; /* false if threads were only looked at now and then */
};

/* Reads a recording of `record --wall` or of `perf sched record`. */
int timeline_read(struct timeline *timeline, const struct replay_options *options, unsigned keep,
                  struct tally_error *err);
void timeline_fini(struct timeline *timeline);

static inline uint32_t timeline_node(const struct timeline *timeline, uint32_t stack)
{
    return timeline->profile.pinned.items[stack];
}

static inline const char *thread_state_name(enum thread_state state)
{
    static const char *const names[] = {"running", "runnable", "blocked", "unknown"};
    return names[state];
}

/* A stretch of one thread's time with one state and one stack. */
struct stretch {
    uint64_t start, end;
    uint32_t thread;
    uint32_t stack;          /* TIMELINE_NONE if it has none */
    const struct wait *wait; /* NULL unless it is a part of one */
    enum thread_state state;
};

/* Its stack, or else the one that has only its thread's name. */
static inline uint32_t stretch_stack(const struct timeline *timeline, const struct stretch *stretch)
{
    return stretch->stack == TIMELINE_NONE ? timeline->threads.items[stretch->thread].root
                                           : stretch->stack;
}

/* Whether a thread of the target ended it. */
static inline bool wait_has_waker(const struct wait *wait)
{
    return wait->waker != TIMELINE_NONE && wait->waker_kind != WAKER_OUTSIDER;
}

static inline enum wait_kind wait_kind_of(const struct timeline *timeline, const struct wait *wait)
{
    return wait->stack == TIMELINE_NONE ? WAIT_OTHER : timeline->sites.items[wait->stack].kind;
}

/* Whether it is a time off the CPU in which the thread is not known to have blocked. */
static inline bool wait_is_unblocked(const struct wait *wait)
{
    return wait->woken == wait->start &&
           (wait->waker_kind == WAKER_NONE || wait->waker_kind == WAKER_LOST);
}

/* Returns 0 to go on. Any other value ends the walk, and is its result. */
typedef int stretch_visitor(void *context, const struct stretch *stretch);

/* Visits what the thread did from `end` back to `start`, as far as it lived then. */
int timeline_walk(const struct timeline *timeline, uint32_t thread, uint64_t start, uint64_t end,
                  stretch_visitor *visit, void *context);
/*
 * Visits the critical path, from the timeline's end back to its start, without a gap. For an
 * attached target it ends at the busiest thread.
 */
int timeline_walk_path(const struct timeline *timeline, stretch_visitor *visit, void *context);
/* Adds the stretch's stack to the profile. Unless it ran, that is its call site and then a mark. */
int timeline_marked_node(struct timeline *timeline, const struct stretch *stretch, uint32_t *node);
/* Makes the timeline's profile that of the path: one event, whose period is time. */
int timeline_weigh_path(struct timeline *timeline);
