/* One step from a frame to its caller, over a copy of the stack. It allocates nothing. */
#pragma once

#include "stacks/native/arch.h"
#include "stacks/native/generated_code.h"
#include "stacks/native/rule.h"
#include "stacks/native/stack_layout.h"

struct unwind_state {
    const struct abi *abi;
    uint64_t registers[ARCH_REGISTERS];
    struct stack_copy stack;
    struct cursor goroutine; /* the head and the bytes of another stack; see goroutine.h */
    uint64_t return_slot;    /* where the latest step found its return address; 0 if that varies */
    uint64_t return_word;    /* what it found, with any signature */
    bool ran_out;            /* the latest step needed bytes above the copy */
    bool by_frame_pointer;   /* it took one, and a runtime's adapter may have moved the stack */
    bool sp_is_guess;        /* the stack pointer may be higher */
};

static inline uint64_t state_pc(const struct unwind_state *state)
{
    return state->registers[state->abi->pc];
}

static inline uint64_t state_sp(const struct unwind_state *state)
{
    return state->registers[state->abi->sp];
}

/* Each of these is false if it finds no caller. None checks the one that it finds. */

bool step_by_rule(struct unwind_state *state, const struct unwind_rule *rule);
/* From a frame whose rule has `resumes`, to the goroutine that it has left. */
bool step_to_goroutine(struct unwind_state *state, const struct unwind_rule *rule);
bool step_by_frame_pointer(struct unwind_state *state);
/* From a function that has pushed only that many words, and has not changed the frame pointer. */
bool step_without_frame(struct unwind_state *state, unsigned pushed);
bool step_from_generated(struct unwind_state *state, struct generated_frame frame);
/* From i386's signal trampoline, if the stack holds the kernel's frame for it. */
bool step_by_i386_signal_frame(struct unwind_state *state);

bool state_load(struct unwind_state *state, uint64_t addr, uint64_t *value);
