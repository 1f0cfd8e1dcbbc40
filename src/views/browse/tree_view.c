#include "views/browse/tree_view.h"

enum {
    /* A tree of callers can be as large as the stacks times their depth. */
    MAX_WORK = 4 << 20,
    ITEM_WORK = 3,           /* an item's size, in stack cursors */
    HOT_DIVISOR = 200,       /* a call below 1/200 of the whole opens only by hand */
    CHAIN_LOSS_DIVISOR = 100 /* a chain ends where it has lost over 1/100 of its cost */
};

enum item_override {
    USER_OPENED = 1 << 0,
    USER_CLOSED = 1 << 1,
    USER_SPLIT = 1 << 2,
};

static struct tree_item *item_at(const struct tree_view *tree, uint32_t index)
{
    return &tree->items.items[index];
}

static uint32_t override_of(const struct tree_view *tree, uint32_t index)
{
    uint32_t override = map_get(&tree->expansion->by_path, item_at(tree, index)->path);
    return override == MAP_NONE ? 0 : override;
}

static void set_override(struct tree_view *tree, uint32_t index, uint32_t add, uint32_t drop)
{
    uint32_t override = (override_of(tree, index) & ~drop) | add;
    tree->failed |= map_put(&tree->expansion->by_path, item_at(tree, index)->path, override) < 0;
}

/*
 * A branch's key in a path. It includes the direction, since a function's callers and callees start
 * at the same location.
 */
static uint32_t path_step(const struct call_branch *branch)
{
    return branch->direction == TO_CALLEES ? branch->location : ~branch->location;
}

static void add_child(struct tree_view *tree, uint32_t parent, const struct call_branch *branch)
{
    uint64_t path = hash_word(item_at(tree, parent)->path + path_step(branch) + 1);
    if (vec_push(&tree->items, (struct tree_item){*branch, path ^ path >> 29, parent}) < 0)
        tree->failed = true;
    else if (item_at(tree, parent)->count++ == 0)
        item_at(tree, parent)->first = (uint32_t)tree->items.len - 1;
    tree->work += branch->cursor_count + ITEM_WORK;
}

/* Builds an item's children if that has not been done, and returns their number. */
static uint32_t load_children(struct tree_view *tree, uint32_t index)
{
    struct tree_item *item = item_at(tree, index);
    if (item->has_loaded || !item->branch.has_more)
        return item->count;
    item->has_loaded = true;
    branch_vec next = {0};
    tree->failed |=
        branch_expand(tree->costs, &item->branch, tree->min_period, &tree->arena, &next) < 0;
    vec_each(branch, &next)
        add_child(tree, index, branch);
    vec_fini(&next);
    return item_at(tree, index)->count;
}

bool tree_view_is_too_large(const struct tree_view *tree)
{
    return tree->work > MAX_WORK;
}

static uint32_t load_children_if_small(struct tree_view *tree, uint32_t index)
{
    return tree_view_is_too_large(tree) ? item_at(tree, index)->count : load_children(tree, index);
}

void tree_view_init(struct tree_view *tree, const struct costs *costs, const struct cost_row *row,
                    uint64_t min_period, struct tree_expansion *expansion)
{
    static const enum call_direction sides[] = {TO_CALLERS, TO_CALLEES};
    *tree = (struct tree_view){costs, expansion, min_period, row ? row->total : costs->period};
    struct tree_item top = {.parent = NO_ITEM};
    tree->failed = (!row && branch_start(costs, NULL, TO_CALLEES, &tree->arena, &top.branch) < 0) ||
                   vec_push(&tree->items, top) < 0;
    if (!tree->failed)
        load_children(tree, 0);
    for (size_t i = 0; row && !tree->failed && i < ARRAY_LEN(sides); i++) {
        struct call_branch branch;
        tree->failed = branch_start(costs, row, sides[i], &tree->arena, &branch) < 0;
        if (!tree->failed)
            add_child(tree, 0, &branch);
    }
}

