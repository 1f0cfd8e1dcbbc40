/* Finds a frame's caller. Whatever no unwind table vouches for is checked against the code. */
#pragma once

#include "stacks/native/process_code.h"
#include "stacks/native/step.h"

/* The frame that is being left. */
struct callee {
    struct process_code *code;
    const struct process *process;
    const struct unwind_rule *rule;
    uint64_t pc, inner_pc; /* its own, and that of the frame before it */
    bool is_interrupted;
    enum rule_check least_check; /* whatever its rule asks for */
};

enum caller_outcome {
    CALLER_FOUND,
    CALLER_INTERRUPTED, /* by a signal, although the rule did not say so */
    CALLER_TENTATIVE,   /* it may be stale, unless the walk goes on to the outermost frame */
    CALLER_NONE,        /* this is the outermost frame */
    CALLER_UNKNOWN,
};

enum caller_outcome caller_find_unusual(const struct callee *callee, struct unwind_state *state);

static inline enum caller_outcome caller_find(const struct callee *callee,
                                              struct unwind_state *state)
{
    const struct unwind_rule *rule = callee->rule;
    if (UNLIKELY(callee->is_interrupted || rule->kind != RULE_STEP || rule->check ||
                 callee->least_check || state->sp_is_guess))
        return caller_find_unusual(callee, state);
    return step_by_rule(state, rule) ? CALLER_FOUND : CALLER_UNKNOWN;
}

/* For a frame whose rule has led to an address that is not code. */
bool caller_is_absent(const struct callee *callee, const struct unwind_state *state);
