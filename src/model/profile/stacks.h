/* Interned stacks, and what the samples gave each. A zeroed table is empty. */
#pragma once

#include "base/interner.h"
#include "base/vec.h"

#define NO_NODE UINT32_MAX

/* A stack: a parent stack, whose index is lower, and one more frame. A root has NO_NODE. */
struct stack_node {
    uint32_t parent, frame;
};

/* There is at most one for each event and node. */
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
/* Adds all of another table. Its frames and events become what the arrays say, unless those are
 * NULL. `nodes` is filled with where each node went. */
int stack_table_merge(struct stack_table *table, const struct stack_table *other,
                      const uint32_t *frames, const uint32_t *events, uint32_t *nodes);
/* Frees what only adding needs. Adding more still works. */
void stack_table_drop_indices(struct stack_table *table);
void stack_table_fini(struct stack_table *table);
