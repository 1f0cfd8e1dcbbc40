/*
 * A call tree as rows that expand and collapse. Items are built only when they are needed. A chain
 * of calls that each pass on nearly all of their cost shares one row.
 */
#pragma once

#include "base/map.h"
#include "model/profile/costs.h"

#define NO_ITEM UINT32_MAX

enum expand_mode {
    OPEN_HOT, /* as much of the hot paths as fits */
    OPEN_ALL,
    OPEN_NONE,
};

/*
 * What the user has expanded and collapsed. It is keyed by path, so it also applies to a rebuilt
 * tree. A zeroed struct is the default.
 */
struct tree_expansion {
    enum expand_mode mode;
    struct map by_path;
};

typedef VEC(uint32_t) tree_path;

struct tree_item {
    struct call_branch branch;
    uint64_t path; /* a hash of the path from the top */
    uint32_t parent, first, count;
    uint32_t hot; /* how many children are shown, unless the user overrides it */
    bool has_loaded;
    bool ends_row; /* no chain continues past it */
};

struct tree_row {
    uint32_t head, tail; /* items */
    uint32_t parent;     /* a row, or NO_ITEM */
    uint32_t depth;
    uint32_t shown; /* how many of the tail's children are shown */
    bool is_last;   /* it is its parent's last row */
};

/* A zeroed struct is empty. Without memory it stops growing and sets `failed`. */
struct tree_view {
    const struct costs *costs;
    struct tree_expansion *expansion;
    uint64_t min_period, whole;
    struct arena arena;
    VEC(struct tree_item) items; /* the first is above the roots, and has no row */
    VEC(struct tree_row) rows;
    size_t work;
    bool failed;
};

/*
 * Starts the whole tree or, given a row, the trees of its callers and callees. There are no rows
 * yet.
 */
void tree_view_init(struct tree_view *tree, const struct costs *costs, const struct cost_row *row,
                    uint64_t min_period, struct tree_expansion *expansion);
void tree_view_fini(struct tree_view *tree);
/* Whether the tree is so large that it expands further only by hand. */
bool tree_view_is_too_large(const struct tree_view *tree);

/* The call whose costs a row shows: the last of a chain of callees, or the first of callers. */
const struct call_branch *tree_row_branch(const struct tree_view *tree, const struct tree_row *row);
/* Appends the locations of a row, from its head to its tail. */
int tree_row_locations(const struct tree_view *tree, const struct tree_row *row,
                       tree_path *locations);

/* Chooses the hottest rows that fit. */
void tree_view_fit(struct tree_view *tree, size_t height);
/* Makes the rows. Call it after any change. */
void tree_view_make_rows(struct tree_view *tree);
/*
 * Shows more of a row's children, or else splits its chain into rows. Returns false if it can do
 * neither.
 */
bool tree_view_open(struct tree_view *tree, struct tree_row row);
void tree_view_close(struct tree_view *tree, struct tree_row row);

/*
 * Makes the item visible. `force` also reopens what the user collapsed, and makes the item the main
 * call of its row.
 */
void tree_view_reveal(struct tree_view *tree, uint32_t item, bool force);
/* The row that holds the item, or else its nearest ancestor. */
size_t tree_view_row_of(struct tree_view *tree, uint32_t item);
int tree_view_path_of(const struct tree_view *tree, uint32_t item, tree_path *path);
/* The deepest item on the path that this tree has. */
uint32_t tree_view_follow(struct tree_view *tree, const tree_path *path);
/*
 * Finds the next item, visible or not, whose location is wanted. It wraps around, and returns
 * NO_ITEM if there is none.
 */
uint32_t tree_view_find(struct tree_view *tree, uint32_t from, const bool *wanted, bool forward);
