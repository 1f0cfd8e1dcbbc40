/*
 * The work of the pause sampler's thread. On each tick it looks at the threads (looks.c), tells
 * those that are due to stop, and takes their stacks as they do (stops.c). waits.c adds --wall.
 *
 * A thread is traced only from the request until its stack is copied. The kernel lets a tracer's
 * threads go when it dies, so none can be left stopped.
 */
#pragma once

#include "trace/sources/pause/family.h"
#include "trace/sources/pause/pause.h"

enum pause_gap {
    GAP_FORBIDDEN, /* this user may not trace the task */
    GAP_TRACED,    /* another tracer has it */
    GAP_PRIVILEGE, /* its exec came during a stop, and did not gain its privilege */
    GAP_CALL,      /* a stop may have ended one of its calls early */
    GAP_THREADS,   /* with -t, its process has new threads */
    GAP_UNREAD,    /* /proc refused a file of a task that is followed */
    GAP_KINDS,
};

struct pause_report {
    struct pause_totals totals;
    struct {
        char names[NOTE_NAMES][COMM_SIZE];
        size_t count;
    } gaps[GAP_KINDS];
};

struct pauser {
    const struct setup *setup;
    struct pause_output output;
    struct followed_family family;
    pid_t command; /* tally's child, whose status is for the main thread; or 0 */
    uint64_t period, tick;
    uint64_t coarse_ns; /* the step of a thread's CPU time without `schedstat`; else 0 */
    size_t most_stack;  /* bytes to copy */
    size_t most_open;   /* with more threads than this, idle ones keep no descriptor */
    bool skips_calls;   /* the event leaves out the kernel */
    bool is_enabled;
    bool expects_stop; /* of a thread on another CPU, at any moment */

    followed_vec active;
    size_t greeted; /* how many of the family's threads have had their first look */
    size_t next_idle, ended, held;
    size_t hurried; /* idle threads to look at soon, since one of them has run */
    uint64_t ticks;
    unsigned short random[3];
    char *stack;
    struct python_walk walk;
    struct buf maps, snapshot;
    struct pause_report report;
};

/* All that return an int fail only on a shortage. */

/* looks.c */
int pauser_tick(struct pauser *pauser);
int pauser_enable(struct pauser *pauser, bool on);
/* Reads the thread's progress, and accounts the time since. -ESRCH if it has gone. */
int pauser_read_progress(struct pauser *pauser, struct followed_thread *thread, uint64_t now);
int pauser_read_state(struct pauser *pauser, struct followed_thread *thread);
int pauser_end_thread(struct pauser *pauser, struct followed_thread *thread);
/* How much CPU time a sample of the thread would stand for; 0 if none is due. */
uint64_t pauser_weight(const struct pauser *pauser, const struct followed_thread *thread,
                       bool was_on_cpu);

/* stops.c */
/* Tells the thread to stop. Its `hold` says whether that worked. */
int pauser_hold(struct pauser *pauser, struct followed_thread *thread, enum hold why);
/*
 * Deals with one thread that has stopped or ended. Returns 1 if there was one. If it `waits`, a
 * signal ends the wait.
 */
int pauser_serve(struct pauser *pauser, bool waits);
/* A thread that has ended while it was held stays a zombie until this is called. */
void pauser_bury(const struct pauser *pauser, const struct followed_thread *thread);
/*
 * The handler of a signal that must come repeatedly if a tick is stuck. Attaching waits for an
 * exec, and an exec waits until the tracer has buried the threads that it kills. This buries them.
 */
void pauser_handle_alarm(int number);
/* For a thread that has been let go, or will never stop. */
void pauser_forget_hold(struct pauser *pauser, struct followed_thread *thread);
/* Makes each transfer return what it has done, at its thread's next stop. */
void pauser_cut_transfers(struct pauser *pauser);
void pauser_note_gap(struct pauser *pauser, enum pause_gap gap, const char *name);

/* capture.c */
struct captured_stack {
    struct sample sample;
    uint64_t registers[ARCH_REGISTERS];
    uint64_t chain[PERF_MAX_STACK_DEPTH + 1];
};

/* Copies the stack, which lasts until the next call. Returns 0 if the process has no code, or 1. */
int pauser_capture(struct pauser *pauser, struct followed_thread *thread,
                   const struct tracee *tracee, struct captured_stack *stack);
/* Queues it as a sample of `weight` ns of CPU time. The thread may be running again. */
int pauser_write(struct pauser *pauser, struct followed_thread *thread,
                 struct captured_stack *stack, uint64_t weight);
/* Tells the recorder of new mappings and names, which a sample's own record must follow. */
int pauser_describe(struct pauser *pauser, struct followed_thread *thread);

/* waits.c */
/* Call it after each look. The thread has `moved` if it has run in the `gap` ns since the last. */
int pauser_look_at_wait(struct pauser *pauser, struct followed_thread *thread, bool moved,
                        uint64_t gap);
/* Makes this the stack of the thread's current wait; with NULL, the wait has none. */
int pauser_begin_wait(struct pauser *pauser, struct followed_thread *thread,
                      struct captured_stack *stack);
/* Writes the time that the current wait has taken so far, less `kept` ns. */
int pauser_write_wait(struct pauser *pauser, struct followed_thread *thread, uint64_t kept);
