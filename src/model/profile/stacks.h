/* Interned stacks and their weights. A zeroed table is empty. One thread at a time. */
#pragma once

#include "base/interner.h"
#include "base/vec.h"

#define NO_NODE UINT32_MAX

/* A stack is its parent, whose index is lower, plus one frame. A root's parent is NO_NODE. */
struct stack_node {
    uint32_t parent, frame;
};

/* The samples of one event that have one stack. No two weights have the same event and node. */
struct stack_weight {
    uint32_t event, node;
    uint64_t samples, period;
};

struct stack_table {
    VEC(struct stack_node) nodes;
    VEC(struct stack_weight) weights;
    /* These catch up with the arrays when they are next used, so others may append entries. */
    struct interner node_index, weight_index;
};

int stack_intern(struct stack_table *table, uint32_t parent, uint32_t frame, uint32_t *node);
int stack_add(struct stack_table *table, struct stack_weight weight);
/*
 * Adds another table. The arrays `frames` and `events` translate its indices, unless they are NULL.
 * `nodes` receives the new index of each of its nodes.
 */
int stack_table_merge(struct stack_table *table, const struct stack_table *other,
                      const uint32_t *frames, const uint32_t *events, uint32_t *nodes);
/*
 * Frees the hash indices, which are rebuilt on demand. Call it before moving or removing entries.
 */
void stack_table_drop_indices(struct stack_table *table);
void stack_table_fini(struct stack_table *table);
