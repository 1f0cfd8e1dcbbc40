/*
 * Follows the perf maps and jitdumps of running processes, and stores the names that sampled
 * addresses had when they were sampled. A perf map has no times, so a line counts from when the
 * file was last written before tally read it. Set the first three fields, and zero the rest.
 */
#pragma once

#include "base/notes.h"
#include "trace/perfdata/writer.h"
#include "trace/recorder/tasks.h"

struct jit_store {
    struct writer *writer;
    struct recorded_tasks *tasks;
    struct notes *notes;
    VEC(struct followed_jit *) followed;
    VEC(struct followed_jit *) by_image;
    struct map excused; /* a set of instances; see jit_store_excuse() */
    uint64_t flushed;   /* the time of the latest flush */
    uint64_t poll_due;  /* call jit_store_poll() at the first sample from then on */
    bool began;         /* the recording has a section of these names */
    bool ends_file;     /* the next flush is a file's last, so no name can wait for a later one */
    bool sampled;       /* since the latest flush */
    struct buf section;
};

void jit_store_fini(struct jit_store *store);
/* Call it for each change that tasks_apply() has applied, with the time that its record gets. */
int jit_store_take(struct jit_store *store, const struct sideband *change, uint64_t time);
/* Call it at least once between two flushes for each sampled address in an IMAGE_JIT. */
int jit_store_add(struct jit_store *store, const struct process *process, struct image *image,
                  uint64_t addr);
/* Gives no advice for the current instance of this pid, whose functions have names already. */
int jit_store_excuse(struct jit_store *store, pid_t pid);
int jit_store_poll(struct jit_store *store, uint64_t now);
/* Call it after tasks_sweep(). Code that has no name yet is tried again until `is_last`. */
int jit_store_flush(struct jit_store *store, uint64_t now, bool is_last);
