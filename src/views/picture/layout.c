#include "views/picture/layout.h"

int layout_weigh(struct layout *layout, struct flame *flame, const struct profile *profile,
                 uint32_t event, const uint32_t *places)
{
    struct amount *amounts = arena_new(&flame->arena, struct amount, flame->stacks.nodes.len);
    if (!amounts)
        return -ENOMEM;
    vec_each(weight, &profile->stacks.weights) {
        if (!weight->samples || !profile_shows(profile, event, weight->event))
            continue;
        struct amount *amount = &amounts[places[weight->node]];
        amount->period += weight->period;
        amount->samples += weight->samples;
    }
    for (size_t i = flame->stacks.nodes.len - 1; i > FLAME_TOP; i--) {
        struct amount *parent = &amounts[flame->stacks.nodes.items[i].parent];
        parent->period += amounts[i].period;
        parent->samples += amounts[i].samples;
    }
    layout->amounts = amounts;
    return 0;
}

struct placing {
    struct layout *layout;
    const struct flame *flame;
    uint64_t least;
    uint32_t *first_child, *sibling; /* FLAME_TOP ends a list */
    VEC(struct box) boxes;
};

static void placing_fini(struct placing *placing)
{
    vec_fini(&placing->boxes);
}

static int compare_boxes(const void *left, const void *right, void *context)
{
    const struct flame *flame = context;
    const struct node *nodes = flame->stacks.nodes.items;
    const struct function *a = flame->labels.items[nodes[((const struct box *)left)->node].frame];
    const struct function *b = flame->labels.items[nodes[((const struct box *)right)->node].frame];
    int order = strcmp(a->name, b->name);
    order = order ? order : COMPARE(frame_kind_of(a), frame_kind_of(b));
    return order ? order : strcmp(a->file, b->file);
}

static int place_children(struct placing *p, struct box parent)
{
    size_t first = p->boxes.len;
    struct box run = {parent.node, .depth = parent.depth + 1, .start = parent.start};
    for (uint32_t child = p->first_child[parent.node]; child; child = p->sibling[child]) {
        uint64_t width = p->layout->amounts[child].period;
        if (width >= p->least) {
            TRY(vec_push(&p->boxes, (struct box){child, .depth = run.depth, .width = width}));
        } else {
            run.narrow++;
            run.width += width;
        }
    }
    qsort_r(p->boxes.items + first, p->boxes.len - first, sizeof run, compare_boxes,
            (void *)p->flame);
    for (size_t i = first; i < p->boxes.len; i++) {
        p->boxes.items[i].start = run.start;
        run.start += p->boxes.items[i].width;
    }
    p->layout->has_narrow |= run.narrow > 0;
    return run.width >= p->least ? vec_push(&p->boxes, run) : 0;
}

/* A few deep samples would put screens of hairlines above the graph. Boxes are in order of depth.
 */
static void drop_spires(struct placing *p)
{
    enum {
        ROWS_ALWAYS_SHOWN = 48,
        WIDE = 16, /* times the least width */
    };
    uint32_t rows = ROWS_ALWAYS_SHOWN;
    vec_each(box, &p->boxes)
        if (box->depth >= rows && box->width / WIDE >= p->least)
            rows = box->depth + 1;
    for (; vec_last(&p->boxes)->depth >= rows; p->boxes.len--)
        p->layout->has_spires = true;
}

int layout_place(struct layout *layout, struct flame *flame, uint64_t least)
{
    size_t count = flame->stacks.nodes.len;
    GUARD(placing_fini) struct placing p = {layout, flame, max_u64(least, 1)};
    p.first_child = arena_new(&flame->arena, uint32_t, count);
    p.sibling = arena_new(&flame->arena, uint32_t, count);
    if (!p.first_child || !p.sibling)
        return -ENOMEM;
    for (uint32_t node = 1; node < count; node++) {
        if (!layout->amounts[node].period)
            continue;
        uint32_t parent = flame->stacks.nodes.items[node].parent;
        p.sibling[node] = p.first_child[parent];
        p.first_child[parent] = node;
    }
    TRY(vec_push(&p.boxes, (struct box){FLAME_TOP, .width = layout->amounts[FLAME_TOP].period}));
    for (size_t i = 0; i < p.boxes.len; i++)
        if (!p.boxes.items[i].narrow)
            TRY(place_children(&p, p.boxes.items[i]));
    drop_spires(&p);
    layout->rows = vec_last(&p.boxes)->depth + 1;
    layout->box_count = p.boxes.len;
    layout->boxes = arena_copy(&flame->arena, p.boxes.items, p.boxes.len * sizeof(struct box));
    return layout->boxes ? 0 : -ENOMEM;
}
