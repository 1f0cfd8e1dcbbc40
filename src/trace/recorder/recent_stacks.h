/*
 * For --wall: the stacks that the BPF program may refer to by their keys. It mirrors the program's
 * own table for each CPU; see sources/bpf/on_switch.bpf.c. A zeroed struct is empty.
 */
#pragma once

#include "trace/recorder/stack_builder.h"

struct recent_stacks {
    VEC(struct keyed_stack) slots;
};

void recent_stacks_fini(struct recent_stacks *stacks);
int recent_stacks_keep(struct recent_stacks *stacks, uint32_t cpu, uint64_t key,
                       struct call_stack stack, uint64_t argument);
/* False if the sample that had it was lost. The frames last until the next call. */
bool recent_stacks_find(const struct recent_stacks *stacks, uint32_t cpu, uint64_t key,
                        struct call_stack *stack, uint64_t *argument);
