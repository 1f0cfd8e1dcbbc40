/*
 * The second stage of the recorder: from a source's batches to records in time order. A record
 * waits for one more batch, since an earlier one may still be in another CPU's ring. A zeroed
 * struct needs only `queue`.
 */
#pragma once

#include "base/vec.h"
#include "trace/sources/queue.h"

struct ordering {
    struct record_queue *queue;
    VEC(const struct queued_record *) waiting;
    size_t next;                        /* in `waiting` */
    struct record_batch *older, *newer; /* that the waiting records are in */
    uint64_t complete_until;            /* every record up to this time has arrived */
};

void ordering_fini(struct ordering *ordering);
/* Takes the batch, even on failure. Call it only after ordering_next() has returned NULL. */
int ordering_add(struct ordering *ordering, struct record_batch *batch);
/* There will be no more batches, so no record needs to wait. */
void ordering_end(struct ordering *ordering);
/* The next record that is ready, or NULL. It lasts until the next call. */
const struct queued_record *ordering_next(struct ordering *ordering);
