/* What the page and the trace call a timeline's stacks, processes and wakers. Nothing is escaped.
 */
#pragma once

#include "base/buf.h"
#include "model/timeline/timeline.h"

/* The stretch's stack as far as the program's own innermost function, if it has one. */
uint32_t stretch_own_node(const struct timeline *timeline, const struct stretch *stretch);

/* The command line. A very long one is cut, and ends with "...". */
void process_command(const struct timeline_process *process, struct buf *out);
/* A few words that tell it from its like: "cc1 ... parse.c". */
void process_label(const struct timeline_process *process, struct buf *out);

/* How a wait ended. The waker's name, if it has one, belongs between the two parts. */
struct waker_words {
    const char *before, *after;
};

struct waker_words waker_words_of(enum waker_kind kind);
