/*
 * Writes a script's text to standard output, while the caller makes more. Most of that text is
 * frames that have been printed before, so the caller only says where they go, and the writer
 * copies them. A zeroed struct is idle.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"
#include "sys/worker.h"

struct insertion {
    const char *text;
    uint32_t len;
    uint32_t position; /* in the text around it */
};

typedef VEC(struct insertion) insertion_vec;

struct text_writer {
    struct worker worker;
    struct buf text;
    insertion_vec insertions;
    int rc;
};

void text_writer_fini(struct text_writer *writer);
/*
 * Takes the text and its insertions, and leaves both empty. The writer must be idle, and the
 * inserted texts must last until it is again. With `at_once`, no other thread is used.
 */
void text_writer_start(struct text_writer *writer, struct buf *text, insertion_vec *insertions,
                       bool at_once);
/* Returns once the writer is idle, with the failure of its last write. */
int text_writer_wait(struct text_writer *writer, struct tally_error *err);
