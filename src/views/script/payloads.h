/*
 * The payloads of tracepoints as text. A print format is a small program from the file, and
 * libtraceevent can crash or spin on one, so it runs only in a child process with limits. To make
 * that cheap, a script leaves holes in its text, and has thousands filled at once.
 */
#pragma once

#include "trace/replay/replay.h"
#include "views/script/formats.h"

struct hole {
    size_t position; /* in the script's text */
    size_t start;    /* in `raw` */
    uint32_t size, event;
};

/* Set `replay`, and zero the rest. */
struct payloads {
    struct replay *replay;
    struct trace_formats formats;
    VEC(struct hole) holes;
    struct buf raw, filled;
    struct map refused;      /* the events whose formats libtraceevent did not survive */
    struct answers *answers; /* shared with the child */
    unsigned failures;
};

void payloads_fini(struct payloads *payloads);
/* Leaves a hole at the end of `out`. Without memory it sets out->failed. */
void payloads_defer(struct payloads *payloads, const struct replayed_sample *hit, struct buf *out);
/* Fills the holes in `out`. What cannot be decoded is shown in hex, with a note. */
int payloads_fill(struct payloads *payloads, struct buf *out, struct tally_error *err);
