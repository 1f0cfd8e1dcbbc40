/*
 * For --wall: the stacks that the BPF program may refer to by their keys. It mirrors the program's
 * own table for each CPU; see sources/bpf/on_switch.bpf.c. A zeroed struct is empty.
 */
#pragma once

#include "trace/recorder/stack_builder.h"
#include "trace/sources/bpf/piece.h"

struct keyed_stack {
    uint64_t key, argument;
    pid_t pid, tid;
    enum stack_quality quality;
    VEC(struct stack_frame) frames;
};

struct recent_stacks {
    VEC(struct keyed_stack) slots;
};

void recent_stacks_fini(struct recent_stacks *stacks);
int recent_stacks_keep(struct recent_stacks *stacks, const struct sample *sample,
                       const struct switch_head *head, struct call_stack stack, uint64_t argument);
/* NULL if the sample that had it was lost. It lasts until the next one is kept. */
const struct keyed_stack *recent_stacks_find(const struct recent_stacks *stacks, uint32_t cpu,
                                             uint64_t key);
