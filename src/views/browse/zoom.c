#include "views/browse/zoom.h"

struct image_of_node {
    uint32_t node; /* in the new table; outside the zoom, that of its root */
    bool inside;
};

static bool runs_in(const struct profile *profile, uint32_t index, const char *path)
{
    const struct node *node = &profile->stacks.nodes.items[index];
    /* Time off the CPU belongs to the code that left it. */
    if (profile->functions.items[node->frame].kind == FUNCTION_MARK && node->parent != NO_NODE)
        node = &profile->stacks.nodes.items[node->parent];
    return streq(profile->functions.items[node->frame].path, path);
}

static int copy_nodes(const struct profile *profile, enum zoom_kind kind, uint32_t function,
                      struct image_of_node *images, struct stack_table *kept)
{
    const struct function *functions = profile->functions.items;
    for (size_t i = 0; i < profile->stacks.nodes.len; i++) {
        struct node node = profile->stacks.nodes.items[i];
        bool is_root = node.parent == NO_NODE;
        images[i] = is_root ? (struct image_of_node){NO_NODE} : images[node.parent];
        if (kind == ZOOM_THREAD)
            images[i].inside |=
                is_root && streq(functions[node.frame].name, functions[function].name);
        else
            images[i].inside |= kind == ZOOM_BINARY || node.frame == function;
        if (is_root || images[i].inside)
            TRY(stack_intern(kept, images[i].node, node.frame, &images[i].node));
    }
    return 0;
}

int zoom_stacks(const struct profile *profile, enum zoom_kind kind, uint32_t function,
                struct stack_table *kept)
{
    GUARD(arena_fini) struct arena arena = {0};
    struct image_of_node *images =
        arena_new(&arena, struct image_of_node, profile->stacks.nodes.len + 1);
    if (!images)
        return -ENOMEM;
    TRY(copy_nodes(profile, kind, function, images, kept));
    const char *path = profile->functions.items[function].path;
    vec_each(weight, &profile->stacks.weights) {
        struct image_of_node image = images[weight->node];
        if (image.inside && (kind != ZOOM_BINARY || runs_in(profile, weight->node, path)))
            TRY(stack_add(
                kept, (struct weight){weight->event, image.node, weight->samples, weight->period}));
    }
    stack_table_settle(kept);
    return 0;
}
