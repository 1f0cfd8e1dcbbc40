#include "views/browse/calls.h"

enum {
    /* A tree of callers can be as large as the stacks times their depth. */
    MOST_WORK = 4 << 20,
    ITEM_WORK = 3,   /* an item's size, in twigs */
    HOT_PART = 200,  /* what is below 1/200 of the whole is not opened unasked */
    ASIDE_PART = 100 /* a run ends where more than 1/100 of it has gone elsewhere */
};

enum choice {
    CHOSE_OPEN = 1 << 0,
    CHOSE_CLOSED = 1 << 1,
    CHOSE_OWN_ROW = 1 << 2,
};

static struct item *item_at(const struct calls *tree, uint32_t index)
{
    return &tree->items.items[index];
}

static uint32_t choice_of(const struct calls *tree, uint32_t index)
{
    uint32_t choice = map_get(&tree->choices->by_path, item_at(tree, index)->path);
    return choice == MAP_NONE ? 0 : choice;
}

static void choose(struct calls *tree, uint32_t index, uint32_t add, uint32_t drop)
{
    uint32_t choice = (choice_of(tree, index) & ~drop) | add;
    tree->failed |= map_put(&tree->choices->by_path, item_at(tree, index)->path, choice) < 0;
}

/* The two roots of a function's callers and callees differ only in their direction. */
static uint32_t step_of(const struct branch *branch)
{
    return branch->direction == TO_CALLEES ? branch->function : ~branch->function;
}

static void add_child(struct calls *tree, uint32_t parent, const struct branch *branch)
{
    uint64_t path = hash_word(item_at(tree, parent)->path + step_of(branch) + 1);
    if (vec_push(&tree->items, (struct item){*branch, path ^ path >> 29, parent}) < 0)
        tree->failed = true;
    else if (item_at(tree, parent)->count++ == 0)
        item_at(tree, parent)->first = (uint32_t)tree->items.len - 1;
    tree->work += branch->twig_count + ITEM_WORK;
}

/* Makes an item's children, and counts them. */
static uint32_t grow(struct calls *tree, uint32_t index)
{
    struct item *item = item_at(tree, index);
    if (item->grown || !item->branch.has_more)
        return item->count;
    item->grown = true;
    branch_vec next = {0};
    tree->failed |= branch_expand(tree->costs, &item->branch, tree->least, &tree->arena, &next) < 0;
    vec_each(branch, &next)
        add_child(tree, index, branch);
    vec_fini(&next);
    return item_at(tree, index)->count;
}

bool calls_is_spent(const struct calls *tree)
{
    return tree->work > MOST_WORK;
}

static uint32_t grow_unasked(struct calls *tree, uint32_t index)
{
    return calls_is_spent(tree) ? item_at(tree, index)->count : grow(tree, index);
}

void calls_init(struct calls *tree, const struct costs *costs, const struct cost *row,
                uint64_t least, struct choices *choices)
{
    static const enum direction sides[] = {TO_CALLERS, TO_CALLEES};
    *tree = (struct calls){costs, choices, least, row ? row->total : costs->period};
    struct item top = {.parent = NO_ITEM};
    tree->failed = (!row && branch_start(costs, NULL, TO_CALLEES, &tree->arena, &top.branch) < 0) ||
                   vec_push(&tree->items, top) < 0;
    if (!tree->failed)
        grow(tree, 0);
    for (size_t i = 0; row && !tree->failed && i < ARRAY_LEN(sides); i++) {
        struct branch branch;
        tree->failed = branch_start(costs, row, sides[i], &tree->arena, &branch) < 0;
        if (!tree->failed)
            add_child(tree, 0, &branch);
    }
}

void calls_fini(struct calls *tree)
{
    arena_fini(&tree->arena);
    vec_fini(&tree->items);
    vec_fini(&tree->rows);
}

/* The last item of the row that begins with `head`. */
static uint32_t run_end(struct calls *tree, uint32_t head)
{
    uint64_t total = item_at(tree, head)->branch.total;
    uint32_t at = head;
    if (item_at(tree, head)->parent == 0 || tree->choices->opening == OPEN_ALL)
        return head;
    while (!item_at(tree, at)->ends_row &&
           !(choice_of(tree, at) & (CHOSE_OWN_ROW | CHOSE_CLOSED)) && grow_unasked(tree, at)) {
        uint32_t next = item_at(tree, at)->first;
        if (item_at(tree, next)->branch.total < total - total / ASIDE_PART)
            break;
        at = next;
    }
    return at;
}

const struct branch *calls_subject(const struct calls *tree, const struct calls_row *row)
{
    const struct branch *last = &item_at(tree, row->tail)->branch;
    return last->direction == TO_CALLEES ? last : &item_at(tree, row->head)->branch;
}

int calls_of_row(const struct calls *tree, const struct calls_row *row, calls_path *functions)
{
    for (uint32_t at = row->head;; at = item_at(tree, at)->first) {
        TRY(vec_push(functions, item_at(tree, at)->branch.function));
        if (at == row->tail)
            return 0;
    }
}

