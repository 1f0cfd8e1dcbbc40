#include "views/report/tree.h"

typedef VEC(uint32_t) index_vec;

static void index_vec_fini(index_vec *vec)
{
    vec_fini(vec);
}

void tree_fini(struct call_tree *tree)
{
    vec_fini(&tree->calls);
    map_fini(&tree->index);
}

static int push_call(struct call_tree *tree, uint32_t location, uint32_t parent)
{
    return vec_push(&tree->calls, (struct call_node){location, parent, NO_NODE, NO_NODE});
}

static int ensure_root(struct call_tree *tree)
{
    return tree->calls.len ? 0 : push_call(tree, NO_LOCATION, NO_NODE);
}

/* Moves *call to its child with this location, and adds a cost to that child. */
static int descend(struct call_tree *tree, uint32_t *call, uint32_t location, uint64_t period,
                   uint64_t samples)
{
    uint64_t key = (uint64_t)*call << 32 | location;
    uint32_t child = map_get(&tree->index, key);
    if (child == MAP_NONE) {
        child = (uint32_t)tree->calls.len;
        TRY(push_call(tree, location, *call));
        TRY(map_put(&tree->index, key, child));
    }
    tree->calls.items[child].total += period;
    tree->calls.items[child].samples += samples;
    *call = child;
    return 0;
}

static bool is_shown(const struct call_tree *tree, uint32_t location)
{
    return tree->with_threads ||
           profile_location(tree->costs->profile, location).kind != LOCATION_ROOT;
}

static uint64_t min_child_period(const struct call_tree *tree, uint64_t total)
{
    return max_u64(tree->min_period, (uint64_t)(tree->min_share * (double)total));
}

/* The branches that are still to be added, each with its parent call. */
struct pending_branches {
    struct arena arena;
    branch_vec branches;
    index_vec parents;
};

static void pending_branches_fini(struct pending_branches *pending)
{
    arena_fini(&pending->arena);
    vec_fini(&pending->branches);
    vec_fini(&pending->parents);
}

int tree_add_branches(struct call_tree *tree, const struct cost_row *row,
                      enum call_direction direction, bool without_self)
{
    GUARD(pending_branches_fini) struct pending_branches pending = {0};
    struct call_branch branch;
    TRY(ensure_root(tree));
    TRY(branch_start(tree->costs, row, direction, &pending.arena, &branch));
    TRY(branch_split(tree->costs, &branch, min_child_period(tree, branch.total), &pending.arena,
                     &pending.branches));
    for (uint32_t call = 0; pending.branches.len;) {
        while (pending.parents.len < pending.branches.len)
            TRY(vec_push(&pending.parents, call));
        branch = pending.branches.items[--pending.branches.len];
        call = pending.parents.items[--pending.parents.len];
        if (without_self && call == 0) {
            branch.total -= branch.self;
            branch.samples -= branch.self_samples;
            branch.self = branch.self_samples = 0;
        }
        if (is_shown(tree, branch.location))
            TRY(descend(tree, &call, branch.location, branch.total, branch.samples));
        tree->calls.items[call].self += branch.self;
        tree->calls.items[call].self_samples += branch.self_samples;
        TRY(branch_expand(tree->costs, &branch, min_child_period(tree, branch.total),
                          &pending.arena, &pending.branches));
    }
    return 0;
}

int tree_add_self_stacks(struct call_tree *tree, const struct cost_row *row, bool only_outermost)
{
    const struct costs *costs = tree->costs;
    const struct stack_node *nodes = costs->profile->stacks.nodes.items;
    GUARD(index_vec_fini) index_vec path = {0};
    TRY(ensure_root(tree));
    for (uint32_t i = 0; i < row->count; i++) {
        uint32_t leaf = costs->by_row[row->first + i];
        uint64_t period = costs->nodes[leaf].self;
        if (!period || (only_outermost && costs->nested[leaf]))
            continue;
        for (uint32_t node = leaf; node != NO_NODE; node = nodes[node].parent)
            if (is_shown(tree, nodes[node].frame))
                TRY(vec_push(&path, nodes[node].frame));
        uint64_t samples = costs_self_samples(costs, leaf);
        uint32_t call = 0;
        while (path.len)
            TRY(descend(tree, &call, path.items[--path.len], period, samples));
        tree->calls.items[call].self += period;
        tree->calls.items[call].self_samples += samples;
    }
    return 0;
}

static int smallest_first(const void *left, const void *right, void *context)
{
    const struct call_tree *tree = context;
    const struct call_node *a = &tree->calls.items[*(const uint32_t *)left];
    const struct call_node *b = &tree->calls.items[*(const uint32_t *)right];
    return COMPARE(a->total, b->total)
               ?: location_compare(&tree->costs->profile->table, b->location, a->location);
}

int tree_finish(struct call_tree *tree)
{
    GUARD(index_vec_fini) index_vec kept = {0};
    TRY(ensure_root(tree));
    struct call_node *calls = tree->calls.items;
    for (uint32_t i = 1; i < tree->calls.len; i++)
        if (calls[i].total &&
            calls[i].total >= min_child_period(tree, calls[calls[i].parent].total))
            TRY(vec_push(&kept, i));
    if (kept.len > 1)
        qsort_r(kept.items, kept.len, sizeof *kept.items, smallest_first, tree);
    vec_each(call, &kept) {
        calls[*call].sibling = calls[calls[*call].parent].child;
        calls[calls[*call].parent].child = *call;
    }
    return 0;
}

uint32_t tree_next(const struct call_tree *tree, uint32_t call)
{
    const struct call_node *calls = tree->calls.items;
    if (calls[call].child != NO_NODE)
        return calls[call].child;
    while (call && calls[call].sibling == NO_NODE)
        call = calls[call].parent;
    return calls[call].sibling;
}
