/* Finds a running process's perf map and jitdump, and reads what they gain. */
#pragma once

#include "symbols/image/jit.h"
#include "symbols/process/process.h"

struct jit_files {
    int folder;    /* the process's own /tmp, held open so that it outlives the process */
    pid_t own_pid; /* in its namespace */
    uid_t uid;
    int64_t clock_offset;   /* what clock_now() is ahead of the records' times */
    uint64_t not_before;    /* a map that was last written earlier is an earlier process's */
    uint64_t map_modified;  /* when it was last read */
    uint64_t map_signature; /* of the part that has been read */
};

/* Call it while the process runs, and jit_files_close() even on failure. */
int jit_files_open(struct jit_files *files, const struct process *process, int *failure);
void jit_files_close(struct jit_files *files, struct jit *jit);
void jit_files_use_dump(struct jit_files *files, struct jit *jit, pid_t pid, const char *path,
                        int *failure);
/* `ended` is 0 while the process runs. What was written after that time is another's. */
int jit_files_read(struct jit_files *files, struct jit *jit, uint64_t ended, int *failure);
