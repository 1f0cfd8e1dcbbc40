/* A tree of calls, grown as far as it is to be printed. Limb 0 is its top, and has no function. */
#pragma once

#include "model/profile/costs.h"

struct call_node {
    uint32_t location, parent;
    uint32_t child, sibling; /* largest first; NO_NODE ends the list */
    uint64_t total, samples;
    uint64_t self, self_samples; /* the part that goes no further */
    size_t indent;               /* for whoever prints it */
};

/* Set the first four, and zero the rest. */
struct call_tree {
    const struct costs *costs;
    uint64_t min_period; /* a limb with less is left out */
    double min_share;    /* and so is one with less than this share of its parent */
    bool with_threads;
    VEC(struct call_node) calls;
    struct map index;
};

void tree_fini(struct call_tree *tree);
/* From a row, or with NULL from the threads. `without_self` leaves out the row's own samples. */
int tree_add_branches(struct call_tree *tree, const struct cost_row *row,
                      enum call_direction direction, bool without_self);
/* The stacks in which the row was running, outermost frame first. */
int tree_add_self_stacks(struct call_tree *tree, const struct cost_row *row, bool only_outermost);
/* Links the limbs, after the last has been added. */
int tree_finish(struct call_tree *tree);
/* The next limb, depth first; NO_NODE after the last. */
uint32_t tree_next(const struct call_tree *tree, uint32_t call);
