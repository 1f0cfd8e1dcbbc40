/*
 * The third stage of the recorder: from a sample's kernel chain, registers and stack bytes to its
 * frames. It also tells the queue which parts of each thread's stack are worth copying.
 */
#pragma once

#include "stacks/native/unwinder.h"
#include "trace/perfdata/sideband.h"
#include "trace/recorder/runtimes.h"

/* Frames, innermost first. Each address lies inside the instruction that its frame is executing. */
struct call_stack {
    const struct stack_frame *frames;
    size_t count;
    enum stack_quality quality;
    bool awaits_return; /* it is cut at a return probe; see held_samples.h */
    struct return_state awaited;
};

struct stack_builder {
    struct record_queue *queue;
    struct runtimes *runtimes;
    struct unwinder *unwinder; /* NULL unless user stacks are to be unwound */
    int64_t chain_limit;       /* the frames at which the kernel ends a chain */
    struct stack_frame *frames;
    VEC(struct thread_unwinding) threads; /* by the thread's index */
    int failure;
};

/* Call stack_builder_fini() even on failure. */
int stack_builder_init(struct stack_builder *builder, struct record_queue *queue,
                       struct runtimes *runtimes, bool unwinds);
void stack_builder_fini(struct stack_builder *builder);

/* `sample` is the queued record, decoded. The frames last until the next call. */
int stack_builder_build(struct stack_builder *builder, const struct thread *thread,
                        const struct queued_record *queued, const struct sample *sample,
                        struct call_stack *stack);
/* The same for a copy of a user stack that came in no record. It needs an unwinder. */
int stack_builder_unwind(struct stack_builder *builder, const struct thread *thread,
                         const struct sample *sample, struct call_stack *stack);
/* Takes what only a running process can give, so call it as early as possible. */
void stack_builder_see_mapping(struct stack_builder *builder, const struct sideband *change);
/* Forgets the thread's stack, at its exit or its exec. */
int stack_builder_forget(struct stack_builder *builder, const struct thread *thread, bool is_exec);
/*
 * Replaces the user callers of the stack that has just been built by the calls in the sample's
 * branch stack. The CPU keeps `depth` of them, so a stack with that many counts as cut.
 */
void stack_builder_add_callers(struct stack_builder *builder, const struct sample *sample,
                               size_t depth, struct call_stack *stack);
