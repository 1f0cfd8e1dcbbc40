#include "model/profile/stack_batch.h"

#include <sys/mman.h>

enum {
    MIN_BITS = 10,
    HUGE_PAGE = 2 << 20,
};

/* Both indices are stored plus one, so that 0 means none. */
struct stack_slot {
    uint64_t hash;
    uint32_t node;
    uint32_t weight; /* the node's first weight; stack_add() finds those of other events */
};

void stack_batch_fini(struct stack_batch *batch)
{
    free(batch->slots);
    vec_fini(&batch->frames);
    vec_fini(&batch->prefixes);
    *batch = (struct stack_batch){batch->profile};
}

static uint64_t stack_hash(uint64_t parent, uint32_t frame)
{
    return hash_word(parent + frame + 1);
}

static struct stack_slot *find(const struct stack_batch *batch, uint64_t hash)
{
    size_t at = hash >> (64 - batch->bits);
    while (batch->slots[at].node && batch->slots[at].hash != hash)
        at = (at + 1) & (((size_t)1 << batch->bits) - 1);
    return &batch->slots[at];
}

static int index_table(struct stack_batch *batch)
{
    const struct stack_table *table = &batch->profile->stacks;
    uint64_t *hashes = calloc(table->nodes.len + 1, sizeof *hashes);
    if (!hashes)
        return -ENOMEM;
    for (uint32_t i = 0; i < table->nodes.len; i++) {
        struct stack_node node = table->nodes.items[i];
        hashes[i] = stack_hash(node.parent == NO_NODE ? 0 : hashes[node.parent], node.frame);
        *find(batch, hashes[i]) = (struct stack_slot){hashes[i], i + 1};
    }
    for (size_t i = table->weights.len; i-- > 0;)
        find(batch, hashes[table->weights.items[i].node])->weight = (uint32_t)i + 1;
    free(hashes);
    return 0;
}

/* Slots are accessed at random, so with small pages most accesses would also miss the TLB. */
static struct stack_slot *new_slots(unsigned bits)
{
    size_t size = sizeof(struct stack_slot) << bits;
    struct stack_slot *slots = aligned_alloc(min_u64(size, HUGE_PAGE), size);
    if (slots && size >= HUGE_PAGE)
        madvise(slots, size, MADV_HUGEPAGE);
    return slots ? memset(slots, 0, size) : NULL;
}

static int reserve(struct stack_batch *batch, size_t nodes)
{
    unsigned old_bits = batch->bits;
    unsigned bits = old_bits ?: MIN_BITS;
    while (nodes > (size_t)5 << (bits - 3))
        bits++;
    if (bits == old_bits)
        return 0;
    struct stack_slot *old = batch->slots;
    struct stack_slot *slots = bits < 32 ? new_slots(bits) : NULL;
    if (!slots)
        return -ENOMEM;
    batch->slots = slots;
    batch->bits = bits;
    if (!old)
        return index_table(batch);
    /* A slot's position follows its hash's high bits, so both tables are walked in order. */
    for (size_t i = 0; i < (size_t)1 << old_bits; i++)
        if (old[i].node)
            *find(batch, old[i].hash) = old[i];
    free(old);
    return 0;
}

/* Adds a node for each frame after the stack's longest known prefix. */
static int add_nodes(struct stack_batch *batch, const uint32_t *frames, size_t count)
{
    struct stack_table *table = &batch->profile->stacks;
    uint64_t hash = 0;
    batch->prefixes.len = 0;
    for (size_t i = 0; i < count; i++) {
        hash = stack_hash(hash, frames[i]);
        TRY(vec_push(&batch->prefixes, hash));
    }
    uint32_t parent = NO_NODE;
    size_t known = batch->prefixes.len;
    while (known > 1 && parent == NO_NODE)
        parent = find(batch, batch->prefixes.items[--known - 1])->node - 1;
    for (size_t i = parent == NO_NODE ? 0 : known; i < batch->prefixes.len; i++) {
        TRY(vec_push(&table->nodes, (struct stack_node){parent, frames[i]}));
        parent = (uint32_t)table->nodes.len - 1;
        hash = batch->prefixes.items[i];
        *find(batch, hash) = (struct stack_slot){hash, parent + 1};
    }
    return 0;
}

static int add_weight(struct profile *profile, struct stack_slot *slot,
                      const struct pending_sample *sample)
{
    struct stack_table *table = &profile->stacks;
    struct stack_weight weight = {sample->event, slot->node - 1, 1, sample->period};
    if (profile->keep & KEEP_SAMPLE_TIMES)
        TRY(vec_push(&profile->timed_samples, (struct timed_sample){sample->time, sample->period,
                                                                    sample->event, weight.node}));
    if (!slot->weight) {
        TRY(vec_push(&table->weights, weight));
        slot->weight = (uint32_t)table->weights.len;
        return 0;
    }
    struct stack_weight *first = &table->weights.items[slot->weight - 1];
    if (first->event != sample->event)
        return stack_add(table, weight);
    first->samples++;
    first->period += sample->period;
    return 0;
}

int stack_batch_flush(struct stack_batch *batch)
{
    if (!batch->pending_count)
        return 0;
    struct stack_table *table = &batch->profile->stacks;
    TRY(reserve(batch, table->nodes.len + batch->frames.len));
    struct stack_slot *slots[STACKS_PER_BATCH];
    for (size_t i = 0, start = 0; i < batch->pending_count; start = batch->pending[i++].end) {
        const struct pending_sample *sample = &batch->pending[i];
        slots[i] = find(batch, sample->hash);
        if (!slots[i]->node) {
            TRY(add_nodes(batch, batch->frames.items + start, sample->end - start));
            slots[i] = find(batch, sample->hash);
        } else if (slots[i]->weight) {
            __builtin_prefetch(&table->weights.items[slots[i]->weight - 1], 1);
        }
    }
    for (size_t i = 0; i < batch->pending_count; i++)
        TRY(add_weight(batch->profile, slots[i], &batch->pending[i]));
    batch->pending_count = batch->frames.len = 0;
    return 0;
}

int stack_batch_add(struct stack_batch *batch, uint32_t event, uint64_t time, uint64_t period)
{
    uint64_t hash = 0;
    for (size_t i = batch->pending_count ? batch->pending[batch->pending_count - 1].end : 0;
         i < batch->frames.len; i++)
        hash = stack_hash(hash, batch->frames.items[i]);
    if (batch->slots)
        __builtin_prefetch(&batch->slots[hash >> (64 - batch->bits)]);
    batch->pending[batch->pending_count++] =
        (struct pending_sample){hash, time, period, event, (uint32_t)batch->frames.len};
    return batch->pending_count < STACKS_PER_BATCH ? 0 : stack_batch_flush(batch);
}
