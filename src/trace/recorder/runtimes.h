/* The runtimes that the target's processes have loaded, and a reader for each. */
#pragma once

#include "base/notes.h"
#include "stacks/runtime/runtime.h"
#include "trace/perfdata/sideband.h"
#include "trace/sources/queue.h"

struct runtime_process {
    pid_t pid;
    struct followed_runtime *followed[RUNTIME_IDS];
};

struct runtime_totals {
    uint64_t found, missed; /* samples that got their frames, and those that should have */
    bool is_forbidden;
};

/* Set the members above `processes`, and zero the rest. */
struct runtimes {
    struct record_queue *queue;
    struct record_sink *sink;
    struct notes *notes;

    VEC(struct runtime_process) processes; /* by pid */
    size_t late_readers;                   /* that read a process only after its samples */
    struct runtime_totals totals[RUNTIME_IDS];
    runtime_frame_vec frames;        /* of the current sample */
    struct runtime_process *current; /* its process */
};

void runtimes_fini(struct runtimes *runtimes);
const char *runtime_name(enum runtime_id id);

/* Tells the sampler of a runtime ahead of its mapping's turn, since only it can copy the frames. */
int runtimes_see_early(struct runtimes *runtimes, pid_t pid, const struct mapping *mapping);
/* Call it after tasks_apply(). */
int runtimes_see(struct runtimes *runtimes, const struct process_table *processes,
                 const struct sideband *change);
/* Has the recording say again which processes' runtimes are read. */
void runtimes_begin_part(struct runtimes *runtimes);
/* Appends the frames of a blocked thread, as a sampler would have copied them. */
int runtimes_copy_blocked(struct runtimes *runtimes, const struct thread *thread,
                          struct buf *snapshot);

/* For each sample: begin, unwind with the visitor if that returned true, and finish. */
bool runtimes_begin(struct runtimes *runtimes, const struct thread *thread, uint64_t time);
bool runtimes_visit(void *runtimes, const struct callee *callee, size_t depth,
                    struct unwind_state *state, enum caller_outcome *outcome);
/* Adds their frames to the native ones, which have room for LIMIT_FRAMES. */
int runtimes_finish(struct runtimes *runtimes, const struct sample *sample,
                    struct stack_frame *frames, size_t *count, enum stack_quality *quality);
