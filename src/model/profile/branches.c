/* Trees of callers and callees, built one level at a time from the profile's stacks. */
#include "model/profile/costs.h"

/* A position in one of the stacks that a branch stands for. */
struct stack_cursor {
    uint32_t node;   /* the current position */
    uint32_t origin; /* the starting node; a tree of callers carries its cost */
};

static uint32_t location_of(const struct costs *costs, uint32_t node)
{
    return costs->profile->stacks.nodes.items[node].frame;
}

static uint32_t parent_of(const struct costs *costs, uint32_t node)
{
    return costs->profile->stacks.nodes.items[node].parent;
}

static uint64_t cost_of(const struct costs *costs, enum call_direction direction,
                        struct stack_cursor cursor)
{
    const struct node_cost *node =
        &costs->nodes[direction == TO_CALLEES ? cursor.node : cursor.origin];
    return direction == TO_CALLERS_OF_SELF ? node->self : node->total;
}

static void sum_branch(const struct costs *costs, struct call_branch *branch)
{
    for (size_t i = 0; i < branch->cursor_count; i++) {
        struct stack_cursor cursor = branch->cursors[i];
        const struct node_cost *node = &costs->nodes[cursor.node];
        uint64_t cost = cost_of(costs, branch->direction, cursor);
        branch->total += cost;
        if (branch->direction == TO_CALLEES) {
            branch->samples += node->samples;
            branch->self += node->self;
            branch->self_samples += node->self ? costs_self_samples(costs, cursor.node) : 0;
            branch->has_more |= node->child != NO_NODE;
            continue;
        }
        uint64_t samples = branch->direction == TO_CALLERS
                               ? costs->nodes[cursor.origin].samples
                               : costs_self_samples(costs, cursor.origin);
        bool ends = parent_of(costs, cursor.node) == NO_NODE;
        branch->samples += samples;
        branch->has_more |= !ends;
        branch->self += ends ? cost : 0;
        branch->self_samples += ends ? samples : 0;
    }
}

int branch_start(const struct costs *costs, const struct cost_row *row,
                 enum call_direction direction, struct arena *arena, struct call_branch *branch)
{
    if (!row) {
        *branch = (struct call_branch){NO_LOCATION, TO_CALLEES, costs->period, costs->samples,
                                       .has_more = costs->roots != NO_NODE};
        return 0;
    }
    struct stack_cursor *cursors = arena_new(arena, struct stack_cursor, row->count);
    if (!cursors)
        return -ENOMEM;
    *branch = (struct call_branch){row->location, direction, .cursors = cursors};
    for (uint32_t i = 0; i < row->count; i++) {
        uint32_t node = costs->by_row[row->first + i];
        if (direction == TO_CALLERS_OF_SELF ? costs->nodes[node].self > 0 : !costs->nested[node])
            cursors[branch->cursor_count++] = (struct stack_cursor){node, node};
    }
    sum_branch(costs, branch);
    return 0;
}

struct cursor_group {
    uint32_t location;
    size_t count;
    uint64_t total;
    struct stack_cursor *cursors;
};

/* Collects the cursors of the next level, and groups them by location. */
struct branch_builder {
    const struct costs *costs;
    enum call_direction direction;
    struct map index;
    VEC(struct cursor_group) groups;
    VEC(struct grouped_cursor {
        struct stack_cursor cursor;
        uint32_t group;
    })
    members;
};

static void branch_builder_fini(struct branch_builder *builder)
{
    map_fini(&builder->index);
    vec_fini(&builder->groups);
    vec_fini(&builder->members);
}

static int add_cursor(struct branch_builder *builder, struct stack_cursor cursor)
{
    uint32_t location = location_of(builder->costs, cursor.node);
    uint32_t group = map_get(&builder->index, location);
    if (group >= builder->groups.len) {
        group = (uint32_t)builder->groups.len;
        TRY(vec_push(&builder->groups, (struct cursor_group){location}));
        TRY(map_put(&builder->index, location, group));
    }
    builder->groups.items[group].count++;
    builder->groups.items[group].total += cost_of(builder->costs, builder->direction, cursor);
    return vec_push(&builder->members, (struct grouped_cursor){cursor, group});
}

static int add_siblings(struct branch_builder *builder, uint32_t first)
{
    for (uint32_t node = first; node != NO_NODE; node = builder->costs->nodes[node].sibling)
        TRY(add_cursor(builder, (struct stack_cursor){node, node}));
    return 0;
}

static int compare_branches(const void *left, const void *right, void *table)
{
    const struct call_branch *a = left;
    const struct call_branch *b = right;
    return COMPARE(b->total, a->total) ?: location_compare(table, a->location, b->location);
}

static int make_branches(struct branch_builder *builder, uint64_t min_period, struct arena *arena,
                         branch_vec *next)
{
    vec_each(group, &builder->groups) {
        if (group->total >= min_period &&
            !(group->cursors = arena_new(arena, struct stack_cursor, group->count)))
            return -ENOMEM;
        group->count = 0;
    }
    vec_each(member, &builder->members) {
        struct cursor_group *group = &builder->groups.items[member->group];
        if (group->cursors)
            group->cursors[group->count++] = member->cursor;
    }
    size_t first = next->len;
    vec_each(group, &builder->groups) {
        struct call_branch branch = {group->location, builder->direction, .cursors = group->cursors,
                                     .cursor_count = group->count};
        sum_branch(builder->costs, &branch);
        if (group->cursors)
            TRY(vec_push(next, branch));
    }
    if (next->len - first > 1)
        qsort_r(next->items + first, next->len - first, sizeof *next->items, compare_branches,
                (void *)&builder->costs->profile->table);
    return 0;
}

int branch_split(const struct costs *costs, const struct call_branch *branch, uint64_t min_period,
                 struct arena *arena, branch_vec *next)
{
    GUARD(branch_builder_fini) struct branch_builder builder = {costs, branch->direction};
    if (branch->location == NO_LOCATION)
        TRY(add_siblings(&builder, costs->roots));
    for (size_t i = 0; i < branch->cursor_count; i++)
        TRY(add_cursor(&builder, branch->cursors[i]));
    return make_branches(&builder, min_period, arena, next);
}

int branch_expand(const struct costs *costs, const struct call_branch *branch, uint64_t min_period,
                  struct arena *arena, branch_vec *next)
{
    GUARD(branch_builder_fini) struct branch_builder builder = {costs, branch->direction};
    if (branch->location == NO_LOCATION)
        TRY(add_siblings(&builder, costs->roots));
    for (size_t i = 0; i < branch->cursor_count; i++) {
        struct stack_cursor cursor = branch->cursors[i];
        if (branch->direction == TO_CALLEES)
            TRY(add_siblings(&builder, costs->nodes[cursor.node].child));
        else if (parent_of(costs, cursor.node) != NO_NODE)
            TRY(add_cursor(&builder,
                           (struct stack_cursor){parent_of(costs, cursor.node), cursor.origin}));
    }
    return make_branches(&builder, min_period, arena, next);
}
