/*
 * What /proc says about a thread without stopping it. The parsers take any text. A read of a thread
 * that has gone gives -ESRCH.
 */
#pragma once

#include "sys/proc.h"

enum {
    CALL_ARGUMENTS = 6,
    TASK_FILE_BYTES = 1024, /* enough for `stat`, `schedstat` and `syscall` */
};

/* An exec changes at least one of these, unless it lays out the same program in the same way. */
struct program_layout {
    uint64_t code_start, code_end, stack_start;
};

/* From the file `stat`. */
struct task_state {
    char comm[COMM_SIZE];
    char state;     /* as ps shows it */
    bool is_forked; /* it has not called exec since it was created */
    bool is_exiting;
    int exit_signal;
    uint32_t cpu;
    uint64_t faults, cpu_ticks, start_ticks;
    struct program_layout layout;
};

/* From `schedstat`. The kernel updates a running thread's time only at its own tick. */
struct task_progress {
    uint64_t cpu_ns, queued_ns;
    uint64_t arrivals; /* on a CPU */
};

/* From `status`. Each set has bit N - 1 for signal N. */
struct task_status {
    pid_t pid, parent, tracer;
    uint64_t sleeps, preemptions;
    uint64_t pending, blocked, ignored, caught;
};

/* From `syscall`. */
struct task_call {
    int64_t number; /* -1 if it is blocked outside a call */
    uint64_t args[CALL_ARGUMENTS];
    uint64_t sp, pc;
};

bool task_state_parse(const char *text, struct task_state *state);
bool task_progress_parse(const char *text, struct task_progress *progress);
bool task_status_parse(const char *text, struct task_status *status);
/* False also for a thread that is running. */
bool task_call_parse(const char *text, struct task_call *call);

/* Returns a descriptor of /proc/PID/task/TID/NAME, or a negative errno. */
int task_file_open(pid_t pid, pid_t tid, const char *name);
/* Reads the start of the file as text. It first opens the file if *fd is -1, and leaves it open. */
int task_file_read(int *fd, pid_t pid, pid_t tid, const char *name, char text[TASK_FILE_BYTES]);
int task_status_read(pid_t tid, struct task_status *status);
/* -EBUSY if the thread is running. */
int task_call_read(pid_t pid, pid_t tid, struct task_call *call);

/* Whether the signal, once delivered, does nothing. */
bool task_ignores(const struct task_status *status, int number);
/* Whether a signal is waiting that would interrupt a call of a thread that nobody traces. */
bool task_is_signalled(const struct task_status *status);
