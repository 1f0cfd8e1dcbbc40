#include "views/browse/zoom.h"

struct zoomed_node {
    uint32_t node; /* its index in the new table; outside the zoom, its root's */
    bool inside;
};

static bool runs_in(const struct profile *profile, uint32_t index, const char *path)
{
    uint32_t parent = profile->stacks.nodes.items[index].parent;
    /* Time off the CPU belongs to the code that left it. */
    if (location_is_mark(profile_leaf(profile, index).kind) && parent != NO_NODE)
        index = parent;
    return streq(profile_leaf(profile, index).path, path);
}

static int copy_nodes(const struct profile *profile, enum zoom_kind kind, uint32_t location,
                      struct zoomed_node *copies, struct stack_table *kept)
{
    const char *name = profile_location(profile, location).name;
    for (size_t i = 0; i < profile->stacks.nodes.len; i++) {
        struct stack_node node = profile->stacks.nodes.items[i];
        bool is_root = node.parent == NO_NODE;
        copies[i] = is_root ? (struct zoomed_node){NO_NODE} : copies[node.parent];
        if (kind == ZOOM_THREAD)
            copies[i].inside |= is_root && streq(profile_location(profile, node.frame).name, name);
        else
            copies[i].inside |= kind == ZOOM_BINARY || node.frame == location;
        if (is_root || copies[i].inside)
            TRY(stack_intern(kept, copies[i].node, node.frame, &copies[i].node));
    }
    return 0;
}

int zoom_stacks(const struct profile *profile, enum zoom_kind kind, uint32_t location,
                struct stack_table *kept)
{
    GUARD(arena_fini) struct arena arena = {0};
    struct zoomed_node *copies =
        arena_new(&arena, struct zoomed_node, profile->stacks.nodes.len + 1);
    if (!copies)
        return -ENOMEM;
    TRY(copy_nodes(profile, kind, location, copies, kept));
    const char *path = profile_location(profile, location).path;
    vec_each(weight, &profile->stacks.weights) {
        struct zoomed_node copy = copies[weight->node];
        if (copy.inside && (kind != ZOOM_BINARY || runs_in(profile, weight->node, path)))
            TRY(stack_add(kept, (struct stack_weight){weight->event, copy.node, weight->samples,
                                                      weight->period}));
    }
    stack_table_drop_indices(kept);
    return 0;
}
