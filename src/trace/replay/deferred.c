#include "trace/replay/deferred.h"

#include "base/bounds.h"

enum {
    MOST_WORDS = UINT16_MAX / sizeof(uint64_t), /* a stitched chain is no longer than any other */
};

void deferred_fini(struct deferred_chains *chains)
{
    vec_each(samples, &chains->waiting)
        buf_fini(samples);
    vec_fini(&chains->waiting);
    map_fini(&chains->by_tid);
    buf_fini(&chains->ready);
    buf_fini(&chains->user);
    buf_fini(&chains->stitched);
}

static size_t padded_size(const struct perf_event_header *record)
{
    return (record->size + 7U) & ~7U;
}

int deferred_hold(struct deferred_chains *chains, uint32_t tid,
                  const struct perf_event_header *sample)
{
    uint32_t index = map_get(&chains->by_tid, tid);
    if (index == MAP_NONE) {
        index = (uint32_t)chains->waiting.len;
        TRY(vec_push(&chains->waiting, (struct buf){0}));
        TRY(map_put(&chains->by_tid, tid, index));
    }
    struct buf *samples = &chains->waiting.items[index];
    buf_add(samples, (const char *)sample, sample->size);
    buf_repeat(samples, '\0', padded_size(sample) - sample->size);
    if (samples->failed)
        return -ENOMEM;
    chains->bytes += padded_size(sample);
    return chains->bytes > LIMIT_HELD_NO_ROUNDS ? deferred_give_up(chains) : 0;
}

static void clear_ready(struct deferred_chains *chains)
{
    buf_clear(&chains->ready);
    chains->taken = 0;
}

static int release(struct deferred_chains *chains, struct buf *samples)
{
    buf_add(&chains->ready, buf_text(samples), samples->len);
    chains->bytes -= samples->len;
    buf_fini(samples);
    *samples = (struct buf){0};
    return chains->ready.failed ? -ENOMEM : 0;
}

int deferred_resolve(struct deferred_chains *chains, uint32_t tid,
                     const struct perf_event_header *record)
{
    struct cursor body = record_body(record);
    chains->cookie = cursor_u64(&body);
    size_t size = min_u64(cursor_u64(&body), MOST_WORDS) * sizeof(uint64_t);
    const char *frames = cursor_take(&body, size);
    if (body.failed)
        return -EBADMSG;
    uint32_t index = map_get(&chains->by_tid, tid);
    if (index == MAP_NONE)
        return 0;
    chains->has_user = true;
    buf_clear(&chains->user);
    buf_add(&chains->user, frames, size);
    clear_ready(chains);
    return chains->user.failed ? -ENOMEM : release(chains, &chains->waiting.items[index]);
}

int deferred_give_up(struct deferred_chains *chains)
{
    chains->has_user = false;
    clear_ready(chains);
    vec_each(samples, &chains->waiting)
        TRY(release(chains, samples));
    chains->waiting.len = 0;
    map_fini(&chains->by_tid);
    chains->by_tid = (struct map){0};
    return 0;
}

const struct perf_event_header *deferred_take(struct deferred_chains *chains)
{
    const struct perf_event_header *record = (const void *)(chains->ready.data + chains->taken);
    chains->taken += padded_size(record);
    return record;
}

int deferred_stitch(struct deferred_chains *chains, struct sample *sample)
{
    uint64_t cookie = sample->chain[sample->chain_len - 1];
    sample->chain_len -= 2;
    size_t words = sample->chain_len + 1 + chains->user.len / sizeof(uint64_t);
    if (!chains->has_user || cookie != chains->cookie || words > MOST_WORDS)
        return 0;
    struct buf *chain = &chains->stitched;
    buf_clear(chain);
    buf_add(chain, (const char *)sample->chain, sample->chain_len * sizeof(uint64_t));
    buf_add(chain, (const char *)&(uint64_t){(uint64_t)PERF_CONTEXT_USER}, sizeof(uint64_t));
    buf_add(chain, buf_text(&chains->user), chains->user.len);
    if (chain->failed)
        return -ENOMEM;
    sample->chain = (const void *)chain->data;
    sample->chain_len = words;
    return 1;
}
