/*
 * Puts records in the order of time. A recorder empties its rings in rounds, so nothing that comes
 * after a round is earlier than the latest record of the round before it. A zeroed struct is empty.
 */
#pragma once

#include "base/vec.h"
#include "sys/perf.h"

struct queued {
    uint64_t time;
    const struct perf_event_header *record;
};

struct order {
    VEC(struct queued) queue;
    size_t next, ready; /* the records between these are sorted, and may go */
    struct order_chunk *chunk, *spare;
    const struct perf_event_header *lent;
    struct queued *scratch;
    size_t scratch_len, bytes;
    size_t held; /* records that the latest round kept back */
    bool has_rounds;
    uint64_t latest, latest_by_round, released;
    uint64_t late; /* records that came after later ones had gone */
};

void order_fini(struct order *order);
/* Copies the record. Call it only when order_take() has no more. */
int order_put(struct order *order, const struct perf_event_header *record, uint64_t time);
int order_end_round(struct order *order);
int order_release_all(struct order *order);
/* The next record that may go, which lasts until the next call; or NULL. */
const struct queued *order_take(struct order *order);
