#include "model/profile/parts.h"

enum {
    FEW = 32 /* a copy is worth its making only if the whole is more than so many times as large */
};

void parts_fini(struct parts *parts)
{
    stack_table_fini(&parts->part.stacks);
    free(parts->first);
    vec_fini(&parts->used);
}

static int list_weights(struct parts *parts)
{
    const struct stack_table *stacks = &parts->whole->stacks;
    size_t events = parts->whole->events.len;
    parts->first = calloc(events + stacks->weights.len + stacks->nodes.len, sizeof *parts->first);
    if (!parts->first)
        return -ENOMEM;
    parts->next = parts->first + events;
    parts->moved = parts->next + stacks->weights.len;
    for (uint32_t i = (uint32_t)stacks->weights.len; i-- > 0;) {
        uint32_t *first = &parts->first[stacks->weights.items[i].event];
        parts->next[i] = *first;
        *first = i + 1;
    }
    return 0;
}

static int find_used(struct parts *parts, uint32_t event)
{
    const struct stack_table *stacks = &parts->whole->stacks;
    vec_each(node, &parts->used)
        parts->moved[*node] = 0;
    parts->used.len = 0;
    for (uint32_t at = parts->first[event]; at; at = parts->next[at - 1]) {
        for (uint32_t node = stacks->weights.items[at - 1].node;
             node != NO_NODE && !parts->moved[node]; node = stacks->nodes.items[node].parent) {
            TRY(vec_push(&parts->used, node));
            parts->moved[node] = (uint32_t)parts->used.len;
        }
    }
    return 0;
}

static int compare_indices(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* The nodes keep their order, so a view of the part is the same as one of the whole. */
static int copy_used(struct parts *parts, uint32_t event)
{
    const struct stack_table *stacks = &parts->whole->stacks;
    struct stack_table *copy = &parts->part.stacks;
    vec_sort(&parts->used, compare_indices);
    vec_each(used, &parts->used) {
        struct node node = stacks->nodes.items[*used];
        node.parent = node.parent == NO_NODE ? NO_NODE : parts->moved[node.parent] - 1;
        TRY(vec_push(&copy->nodes, node));
        parts->moved[*used] = (uint32_t)copy->nodes.len;
    }
    for (uint32_t at = parts->first[event]; at; at = parts->next[at - 1]) {
        struct weight weight = stacks->weights.items[at - 1];
        weight.node = parts->moved[weight.node] - 1;
        TRY(vec_push(&copy->weights, weight));
    }
    return 0;
}

int parts_get(struct parts *parts, uint32_t event, const struct profile **part)
{
    const struct profile *whole = *part = parts->whole;
    if (whole->events.len <= FEW || profile_is_wall(whole))
        return 0;
    if (!parts->first)
        TRY(list_weights(parts));
    TRY(find_used(parts, event));
    if (parts->used.len > whole->stacks.nodes.len / FEW)
        return 0;
    stack_table_fini(&parts->part.stacks);
    parts->part = *whole;
    parts->part.stacks = (struct stack_table){0};
    *part = &parts->part;
    return copy_used(parts, event);
}
