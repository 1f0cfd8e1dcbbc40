/*
 * The payloads of tracepoints as text. A print format is a small program from the file, and
 * libtraceevent can crash or spin on one, so it runs only in a child process with limits. To make
 * that cheap, a script leaves holes in its text, and has thousands filled at once.
 */
#pragma once

#include "trace/replay/replay.h"

struct pending_payload {
    size_t position; /* in the script's text */
    size_t start;    /* in `raw` */
    uint32_t size, event;
};

/* Set `replay`, and zero the rest. */
struct payloads {
    struct replay *replay;
    const struct tracepoints *formats;
    VEC(struct pending_payload) pending;
    struct buf raw, filled;
    struct map refused;               /* the events whose formats libtraceevent did not survive */
    struct decoded_payloads *decoded; /* shared with the child */
    unsigned failures;
};

void payloads_fini(struct payloads *payloads);
/* Leaves a hole at the end of `out`. Without memory it sets out->failed. */
void payloads_defer(struct payloads *payloads, const struct replayed_sample *sampled,
                    struct buf *out);
/* Fills the holes in `out`. What cannot be decoded is shown in hex, with a note. */
int payloads_fill(struct payloads *payloads, struct buf *out, struct tally_error *err);
