/* The kernel's records about tasks, mappings and context switches, decoded. */
#pragma once

#include "symbols/process/process.h"
#include "trace/perfdata/format.h"

struct sideband {
    uint32_t type; /* PERF_RECORD_FORK, _EXIT, _COMM, _MMAP or _MMAP2 */
    pid_t pid, tid;
    pid_t parent_pid, parent_tid;
    const char *comm;
    bool is_exec;
    uint32_t cpu; /* where it happened, for a writer */
    uint64_t start, size, file_off;
    struct file_identity file;
    uint64_t inode_generation;
    uint32_t protection, flags; /* as mmap() takes them; only an MMAP2 has them */
    bool is_data;               /* it maps no code */
};

struct context_switch {
    bool is_out;       /* the thread leaves its CPU; otherwise it arrives */
    bool is_preempted; /* it leaves although it could still run */
    bool is_cpu_wide;  /* and so the thread on the other side of the switch is known */
    pid_t other_pid, other_tid;
};

static inline bool sideband_is_mapping(const struct sideband *change)
{
    return change->type == PERF_RECORD_MMAP || change->type == PERF_RECORD_MMAP2;
}

/* A runtime that keeps code unwritable maps one piece of shared memory twice, as .NET does. */
bool sideband_maps_shared_memory(const struct sideband *change);

/* These return 1 with a result that borrows the record, 0 for another kind, or -EBADMSG. */
int sideband_decode(const struct perf_event_header *record, struct sideband *change);
int context_switch_decode(const struct perf_event_header *record, struct context_switch *change);

/* Updates the threads and address spaces. Mappings of data are left out. */
int sideband_apply(const struct sideband *change, struct process_table *processes,
                   struct image_table *images);
