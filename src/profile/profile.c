#include "profile/profile.h"

int stack_intern(struct stack_table *table, uint32_t parent, uint32_t frame, uint32_t *node)
{
    uint64_t key = (uint64_t)parent << 32 | frame;
    *node = map_get(&table->node_index, key);
    if (*node != MAP_NONE)
        return 0;
    *node = (uint32_t)table->nodes.len;
    TRY(vec_push(&table->nodes, (struct node){parent, frame}));
    return map_put(&table->node_index, key, *node);
}

int stack_add(struct stack_table *table, struct weight weight)
{
    uint64_t key = (uint64_t)weight.event << 32 | weight.node;
    uint32_t index = map_get(&table->weight_index, key);
    if (index == MAP_NONE) {
        TRY(vec_push(&table->weights, weight));
        return map_put(&table->weight_index, key, (uint32_t)table->weights.len - 1);
    }
    table->weights.items[index].samples += weight.samples;
    table->weights.items[index].period += weight.period;
    return 0;
}

void stack_table_fini(struct stack_table *table)
{
    vec_fini(&table->nodes);
    vec_fini(&table->weights);
    map_fini(&table->node_index);
    map_fini(&table->weight_index);
}

void profile_fini(struct profile *profile)
{
    vec_fini(&profile->events);
    vec_fini(&profile->functions);
    stack_table_fini(&profile->stacks);
    notes_fini(&profile->notes);
    arena_fini(&profile->arena);
}

bool profile_is_wall(const struct profile *profile)
{
    return profile->events.len && profile->events.items->role != ROLE_PLAIN;
}
