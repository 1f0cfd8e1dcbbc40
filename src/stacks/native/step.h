/* One step from a frame to its caller, over a copy of the stack. It allocates nothing. */
#pragma once

#include "stacks/native/arch.h"
#include "stacks/native/rule.h"
#include "stacks/native/stack_layout.h"

struct unwind_state {
    uint64_t registers[ARCH_REGISTERS];
    struct stack_copy stack;
    uint64_t return_slot; /* where the latest step found its return address; 0 if that varies */
    bool ran_out;         /* a step needed bytes above the copy */
};

enum step_result {
    STEP_OK,
    STEP_ROOT,
    STEP_FAILED,
};

enum step_result step_by_rule(struct unwind_state *state, const struct unwind_rule *rule);
