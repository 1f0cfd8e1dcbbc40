/* Threads and address spaces, as a stream of records changes them. A zeroed table is empty. */
#pragma once

#include "symbols/process/layout.h"
#include "sys/proc.h"

struct process {
    pid_t pid;
    uint64_t version; /* differs between any two states of any address spaces; caches key on it */
    size_t threads;   /* that have not exited */
    bool stale;       /* only during a sweep */
    struct layout *layout;
};

struct thread {
    pid_t tid;
    bool exited;
    bool in_exec;  /* set by an exec; whoever sees the new program run clears it */
    bool misleads; /* the recorder's: an outline of its stack has left out what was needed */
    char comm[COMM_SIZE];
    uint64_t retired; /* the table's count of retirements at its own; 0 if it has had none */
    struct process *process;
    struct off_cpu *off_cpu; /* the recorder's */
};

struct process_table {
    VEC(struct thread *) threads;
    VEC(struct process *) processes;
    struct map by_tid, by_pid;
    uint64_t versions, retirements;
    size_t mappings; /* that all the layouts hold */
    bool crowded;    /* some were dropped, for LIMIT_MAPPINGS */
};

void process_table_fini(struct process_table *table);
/* Finds or adds; NULL without memory. */
struct thread *thread_get(struct process_table *table, pid_t pid, pid_t tid);

int process_fork(struct process_table *table, pid_t pid, pid_t tid, pid_t parent_pid,
                 pid_t parent_tid);
int process_name(struct process_table *table, pid_t pid, pid_t tid, const char *comm, bool is_exec);
int process_exit(struct process_table *table, pid_t pid, pid_t tid);
/*
 * For a stream with no end: a thread that has exited is freed once some thousands more have, and
 * its process with the last of them. So any pointer to either may be bad after this call.
 */
int process_retire(struct process_table *table, pid_t tid);
/* The mapping replaces whatever it overlaps. */
int process_map(struct process_table *table, pid_t pid, struct mapping mapping);

static inline const struct mapping *process_find(const struct process *process, uint64_t addr)
{
    return layout_find(process->layout, addr);
}
