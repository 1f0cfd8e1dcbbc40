#include "trace/perfdata/order.h"

#include "base/bounds.h"

enum {
    CHUNK_BYTES = 1 << 18, /* also its alignment, so a record's address gives its chunk */
};

struct order_chunk {
    struct order_chunk *next_spare;
    size_t used, records;
};

static void recycle(struct record_order *order, struct order_chunk *chunk)
{
    chunk->next_spare = order->spare;
    order->spare = chunk;
    order->bytes -= CHUNK_BYTES;
}

static void release_record(struct record_order *order, const struct perf_event_header *record)
{
    struct order_chunk *chunk = (void *)((const char *)record - (uintptr_t)record % CHUNK_BYTES);
    if (!--chunk->records && chunk != order->chunk)
        recycle(order, chunk);
}

void order_fini(struct record_order *order)
{
    if (order->current)
        release_record(order, order->current);
    for (size_t i = order->next; i < order->queue.len; i++)
        release_record(order, order->queue.items[i].record);
    free(order->chunk);
    for (struct order_chunk *chunk; (chunk = order->spare); free(chunk))
        order->spare = chunk->next_spare;
    vec_fini(&order->queue);
    free(order->scratch);
}

static int start_chunk(struct record_order *order)
{
    struct order_chunk *chunk = order->spare;
    if (chunk)
        order->spare = chunk->next_spare;
    else if (!(chunk = aligned_alloc(CHUNK_BYTES, CHUNK_BYTES)))
        return -ENOMEM;
    if (order->chunk && !order->chunk->records)
        recycle(order, order->chunk);
    *chunk = (struct order_chunk){.used = sizeof *chunk};
    order->chunk = chunk;
    order->bytes += CHUNK_BYTES;
    return 0;
}

static size_t end_of_run(const struct timed_record *items, size_t start, size_t len)
{
    size_t end = start + (start < len);
    while (end < len && items[end - 1].time <= items[end].time)
        end++;
    return end;
}

/* A stable merge of the runs that are in order already: there is one for each ring. */
static int sort(struct record_order *order)
{
    struct timed_record *items = order->queue.items;
    size_t len = order->queue.len;
    while (end_of_run(items, 0, len) < len) {
        if (order->scratch_len < len) {
            free(order->scratch);
            order->scratch = malloc(order->queue.cap * sizeof *items);
            order->scratch_len = order->scratch ? order->queue.cap : 0;
        }
        if (!order->scratch)
            return -ENOMEM;
        for (size_t start = 0, end; start < len; start = end) {
            size_t middle = end_of_run(items, start, len);
            end = end_of_run(items, middle, len);
            const struct timed_record *left =
                memcpy(order->scratch, items + start, (middle - start) * sizeof *items);
            for (size_t to = start, right = middle; to < right; to++)
                items[to] =
                    right < end && items[right].time < left->time ? items[right++] : *left++;
        }
    }
    return 0;
}

/* Sorts the records that have not been taken, and marks none of them ready. */
static int sort_remaining(struct record_order *order)
{
    order->queue.len -= order->next;
    if (order->next)
        memmove(order->queue.items, order->queue.items + order->next,
                order->queue.len * sizeof *order->queue.items);
    order->next = order->ready = 0;
    return sort(order);
}

int order_put(struct record_order *order, const struct perf_event_header *record, uint64_t time)
{
    size_t size = (record->size + 7U) & ~7U;
    if (!order->chunk || order->chunk->used + size > CHUNK_BYTES)
        TRY(start_chunk(order));
    void *copy = memcpy((char *)order->chunk + order->chunk->used, record, record->size);
    TRY(vec_push(&order->queue, (struct timed_record){time, copy}));
    order->chunk->used += size;
    order->chunk->records++;
    order->latest = max_u64(order->latest, time);
    if (order->bytes <= (order->has_rounds ? LIMIT_HELD : LIMIT_HELD_NO_ROUNDS))
        return 0;
    TRY(sort_remaining(order));
    order->ready = (order->queue.len + 1) / 2;
    return 0;
}

int order_end_round(struct record_order *order)
{
    uint64_t limit = order->latest_by_round;
    order->has_rounds = true;
    /* Skip the sort if the round added few records to a long queue. */
    enum {
        LONG_QUEUE = 4096
    };
    size_t waiting = order->queue.len - order->next;
    if (waiting > LONG_QUEUE && waiting - order->held < waiting / 8)
        return 0;
    order->latest_by_round = order->latest;
    TRY(sort_remaining(order));
    while (order->ready < order->queue.len && order->queue.items[order->ready].time <= limit)
        order->ready++;
    order->held = order->queue.len - order->ready;
    return 0;
}

int order_release_all(struct record_order *order)
{
    TRY(sort_remaining(order));
    order->ready = order->queue.len;
    return 0;
}

const struct timed_record *order_take(struct record_order *order)
{
    if (order->current)
        release_record(order, order->current);
    order->current = NULL;
    if (order->next == order->ready)
        return NULL;
    const struct timed_record *queued = &order->queue.items[order->next++];
    order->current = queued->record;
    order->released = max_u64(order->released, queued->time);
    return queued;
}
