/* Unwinds machine code: from a sample's registers and stack bytes to its frames. One thread at a
 * time. */
#pragma once

#include "base/bounds.h"
#include "lib/ring/sample.h"
#include "stacks/frame.h"
#include "stacks/native/caller.h"
#include "stacks/native/stack_layout.h"

struct unwinder;

/* `open` may be NULL. */
struct unwinder *unwinder_new(image_opener *open, void *context);
void unwinder_free(struct unwinder *unwinder);
/* Says that the samples are of running processes, so that their generated code can be read. */
void unwinder_read_processes(struct unwinder *unwinder);
/* Sees a frame before its caller is sought. Returns true if it has given the outcome itself. */
typedef bool frame_visitor(void *context, const struct callee *callee, size_t depth,
                           struct unwind_state *state, enum caller_outcome *outcome);
/* For the stacks that follow; NULL for none. Their layout is not kept, so they are copied whole. */
void unwinder_set_visitor(struct unwinder *unwinder, frame_visitor *visit, void *context);
/* Copies the vDSO that a running 32-bit process has mapped there. A shortage goes to *failure. */
void unwinder_read_vdso(struct unwinder *unwinder, pid_t pid, uint64_t start, uint64_t size,
                        int *failure);

/*
 * Writes up to LIMIT_FRAMES frames, innermost first. Each address lies inside the instruction that
 * its frame is executing, so none is a return address. `saved` continues the sample's stack.
 */
enum stack_quality unwind(struct unwinder *unwinder, const struct thread *thread,
                          const struct sample *sample, const struct saved_regs *saved,
                          size_t saved_count, struct stack_frame *frames, size_t *count);
/*
 * The same for a sample of user code whose `ip` the hardware saved some time before the interrupt
 * that gave the rest. The first frame is that address.
 */
enum stack_quality unwind_precise(struct unwinder *unwinder, const struct thread *thread,
                                  const struct sample *sample, const struct saved_regs *saved,
                                  size_t saved_count, struct stack_frame *frames, size_t *count);

/* The layout of the latest stack, which must have been complete. */
void unwinder_stack_layout(const struct unwinder *unwinder, struct stack_layout *layout);

/* What tells the return of one call from that of another. */
struct return_state {
    uint64_t sp;
    uint64_t preserved; /* a hash of the registers that a function must restore */
};

/* True if the latest stack ended at a return address that a return probe has replaced. */
bool unwinder_awaits_return(const struct unwinder *unwinder, struct return_state *awaited);
/* The state of a sample that a return probe took. */
struct return_state return_state_of(const struct sample *sample);
