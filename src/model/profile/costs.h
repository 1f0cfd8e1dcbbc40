/*
 * One event of a profile, as a cost for each function and as trees of calls. A function that
 * recurses counts once in a stack. It is a snapshot: build it anew after the profile has grown.
 */
#pragma once

#include "model/profile/profile.h"

struct cost_row {
    uint32_t location; /* with keys: one of those that share the row */
    uint32_t root;     /* the function at the root of one of its stacks */
    uint64_t samples;  /* in which it was running */
    uint64_t self, total;
    uint32_t first, count; /* its nodes, in the costs' `by_row` */
};

struct node_cost {
    uint64_t samples; /* of the total */
    uint64_t self, total;
    uint32_t child, sibling; /* NO_NODE ends the list */
};

/* A zeroed struct is empty. */
struct costs {
    const struct profile *profile;
    uint32_t event;
    uint64_t samples, period;
    VEC(struct cost_row) rows; /* those with any samples; roots have none */
    struct node_cost *nodes;   /* as many as the profile has; the lists leave out those with none */
    uint32_t roots;            /* the first of that list */
    uint32_t *by_row;
    bool *nested; /* for each node: one of its callers has the same row */
};

/*
 * With NULL for `keys`, each function has a row. Otherwise it gives each function a number below
 * their count, and there is a row for each pair of a root's number and another function's.
 */
int costs_init(struct costs *costs, const struct profile *profile, uint32_t event,
               const uint32_t *keys);
void costs_fini(struct costs *costs);
/* Largest first. The order does not depend on that of the samples. */
void costs_sort(struct costs *costs, bool by_total);

/* The samples in which a node was the whole stack. */
uint64_t costs_self_samples(const struct costs *costs, uint32_t node);

enum call_direction {
    TO_CALLEES,
    TO_CALLERS,        /* of all its cost; they end at the names of threads */
    TO_CALLERS_OF_SELF /* of the samples in which it was running */
};

/* A place in a tree of calls. Branches are made when they are asked for, in the caller's arena. */
struct call_branch {
    uint32_t location; /* NO_LOCATION for the top of the whole tree */
    enum call_direction direction;
    uint64_t total, samples;
    uint64_t self, self_samples; /* the part of the total that goes no further */
    bool has_more;
    const struct stack_cursor *cursors;
    size_t cursor_count;
};

typedef VEC(struct call_branch) branch_vec;

/* The tree from a row; or with NULL and TO_CALLEES the whole, whose branches are threads' names. */
int branch_start(const struct costs *costs, const struct cost_row *row,
                 enum call_direction direction, struct arena *arena, struct call_branch *branch);
/* As branch_expand(), but with no step: a start is parted among the functions that share its row.
 */
int branch_split(const struct costs *costs, const struct call_branch *branch, uint64_t min_period,
                 struct arena *arena, branch_vec *next);
/* Appends the branches one step on whose total is at least `min_period`, largest first. */
int branch_expand(const struct costs *costs, const struct call_branch *branch, uint64_t min_period,
                  struct arena *arena, branch_vec *next);
