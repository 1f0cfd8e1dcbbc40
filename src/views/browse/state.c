#include "views/browse/state.h"

static void level_fini(struct browser_level *level)
{
    vec_fini(&level->path);
    map_fini(&level->expansion.by_path);
}

static void free_costs(struct browser *b)
{
    tree_view_fini(&b->tree);
    costs_fini(&b->costs);
    stack_table_fini(&b->zoomed.stacks);
    b->costs = (struct costs){0};
    b->zoomed = (struct profile){0};
    b->listed = b->fitted = 0;
}

void browser_fini(struct browser *b)
{
    free_costs(b);
    for (size_t i = 0; i <= b->depth; i++)
        level_fini(&b->levels[i]);
    code_page_fini(&b->code);
    buf_fini(&b->query);
    buf_fini(&b->last_query);
}

static int apply_zooms(struct browser *b, const struct profile **shown)
{
    *shown = b->profile;
    for (size_t i = 0; i <= b->depth; i++) {
        const struct browser_level *level = &b->levels[i];
        if (level->zoom == ZOOM_NONE)
            continue;
        struct stack_table kept = {0};
        int rc = zoom_stacks(*shown, level->zoom, level->location, &kept);
        stack_table_fini(&b->zoomed.stacks);
        b->zoomed = *b->profile;
        b->zoomed.stacks = kept;
        *shown = &b->zoomed;
        TRY(rc);
    }
    return 0;
}

static const struct cost_row *cost_of(const struct browser *b, uint32_t location)
{
    vec_each(row, &b->costs.rows)
        if (row->location == location)
            return row;
    return NULL;
}

static uint64_t min_period_shown(const struct browser *b)
{
    return period_at_percent(b->costs.period, b->options.percent_limit);
}

void browser_sort(struct browser *b)
{
    struct browser_level *level = browser_level(b);
    costs_sort(&b->costs, b->by_total);
    size_t most = b->feed->max_functions ? b->feed->max_functions : SIZE_MAX;
    uint64_t min_period = min_period_shown(b);
    size_t cursor = level->selected == NO_LOCATION ? 0 : level->scrolls[PANE_FUNCTIONS].cursor;
    b->listed = 0;
    vec_each(row, &b->costs.rows) {
        if (b->listed == most || (b->by_total ? row->total : row->self) < min_period)
            break;
        cursor = row->location == level->selected ? b->listed : cursor;
        b->listed++;
    }
    level->scrolls[PANE_FUNCTIONS].cursor = min_u64(cursor, b->listed - (b->listed > 0));
}

int browser_build(struct browser *b)
{
    struct browser_level *level = browser_level(b);
    const struct profile *shown;
    free_costs(b);
    TRY(apply_zooms(b, &shown));
    TRY(costs_init(&b->costs, shown, b->options.event, NULL));
    b->whole = profile_total(b->profile, b->options.event).period;
    browser_sort(b);
    bool of_one = level->zoom == ZOOM_NONE && level->location != NO_LOCATION;
    const struct cost_row *row = of_one ? cost_of(b, level->location) : NULL;
    b->tree = (struct tree_view){0};
    if (row || !of_one)
        tree_view_init(&b->tree, &b->costs, row, min_period_shown(b), &level->expansion);
    return b->tree.failed ? -ENOMEM : 0;
}

void browser_fit(struct browser *b, size_t height)
{
    struct browser_level *level = browser_level(b);
    struct tree_view *tree = &b->tree;
    height = max_u64(height, 1);
    if (b->fitted == height || !tree->items.len)
        return;
    b->fitted = height;
    tree_view_fit(tree, level->expansion.mode == OPEN_HOT ? height : 0);
    uint32_t item = tree_view_follow(tree, &level->path);
    tree_view_reveal(tree, item, false);
    tree_view_make_rows(tree);
    level->scrolls[PANE_TREE].cursor = tree_view_row_of(tree, item);
}

size_t browser_length(const struct browser *b, enum browser_pane pane)
{
    return pane == PANE_TREE ? b->tree.rows.len : b->listed;
}

int browser_select(struct browser *b, size_t row)
{
    struct browser_level *level = browser_level(b);
    size_t length = browser_length(b, level->pane);
    if (!length)
        return 0;
    row = min_u64(row, length - 1);
    level->scrolls[level->pane].cursor = row;
    if (level->pane == PANE_TREE)
        return tree_view_path_of(&b->tree, b->tree.rows.items[row].tail, &level->path);
    level->selected = b->costs.rows.items[row].location;
    return 0;
}

uint32_t browser_selected(struct browser *b)
{
    const struct browser_level *level = browser_level(b);
    size_t cursor = level->scrolls[level->pane].cursor;
    if (cursor >= browser_length(b, level->pane))
        return NO_LOCATION;
    if (level->pane == PANE_FUNCTIONS)
        return b->costs.rows.items[cursor].location;
    return tree_row_branch(&b->tree, &b->tree.rows.items[cursor])->location;
}

