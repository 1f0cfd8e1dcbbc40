#include "trace/perfdata/order.h"

#include "base/bounds.h"

enum {
    CHUNK_BYTES = 1 << 18, /* also its alignment, so a record's address gives its chunk */
};

struct order_chunk {
    struct order_chunk *next;
    size_t used, records;
};

static void push_chunk(struct order_chunk **list, struct order_chunk *chunk)
{
    chunk->next = *list;
    *list = chunk;
}

static struct order_chunk *pop_chunk(struct order_chunk **list)
{
    struct order_chunk *chunk = *list;
    if (chunk)
        *list = chunk->next;
    return chunk;
}

static void free_chunks(struct order_chunk **list)
{
    while (*list)
        free(pop_chunk(list));
}

/* None of the chunk's records is queued, so it is free once the ready ones have been used. */
static void retire(struct record_order *order, struct order_chunk *chunk)
{
    push_chunk(&order->ready.chunks, chunk);
    order->bytes -= CHUNK_BYTES;
}

static void unqueue(struct record_order *order, const struct perf_event_header *record)
{
    struct order_chunk *chunk = (void *)((const char *)record - (uintptr_t)record % CHUNK_BYTES);
    if (!--chunk->records && chunk != order->chunk)
        retire(order, chunk);
}

void record_batch_fini(struct ordered_batch *batch)
{
    vec_fini(&batch->records);
    free_chunks(&batch->chunks);
}

void order_fini(struct record_order *order)
{
    vec_each(queued, &order->queue)
        unqueue(order, queued->record);
    record_batch_fini(&order->ready);
    free(order->chunk);
    free_chunks(&order->spare);
    vec_fini(&order->queue);
    free(order->scratch);
}

static int start_chunk(struct record_order *order)
{
    struct order_chunk *chunk = pop_chunk(&order->spare) ?: aligned_alloc(CHUNK_BYTES, CHUNK_BYTES);
    if (!chunk)
        return -ENOMEM;
    if (order->chunk && !order->chunk->records)
        retire(order, order->chunk);
    *chunk = (struct order_chunk){.used = sizeof *chunk};
    order->chunk = chunk;
    order->bytes += CHUNK_BYTES;
    return 0;
}

/* NULL without memory. */
static inline const struct perf_event_header *copy_record(struct record_order *order,
                                                          const struct perf_event_header *record)
{
    size_t size = (record->size + 7U) & ~7U;
    if (UNLIKELY(!order->chunk || order->chunk->used + size > CHUNK_BYTES) &&
        start_chunk(order) < 0)
        return NULL;
    char *copy = (char *)order->chunk + order->chunk->used;
    order->chunk->used += size;
    return memcpy(copy, record, record->size);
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
    for (size_t sorted = end_of_run(items, 0, len); sorted < len;) {
        if (order->scratch_len < len) {
            free(order->scratch);
            order->scratch = malloc(order->queue.cap * sizeof *items);
            order->scratch_len = order->scratch ? order->queue.cap : 0;
        }
        if (!order->scratch)
            return -ENOMEM;
        for (size_t start = 0, end; start < len; start = end) {
            size_t middle = start ? end_of_run(items, start, len) : sorted;
            end = end_of_run(items, middle, len);
            sorted = start ? sorted : end;
            const struct timed_record *left =
                memcpy(order->scratch, items + start, (middle - start) * sizeof *items);
            for (size_t to = start, right = middle; to < right; to++)
                items[to] =
                    right < end && items[right].time < left->time ? items[right++] : *left++;
        }
    }
    return 0;
}

/* Makes the first records of the sorted queue ready. */
static int release(struct record_order *order, size_t count)
{
    if (!count)
        return 0;
    struct timed_record *items = order->queue.items;
    size_t done = 0;
    while (done < count && vec_push(&order->ready.records, items[done].record) == 0)
        unqueue(order, items[done++].record);
    order->released = max_u64(order->released, items[count - 1].time);
    order->queue.len -= done;
    memmove(items, items + done, order->queue.len * sizeof *items);
    return done < count ? -ENOMEM : 0;
}

int order_put(struct record_order *order, const struct perf_event_header *record, uint64_t time)
{
    const struct perf_event_header *copy = copy_record(order, record);
    TRY(copy ? vec_push(&order->queue, (struct timed_record){time, copy}) : -ENOMEM);
    order->chunk->records++;
    order->latest = max_u64(order->latest, time);
    if (LIKELY(order->bytes <= (order->has_rounds ? LIMIT_HELD : LIMIT_HELD_NO_ROUNDS)))
        return 0;
    TRY(sort(order));
    return release(order, (order->queue.len + 1) / 2);
}

int order_put_ready(struct record_order *order, const struct perf_event_header *record)
{
    const struct perf_event_header *copy = copy_record(order, record);
    return copy ? vec_push(&order->ready.records, copy) : -ENOMEM;
}

int order_end_round(struct record_order *order)
{
    uint64_t limit = order->latest_by_round;
    order->has_rounds = true;
    /* Skip the sort if the round added few records to a long queue. */
    enum {
        LONG_QUEUE = 4096
    };
    size_t waiting = order->queue.len;
    if (waiting > LONG_QUEUE && waiting - order->held < waiting / 8)
        return 0;
    order->latest_by_round = order->latest;
    TRY(sort(order));
    TRY(release(order, vec_count_up_to(&order->queue, time, limit)));
    order->held = order->queue.len;
    return 0;
}

int order_release_all(struct record_order *order)
{
    TRY(sort(order));
    return release(order, order->queue.len);
}

void order_swap(struct record_order *order, struct ordered_batch *batch)
{
    while (batch->chunks)
        push_chunk(&order->spare, pop_chunk(&batch->chunks));
    batch->records.len = 0;
    struct ordered_batch used = *batch;
    *batch = order->ready;
    order->ready = used;
}
