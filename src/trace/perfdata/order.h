/*
 * Sorts a file's records by time. perf empties its ring buffers in rounds, so no record after the
 * end of a round is earlier than the latest record of the round before. A zeroed struct is empty.
 */
#pragma once

#include "base/vec.h"
#include "sys/perf.h"

struct timed_record {
    uint64_t time;
    const struct perf_event_header *record;
};

struct record_order {
    VEC(struct timed_record) queue;
    size_t next, ready; /* the records between these are sorted and can be taken */
    struct order_chunk *chunk, *spare;
    const struct perf_event_header *current; /* the one that order_take() returned last */
    struct timed_record *scratch;
    size_t scratch_len, bytes;
    size_t held; /* records that the latest round kept back */
    bool has_rounds;
    uint64_t latest, latest_by_round, released;
};

void order_fini(struct record_order *order);
/* Copies the record. Call it only when order_take() has no more. */
int order_put(struct record_order *order, const struct perf_event_header *record, uint64_t time);
int order_end_round(struct record_order *order);
int order_release_all(struct record_order *order);
/* Returns the next record that is ready, or NULL. It lasts until the next call. */
const struct timed_record *order_take(struct record_order *order);
