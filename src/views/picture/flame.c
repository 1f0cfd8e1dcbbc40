#include "views/picture/flame.h"

static const struct function top = {.name = "all", .file = "", .kind = FUNCTION_THREAD};

enum flame_kind flame_kind_of(const struct function *function)
{
    if (function->kind == FUNCTION_THREAD)
        return FLAME_THREAD;
    if (function->kind == FUNCTION_MARK)
        return streq(function->name, "[waiting]")     ? FLAME_WAITING
               : streq(function->name, "[preempted]") ? FLAME_PREEMPTED
                                                      : FLAME_CUT;
    return function->in_kernel ? FLAME_KERNEL : function->unnamed ? FLAME_UNNAMED : FLAME_CODE;
}

const char *flame_kind_name(enum flame_kind kind)
{
    static const char names[][10] = {"code", "kernel",  "unnamed",  "thread",
                                     "cut",  "waiting", "preempted"};
    return names[kind];
}

static bool same_frame(const struct flame *flame, const struct function *a,
                       const struct function *b)
{
    return flame_kind_of(a) == flame_kind_of(b) && streq(a->name, b->name) &&
           (flame->by_name || streq(a->file, b->file));
}

static int intern_frame(struct flame *flame, const struct function *function, uint32_t *label)
{
    uint64_t key = hash_text(function->name);
    if (!flame->by_name)
        key = hash_bytes(key, function->file, strlen(function->file));
    for (; (*label = map_get(&flame->frame_index, key)) != MAP_NONE; key++)
        if (same_frame(flame, flame->frames.items[*label], function))
            return 0;
    *label = (uint32_t)flame->frames.len;
    TRY(vec_push(&flame->frames, function));
    return map_put(&flame->frame_index, key, *label);
}

int flame_add(struct flame *flame, const struct profile *profile, const uint32_t **flame_nodes)
{
    if (!flame->frames.len) {
        uint32_t first;
        TRY(vec_push(&flame->frames, &top));
        TRY(stack_intern(&flame->stacks, NO_NODE, FLAME_TOP, &first));
    }
    uint32_t *frames = arena_new(&flame->arena, uint32_t, profile->functions.len + 1);
    uint32_t *nodes = arena_new(&flame->arena, uint32_t, profile->stacks.nodes.len + 1);
    if (!frames || !nodes)
        return -ENOMEM;
    for (size_t i = 0; i < profile->functions.len; i++)
        TRY(intern_frame(flame, &profile->functions.items[i], &frames[i]));
    for (size_t i = 0; i < profile->stacks.nodes.len; i++) {
        struct stack_node node = profile->stacks.nodes.items[i];
        bool is_root = node.parent == NO_NODE;
        if (is_root && flame->by_name)
            nodes[i] = FLAME_TOP;
        else
            TRY(stack_intern(&flame->stacks, is_root ? FLAME_TOP : nodes[node.parent],
                             frames[node.frame], &nodes[i]));
    }
    *flame_nodes = nodes;
    return 0;
}

void flame_fini(struct flame *flame)
{
    vec_fini(&flame->frames);
    map_fini(&flame->frame_index);
    stack_table_fini(&flame->stacks);
    arena_fini(&flame->arena);
}
