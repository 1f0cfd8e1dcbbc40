/* Trees of callers and callees, grown a step at a time from the profile's own tree of stacks. */
#include "model/profile/costs.h"

/* One of the stacks that a branch stands for. */
struct twig {
    uint32_t node;   /* where the branch has got to */
    uint32_t origin; /* where it began, whose cost a tree of callers carries */
};

static uint32_t function_of(const struct costs *costs, uint32_t node)
{
    return costs->profile->stacks.nodes.items[node].frame;
}

static uint32_t parent_of(const struct costs *costs, uint32_t node)
{
    return costs->profile->stacks.nodes.items[node].parent;
}

static uint64_t cost_of(const struct costs *costs, enum direction direction, struct twig twig)
{
    const struct node_cost *node = &costs->nodes[direction == TO_CALLEES ? twig.node : twig.origin];
    return direction == TO_CALLERS_OF_SELF ? node->self : node->total;
}

static void add_up(const struct costs *costs, struct branch *branch)
{
    for (size_t i = 0; i < branch->twig_count; i++) {
        struct twig twig = branch->twigs[i];
        const struct node_cost *node = &costs->nodes[twig.node];
        uint64_t cost = cost_of(costs, branch->direction, twig);
        branch->total += cost;
        if (branch->direction == TO_CALLEES) {
            branch->samples += node->samples;
            branch->self += node->self;
            branch->self_samples += node->self ? costs_own_samples(costs, twig.node) : 0;
            branch->has_more |= node->child != NO_NODE;
            continue;
        }
        uint64_t samples = branch->direction == TO_CALLERS ? costs->nodes[twig.origin].samples
                                                           : costs_own_samples(costs, twig.origin);
        bool ends = parent_of(costs, twig.node) == NO_NODE;
        branch->samples += samples;
        branch->has_more |= !ends;
        branch->self += ends ? cost : 0;
        branch->self_samples += ends ? samples : 0;
    }
}

int branch_start(const struct costs *costs, const struct cost *row, enum direction direction,
                 struct arena *arena, struct branch *branch)
{
    if (!row) {
        *branch = (struct branch){NO_NODE, TO_CALLEES, costs->period, costs->samples,
                                  .has_more = costs->roots != NO_NODE};
        return 0;
    }
    struct twig *twigs = arena_new(arena, struct twig, row->count);
    if (!twigs)
        return -ENOMEM;
    *branch = (struct branch){row->function, direction, .twigs = twigs};
    for (uint32_t i = 0; i < row->count; i++) {
        uint32_t node = costs->by_row[row->first + i];
        if (direction == TO_CALLERS_OF_SELF ? costs->nodes[node].self > 0 : !costs->nested[node])
            twigs[branch->twig_count++] = (struct twig){node, node};
    }
    add_up(costs, branch);
    return 0;
}

struct bundle {
    uint32_t function;
    size_t count;
    uint64_t total;
    struct twig *twigs;
};

/* The twigs one step on, each with the bundle of its function. */
struct growth {
    const struct costs *costs;
    enum direction direction;
    struct map index;
    VEC(struct bundle) bundles;
    VEC(struct shoot {
        struct twig twig;
        uint32_t bundle;
    })
    shoots;
};

static void growth_fini(struct growth *growth)
{
    map_fini(&growth->index);
    vec_fini(&growth->bundles);
    vec_fini(&growth->shoots);
}

static int grow(struct growth *growth, struct twig twig)
{
    uint32_t function = function_of(growth->costs, twig.node);
    uint32_t bundle = map_get(&growth->index, function);
    if (bundle >= growth->bundles.len) {
        bundle = (uint32_t)growth->bundles.len;
        TRY(vec_push(&growth->bundles, (struct bundle){function}));
        TRY(map_put(&growth->index, function, bundle));
    }
    growth->bundles.items[bundle].count++;
    growth->bundles.items[bundle].total += cost_of(growth->costs, growth->direction, twig);
    return vec_push(&growth->shoots, (struct shoot){twig, bundle});
}

static int grow_list(struct growth *growth, uint32_t first)
{
    for (uint32_t node = first; node != NO_NODE; node = growth->costs->nodes[node].sibling)
        TRY(grow(growth, (struct twig){node, node}));
    return 0;
}

static int compare_branches(const void *left, const void *right, void *profile)
{
    const struct branch *a = left;
    const struct branch *b = right;
    return COMPARE(b->total, a->total) ?: function_compare(profile, a->function, b->function);
}

static int gather(struct growth *growth, uint64_t least, struct arena *arena, branch_vec *next)
{
    vec_each(bundle, &growth->bundles) {
        if (bundle->total >= least &&
            !(bundle->twigs = arena_new(arena, struct twig, bundle->count)))
            return -ENOMEM;
        bundle->count = 0;
    }
    vec_each(shoot, &growth->shoots) {
        struct bundle *bundle = &growth->bundles.items[shoot->bundle];
        if (bundle->twigs)
            bundle->twigs[bundle->count++] = shoot->twig;
    }
    size_t first = next->len;
    vec_each(bundle, &growth->bundles) {
        struct branch grown = {bundle->function, growth->direction, .twigs = bundle->twigs,
                               .twig_count = bundle->count};
        add_up(growth->costs, &grown);
        if (bundle->twigs)
            TRY(vec_push(next, grown));
    }
    if (next->len - first > 1)
        qsort_r(next->items + first, next->len - first, sizeof *next->items, compare_branches,
                (void *)growth->costs->profile);
    return 0;
}

int branch_split(const struct costs *costs, const struct branch *branch, uint64_t least,
                 struct arena *arena, branch_vec *next)
{
    GUARD(growth_fini) struct growth growth = {costs, branch->direction};
    if (branch->function == NO_NODE)
        TRY(grow_list(&growth, costs->roots));
    for (size_t i = 0; i < branch->twig_count; i++)
        TRY(grow(&growth, branch->twigs[i]));
    return gather(&growth, least, arena, next);
}

int branch_expand(const struct costs *costs, const struct branch *branch, uint64_t least,
                  struct arena *arena, branch_vec *next)
{
    GUARD(growth_fini) struct growth growth = {costs, branch->direction};
    if (branch->function == NO_NODE)
        TRY(grow_list(&growth, costs->roots));
    for (size_t i = 0; i < branch->twig_count; i++) {
        struct twig twig = branch->twigs[i];
        if (branch->direction == TO_CALLEES)
            TRY(grow_list(&growth, costs->nodes[twig.node].child));
        else if (parent_of(costs, twig.node) != NO_NODE)
            TRY(grow(&growth, (struct twig){parent_of(costs, twig.node), twig.origin}));
    }
    return gather(&growth, least, arena, next);
}
