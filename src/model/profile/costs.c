#include "model/profile/costs.h"

void costs_fini(struct costs *costs)
{
    vec_fini(&costs->rows);
    free(costs->nodes);
    free(costs->by_row);
    free(costs->nested);
    *costs = (struct costs){0};
}

/* A parent comes before its children, so one pass from the end adds everything up. */
static void sum_nodes(struct costs *costs)
{
    const struct stack_table *stacks = &costs->profile->stacks;
    for (size_t i = 0; i < stacks->nodes.len; i++)
        costs->nodes[i] = (struct node_cost){.child = NO_NODE, .sibling = NO_NODE};
    vec_each(weight, &stacks->weights) {
        if (!profile_includes(costs->profile, costs->event, weight->event))
            continue;
        costs->nodes[weight->node].samples += weight->samples;
        costs->nodes[weight->node].self += weight->period;
        costs->samples += weight->samples;
        costs->period += weight->period;
    }
    for (uint32_t i = (uint32_t)stacks->nodes.len; i-- > 0;) {
        struct node_cost *node = &costs->nodes[i];
        uint32_t parent = stacks->nodes.items[i].parent;
        if (!node->samples)
            continue;
        node->total += node->self;
        uint32_t *list = parent == NO_NODE ? &costs->roots : &costs->nodes[parent].child;
        node->sibling = *list;
        *list = i;
        if (parent != NO_NODE) {
            costs->nodes[parent].total += node->total;
            costs->nodes[parent].samples += node->samples;
        }
    }
}

struct row_finder {
    const uint32_t *keys;
    struct map index;
    uint32_t *of_node;
    VEC(uint32_t) depths; /* for each row: its nodes on the path from the root */
};

static void row_finder_fini(struct row_finder *finder)
{
    map_fini(&finder->index);
    free(finder->of_node);
    vec_fini(&finder->depths);
}

static int enter_node(struct costs *costs, struct row_finder *finder, uint32_t root, uint32_t node)
{
    uint32_t location = costs->profile->stacks.nodes.items[node].frame;
    const uint32_t *keys = finder->keys;
    uint64_t key = keys ? (uint64_t)keys[root] << 32 | keys[location] : location;
    uint32_t index = map_get(&finder->index, key);
    if (index >= finder->depths.len) {
        index = (uint32_t)costs->rows.len;
        TRY(vec_push(&costs->rows, (struct cost_row){location, root}));
        TRY(vec_push(&finder->depths, 0));
        TRY(map_put(&finder->index, key, index));
    }
    struct cost_row *row = &costs->rows.items[index];
    finder->of_node[node] = index;
    costs->nested[node] = finder->depths.items[index]++ > 0;
    row->count++;
    row->self += costs->nodes[node].self;
    row->total += costs->nested[node] ? 0 : costs->nodes[node].total;
    return 0;
}

static int sum_rows(struct costs *costs, struct row_finder *finder, uint32_t root)
{
    const struct stack_node *nodes = costs->profile->stacks.nodes.items;
    for (uint32_t node = costs->nodes[root].child; node != NO_NODE;) {
        TRY(enter_node(costs, finder, nodes[root].frame, node));
        uint32_t next = costs->nodes[node].child;
        for (; next == NO_NODE && node != root; node = nodes[node].parent) {
            finder->depths.items[finder->of_node[node]]--;
            next = costs->nodes[node].sibling;
        }
        node = next;
    }
    return 0;
}

int costs_init(struct costs *costs, const struct profile *profile, uint32_t event,
               const uint32_t *keys)
{
    size_t count = profile->stacks.nodes.len;
    *costs = (struct costs){profile, event, .roots = NO_NODE};
    GUARD(row_finder_fini) struct row_finder finder = {keys};
    finder.of_node = calloc(count + 1, sizeof *finder.of_node);
    costs->nodes = calloc(count + 1, sizeof *costs->nodes);
    costs->by_row = calloc(count + 1, sizeof *costs->by_row);
    costs->nested = calloc(count + 1, sizeof *costs->nested);
    if (!finder.of_node || !costs->nodes || !costs->by_row || !costs->nested)
        return -ENOMEM;
    sum_nodes(costs);
    for (uint32_t root = costs->roots; root != NO_NODE; root = costs->nodes[root].sibling)
        TRY(sum_rows(costs, &finder, root));
    vec_each(weight, &profile->stacks.weights)
        if (profile_includes(profile, event, weight->event) &&
            profile->stacks.nodes.items[weight->node].parent != NO_NODE)
            costs->rows.items[finder.of_node[weight->node]].samples += weight->samples;
    uint32_t end = 0;
    vec_each(row, &costs->rows)
        row->first = end += row->count;
    for (uint32_t i = 0; i < count && costs->rows.len; i++)
        if (costs->nodes[i].samples && profile->stacks.nodes.items[i].parent != NO_NODE)
            costs->by_row[--costs->rows.items[finder.of_node[i]].first] = i;
    return 0;
}

uint64_t costs_self_samples(const struct costs *costs, uint32_t node)
{
    uint64_t samples = costs->nodes[node].samples;
    for (uint32_t child = costs->nodes[node].child; child != NO_NODE;
         child = costs->nodes[child].sibling)
        samples -= costs->nodes[child].samples;
    return samples;
}

struct row_order {
    const struct profile *profile;
    bool by_total;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct row_order *order = context;
    const struct cost_row *a = left;
    const struct cost_row *b = right;
    int self = COMPARE(b->self, a->self);
    int total = COMPARE(b->total, a->total);
    /* If two totals are equal, the caller has the smaller self cost, and goes first. */
    return (order->by_total ? total ?: -self : self ?: total) ?:
           location_compare(&order->profile->table, a->location, b->location) ?:
           location_compare(&order->profile->table, a->root, b->root);
}

void costs_sort(struct costs *costs, bool by_total)
{
    if (costs->rows.len > 1)
        qsort_r(costs->rows.items, costs->rows.len, sizeof *costs->rows.items, compare_rows,
                &(struct row_order){costs->profile, by_total});
}
