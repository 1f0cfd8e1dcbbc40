/* A call tree, built only as deep as it is printed. Call 0 is its top, and has no location. */
#pragma once

#include "model/profile/costs.h"

struct call_node {
    uint32_t location, parent;
    uint32_t child, sibling; /* largest first; NO_NODE ends the list */
    uint64_t total, samples;
    uint64_t self, self_samples; /* the part of the total that ends here */
    size_t indent;               /* scratch space for the printer */
};

/* Set the first four, and zero the rest. */
struct call_tree {
    const struct costs *costs;
    uint64_t min_period; /* a call with a smaller total is left out */
    double min_share;    /* so is a call with a smaller share of its parent */
    bool with_threads;
    VEC(struct call_node) calls;
    struct map index;
};

void tree_fini(struct call_tree *tree);
/*
 * Adds the tree of a row, or of all threads if it is NULL. `without_self` leaves out the row's self
 * cost.
 */
int tree_add_branches(struct call_tree *tree, const struct cost_row *row,
                      enum call_direction direction, bool without_self);
/* Adds the stacks that end in the row, outermost frame first. */
int tree_add_self_stacks(struct call_tree *tree, const struct cost_row *row, bool only_outermost);
/* Sorts and links the calls. Call it after the last has been added. */
int tree_finish(struct call_tree *tree);
/* The next call in depth-first order, or NO_NODE after the last. */
uint32_t tree_next(const struct call_tree *tree, uint32_t call);
