/*
 * A thread's true stack, kept from the calls, returns and signals that it is seen to go through.
 * No unwind table or symbol has a part in it.
 */
#pragma once

#include <stdio.h>

#include "cpu.h"

enum {
    SHADOW_DEPTH = 128
};

/* The letters are those of the file of true stacks. */
enum shadow_kind {
    SHADOW_INSTRUCTION = 'i', /* sampled or interrupted, before the instruction at `addr` */
    SHADOW_RETURN = 'r',      /* in a call, which returns to `addr` */
    SHADOW_TRAMPOLINE = 't',  /* under a signal handler, which returns to `addr` */
};

struct shadow_frame {
    uint64_t addr, sp;
    uint64_t path; /* a hash of this frame's address and those outside it */
    enum shadow_kind kind;
    bool is_linked; /* the frame pointer leads to this frame's own return address */
};

/* The callers of the running function, outermost first. */
struct shadow_stack {
    struct shadow_frame frames[SHADOW_DEPTH];
    size_t depth;
};

/* Follows one step, from `before` to `after`. */
void shadow_step(struct shadow_stack *stack, enum instruction done, const struct cpu_state *before,
                 const struct cpu_state *after);
void shadow_enter_handler(struct shadow_stack *stack, const struct cpu_state *interrupted,
                          const struct cpu_state *handler);
bool shadow_in_handler(const struct shadow_stack *stack);
uint64_t shadow_hash(const struct shadow_stack *stack, uint64_t pc);

/*
 * Prints a line of frames, innermost first, such as "401136:if". After the kind, `f` means that the
 * frame is linked, and `o` that it reaches outside the `copied` bytes above the stack pointer.
 */
void shadow_print(const struct shadow_stack *stack, const struct cpu_state *cpu, size_t copied,
                  FILE *out);
