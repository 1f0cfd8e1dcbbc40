/*
 * The threads and processes that the pause sampler follows. Nothing tells it of a new task, so it
 * looks at each id that the kernel has given out since it last looked. One thread at a time.
 */
#pragma once

#include "base/map.h"
#include "trace/sources/pause/calls.h"
#include "trace/sources/pause/mappings.h"
#include "trace/sources/pause/output.h"

struct followed_process {
    pid_t pid, parent;
    size_t threads;
    bool is_new;        /* it started during the recording */
    bool takes_threads; /* its new threads are followed */
    unsigned tracers;   /* children that are likely to trace it */
    bool traces_parent; /* it is one of those */
    bool is_forked;     /* it had not called exec when it was first seen */
    bool regions_are_known;
    bool has_faulted;             /* since its mappings were read */
    struct program_layout layout; /* of the program that the recorder knows */
    struct known_mappings mappings;
    uint64_t mappings_due; /* they are not read again before this time, without need */
    uint64_t clock_ns;     /* its CPU clock, as last read */
    int64_t unseen_ns;     /* how much of that clock its threads have not been seen to use */
};

enum hold {
    HOLD_NONE,
    HOLD_FOR_SAMPLE, /* it has been told to stop while it could run */
    HOLD_FOR_WAIT,   /* it has been told to stop while it was blocked */
    HOLD_FOR_TRANSFER,
};

struct followed_thread {
    pid_t tid;
    struct followed_process *process;
    bool has_ended;
    bool is_active; /* it is looked at on every tick */
    int progress_fd, state_fd;
    char comm[COMM_SIZE]; /* as the recorder knows it */

    /* As of the latest look. */
    uint64_t looked_at;
    struct task_state state;
    struct task_progress progress;
    uint64_t current_at; /* when `progress` is last known to have been up to date */
    uint64_t active_at;

    /* CPU time. */
    enum {
        COUNTS_FROM_BIRTH,
        COUNTS_FROM_LOOK, /* the next one */
        COUNTS_ON,
    } counts;
    uint64_t charged_until; /* the value of progress.cpu_ns that its samples add up to */
    uint64_t arrivals_at_stop;
    bool was_displaced;                  /* from its CPU, by the sampler's thread */
    bool was_queued;                     /* for a CPU, when it was last told to stop */
    uint64_t sleeps, preemptions, stops; /* at the latest read of `status`; stops since */
    uint64_t shunned_until;              /* a time, after a refusal to trace it */

    /* --wall: time off the CPU that no sample has had yet. */
    int64_t waited_ns;
    uint64_t preempted_ns;
    uint64_t wait_written_at;
    struct task_call wait;
    bool is_returning;   /* to that wait, from a stop */
    bool has_wait_stack; /* the recorder has the stack of its current wait */

    enum hold hold;
    uint64_t arrivals_at_request;
    struct transfer *transfer; /* with HOLD_FOR_TRANSFER */
};

typedef VEC(struct followed_thread *) followed_vec;

/* Set `fd` to -1, then `target` and `output`, and zero the rest. */
struct followed_family {
    const struct target *target;
    struct pause_output *output;
    pid_t command;
    followed_vec threads;
    VEC(struct followed_process *) processes;
    struct map by_tid, by_pid;
    struct map older; /* with -p or -t: the processes that were there at the start */
    int fd;           /* of /proc/loadavg, which has the latest id */
    pid_t last_id;    /* 0 where that file lacks it */
    VEC(struct unborn_task) unborn;
    uint64_t scan_due;
    bool has_left_out_threads; /* with -t: new ones, whose creator is not known */
    bool has_unread_tasks;     /* they were dropped, though they had not ended */
};

/* Call it before the command starts. */
int family_open(struct followed_family *family);
void family_fini(struct followed_family *family);
/* Follows the target's tasks. `command` counts only if it is the target. */
int family_begin(struct followed_family *family, pid_t command);
/* Appends the tasks that have started to `threads`. */
int family_discover(struct followed_family *family, uint64_t now);
struct followed_thread *family_thread(const struct followed_family *family, pid_t tid);
/* Tells the recorder of the thread's exit. It stays in `threads` until family_sweep(). */
int family_end_thread(struct followed_family *family, struct followed_thread *thread);
/* Frees the threads that have ended, and the processes that have none. */
int family_sweep(struct followed_family *family);
/* For a failed read of a followed task's file. Returns a shortage as it is, or else -ESRCH. */
int family_lose_task(struct followed_family *family, int rc);
/* Takes what the first look at a thread says about its process. */
void family_greet(struct followed_family *family, const struct followed_thread *thread);

static inline void followed_close_files(struct followed_thread *thread)
{
    fd_close(&thread->progress_fd);
    fd_close(&thread->state_fd);
}
