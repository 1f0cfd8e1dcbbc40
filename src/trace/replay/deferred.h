/*
 * Deferred call chains (Linux 6.19). A sample's chain ends with a cookie in place of its user
 * frames. Those follow in a record of their own, when the thread returns to user space. The samples
 * wait here for that record. A zeroed struct is empty.
 */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "base/vec.h"
#include "lib/ring/sample.h"

#define RECORD_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

struct deferred_chains {
    struct map by_tid;
    VEC(struct buf) waiting; /* for each thread, copies of its samples */
    size_t bytes;            /* in `waiting` */

    struct buf ready; /* samples that wait no longer */
    size_t taken;     /* bytes of `ready` */
    uint64_t cookie;  /* of the user frames */
    struct buf user, stitched;
    bool has_user;
};

void deferred_fini(struct deferred_chains *chains);

static inline bool sample_is_deferred(const struct sample *sample)
{
    return sample->chain_len >= 2 && sample->chain[sample->chain_len - 2] == CONTEXT_USER_DEFERRED;
}

static inline bool deferred_is_ready(const struct deferred_chains *chains)
{
    return chains->taken < chains->ready.len;
}

/* Call these three only while no sample is ready. */

/* Copies a sample. Beyond a limit on memory, all that wait become ready. */
int deferred_hold(struct deferred_chains *chains, uint32_t tid,
                  const struct perf_event_header *sample);
/* Takes the record of the user frames, which makes the thread's samples ready. */
int deferred_resolve(struct deferred_chains *chains, uint32_t tid,
                     const struct perf_event_header *record);
/* Makes every sample ready, without user frames. */
int deferred_give_up(struct deferred_chains *chains);

/* The next sample that is ready. It lasts until the next call of any function here. */
const struct perf_event_header *deferred_take(struct deferred_chains *chains);
/* Gives that sample an ordinary chain. Returns 1 if it has its user frames, 0 if not, or -ENOMEM.
 */
int deferred_stitch(struct deferred_chains *chains, struct sample *sample);
