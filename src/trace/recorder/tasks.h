/* The recorder's view of the target's threads and address spaces, with their files held open. */
#pragma once

#include "trace/recorder/mapped_files.h"

enum {
    DISPLACED_KEPT = 16
};

struct process_mapping {
    pid_t pid;
    struct mapping mapping;
};

/* A zeroed struct is empty. */
struct recorded_tasks {
    struct image_table images;
    struct process_table processes;
    struct mapped_files files;
    pid_vec loading; /* tasks that have called exec and not yet mapped the new program */
    VEC(struct early_mapping) early; /* that have been opened, and wait for their records' turn */
    size_t early_taken;              /* all before this index have had it */
    /* The latest mappings of binaries that other memory has replaced. It may yet get their code. */
    struct process_mapping displaced[DISPLACED_KEPT];
    size_t displacements;
    uint64_t sweeps; /* an image is in use if this is its `last_used` */
};

void tasks_fini(struct recorded_tasks *tasks);
/* Opens the file of a mapping ahead of its record's turn, since its process may be about to end. */
int tasks_open_early(struct recorded_tasks *tasks, const struct perf_event_header *record,
                     struct process_mapping *opened);
/*
 * Applies the change. A mapping is rewritten to the ELF file that its code came from, and gets that
 * file's build ID; other code in shared memory becomes anonymous. A thread that has exited is freed
 * some thousands of exits later.
 */
int tasks_apply(struct recorded_tasks *tasks, struct sideband *change);
/*
 * A thread that calls exec takes its leader's tid, and the kernel reports no exit for its own. Call
 * this before applying a change: it gives that exit, until the caller has applied it.
 */
bool tasks_find_replaced(const struct recorded_tasks *tasks, const struct sideband *change,
                         struct sideband *gone);
/* Finds the images that are in use. It lets go of the files of others, and then frees them. */
int tasks_sweep(struct recorded_tasks *tasks);
/*
 * When a task executes a set-ID or unreadable program, the kernel detaches its events and reports
 * an exit. Call this for each change, in order; it returns 1 for such an exit.
 */
int tasks_is_false_exit(struct recorded_tasks *tasks, const struct sideband *change);
