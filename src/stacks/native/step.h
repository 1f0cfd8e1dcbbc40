/* One step from a frame to its caller, over a copy of the top of the stack. It allocates nothing.
 */
#pragma once

#include "stacks/native/arch.h"
#include "stacks/native/outline.h"
#include "stacks/native/rule.h"

struct machine {
    uint64_t registers[ARCH_REGISTERS];
    struct stack_copy stack;
    uint64_t return_slot; /* of the latest step's return address, if an island would serve it */
    bool ran_out;         /* a step needed bytes above the copy */
};

enum step {
    STEP_OK,
    STEP_ROOT,
    STEP_FAILED,
};

enum step step_by_rule(struct machine *machine, const struct rule *rule);
