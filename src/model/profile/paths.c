#include "model/profile/paths.h"

#include <sys/mman.h>

enum {
    LEAST_BITS = 10,
    HUGE_PAGE = 2 << 20,
};

/* Both indices are plus one, so that 0 is none. */
struct path_slot {
    uint64_t hash;
    uint32_t node;
    uint32_t weight; /* the node's first; stack_add() finds those of other events */
};

void paths_fini(struct paths *paths)
{
    free(paths->slots);
    vec_fini(&paths->frames);
    vec_fini(&paths->prefixes);
    *paths = (struct paths){paths->profile};
}

static uint64_t path_hash(uint64_t parent, uint32_t frame)
{
    return hash_word(parent + frame + 1);
}

static struct path_slot *find(const struct paths *paths, uint64_t hash)
{
    size_t at = hash >> (64 - paths->bits);
    while (paths->slots[at].node && paths->slots[at].hash != hash)
        at = (at + 1) & (((size_t)1 << paths->bits) - 1);
    return &paths->slots[at];
}

static int index_table(struct paths *paths)
{
    const struct stack_table *table = &paths->profile->stacks;
    uint64_t *hashes = calloc(table->nodes.len + 1, sizeof *hashes);
    if (!hashes)
        return -ENOMEM;
    for (uint32_t i = 0; i < table->nodes.len; i++) {
        struct node node = table->nodes.items[i];
        hashes[i] = path_hash(node.parent == NO_NODE ? 0 : hashes[node.parent], node.frame);
        *find(paths, hashes[i]) = (struct path_slot){hashes[i], i + 1};
    }
    for (size_t i = table->weights.len; i-- > 0;)
        find(paths, hashes[table->weights.items[i].node])->weight = (uint32_t)i + 1;
    free(hashes);
    return 0;
}

/* They are visited at random, so with small pages most visits would miss the TLB too. */
static struct path_slot *new_slots(unsigned bits)
{
    size_t size = sizeof(struct path_slot) << bits;
    struct path_slot *slots = aligned_alloc(min_u64(size, HUGE_PAGE), size);
    if (slots && size >= HUGE_PAGE)
        madvise(slots, size, MADV_HUGEPAGE);
    return slots ? memset(slots, 0, size) : NULL;
}

static int make_room(struct paths *paths, size_t nodes)
{
    unsigned old_bits = paths->bits;
    unsigned bits = old_bits ?: LEAST_BITS;
    while (nodes > (size_t)5 << (bits - 3))
        bits++;
    if (bits == old_bits)
        return 0;
    struct path_slot *old = paths->slots;
    struct path_slot *slots = bits < 32 ? new_slots(bits) : NULL;
    if (!slots)
        return -ENOMEM;
    paths->slots = slots;
    paths->bits = bits;
    if (!old)
        return index_table(paths);
    /* A slot's place follows the high bits of its hash, so both tables are walked in order. */
    for (size_t i = 0; i < (size_t)1 << old_bits; i++)
        if (old[i].node)
            *find(paths, old[i].hash) = old[i];
    free(old);
    return 0;
}

/* Adds the frames below the longest beginning of the stack that is known already. */
static int add_nodes(struct paths *paths, const uint32_t *frames, size_t count)
{
    struct stack_table *table = &paths->profile->stacks;
    uint64_t hash = 0;
    paths->prefixes.len = 0;
    for (size_t i = 0; i < count; i++) {
        hash = path_hash(hash, frames[i]);
        TRY(vec_push(&paths->prefixes, hash));
    }
    uint32_t parent = NO_NODE;
    size_t known = paths->prefixes.len;
    while (known > 1 && parent == NO_NODE)
        parent = find(paths, paths->prefixes.items[--known - 1])->node - 1;
    for (size_t i = parent == NO_NODE ? 0 : known; i < paths->prefixes.len; i++) {
        TRY(vec_push(&table->nodes, (struct node){parent, frames[i]}));
        parent = (uint32_t)table->nodes.len - 1;
        hash = paths->prefixes.items[i];
        *find(paths, hash) = (struct path_slot){hash, parent + 1};
    }
    return 0;
}

static int add_weight(struct profile *profile, struct path_slot *slot,
                      const struct waiting_path *path)
{
    struct stack_table *table = &profile->stacks;
    struct weight weight = {path->event, slot->node - 1, 1, path->period};
    if (profile->keep & KEEP_MOMENTS)
        TRY(vec_push(&profile->moments,
                     (struct timed_sample){path->time, path->period, path->event, weight.node}));
    if (!slot->weight) {
        TRY(vec_push(&table->weights, weight));
        slot->weight = (uint32_t)table->weights.len;
        return 0;
    }
    struct weight *first = &table->weights.items[slot->weight - 1];
    if (first->event != path->event)
        return stack_add(table, weight);
    first->samples++;
    first->period += path->period;
    return 0;
}

int paths_flush(struct paths *paths)
{
    if (!paths->waiting)
        return 0;
    struct stack_table *table = &paths->profile->stacks;
    TRY(make_room(paths, table->nodes.len + paths->frames.len));
    struct path_slot *slots[PATHS_PER_BATCH];
    for (size_t i = 0, start = 0; i < paths->waiting; start = paths->batch[i++].end) {
        const struct waiting_path *path = &paths->batch[i];
        slots[i] = find(paths, path->hash);
        if (!slots[i]->node) {
            TRY(add_nodes(paths, paths->frames.items + start, path->end - start));
            slots[i] = find(paths, path->hash);
        } else if (slots[i]->weight) {
            __builtin_prefetch(&table->weights.items[slots[i]->weight - 1], 1);
        }
    }
    for (size_t i = 0; i < paths->waiting; i++)
        TRY(add_weight(paths->profile, slots[i], &paths->batch[i]));
    paths->waiting = paths->frames.len = 0;
    return 0;
}

int paths_add(struct paths *paths, uint32_t event, uint64_t time, uint64_t period)
{
    uint64_t hash = 0;
    for (size_t i = paths->waiting ? paths->batch[paths->waiting - 1].end : 0;
         i < paths->frames.len; i++)
        hash = path_hash(hash, paths->frames.items[i]);
    if (paths->slots)
        __builtin_prefetch(&paths->slots[hash >> (64 - paths->bits)]);
    paths->batch[paths->waiting++] =
        (struct waiting_path){hash, time, period, event, (uint32_t)paths->frames.len};
    return paths->waiting < PATHS_PER_BATCH ? 0 : paths_flush(paths);
}
