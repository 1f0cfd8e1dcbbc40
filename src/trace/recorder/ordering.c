#include "trace/recorder/ordering.h"

static void recycle(struct ordering *ordering, struct record_batch **batch)
{
    if (*batch)
        queue_recycle(ordering->queue, *batch);
    *batch = NULL;
}

void ordering_fini(struct ordering *ordering)
{
    recycle(ordering, &ordering->older);
    recycle(ordering, &ordering->newer);
    vec_fini(&ordering->waiting);
}

static int compare_records(const void *left, const void *right)
{
    const struct queued_record *a = *(const struct queued_record *const *)left;
    const struct queued_record *b = *(const struct queued_record *const *)right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->serial, b->serial);
}

int ordering_add(struct ordering *ordering, struct record_batch *batch)
{
    ordering->older = ordering->newer;
    ordering->newer = batch;
    if (ordering->older)
        ordering->complete_until = ordering->older->time;
    size_t kept = 0;
    for (; ordering->next < ordering->waiting.len; ordering->next++)
        ordering->waiting.items[kept++] = ordering->waiting.items[ordering->next];
    ordering->waiting.len = kept;
    ordering->next = 0;
    int rc = 0;
    batch_each(queued, batch)
    {
        /* Clamping the time ensures that the next round empties this batch. */
        queued->time = min_u64(queued->time, batch->time);
        rc = rc ?: vec_push(&ordering->waiting, queued);
    }
    vec_sort(&ordering->waiting, compare_records);
    return rc;
}

void ordering_end(struct ordering *ordering)
{
    ordering->complete_until = UINT64_MAX;
}

/* Each step of unwinding depends on the one before, so its cache misses would not overlap. It is
 * inlined by force, because GCC drops calls of a function that only prefetches. */
static inline __attribute__((always_inline)) void prefetch(const struct queued_record *queued)
{
    enum {
        LINE = 64,
        PREFETCHED = 6144
    };
    const char *bytes = (const char *)queued;
    for (size_t at = 0; at < min_u64(queued->size, PREFETCHED); at += LINE)
        __builtin_prefetch(bytes + at);
    __builtin_prefetch(bytes + queued->size - 1);
}

const struct queued_record *ordering_next(struct ordering *ordering)
{
    const struct queued_record **waiting = ordering->waiting.items;
    if (ordering->next == ordering->waiting.len ||
        waiting[ordering->next]->time > ordering->complete_until) {
        recycle(ordering, &ordering->older);
        return NULL;
    }
    if (ordering->next + 1 < ordering->waiting.len)
        prefetch(waiting[ordering->next + 1]);
    return waiting[ordering->next++];
}
