/*
 * Addresses as a script shows them. The finished text of each place in a binary is kept, so that a
 * frame costs a look-up and a copy. The cache is bounded: when it is full it starts again.
 */
#pragma once

#include "symbols/process/mapping_cache.h"
#include "trace/replay/replay.h"
#include "views/script/writer.h"

/* Beside the bits of enum script_field, of which FIELD_SYM, _SYMOFF, _DSO and _SRCLINE count here.
 */
enum {
    STYLE_STACK = 1 << 24,   /* a whole line of a stack, with its address */
    STYLE_INLINED = 1 << 25, /* and one for each inlined call */
    STYLE_BRANCH = 1 << 26,  /* no spaces */
};

/* Set the first five, and zero the rest. */
struct frame_printer {
    struct symbolizer *symbolizer;
    bool mangled, full_names, full_paths, as_perf;
    struct frame_text *slots; /* a hash table, at most half full */
    unsigned bits;
    size_t count;
    struct arena texts;
    size_t text_bytes;
    struct mapping_cache mappings;
    bool inserts; /* a stack's known frames go to `insertions`, not to the text */
    insertion_vec insertions;
};

void frames_fini(struct frame_printer *frames);
/* Call it when an address may have come to mean something else. */
void frames_forget(struct frame_printer *frames);
/* Whether frames_drop_texts() is due. Call that when no insertion is waiting to be written. */
bool frames_are_full(const struct frame_printer *frames);
void frames_drop_texts(struct frame_printer *frames);

/* Without memory it sets out->failed. */
void frames_add(struct frame_printer *frames, const struct process *process,
                const struct stack_frame *frame, unsigned style, struct buf *out);
/* The same for each of a stack's frames, but faster. */
void frames_add_stack(struct frame_printer *frames, const struct process *process,
                      const struct stack_frame *stack, size_t depth, unsigned style,
                      struct buf *out);
/* For the innermost frame of a later sample, which is the one least likely to be in the CPU's
 * cache. */
void frames_prefetch(struct frame_printer *frames, const struct process *process,
                     const struct stack_frame *frame);
/* The outermost line of a stack that is cut or joined. */
void frames_add_mark(const char *mark, unsigned style, struct buf *out);
