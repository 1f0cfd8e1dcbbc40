#include "views/picture/flame.h"

static const struct location_info top = {.name = "all", .file = "", .kind = LOCATION_ROOT};

enum flame_kind flame_kind_of(const struct location_info *location)
{
    switch (location->kind) {
    case LOCATION_ROOT:
        return FLAME_THREAD;
    case LOCATION_CUT:
    case LOCATION_JOINED:
    case LOCATION_UNKNOWN:
        return FLAME_CUT;
    case LOCATION_WAITING:
        return FLAME_WAITING;
    case LOCATION_PREEMPTED:
    case LOCATION_RUNNABLE:
        return FLAME_PREEMPTED;
    default:
        return location->in_kernel ? FLAME_KERNEL : location->unnamed ? FLAME_UNNAMED : FLAME_CODE;
    }
}

const char *flame_kind_name(enum flame_kind kind)
{
    static const char *const names[] = {"code", "kernel",  "unnamed",  "thread",
                                        "cut",  "waiting", "preempted"};
    return names[kind];
}

static bool same_frame(const struct flame *flame, const struct location_info *a,
                       const struct location_info *b)
{
    return flame_kind_of(a) == flame_kind_of(b) && streq(a->name, b->name) &&
           (flame->by_name || location_compare_files(a, b) == 0);
}

static int intern_frame(struct flame *flame, struct location_info location, uint32_t *frame)
{
    uint64_t hash = hash_text(location.name);
    if (!flame->by_name)
        hash = hash_bytes(hash, location.file, strlen(location.file));
    *frame = interner_find(&flame->frame_index, hash, i,
                           same_frame(flame, &flame->frames.items[i], &location));
    if (*frame != INTERNER_NONE)
        return 0;
    *frame = (uint32_t)flame->frames.len;
    TRY(vec_push(&flame->frames, location));
    return interner_add(&flame->frame_index, hash, *frame);
}

/* A later profile's location describes the frame, as in the table of changes. */
static int pair_frame(struct flame *flame, struct location_info location, uint32_t key,
                      uint32_t *frame)
{
    if (location.kind == LOCATION_ROOT)
        return 0;
    *frame = key + 1;
    while (flame->frames.len <= *frame)
        TRY(vec_push(&flame->frames, location));
    flame->frames.items[*frame] = location;
    return 0;
}

int flame_add_paired(struct flame *flame, const struct profile *profile, const uint32_t *keys,
                     const uint32_t **flame_nodes)
{
    if (!flame->frames.len) {
        uint32_t first;
        TRY(vec_push(&flame->frames, top));
        TRY(stack_intern(&flame->stacks, NO_NODE, FLAME_TOP, &first));
    }
    uint32_t *frames = arena_new(&flame->arena, uint32_t, profile->table.locations.len + 1);
    uint32_t *nodes = arena_new(&flame->arena, uint32_t, profile->stacks.nodes.len + 1);
    if (!frames || !nodes)
        return -ENOMEM;
    for (uint32_t i = 0; i < profile->table.locations.len; i++)
        TRY(keys ? pair_frame(flame, profile_location(profile, i), keys[i], &frames[i])
                 : intern_frame(flame, profile_location(profile, i), &frames[i]));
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

int flame_add(struct flame *flame, const struct profile *profile, const uint32_t **flame_nodes)
{
    return flame_add_paired(flame, profile, NULL, flame_nodes);
}

void flame_fini(struct flame *flame)
{
    vec_fini(&flame->frames);
    interner_fini(&flame->frame_index);
    stack_table_fini(&flame->stacks);
    arena_fini(&flame->arena);
}
