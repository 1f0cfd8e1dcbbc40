/* Sums of time by stack, and folding the small ones into their callers. */
#include "model/timeline/summary.h"

static uint64_t key_of(struct time_sum sum)
{
    return (uint64_t)sum.node << 32 | sum.cause << 16 | sum.state << 8 | sum.is_inferred;
}

int time_sums_add(struct time_sums *sums, struct time_sum sum)
{
    uint32_t index = map_get(&sums->index, key_of(sum));
    if (index >= sums->rows.len)
        return vec_push(&sums->rows, sum)
                   ?: map_put(&sums->index, key_of(sum), (uint32_t)sums->rows.len - 1);
    sums->rows.items[index].ns += sum.ns;
    return 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct time_sum *a = left;
    const struct time_sum *b = right;
    return COMPARE(b->ns, a->ns) ?: COMPARE(key_of(*a), key_of(*b));
}

void time_sums_sort(struct time_sums *sums)
{
    map_fini(&sums->index);
    vec_sort(&sums->rows, largest_first);
}

void time_sums_fini(struct time_sums *sums)
{
    map_fini(&sums->index);
    vec_fini(&sums->rows);
}

/* A callee's node comes after its caller's. */
static int callees_first(const void *a, const void *b)
{
    return COMPARE(key_of(*(const struct time_sum *)b), key_of(*(const struct time_sum *)a));
}

static uint32_t caller_of(const struct profile *profile, uint32_t node)
{
    return node == NO_NODE ? NO_NODE : profile->stacks.nodes.items[node].parent;
}

/* Every thread has such a function, so it tells nothing. */
static bool is_startup(const struct profile *profile, uint32_t node)
{
    struct location_info location = profile_leaf(profile, node);
    return location_is_startup(&location);
}

int time_sums_fold(const struct time_sums *sums, const struct profile *profile, uint64_t least_ns,
                   struct time_sums *folded)
{
    GUARD(time_sums_fini) struct time_sums tree = {0};
    vec_each(row, &sums->rows)
        TRY(time_sums_add(&tree, *row));
    for (size_t i = 0; i < tree.rows.len; i++) {
        struct time_sum caller = tree.rows.items[i];
        caller.node = caller_of(profile, caller.node);
        caller.ns = 0;
        if (caller.node != NO_NODE)
            TRY(time_sums_add(&tree, caller));
    }
    vec_sort(&tree.rows, callees_first);
    for (uint32_t i = 0; i < tree.rows.len; i++)
        TRY(map_put(&tree.index, key_of(tree.rows.items[i]), i));
    for (size_t i = 0; i < tree.rows.len; i++) {
        struct time_sum row = tree.rows.items[i];
        uint32_t caller = caller_of(profile, row.node);
        bool stays = caller == NO_NODE || (row.ns >= least_ns && !is_startup(profile, row.node));
        row.node = stays ? row.node : caller;
        if (row.ns)
            TRY(time_sums_add(stays ? folded : &tree, row));
    }
    time_sums_sort(folded);
    return 0;
}
