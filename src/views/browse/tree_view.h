/*
 * A tree of calls as rows that open and close. Items are made only when they are looked at. A run
 * of calls that each pass on nearly all of their cost shares a row.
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

/* What the user has opened, by path, so that it holds for the next tree too. Zero to begin. */
struct tree_expansion {
    enum expand_mode mode;
    struct map by_path;
};

typedef VEC(uint32_t) tree_path;

struct tree_item {
    struct call_branch branch;
    uint64_t path; /* a hash of the way here */
    uint32_t parent, first, count;
    uint32_t hot; /* how many of its children show, unless the user has chosen */
    bool has_loaded;
    bool ends_row; /* whatever it passes on */
};

struct tree_row {
    uint32_t head, tail; /* items */
    uint32_t parent;     /* a row, or NO_ITEM */
    uint32_t depth;
    uint32_t shown; /* of the tail's children */
    bool is_last;   /* of its parent's rows */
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

/* The whole tree; or with a row, one of its callers and one of its callees. It has no rows yet. */
void tree_view_init(struct tree_view *tree, const struct costs *costs, const struct cost_row *row,
                    uint64_t min_period, struct tree_expansion *expansion);
void tree_view_fini(struct tree_view *tree);
/* Whether it has grown so large that it opens further only by hand. */
bool tree_view_is_too_large(const struct tree_view *tree);

/* The call that a row stands for: of callees the last, and of callers the nearest. */
const struct call_branch *tree_row_branch(const struct tree_view *tree, const struct tree_row *row);
/* The functions of a row, from its head to its tail. */
int tree_row_locations(const struct tree_view *tree, const struct tree_row *row,
                       tree_path *locations);

/* Chooses the hottest rows that fit. */
void tree_view_fit(struct tree_view *tree, size_t height);
/* Makes the rows. Call it after any change. */
void tree_view_make_rows(struct tree_view *tree);
/* Shows more below a row, or else gives each of its calls a row. False if there is no more. */
bool tree_view_open(struct tree_view *tree, struct tree_row row);
void tree_view_close(struct tree_view *tree, struct tree_row row);

/* Makes the item show. With `force`, also below what the user closed, and as a row's subject. */
void tree_view_reveal(struct tree_view *tree, uint32_t item, bool force);
/* The row that holds the item, or else its nearest ancestor. */
size_t tree_view_row_of(struct tree_view *tree, uint32_t item);
int tree_view_path_of(const struct tree_view *tree, uint32_t item, tree_path *path);
/* The item as far along the path as this tree goes. */
uint32_t tree_view_follow(struct tree_view *tree, const tree_path *path);
/* The next item, shown or not, whose function is wanted; it wraps around. NO_ITEM if none is. */
uint32_t tree_view_find(struct tree_view *tree, uint32_t from, const bool *wanted, bool forward);