/* Finds the root under which the location costs most. */
static int busiest_thread(const struct browser *b, uint32_t location, uint32_t *thread)
{
    const struct stack_table *stacks = &b->costs.profile->stacks;
    GUARD(arena_fini) struct arena arena = {0};
    uint64_t *totals = arena_new(&arena, uint64_t, b->profile->table.locations.len);
    struct {
        uint32_t root;
        bool inside;
    } *ancestry = arena_alloc(&arena, stacks->nodes.len, sizeof *ancestry);
    if (!totals || !ancestry)
        return -ENOMEM;
    *thread = NO_LOCATION;
    for (size_t i = 0; i < stacks->nodes.len; i++) {
        struct stack_node node = stacks->nodes.items[i];
        if (node.parent == NO_NODE)
            ancestry[i].root = node.frame;
        else
            ancestry[i] = ancestry[node.parent];
        if (ancestry[i].inside || node.frame != location)
            continue;
        ancestry[i].inside = true;
        totals[ancestry[i].root] += b->costs.nodes[i].total;
        if (*thread == NO_LOCATION || totals[ancestry[i].root] > totals[*thread])
            *thread = ancestry[i].root;
    }
    return 0;
}

static int selected_thread(struct browser *b, uint32_t *location)
{
    const struct browser_level *level = browser_level(b);
    if (level->pane == PANE_TREE) {
        const struct tree_item *items = b->tree.items.items;
        uint32_t at = b->tree.rows.items[level->scrolls[PANE_TREE].cursor].head;
        while (items[at].parent)
            at = items[at].parent;
        if (profile_location(b->profile, items[at].branch.location).kind == LOCATION_ROOT)
            *location = items[at].branch.location;
    }
    return busiest_thread(b, *location, location);
}

int browser_enter(struct browser *b, enum zoom_kind zoom)
{
    uint32_t location = browser_selected(b);
    if (location == NO_LOCATION)
        return 0;
    struct location_info selected = profile_location(b->profile, location);
    const struct browser_level *from = browser_level(b);
    if (zoom == ZOOM_BINARY && !*selected.path)
        b->message = "this row has no binary";
    else if (zoom == ZOOM_NONE && selected.kind == LOCATION_ROOT)
        b->message = "this row is a thread; t zooms to it";
    else if (b->depth + 1 == MAX_LEVELS)
        b->message = "no further step fits; Esc goes back";
    if (b->message)
        return 0;
    if (selected.kind == LOCATION_ROOT)
        zoom = ZOOM_THREAD;
    if (zoom == ZOOM_THREAD)
        TRY(selected_thread(b, &location));
    if (location == NO_LOCATION || (zoom == from->zoom && location == from->location))
        return 0;
    TRY(browser_select(b, from->scrolls[from->pane].cursor));
    b->levels[++b->depth] =
        (struct browser_level){zoom, location, zoom == ZOOM_NONE ? PANE_TREE : from->pane,
                               .selected = zoom == ZOOM_NONE ? location : NO_LOCATION};
    return browser_build(b);
}

int browser_back(struct browser *b)
{
    if (!b->depth)
        return 0;
    level_fini(&b->levels[b->depth--]);
    return browser_build(b);
}

static int search_functions(struct browser *b, const bool *wanted, bool forward)
{
    size_t row = browser_level(b)->scrolls[PANE_FUNCTIONS].cursor;
    for (size_t tries = 0; tries < b->listed; tries++) {
        row = (row + (forward ? 1 : b->listed - 1)) % b->listed;
        if (wanted[b->costs.rows.items[row].location])
            return browser_select(b, row);
    }
    b->message = "no function here has such a name";
    return 0;
}

static int search_tree(struct browser *b, const bool *wanted, bool forward)
{
    struct tree_view *tree = &b->tree;
    size_t cursor = browser_level(b)->scrolls[PANE_TREE].cursor;
    uint32_t item = tree_view_find(tree, tree->rows.items[cursor].tail, wanted, forward);
    if (item == NO_ITEM) {
        b->message = tree_view_is_too_large(tree)
                         ? "not found, but this tree is too large to search all"
                         : "no function here has such a name";
        return 0;
    }
    tree_view_reveal(tree, item, true);
    tree_view_make_rows(tree);
    return browser_select(b, tree_view_row_of(tree, item));
}

int browser_search(struct browser *b, bool forward)
{
    enum browser_pane pane = browser_level(b)->pane;
    if (!b->last_query.len || !browser_length(b, pane))
        return 0;
    GUARD(arena_fini) struct arena arena = {0};
    bool *wanted = arena_new(&arena, bool, b->profile->table.locations.len);
    if (!wanted)
        return -ENOMEM;
    bool any = false;
    for (uint32_t i = 0; i < b->profile->table.locations.len; i++) {
        wanted[i] = strcasestr(profile_location(b->profile, i).name, buf_text(&b->last_query));
        any |= wanted[i];
    }
    return pane == PANE_TREE && any ? search_tree(b, wanted, forward)
                                    : search_functions(b, wanted, forward);
}
