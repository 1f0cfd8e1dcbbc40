#include "views/report/tree.h"

typedef VEC(uint32_t) index_vec;

static void index_vec_fini(index_vec *vec)
{
    vec_fini(vec);
}

void tree_fini(struct call_tree *tree)
{
    vec_fini(&tree->limbs);
    map_fini(&tree->index);
}

static int push_limb(struct call_tree *tree, uint32_t function, uint32_t parent)
{
    return vec_push(&tree->limbs, (struct limb){function, parent, NO_NODE, NO_NODE});
}

static int have_top(struct call_tree *tree)
{
    return tree->limbs.len ? 0 : push_limb(tree, NO_NODE, NO_NODE);
}

/* Adds a cost to the child of *limb that has this function, and moves there. */
static int step(struct call_tree *tree, uint32_t *limb, uint32_t function, uint64_t period,
                uint64_t samples)
{
    uint64_t key = (uint64_t)*limb << 32 | function;
    uint32_t child = map_get(&tree->index, key);
    if (child == MAP_NONE) {
        child = (uint32_t)tree->limbs.len;
        TRY(push_limb(tree, function, *limb));
        TRY(map_put(&tree->index, key, child));
    }
    tree->limbs.items[child].total += period;
    tree->limbs.items[child].samples += samples;
    *limb = child;
    return 0;
}

static bool is_shown(const struct call_tree *tree, uint32_t function)
{
    return tree->with_threads ||
           tree->costs->profile->functions.items[function].kind != FUNCTION_THREAD;
}

static uint64_t least_below(const struct call_tree *tree, uint64_t total)
{
    return max_u64(tree->least, (uint64_t)(tree->least_share * (double)total));
}

/* The branches still to be added, and the limb that each hangs from. */
struct growth {
    struct arena arena;
    branch_vec branches;
    index_vec parents;
};

static void growth_fini(struct growth *growth)
{
    arena_fini(&growth->arena);
    vec_fini(&growth->branches);
    vec_fini(&growth->parents);
}

int tree_add_branches(struct call_tree *tree, const struct cost *row, enum direction direction,
                      bool without_self)
{
    GUARD(growth_fini) struct growth growth = {0};
    struct branch branch;
    TRY(have_top(tree));
    TRY(branch_start(tree->costs, row, direction, &growth.arena, &branch));
    TRY(branch_split(tree->costs, &branch, least_below(tree, branch.total), &growth.arena,
                     &growth.branches));
    for (uint32_t limb = 0; growth.branches.len;) {
        while (growth.parents.len < growth.branches.len)
            TRY(vec_push(&growth.parents, limb));
        branch = growth.branches.items[--growth.branches.len];
        limb = growth.parents.items[--growth.parents.len];
        if (without_self && limb == 0) {
            branch.total -= branch.self;
            branch.samples -= branch.self_samples;
            branch.self = branch.self_samples = 0;
        }
        if (is_shown(tree, branch.function))
            TRY(step(tree, &limb, branch.function, branch.total, branch.samples));
        tree->limbs.items[limb].self += branch.self;
        tree->limbs.items[limb].self_samples += branch.self_samples;
        TRY(branch_expand(tree->costs, &branch, least_below(tree, branch.total), &growth.arena,
                          &growth.branches));
    }
    return 0;
}

int tree_add_own_stacks(struct call_tree *tree, const struct cost *row, bool only_outermost)
{
    const struct costs *costs = tree->costs;
    const struct node *nodes = costs->profile->stacks.nodes.items;
    GUARD(index_vec_fini) index_vec path = {0};
    TRY(have_top(tree));
    for (uint32_t i = 0; i < row->count; i++) {
        uint32_t leaf = costs->by_row[row->first + i];
        uint64_t period = costs->nodes[leaf].self;
        if (!period || (only_outermost && costs->nested[leaf]))
            continue;
        for (uint32_t node = leaf; node != NO_NODE; node = nodes[node].parent)
            if (is_shown(tree, nodes[node].frame))
                TRY(vec_push(&path, nodes[node].frame));
        uint64_t samples = costs_own_samples(costs, leaf);
        uint32_t limb = 0;
        while (path.len)
            TRY(step(tree, &limb, path.items[--path.len], period, samples));
        tree->limbs.items[limb].self += period;
        tree->limbs.items[limb].self_samples += samples;
    }
    return 0;
}

static int smallest_first(const void *left, const void *right, void *context)
{
    const struct call_tree *tree = context;
    const struct limb *a = &tree->limbs.items[*(const uint32_t *)left];
    const struct limb *b = &tree->limbs.items[*(const uint32_t *)right];
    return COMPARE(a->total, b->total)
               ?: function_compare(tree->costs->profile, b->function, a->function);
}

int tree_finish(struct call_tree *tree)
{
    GUARD(index_vec_fini) index_vec kept = {0};
    TRY(have_top(tree));
    struct limb *limbs = tree->limbs.items;
    for (uint32_t i = 1; i < tree->limbs.len; i++)
        if (limbs[i].total && limbs[i].total >= least_below(tree, limbs[limbs[i].parent].total))
            TRY(vec_push(&kept, i));
    if (kept.len > 1)
        qsort_r(kept.items, kept.len, sizeof *kept.items, smallest_first, tree);
    vec_each(limb, &kept) {
        limbs[*limb].sibling = limbs[limbs[*limb].parent].child;
        limbs[limbs[*limb].parent].child = *limb;
    }
    return 0;
}

uint32_t tree_next(const struct call_tree *tree, uint32_t limb)
{
    const struct limb *limbs = tree->limbs.items;
    if (limbs[limb].child != NO_NODE)
        return limbs[limb].child;
    while (limb && limbs[limb].sibling == NO_NODE)
        limb = limbs[limb].parent;
    return limbs[limb].sibling;
}