void tree_view_fini(struct tree_view *tree)
{
    arena_fini(&tree->arena);
    vec_fini(&tree->items);
    vec_fini(&tree->rows);
}

/* The last item of the row that begins with `head`. */
static uint32_t chain_end(struct tree_view *tree, uint32_t head)
{
    uint64_t total = item_at(tree, head)->branch.total;
    uint32_t at = head;
    if (item_at(tree, head)->parent == 0 || tree->expansion->mode == OPEN_ALL)
        return head;
    while (!item_at(tree, at)->ends_row && !(override_of(tree, at) & (USER_SPLIT | USER_CLOSED)) &&
           load_children_if_small(tree, at)) {
        uint32_t next = item_at(tree, at)->first;
        if (item_at(tree, next)->branch.total < total - total / CHAIN_LOSS_DIVISOR)
            break;
        at = next;
    }
    return at;
}

const struct call_branch *tree_row_branch(const struct tree_view *tree, const struct tree_row *row)
{
    const struct call_branch *last = &item_at(tree, row->tail)->branch;
    return last->direction == TO_CALLEES ? last : &item_at(tree, row->head)->branch;
}

int tree_row_locations(const struct tree_view *tree, const struct tree_row *row,
                       tree_path *locations)
{
    for (uint32_t at = row->head;; at = item_at(tree, at)->first) {
        TRY(vec_push(locations, item_at(tree, at)->branch.location));
        if (at == row->tail)
            return 0;
    }
}

void tree_view_fit(struct tree_view *tree, size_t height)
{
    VEC(uint32_t) tails = {0};
    vec_each(item, &tree->items)
        item->hot = 0;
    tree->failed |= vec_push(&tails, 0) < 0;
    while (!tree->failed && tails.len <= height) {
        uint32_t best = NO_ITEM;
        uint64_t best_total = tree->whole / HOT_DIVISOR;
        vec_each(tail, &tails) {
            if (load_children_if_small(tree, *tail) == item_at(tree, *tail)->hot)
                continue;
            uint32_t next = item_at(tree, *tail)->first + item_at(tree, *tail)->hot;
            if (item_at(tree, next)->branch.total > best_total) {
                best = next;
                best_total = item_at(tree, next)->branch.total;
            }
        }
        if (best == NO_ITEM)
            break;
        item_at(tree, item_at(tree, best)->parent)->hot++;
        uint32_t tail = chain_end(tree, best);
        tree->failed |= vec_push(&tails, tail) < 0;
    }
    vec_fini(&tails);
}

static uint32_t count_shown(struct tree_view *tree, uint32_t index)
{
    uint32_t override = override_of(tree, index);
    if (override & USER_CLOSED)
        return 0;
    if (override & USER_OPENED)
        return load_children(tree, index);
    if (tree->expansion->mode == OPEN_ALL)
        return load_children_if_small(tree, index);
    return item_at(tree, index)->hot;
}

void tree_view_make_rows(struct tree_view *tree)
{
    tree->rows.len = 0;
    if (tree->failed || !item_at(tree, 0)->count)
        return;
    struct tree_row row = {.head = item_at(tree, 0)->first, .parent = NO_ITEM};
    for (;;) {
        const struct tree_item *above = item_at(tree, item_at(tree, row.head)->parent);
        uint32_t siblings = row.depth ? tree->rows.items[row.parent].shown : above->count;
        row.is_last = row.head + 1 == above->first + siblings;
        row.tail = chain_end(tree, row.head);
        row.shown = count_shown(tree, row.tail);
        tree->failed |= vec_push(&tree->rows, row) < 0;
        if (tree->failed)
            return;
        if (row.shown) {
            row = (struct tree_row){.head = item_at(tree, row.tail)->first,
                                    .parent = (uint32_t)tree->rows.len - 1,
                                    .depth = row.depth + 1};
            continue;
        }
        while (row.is_last && row.depth)
            row = tree->rows.items[row.parent];
        if (row.is_last)
            return;
        row.head++;
    }
}

