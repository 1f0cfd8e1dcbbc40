#include "model/profile/stacks.h"

static uint64_t hash_pair(uint32_t high, uint32_t low)
{
    return hash_word((uint64_t)high << 32 | low);
}

static int update_node_index(struct stack_table *table)
{
    for (size_t i = table->node_index.len; i < table->nodes.len; i++) {
        struct stack_node node = table->nodes.items[i];
        TRY(interner_add(&table->node_index, hash_pair(node.parent, node.frame), (uint32_t)i));
    }
    return 0;
}

int stack_intern(struct stack_table *table, uint32_t parent, uint32_t frame, uint32_t *node)
{
    TRY(update_node_index(table));
    const struct stack_node *nodes = table->nodes.items;
    *node = interner_find(&table->node_index, hash_pair(parent, frame), i,
                          nodes[i].parent == parent && nodes[i].frame == frame);
    if (*node != INTERNER_NONE)
        return 0;
    *node = (uint32_t)table->nodes.len;
    return *node < INT32_MAX ? vec_push(&table->nodes, (struct stack_node){parent, frame})
                             : -ENOMEM;
}

static int update_weight_index(struct stack_table *table)
{
    for (size_t i = table->weight_index.len; i < table->weights.len; i++) {
        struct stack_weight weight = table->weights.items[i];
        TRY(interner_add(&table->weight_index, hash_pair(weight.event, weight.node), (uint32_t)i));
    }
    return 0;
}

int stack_add(struct stack_table *table, struct stack_weight weight)
{
    TRY(update_weight_index(table));
    struct stack_weight *weights = table->weights.items;
    uint32_t index =
        interner_find(&table->weight_index, hash_pair(weight.event, weight.node), i,
                      weights[i].event == weight.event && weights[i].node == weight.node);
    if (index == INTERNER_NONE)
        return table->weights.len < INT32_MAX ? vec_push(&table->weights, weight) : -ENOMEM;
    weights[index].samples += weight.samples;
    weights[index].period += weight.period;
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
    interner_fini(&table->node_index);
    interner_fini(&table->weight_index);
}

void stack_table_fini(struct stack_table *table)
{
    stack_table_drop_indices(table);
    vec_fini(&table->nodes);
    vec_fini(&table->weights);
}