void calls_fit(struct calls *tree, size_t height)
{
    VEC(uint32_t) tails = {0};
    vec_each(item, &tree->items)
        item->hot = 0;
    tree->failed |= vec_push(&tails, 0) < 0;
    while (!tree->failed && tails.len <= height) {
        uint32_t best = NO_ITEM;
        uint64_t best_total = tree->whole / HOT_PART;
        vec_each(tail, &tails) {
            if (grow_unasked(tree, *tail) == item_at(tree, *tail)->hot)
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
        uint32_t tail = run_end(tree, best);
        tree->failed |= vec_push(&tails, tail) < 0;
    }
    vec_fini(&tails);
}

static uint32_t count_shown(struct calls *tree, uint32_t index)
{
    uint32_t choice = choice_of(tree, index);
    if (choice & CHOSE_CLOSED)
        return 0;
    if (choice & CHOSE_OPEN)
        return grow(tree, index);
    if (tree->choices->opening == OPEN_ALL)
        return grow_unasked(tree, index);
    return item_at(tree, index)->hot;
}

void calls_list(struct calls *tree)
{
    tree->rows.len = 0;
    if (tree->failed || !item_at(tree, 0)->count)
        return;
    struct calls_row row = {.head = item_at(tree, 0)->first, .parent = NO_ITEM};
    for (;;) {
        const struct item *above = item_at(tree, item_at(tree, row.head)->parent);
        uint32_t siblings = row.depth ? tree->rows.items[row.parent].shown : above->count;
        row.is_last = row.head + 1 == above->first + siblings;
        row.tail = run_end(tree, row.head);
        row.shown = count_shown(tree, row.tail);
        tree->failed |= vec_push(&tree->rows, row) < 0;
        if (tree->failed)
            return;
        if (row.shown) {
            row = (struct calls_row){.head = item_at(tree, row.tail)->first,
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

bool calls_open(struct calls *tree, struct calls_row row)
{
    if (row.shown < grow(tree, row.tail)) {
        choose(tree, row.tail, CHOSE_OPEN, CHOSE_CLOSED);
        return true;
    }
    for (uint32_t at = row.tail; at != row.head;) {
        at = item_at(tree, at)->parent;
        choose(tree, at, CHOSE_OPEN | CHOSE_OWN_ROW, 0);
    }
    return row.head != row.tail;
}

void calls_close(struct calls *tree, struct calls_row row)
{
    choose(tree, row.tail, CHOSE_CLOSED, CHOSE_OPEN);
}

void calls_reveal(struct calls *tree, uint32_t item, bool insist)
{
    bool to_callees = item_at(tree, item)->branch.direction == TO_CALLEES;
    if (insist)
        choose(tree, to_callees ? item : item_at(tree, item)->parent, CHOSE_OWN_ROW, 0);
    for (uint32_t at = item; at; at = item_at(tree, at)->parent) {
        uint32_t parent = item_at(tree, at)->parent;
        struct item *above = item_at(tree, parent);
        above->hot = (uint32_t)max_u64(above->hot, at - above->first + 1);
        above->ends_row |= at != above->first;
        if (insist && choice_of(tree, parent) & CHOSE_CLOSED)
            choose(tree, parent, 0, CHOSE_CLOSED);
    }
}

size_t calls_row_of(const struct calls *tree, uint32_t item)
{
    GUARD(map_fini) struct map way = {0};
    for (uint32_t at = item; at && map_put(&way, at, 0) == 0;)
        at = item_at(tree, at)->parent;
    size_t found = 0;
    for (size_t i = 0; i < tree->rows.len; i++)
        if (tree->rows.items[i].head <= item && map_get(&way, tree->rows.items[i].head) != MAP_NONE)
            found = i;
    return found;
}

int calls_path_of(const struct calls *tree, uint32_t item, calls_path *path)
{
    path->len = 0;
    for (uint32_t at = item; at; at = item_at(tree, at)->parent)
        TRY(vec_push(path, step_of(&item_at(tree, at)->branch)));
    return 0;
}

uint32_t calls_follow(struct calls *tree, const calls_path *path)
{
    uint32_t at = 0;
    for (size_t left = path->len; left; left--) {
        uint32_t count = grow(tree, at);
        uint32_t next = item_at(tree, at)->first;
        while (count && step_of(&item_at(tree, next)->branch) != path->items[left - 1]) {
            count--;
            next++;
        }
        if (!count)
            break;
        at = next;
    }
    return at;
}

static uint32_t item_after(struct calls *tree, uint32_t at)
{
    if (grow_unasked(tree, at))
        return item_at(tree, at)->first;
    for (; at; at = item_at(tree, at)->parent) {
        const struct item *above = item_at(tree, item_at(tree, at)->parent);
        if (at + 1 < above->first + above->count)
            return at + 1;
    }
    return 0;
}

static uint32_t item_before(struct calls *tree, uint32_t at)
{
    if (at && item_at(tree, item_at(tree, at)->parent)->first == at)
        return item_at(tree, at)->parent;
    at -= at > 0;
    for (uint32_t count; (count = grow_unasked(tree, at));)
        at = item_at(tree, at)->first + count - 1;
    return at;
}

uint32_t calls_find(struct calls *tree, uint32_t from, const bool *wanted, bool forward)
{
    uint32_t at = from;
    do {
        at = forward ? item_after(tree, at) : item_before(tree, at);
        if (at && wanted[item_at(tree, at)->branch.function])
            return at;
    } while (at != from);
    return NO_ITEM;
}
