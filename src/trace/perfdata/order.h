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

/* Records whose turn has come. */
struct ordered_batch {
    VEC(const struct perf_event_header *) records;
    struct order_chunk *chunks; /* whose last records are among these */
};

struct record_order {
    VEC(struct timed_record) queue;
    struct ordered_batch ready;
    struct order_chunk *chunk, *spare;
    struct timed_record *scratch;
    size_t scratch_len, bytes;
    size_t held; /* records that the latest round kept back */
    bool has_rounds;
    uint64_t latest, latest_by_round, released;
};

void order_fini(struct record_order *order);
void record_batch_fini(struct ordered_batch *batch);
/* Both copy the record. With the second, it goes ahead of all that are not ready yet. */
int order_put(struct record_order *order, const struct perf_event_header *record, uint64_t time);
int order_put_ready(struct record_order *order, const struct perf_event_header *record);
int order_end_round(struct record_order *order);
int order_release_all(struct record_order *order);
/*
 * Takes back a batch that has been used, and puts the ready records in its place. Until the next
 * swap, another thread may read those while this one goes on with the order.
 */
void order_swap(struct record_order *order, struct ordered_batch *batch);
