/*
 * Rewrites the stacks when names arrive after their samples. Only stacks with a replaced location
 * can become equal, so only those are looked up.
 */
#include "base/map.h"
#include "model/profile/profile.h"

struct stack_rewrite {
    bool *is_new;    /* for each location: it replaces another */
    bool *has_new;   /* for each new node: its stack has such a location */
    uint32_t *moved; /* for each node, its new index */
    struct map nodes, weights;
};

static void stack_rewrite_fini(struct stack_rewrite *r)
{
    free(r->is_new);
    free(r->has_new);
    free(r->moved);
    map_fini(&r->nodes);
    map_fini(&r->weights);
}

/* Replaces *index by the first index that was given with this key. */
static int find_first(struct map *map, uint32_t high, uint32_t low, uint32_t *index)
{
    uint64_t key = (uint64_t)high << 32 | low;
    uint32_t first = map_get(map, key);
    if (first == MAP_NONE)
        return map_put(map, key, *index);
    *index = first;
    return 0;
}

static int rewrite_nodes(struct stack_table *table, const uint32_t *replacements,
                         struct stack_rewrite *r)
{
    uint32_t kept = 0;
    for (size_t i = 0; i < table->nodes.len; i++) {
        struct stack_node node = table->nodes.items[i];
        node = (struct stack_node){node.parent == NO_NODE ? NO_NODE : r->moved[node.parent],
                                   replacements[node.frame]};
        bool has_new = r->is_new[node.frame] || (node.parent != NO_NODE && r->has_new[node.parent]);
        r->moved[i] = kept;
        if (has_new)
            TRY(find_first(&r->nodes, node.parent, node.frame, &r->moved[i]));
        if (r->moved[i] == kept) {
            r->has_new[kept] = has_new;
            table->nodes.items[kept++] = node;
        }
    }
    table->nodes.len = kept;
    return 0;
}

static int rewrite_weights(struct stack_table *table, struct stack_rewrite *r)
{
    uint32_t kept = 0;
    vec_each(weight, &table->weights) {
        uint32_t index = kept;
        weight->node = r->moved[weight->node];
        if (r->has_new[weight->node])
            TRY(find_first(&r->weights, weight->event, weight->node, &index));
        if (index == kept) {
            table->weights.items[kept++] = *weight;
        } else {
            table->weights.items[index].samples += weight->samples;
            table->weights.items[index].period += weight->period;
        }
    }
    table->weights.len = kept;
    return 0;
}

int profile_replace_locations(struct profile *profile, const uint32_t *replacements)
{
    struct stack_table *table = &profile->stacks;
    GUARD(stack_rewrite_fini)
    struct stack_rewrite r = {calloc(profile->table.locations.len + 1, sizeof *r.is_new),
                              calloc(table->nodes.len + 1, sizeof *r.has_new),
                              calloc(table->nodes.len + 1, sizeof *r.moved)};
    if (!r.is_new || !r.has_new || !r.moved)
        return -ENOMEM;
    vec_each(node, &table->nodes)
        r.is_new[replacements[node->frame]] |= replacements[node->frame] != node->frame;
    stack_table_drop_indices(table);
    TRY(rewrite_nodes(table, replacements, &r));
    TRY(rewrite_weights(table, &r));
    vec_each(sample, &profile->timed_samples)
        sample->node = r.moved[sample->node];
    vec_each(node, &profile->pinned)
        *node = r.moved[*node];
    return 0;
}
