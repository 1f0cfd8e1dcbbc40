/* The answer to "where did the elapsed time go?": a timeline's sums. */
#pragma once

#include "base/map.h"
#include "model/timeline/timeline.h"

/* Who ended a wait, as far as the user is told. */
enum cause {
    CAUSE_THREAD,
    CAUSE_TIMER,
    CAUSE_DISK,
    CAUSE_INTERRUPT,
    CAUSE_OUTSIDER,
    CAUSE_NOT_TARGET, /* an outsider or an interrupt: wake-ups were recorded, but not this one */
    CAUSE_UNKNOWN,
    CAUSE_NONE, /* the wait outlasted the recording */
};

/* Time with one stack and state. */
struct time_sum {
    uint32_t node; /* of a call site; NO_NODE for a cause that is no task */
    enum thread_state state;
    enum cause cause;
    bool is_inferred;
    uint64_t ns;
};

/* A zeroed struct is empty. */
struct time_sums {
    VEC(struct time_sum) rows;
    struct map index;
};

/* The blocked time at one call site and on one variable. */
struct wait_site {
    uint32_t node;
    enum wait_kind kind;
    const char *object; /* NULL unless the variable has a name */
    const char *entry;  /* of the threads, if the site has no stack; else "" */
    bool is_idle;       /* only idle threads wait there */
    uint32_t threads;
    uint64_t thread_ns; /* the lifetimes of those threads */
    uint64_t count, total_ns, p50_ns, p99_ns, max_ns;
    struct time_sums blame; /* largest first; they add up to the total */
};

struct thread_sum {
    uint64_t ns[THREAD_STATES];
    uint64_t path_ns;
    const char *entry; /* its outermost function outside the system's libraries; "" if unknown */
    bool is_idle;      /* it hardly ran, and held nothing up */
};

struct process_sum {
    uint64_t cpu_ns, path_ns;
};

/* A zeroed struct is empty. */
struct time_summary {
    const struct timeline *timeline;
    struct time_sums path; /* largest first */
    uint64_t path_ns[THREAD_STATES], path_stretches[THREAD_STATES];
    VEC(struct wait_site) waits;       /* largest first, but those of idle threads last */
    VEC(struct thread_sum) threads;    /* as in the timeline */
    VEC(struct process_sum) processes; /* likewise */
    VEC(uint64_t) by_running;          /* the elapsed time, by how many threads were running */
};

int time_summary_init(struct time_summary *summary, const struct timeline *timeline);
void time_summary_fini(struct time_summary *summary);

/* Adds to the row that is equal in all but its time. */
int time_sums_add(struct time_sums *sums, struct time_sum sum);
/* Largest first. Nothing can be added afterwards. */
void time_sums_sort(struct time_sums *sums);
void time_sums_fini(struct time_sums *sums);

/* blame.c: fills in the summary's `waits`, and sets `is_idle` of its threads. */
int summarise_waits(struct time_summary *summary);

/*
 * heavy.c: moves the time of each stack that has less than `least_ns` to its caller, so that the
 * rows are the deepest functions that matter. They come out sorted.
 */
int time_sums_fold(const struct time_sums *sums, const struct profile *profile, uint64_t least_ns,
                   struct time_sums *folded);
