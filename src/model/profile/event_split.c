#include "model/profile/event_split.h"

enum {
    /* An event is copied only if the whole profile is more than this many times as large. */
    MIN_SAVING = 32
};

void event_split_fini(struct event_split *split)
{
    stack_table_fini(&split->part.stacks);
    free(split->first_weight);
    vec_fini(&split->used_nodes);
}

static int list_weights(struct event_split *split)
{
    const struct stack_table *stacks = &split->whole->stacks;
    size_t events = split->whole->events.len;
    split->first_weight =
        calloc(events + stacks->weights.len + stacks->nodes.len, sizeof *split->first_weight);
    if (!split->first_weight)
        return -ENOMEM;
    split->next_weight = split->first_weight + events;
    split->part_node = split->next_weight + stacks->weights.len;
    for (uint32_t i = (uint32_t)stacks->weights.len; i-- > 0;) {
        uint32_t *first_weight = &split->first_weight[stacks->weights.items[i].event];
        split->next_weight[i] = *first_weight;
        *first_weight = i + 1;
    }
    return 0;
}

static int find_used(struct event_split *split, uint32_t event)
{
    const struct stack_table *stacks = &split->whole->stacks;
    vec_each(node, &split->used_nodes)
        split->part_node[*node] = 0;
    split->used_nodes.len = 0;
    for (uint32_t at = split->first_weight[event]; at; at = split->next_weight[at - 1]) {
        for (uint32_t node = stacks->weights.items[at - 1].node;
             node != NO_NODE && !split->part_node[node]; node = stacks->nodes.items[node].parent) {
            TRY(vec_push(&split->used_nodes, node));
            split->part_node[node] = (uint32_t)split->used_nodes.len;
        }
    }
    return 0;
}

static int compare_indices(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* The nodes keep their order, so a view of the part is the same as one of the whole. */
static int copy_used(struct event_split *split, uint32_t event)
{
    const struct stack_table *stacks = &split->whole->stacks;
    struct stack_table *copy = &split->part.stacks;
    vec_sort(&split->used_nodes, compare_indices);
    vec_each(used_nodes, &split->used_nodes) {
        struct stack_node node = stacks->nodes.items[*used_nodes];
        node.parent = node.parent == NO_NODE ? NO_NODE : split->part_node[node.parent] - 1;
        TRY(vec_push(&copy->nodes, node));
        split->part_node[*used_nodes] = (uint32_t)copy->nodes.len;
    }
    for (uint32_t at = split->first_weight[event]; at; at = split->next_weight[at - 1]) {
        struct stack_weight weight = stacks->weights.items[at - 1];
        weight.node = split->part_node[weight.node] - 1;
        TRY(vec_push(&copy->weights, weight));
    }
    return 0;
}

int event_split_get(struct event_split *split, uint32_t event, const struct profile **part)
{
    const struct profile *whole = *part = split->whole;
    if (whole->events.len <= MIN_SAVING || profile_is_wall(whole))
        return 0;
    if (!split->first_weight)
        TRY(list_weights(split));
    TRY(find_used(split, event));
    if (split->used_nodes.len > whole->stacks.nodes.len / MIN_SAVING)
        return 0;
    stack_table_fini(&split->part.stacks);
    split->part = *whole;
    split->part.stacks = (struct stack_table){0};
    *part = &split->part;
    return copy_used(split, event);
}
