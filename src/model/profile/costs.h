/*
 * The costs of one event of a profile: a row for each location, and call trees. A recursive
 * function counts once in a stack. The costs are a snapshot, so build them again after the profile
 * has grown.
 */
#pragma once

#include "model/profile/profile.h"

struct cost_row {
    uint32_t location; /* with keys, any one of those that share the row */
    uint32_t root;     /* the root location of one of its stacks */
    uint64_t samples;  /* those in which it was the leaf */
    uint64_t self, total;
    uint32_t first, count; /* the range of its nodes in `by_row` */
};

struct node_cost {
    uint64_t samples; /* callees included */
    uint64_t self, total;
    uint32_t child, sibling; /* NO_NODE ends the list */
};

/* A zeroed struct is empty. */
struct costs {
    const struct profile *profile;
    uint32_t event;
    uint64_t samples, period;
    VEC(struct cost_row) rows; /* for the locations that have samples, except roots */
    struct node_cost *nodes;   /* one for each stack node; only those with samples are linked */
    uint32_t roots;            /* the first root node; `sibling` leads to the others */
    uint32_t *by_row;
    bool *nested; /* for each node: one of its callers has the same row */
};

/*
 * If `keys` is NULL, each location gets a row. Otherwise `keys` gives each location a number, and
 * each pair of a root's number and a frame's number gets a row.
 */
int costs_init(struct costs *costs, const struct profile *profile, uint32_t event,
               const uint32_t *keys);
void costs_fini(struct costs *costs);
/* Sorts the rows, largest first. The order of the samples does not affect the result. */
void costs_sort(struct costs *costs, bool by_total);

/* Counts the samples whose stack ends at the node. */
uint64_t costs_self_samples(const struct costs *costs, uint32_t node);

enum call_direction {
    TO_CALLEES,
    TO_CALLERS,        /* with the total cost; the tree ends at the threads */
    TO_CALLERS_OF_SELF /* with the self cost only */
};

/* A node of a call tree. Branches are built on demand, in the caller's arena. */
struct call_branch {
    uint32_t location; /* NO_LOCATION for the top of the whole tree */
    enum call_direction direction;
    uint64_t total, samples;
    uint64_t self, self_samples; /* the part of the total that ends here */
    bool has_more;
    const struct stack_cursor *cursors;
    size_t cursor_count;
};

typedef VEC(struct call_branch) branch_vec;

/* Starts a tree at a row. With NULL and TO_CALLEES it starts above all threads. */
int branch_start(const struct costs *costs, const struct cost_row *row,
                 enum call_direction direction, struct arena *arena, struct call_branch *branch);
/* Like branch_expand(), but it splits a starting branch among the locations that share its row. */
int branch_split(const struct costs *costs, const struct call_branch *branch, uint64_t min_period,
                 struct arena *arena, branch_vec *next);
/* Appends the branch's children whose total is at least `min_period`, largest first. */
int branch_expand(const struct costs *costs, const struct call_branch *branch, uint64_t min_period,
                  struct arena *arena, branch_vec *next);
