#include "trace/perfdata/feed.h"

#include "trace/perfdata/folder.h"

enum {
    LEAST_BATCH_BYTES = 1 << 19, /* that are worth waking a thread for */
    MOST_AHEAD_BYTES = 8 << 20,  /* that are read while a batch is held, however long the round */
};

void feed_fini(struct record_feed *feed)
{
    worker_fini(&feed->worker);
    record_batch_fini(&feed->taking);
    order_fini(&feed->order);
}

static bool changes_names(const struct perf_event_header *record)
{
    return record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2 ||
           record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK;
}

static inline int put(struct record_feed *feed, const struct perf_event_header *record)
{
    struct record_order *order = &feed->order;
    bool is_sorted = feed->reader->dialect.is_sorted;
    if (UNLIKELY(record->type == RECORD_FINISHED_ROUND))
        return is_sorted ? order_release_all(order) : order_end_round(order);
    /* Sorted records wait all the same, for the symbols that end their round. */
    if (is_sorted)
        return order_put(order, record, order->released);
    uint64_t time = reader_time_of(feed->reader, record);
    if (UNLIKELY(!time || time == UINT64_MAX))
        return order_put_ready(order, record);
    feed->late_changes += time < order->released && changes_names(record);
    return order_put(order, record, time);
}

static void read_batch(void *context)
{
    struct record_feed *feed = context;
    const struct perf_event_header *record;
    size_t bytes = 0;
    int rc;
    while ((rc = reader_next_plain(feed->reader, &record)) > 0 && (rc = put(feed, record)) == 0) {
        bytes += record->size;
        if (bytes >= (feed->order.ready.records.len ? LEAST_BATCH_BYTES : MOST_AHEAD_BYTES)) {
            feed->has_more = true;
            return;
        }
    }
    feed->failure = rc;
}

/* Reads what the worker cannot, and as much after it as makes a batch. */
static int read_other(struct record_feed *feed, const struct perf_event_header **untimed,
                      struct tally_error *err)
{
    if (feed->failure)
        return feed->failure;
    int rc = reader_next(feed->reader, untimed, err);
    TRY(rc);
    if (!rc) {
        feed->ended = true;
        worker_fini(&feed->worker);
        return order_release_all(&feed->order);
    }
    if (!record_is_plain((*untimed)->type))
        return 1;
    TRY(put(feed, *untimed));
    read_batch(feed);
    return 0;
}

int feed_refill(struct record_feed *feed, const struct perf_event_header **untimed,
                struct tally_error *err)
{
    worker_wait(&feed->worker);
    int rc = feed->order.ready.records.len || feed->has_more ? 0 : read_other(feed, untimed, err);
    order_swap(&feed->order, &feed->taking);
    feed->next = 0;
    feed->read_bytes = feed->reader->offset;
    feed->total_bytes = feed->reader->size;
    folder_add_progress(feed->reader->folder, &feed->read_bytes, &feed->total_bytes);
    if (feed->has_more) {
        feed->has_more = false;
        worker_start(&feed->worker, read_batch, feed);
    }
    return rc;
}