bool tree_view_open(struct tree_view *tree, struct tree_row row)
{
    if (row.shown < load_children(tree, row.tail)) {
        set_override(tree, row.tail, USER_OPENED, USER_CLOSED);
        return true;
    }
    for (uint32_t at = row.tail; at != row.head;) {
        at = item_at(tree, at)->parent;
        set_override(tree, at, USER_OPENED | USER_SPLIT, 0);
    }
    return row.head != row.tail;
}

void tree_view_close(struct tree_view *tree, struct tree_row row)
{
    set_override(tree, row.tail, USER_CLOSED, USER_OPENED);
}

void tree_view_reveal(struct tree_view *tree, uint32_t item, bool force)
{
    bool to_callees = item_at(tree, item)->branch.direction == TO_CALLEES;
    if (force)
        set_override(tree, to_callees ? item : item_at(tree, item)->parent, USER_SPLIT, 0);
    for (uint32_t at = item; at; at = item_at(tree, at)->parent) {
        uint32_t parent = item_at(tree, at)->parent;
        struct tree_item *above = item_at(tree, parent);
        above->hot = (uint32_t)max_u64(above->hot, at - above->first + 1);
        above->ends_row |= at != above->first;
        if (force && override_of(tree, parent) & USER_CLOSED)
            set_override(tree, parent, 0, USER_CLOSED);
    }
}

size_t tree_view_row_of(struct tree_view *tree, uint32_t item)
{
    GUARD(map_fini) struct map ancestors = {0};
    for (uint32_t at = item; at; at = item_at(tree, at)->parent)
        tree->failed |= map_put(&ancestors, at, 0) < 0;
    size_t found = 0;
    for (size_t i = 0; i < tree->rows.len; i++)
        if (tree->rows.items[i].head <= item &&
            map_get(&ancestors, tree->rows.items[i].head) != MAP_NONE)
            found = i;
    return found;
}

int tree_view_path_of(const struct tree_view *tree, uint32_t item, tree_path *path)
{
    path->len = 0;
    for (uint32_t at = item; at; at = item_at(tree, at)->parent)
        TRY(vec_push(path, path_step(&item_at(tree, at)->branch)));
    return 0;
}

uint32_t tree_view_follow(struct tree_view *tree, const tree_path *path)
{
    uint32_t at = 0;
    for (size_t left = path->len; left; left--) {
        uint32_t count = load_children(tree, at);
        uint32_t next = item_at(tree, at)->first;
        while (count && path_step(&item_at(tree, next)->branch) != path->items[left - 1]) {
            count--;
            next++;
        }
        if (!count)
            break;
        at = next;
    }
    return at;
}

static uint32_t item_after(struct tree_view *tree, uint32_t at)
{
    if (load_children_if_small(tree, at))
        return item_at(tree, at)->first;
    for (; at; at = item_at(tree, at)->parent) {
        const struct tree_item *above = item_at(tree, item_at(tree, at)->parent);
        if (at + 1 < above->first + above->count)
            return at + 1;
    }
    return 0;
}

static uint32_t item_before(struct tree_view *tree, uint32_t at)
{
    if (at && item_at(tree, item_at(tree, at)->parent)->first == at)
        return item_at(tree, at)->parent;
    at -= at > 0;
    for (uint32_t count; (count = load_children_if_small(tree, at));)
        at = item_at(tree, at)->first + count - 1;
    return at;
}

uint32_t tree_view_find(struct tree_view *tree, uint32_t from, const bool *wanted, bool forward)
{
    uint32_t at = from;
    do {
        at = forward ? item_after(tree, at) : item_before(tree, at);
        if (at && wanted[item_at(tree, at)->branch.location])
            return at;
    } while (at != from);
    return NO_ITEM;
}
