#include "model/profile/stacks.h"

#include "base/hash.h"

struct items {
    const void *first;
    size_t size, len;
};

static uint64_t key_at(struct items items, size_t position)
{
    uint64_t key;
    memcpy(&key, (const char *)items.first + position * items.size, sizeof key);
    return key;
}

/* The slot with the key's position plus one, or the free one where that belongs. */
static inline uint32_t *find_slot(const struct pair_index *index, struct items items, uint64_t key)
{
    size_t at = (hash_word(key * 0x2545f4914f6cdd1dULL) >> 32) & (index->cap - 1);
    while (index->slots[at] && key_at(items, index->slots[at] - 1) != key)
        at = (at + 1) & (index->cap - 1);
    return &index->slots[at];
}

static int rebuild(struct pair_index *index, struct items items)
{
    size_t cap = 1024;
    while (cap <= 2 * items.len)
        cap *= 2;
    free(index->slots);
    index->slots = items.len < NO_NODE / 2 ? calloc(cap, sizeof *index->slots) : NULL;
    index->cap = index->slots ? cap : 0;
    for (size_t i = 0; index->slots && i < items.len; i++)
        *find_slot(index, items, key_at(items, i)) = (uint32_t)i + 1;
    return index->slots ? 0 : -ENOMEM;
}

int stack_intern(struct stack_table *table, uint32_t parent, uint32_t frame, uint32_t *node)
{
    struct stack_node wanted = {parent, frame};
    struct items items = {table->nodes.items, sizeof wanted, table->nodes.len};
    if (UNLIKELY(2 * items.len >= table->node_index.cap))
        TRY(rebuild(&table->node_index, items));
    uint32_t *slot = find_slot(&table->node_index, items, key_at((struct items){&wanted}, 0));
    if (!*slot) {
        TRY(vec_push(&table->nodes, wanted));
        *slot = (uint32_t)table->nodes.len;
    }
    *node = *slot - 1;
    return 0;
}

int stack_add(struct stack_table *table, struct stack_weight weight)
{
    struct items items = {table->weights.items, sizeof weight, table->weights.len};
    if (UNLIKELY(2 * items.len >= table->weight_index.cap))
        TRY(rebuild(&table->weight_index, items));
    uint32_t *slot = find_slot(&table->weight_index, items, key_at((struct items){&weight}, 0));
    if (*slot) {
        table->weights.items[*slot - 1].samples += weight.samples;
        table->weights.items[*slot - 1].period += weight.period;
        return 0;
    }
    TRY(vec_push(&table->weights, weight));
    *slot = (uint32_t)table->weights.len;
    return 0;
}

int stack_table_merge(struct stack_table *table, const struct stack_table *other,
                      const uint32_t *frames, const uint32_t *events, uint32_t *nodes)
{
    for (size_t i = 0; i < other->nodes.len; i++) {
        struct stack_node node = other->nodes.items[i];
        TRY(stack_intern(table, node.parent == NO_NODE ? NO_NODE : nodes[node.parent],
                         frames ? frames[node.frame] : node.frame, &nodes[i]));
    }
    vec_each(weight, &other->weights)
        TRY(stack_add(table,
                      (struct stack_weight){events ? events[weight->event] : weight->event,
                                            nodes[weight->node], weight->samples, weight->period}));
    return 0;
}

void stack_table_drop_indices(struct stack_table *table)
{
    free(table->node_index.slots);
    free(table->weight_index.slots);
    table->node_index = table->weight_index = (struct pair_index){0};
}

void stack_table_fini(struct stack_table *table)
{
    stack_table_drop_indices(table);
    vec_fini(&table->nodes);
    vec_fini(&table->weights);
}
