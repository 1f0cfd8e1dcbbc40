/* The records about tasks and their code, as the kernel and perf.data have them. */
#pragma once

#include "symbols/process/process.h"
#include "trace/perfdata/format.h"

struct sideband {
    uint32_t type; /* PERF_RECORD_FORK, _EXIT, _COMM or _MMAP2 */
    pid_t pid, tid;
    pid_t parent_pid, parent_tid;
    const char *comm;
    bool is_exec;
    uint64_t start, size, file_off;
    struct file_identity file;
};

/* Returns 1 with the result, which borrows the record; 0 for a record of another kind; or -EBADMSG.
 */
int sideband_decode(const struct perf_event_header *record, struct sideband *change);
int sideband_apply(const struct sideband *change, struct process_table *processes,
                   struct image_table *images);
