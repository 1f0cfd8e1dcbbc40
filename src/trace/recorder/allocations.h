/*
 * For --alloc: writes each sampled allocation as `alloc-bytes`, and keeps its stack until it is
 * freed. What a program still has when it ends is written as `live-bytes`.
 */
#pragma once

#include "base/map.h"
#include "trace/recorder/sink.h"

struct byte_estimate {
    double bytes, variance;
};

/* Set `sink`, and zero the rest. */
struct allocations {
    struct record_sink *sink;
    VEC(struct heap) heaps; /* of the running programs */
    struct map by_pid;
    struct byte_estimate totals[2]; /* by enum alloc_event */
    uint64_t widest_interval;
    uint64_t untracked; /* samples whose frees the library could not watch for */
};

void allocations_fini(struct allocations *allocations);
/* `sample` is from the source for --alloc. Its period is 0 if it only frees, and needs no stack. */
int allocations_take(struct allocations *allocations, const struct thread *thread,
                     struct sample *sample, struct call_stack stack);
/* Call it before the change is applied. */
int allocations_see(struct allocations *allocations, struct process_table *processes,
                    const struct sideband *change);
/* Ends every program. */
int allocations_finish(struct allocations *allocations, struct process_table *processes);
/* Gives the totals with their errors. */
void allocations_add_notes(const struct allocations *allocations, struct notes *notes);
