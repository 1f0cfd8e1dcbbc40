/* Tasks as /proc shows them. Any of them may vanish between two calls; that gives -ESRCH. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

enum {
    COMM_SIZE = 16
};

typedef VEC(pid_t) pid_vec;

static inline void pid_vec_fini(pid_vec *vec)
{
    vec_fini(vec);
}

struct proc_task {
    pid_t pid;       /* of the process that it belongs to */
    pid_t inner_pid; /* of that process, in its own pid namespace */
    uid_t uid;
    bool running;
    bool ended; /* a zombie */
    uint64_t threads;
    uint64_t ignored_signals; /* bit N - 1 for signal N */
    uint64_t peak_bytes;      /* of resident memory, since its exec */
};

struct cpu_times {
    uint64_t user_ns, system_ns;
};

/* What the file `stat` has, which is cheaper to read than a proc_task. */
struct proc_stat {
    char comm[COMM_SIZE];
    char state; /* as ps shows it */
    pid_t parent;
    uint64_t threads, resident_pages;
    uint64_t start_ticks;
    struct cpu_times own, children; /* the latter of those that it has waited for */
};

int proc_task(pid_t tid, struct proc_task *task);
int proc_process_stat(pid_t pid, struct proc_stat *stat);
int proc_thread_stat(pid_t pid, pid_t tid, struct proc_stat *stat);
/* The name is "?" if it cannot be read. It fails only on a shortage. */
int proc_comm(pid_t tid, char comm[COMM_SIZE]);
/* These append to the list. */
int proc_threads(pid_t pid, pid_vec *tids);
int proc_processes(pid_vec *pids);
/*
 * Like proc_threads(), which can pass over running threads when others end meanwhile. This returns
 * 1 if it cannot have done so, and otherwise 0.
 */
int proc_threads_at_once(pid_t pid, pid_vec *tids);

/* In clock ticks' precision. A process includes the children that it has waited for. */
int proc_process_times(pid_t pid, struct cpu_times *times);
int proc_thread_times(pid_t tid, struct cpu_times *times);
int proc_cpu_times(int cpu, struct cpu_times *times);

/* What a time namespace adds to clock_now() and not to records. It fails only on a shortage. */
int proc_time_namespace_offset(int64_t *ns);
/* How many descriptors this process has open (3 without /proc), or a negative errno. */
int proc_open_files(void);
/* A descriptor that becomes readable when the process ends, or a negative errno. */
int proc_pidfd(pid_t pid);
pid_t proc_own_tid(void);
