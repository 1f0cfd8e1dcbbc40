/* Threads and address spaces, as a stream of records changes them. A zeroed table is empty. */
#pragma once

#include "symbols/process/address_space.h"
#include "sys/proc.h"

enum {
    RECENT_THREADS = 64
};

struct process {
    pid_t pid;
    uint64_t version; /* differs between any two states of any address spaces; caches key on it */
    size_t threads;   /* that have not exited */
    bool stale;       /* only during a sweep */
    struct address_space *space;

    /* Generated code is named by instance and time. A fork or an exec begins an instance. */
    uint64_t born;         /* 0 if it was before the recording */
    uint64_t files_since;  /* a perf map from before then is an earlier instance's; may be 0 */
    uint64_t time;         /* of its current sample */
    uint64_t names_change; /* the time from which a name that has been found may be wrong; or 0 */
};

struct thread {
    pid_t tid;
    bool exited;
    uint32_t index; /* small and unique among the table's threads, for others' side tables */
    char comm[COMM_SIZE];
    uint64_t retired; /* the table's `retirements` when it retired; 0 if it has not */
    struct process *process;
};

struct process_table {
    VEC(struct thread *) threads;
    VEC(struct process *) processes;
    VEC(uint32_t) free_indices; /* of threads that have been freed */
    struct map by_tid, by_pid;
    struct thread *recent[RECENT_THREADS]; /* a cache of `by_tid`, since every sample asks */
    uint64_t versions, retirements;
    size_t mappings; /* that all address spaces hold */
    bool over_limit; /* some were dropped, for LIMIT_MAPPINGS */
};

void process_table_fini(struct process_table *table);
struct process *process_by_pid(const struct process_table *table, pid_t pid);
struct thread *thread_by_tid(const struct process_table *table, pid_t tid);
/* For thread_get(). */
struct thread *thread_find_or_add(struct process_table *table, pid_t pid, pid_t tid);

/* Finds or adds; NULL without memory. */
static inline struct thread *thread_get(struct process_table *table, pid_t pid, pid_t tid)
{
    struct thread **slot = &table->recent[(uint32_t)tid % RECENT_THREADS];
    if (UNLIKELY(!*slot || (*slot)->tid != tid))
        *slot = thread_find_or_add(table, pid, tid);
    return *slot;
}

int process_fork(struct process_table *table, pid_t pid, pid_t tid, pid_t parent_pid,
                 pid_t parent_tid);
int process_name(struct process_table *table, pid_t pid, pid_t tid, const char *comm, bool is_exec);
int process_exit(struct process_table *table, pid_t pid, pid_t tid);
/*
 * Bounds the table for a stream with no end. The thread is freed after some thousands more have
 * retired, and a process with its last thread. Any pointer to either may be invalid afterwards.
 */
int process_retire(struct process_table *table, pid_t tid);
/* The mapping replaces whatever it overlaps. */
int process_map(struct process_table *table, pid_t pid, struct mapping mapping);

/* Call these after the fork, the exec or the last thread's exit has been applied. */
void process_begin(struct process *process, struct image_table *images, uint64_t time,
                   bool is_exec);
void process_end(const struct process *process, struct image_table *images, uint64_t time);
/* Finds or adds the image of the code that this instance generates. NULL without memory. */
struct image *process_jit_image(const struct process *process, struct image_table *images);

/* Call it for each sample, before its addresses are named. */
static inline void process_set_time(struct process_table *table, struct process *process,
                                    uint64_t time)
{
    process->time = time;
    if (UNLIKELY(process->names_change && time >= process->names_change)) {
        process->version = ++table->versions;
        process->names_change = 0;
    }
}

static inline const struct mapping *process_find(const struct process *process, uint64_t addr)
{
    return address_space_find(process->space, addr);
}
