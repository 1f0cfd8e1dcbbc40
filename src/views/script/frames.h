/*
 * Addresses as a script shows them. The finished text of each place in a binary is kept, so that a
 * frame costs a look-up and a copy. The cache is bounded: when it is full it starts again.
 */
#pragma once

#include "trace/replay/replay.h"

/* Beside the bits of enum script_field, of which FIELD_SYM, _SYMOFF, _DSO and _SRCLINE count here.
 */
enum {
    STYLE_STACK = 1 << 24,   /* a whole line of a stack, with its address */
    STYLE_INLINED = 1 << 25, /* and one for each inlined call */
    STYLE_BRANCH = 1 << 26,  /* no spaces */
};

/* Set the first four, and zero the rest. */
struct frame_printer {
    struct symbolizer *symbolizer;
    bool mangled, full_names, full_paths;
    VEC(struct frame_text) entries;
    struct map index;
    struct buf texts;
};

void frames_fini(struct frame_printer *frames);
/* Call it when an address may have come to mean something else. */
void frames_forget(struct frame_printer *frames);

/* Without memory it sets out->failed. */
void frames_add(struct frame_printer *frames, const struct process *process,
                const struct stack_frame *frame, unsigned style, struct buf *out);
/* The outermost line of a stack that is cut or joined. */
void frames_add_mark(const char *mark, unsigned style, struct buf *out);
