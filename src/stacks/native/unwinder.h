/* Unwinds machine code: from a sample's registers and stack bytes to its frames. One thread at a
 * time. */
#pragma once

#include "base/bounds.h"
#include "lib/ring/sample.h"
#include "stacks/frame.h"
#include "stacks/native/stack_layout.h"
#include "symbols/process/process.h"

struct unwinder;

/* Called before an image's rules are looked up, so that its file can be opened only then. */
typedef void image_opener(void *context, struct image *image);

/* `open` may be NULL. */
struct unwinder *unwinder_new(image_opener *open, void *context);
void unwinder_free(struct unwinder *unwinder);
/* The layout of the latest stack, which must have been complete. */
void unwinder_stack_layout(const struct unwinder *unwinder, struct stack_layout *layout);

/*
 * Writes up to LIMIT_FRAMES frames, innermost first. Each address lies inside the instruction that
 * its frame is executing, so none is a return address. `saved` continues the sample's stack.
 */
enum stack_quality unwind(struct unwinder *unwinder, const struct thread *thread,
                          const struct sample *sample, const struct saved_regs *saved,
                          size_t saved_count, struct stack_frame *frames, size_t *count);
