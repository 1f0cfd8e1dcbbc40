/*
 * For --wall: stacks of blocked threads that no sample has, copied through /proc without stopping
 * them. A copy waits here until the records reach its time. They show whether the thread slept all
 * through it, and they bring the mappings. A zeroed struct is empty.
 */
#pragma once

#include "trace/recorder/off_cpu.h"

struct blocked_stacks {
    VEC(struct blocked_copy) copies; /* in order of time */
    size_t taken, bytes;
    char *room; /* for the copy that is being made */
};

void blocked_stacks_fini(struct blocked_stacks *stacks);
/* Does nothing if the thread runs, or may not be inspected. `clock_offset` is the source's. */
int blocked_stacks_copy(struct blocked_stacks *stacks, struct runtimes *runtimes,
                        const struct thread *thread, uint64_t clock_offset);
/* The time of the oldest copy; UINT64_MAX if there is none. */
uint64_t blocked_stacks_due(const struct blocked_stacks *stacks);
/* Unwinds the oldest copy, and gives the stack to its wait. */
int blocked_stacks_take(struct blocked_stacks *stacks, struct stack_builder *builder,
                        struct off_cpu *off_cpu);
