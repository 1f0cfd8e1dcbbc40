/* One step from a frame to its caller, over a copy of the top of the stack. It allocates nothing.
 */
#pragma once

#include "unwind/arch.h"
#include "unwind/rule.h"

struct machine {
    uint64_t registers[ARCH_REGISTERS];
    const char *stack;
    uint64_t stack_start, stack_size;
    bool ran_out; /* a step needed bytes above the copy */
};

enum step {
    STEP_OK,
    STEP_ROOT,
    STEP_FAILED,
};

enum step step_by_rule(struct machine *machine, const struct rule *rule);
