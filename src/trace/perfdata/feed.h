/*
 * A recording's records in the order in which they take effect. While the caller takes one batch,
 * a worker reads, decompresses and sorts the next. It stops at each record that the recorder wrote,
 * since that may change how later ones are read. Set `reader`, and zero the rest.
 */
#pragma once

#include "sys/worker.h"
#include "trace/perfdata/order.h"
#include "trace/perfdata/reader.h"

struct record_feed {
    struct perfdata_reader *reader;
    struct worker worker;
    struct ordered_batch taking;
    size_t next; /* in `taking` */
    bool ended;
    uint64_t read_bytes, total_bytes; /* for a progress bar; the total is 0 for a stream */

    /* The worker's, along with the reader's position. */
    char gap[CACHE_GAP];
    struct record_order order;
    bool has_more;         /* it stopped only because it had read enough */
    int failure;           /* follows the records that are ready */
    uint64_t late_changes; /* of tasks or mappings, which came after later records had left */
    char last_gap[CACHE_GAP];
};

void feed_fini(struct record_feed *feed);

/*
 * Call it when feed_take() has no more. Returns 0 or an error, such as -EAGAIN, or 1 with a record
 * of the recorder's, which has no time and takes effect at once.
 */
int feed_refill(struct record_feed *feed, const struct perf_event_header **untimed,
                struct tally_error *err);

/* The record that feed_take() will return after that many others, or NULL if it is not known. */
static inline const struct perf_event_header *feed_peek(const struct record_feed *feed, size_t skip)
{
    size_t at = feed->next + skip;
    return at < feed->taking.records.len ? feed->taking.records.items[at] : NULL;
}

/* The batch's next record, which lasts until feed_refill(), or NULL. */
static inline const struct perf_event_header *feed_take(struct record_feed *feed)
{
    enum {
        PREFETCHED_RECORDS = 24
    };
    const char *later = (const char *)feed_peek(feed, PREFETCHED_RECORDS);
    if (later) { /* as data that is read once, and should not push the caller's out of the cache */
        __builtin_prefetch(later, 0, 0);
        __builtin_prefetch(later + 64, 0, 0);
    }
    const struct perf_event_header *record = feed_peek(feed, 0);
    feed->next += record != NULL;
    return record;
}
