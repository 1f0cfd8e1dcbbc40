#include "views/picture/layout.h"

int layout_sum_costs(struct flame_layout *layout, struct flame *flame,
                     const struct profile *profile, uint32_t event, const uint32_t *flame_nodes)
{
    struct flame_cost *costs = arena_new(&flame->arena, struct flame_cost, flame->stacks.nodes.len);
    if (!costs)
        return -ENOMEM;
    vec_each(weight, &profile->stacks.weights) {
        if (!weight->samples || !profile_includes(profile, event, weight->event))
            continue;
        struct flame_cost *cost = &costs[flame_nodes[weight->node]];
        cost->period += weight->period;
        cost->samples += weight->samples;
    }
    for (size_t i = flame->stacks.nodes.len - 1; i > FLAME_TOP; i--) {
        struct flame_cost *parent = &costs[flame->stacks.nodes.items[i].parent];
        parent->period += costs[i].period;
        parent->samples += costs[i].samples;
    }
    layout->costs = costs;
    return 0;
}

struct box_placer {
    struct flame_layout *layout;
    const struct flame *flame;
    uint64_t min_period;
    uint32_t *first_child, *sibling; /* FLAME_TOP ends a list */
    VEC(struct flame_box) boxes;
};

static void box_placer_fini(struct box_placer *placer)
{
    vec_fini(&placer->boxes);
}

static int compare_boxes(const void *left, const void *right, void *context)
{
    const struct flame *flame = context;
    const struct stack_node *nodes = flame->stacks.nodes.items;
    const struct location_info *a =
        &flame->frames.items[nodes[((const struct flame_box *)left)->node].frame];
    const struct location_info *b =
        &flame->frames.items[nodes[((const struct flame_box *)right)->node].frame];
    int order = strcmp(a->name, b->name);
    order = order ? order : COMPARE(flame_kind_of(a), flame_kind_of(b));
    return order ? order : strcmp(a->file, b->file);
}

static int place_children(struct box_placer *p, struct flame_box parent)
{
    size_t first = p->boxes.len;
    struct flame_box narrow_box = {parent.node, .depth = parent.depth + 1, .start = parent.start};
    for (uint32_t child = p->first_child[parent.node]; child; child = p->sibling[child]) {
        uint64_t width = p->layout->costs[child].period;
        if (width >= p->min_period) {
            TRY(vec_push(&p->boxes,
                         (struct flame_box){child, .depth = narrow_box.depth, .width = width}));
        } else {
            narrow_box.narrow++;
            narrow_box.width += width;
        }
    }
    qsort_r(p->boxes.items + first, p->boxes.len - first, sizeof narrow_box, compare_boxes,
            (void *)p->flame);
    for (size_t i = first; i < p->boxes.len; i++) {
        p->boxes.items[i].start = narrow_box.start;
        narrow_box.start += p->boxes.items[i].width;
    }
    p->layout->has_narrow |= narrow_box.narrow > 0;
    return narrow_box.width >= p->min_period ? vec_push(&p->boxes, narrow_box) : 0;
}

/*
 * Drops the deep rows that have only thin frames, since a few deep stacks would add screens of
 * them. The boxes are sorted by depth.
 */
static void drop_thin_rows(struct box_placer *p)
{
    enum {
        ROWS_ALWAYS_SHOWN = 48,
        WIDE = 16, /* times the minimum width */
    };
    uint32_t rows = ROWS_ALWAYS_SHOWN;
    vec_each(box, &p->boxes)
        if (box->depth >= rows && box->width / WIDE >= p->min_period)
            rows = box->depth + 1;
    for (; vec_last(&p->boxes)->depth >= rows; p->boxes.len--)
        p->layout->has_hidden_rows = true;
}

int layout_place(struct flame_layout *layout, struct flame *flame, uint64_t min_period)
{
    size_t count = flame->stacks.nodes.len;
    GUARD(box_placer_fini) struct box_placer p = {layout, flame, max_u64(min_period, 1)};
    p.first_child = arena_new(&flame->arena, uint32_t, count);
    p.sibling = arena_new(&flame->arena, uint32_t, count);
    if (!p.first_child || !p.sibling)
        return -ENOMEM;
    for (uint32_t node = 1; node < count; node++) {
        if (!layout->costs[node].period)
            continue;
        uint32_t parent = flame->stacks.nodes.items[node].parent;
        p.sibling[node] = p.first_child[parent];
        p.first_child[parent] = node;
    }
    TRY(vec_push(&p.boxes,
                 (struct flame_box){FLAME_TOP, .width = layout->costs[FLAME_TOP].period}));
    for (size_t i = 0; i < p.boxes.len; i++)
        if (!p.boxes.items[i].narrow)
            TRY(place_children(&p, p.boxes.items[i]));
    drop_thin_rows(&p);
    layout->rows = vec_last(&p.boxes)->depth + 1;
    layout->box_count = p.boxes.len;
    layout->boxes =
        arena_copy(&flame->arena, p.boxes.items, p.boxes.len * sizeof(struct flame_box));
    return layout->boxes ? 0 : -ENOMEM;
}
