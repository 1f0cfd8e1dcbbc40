/*
 * The payloads of tracepoints as text. A print format is a small program from the file, and
 * libtraceevent can crash or spin on one, so it runs only in a child process with limits. To make
 * that cheap, payloads are queued, and thousands are decoded and inserted into the text at once.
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
    struct map refused;               /* events whose formats made libtraceevent fail */
    struct decoded_payloads *decoded; /* shared with the child */
    unsigned failures;
};

void payloads_fini(struct payloads *payloads);
/* Queues the payload for the current end of `out`. Without memory it sets out->failed. */
void payloads_defer(struct payloads *payloads, const struct replayed_sample *sampled,
                    struct buf *out);
/* Inserts the queued payloads into `out`. One that cannot be decoded is in hex, with a note. */
int payloads_fill(struct payloads *payloads, struct buf *out, struct tally_error *err);
