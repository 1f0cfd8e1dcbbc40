/*
 * A tree of calls as rows that open and close. Items are made only when they are looked at. A run
 * of calls that each pass on nearly all of their cost shares a row.
 */
#pragma once

#include "base/map.h"
#include "model/profile/costs.h"

#define NO_ITEM UINT32_MAX

enum opening {
    OPEN_HOT, /* as much of the hot paths as fits */
    OPEN_ALL,
    OPEN_NONE,
};

/* What the user has opened, by path, so that it holds for the next tree too. Zero to begin. */
struct choices {
    enum opening opening;
    struct map by_path;
};

typedef VEC(uint32_t) calls_path;

struct item {
    struct branch branch;
    uint64_t path; /* a hash of the way here */
    uint32_t parent, first, count;
    uint32_t hot; /* how many of its children show, unless the user has chosen */
    bool grown;
    bool ends_row; /* whatever it passes on */
};

struct calls_row {
    uint32_t head, tail; /* items */
    uint32_t parent;     /* a row, or NO_ITEM */
    uint32_t depth;
    uint32_t shown; /* of the tail's children */
    bool is_last;   /* of its parent's rows */
};

/* A zeroed struct is empty. Without memory it stops growing and sets `failed`. */
struct calls {
    const struct costs *costs;
    struct choices *choices;
    uint64_t least, whole;
    struct arena arena;
    VEC(struct item) items; /* the first is above the roots, and has no row */
    VEC(struct calls_row) rows;
    size_t work;
    bool failed;
};

/* The whole tree; or with a row, one of its callers and one of its callees. It has no rows yet. */
void calls_init(struct calls *tree, const struct costs *costs, const struct cost *row,
                uint64_t least, struct choices *choices);
void calls_fini(struct calls *tree);
/* Whether it has grown so large that it opens further only by hand. */
bool calls_is_spent(const struct calls *tree);

/* The call that a row stands for: of callees the last, and of callers the nearest. */
const struct branch *calls_subject(const struct calls *tree, const struct calls_row *row);
/* The functions of a row, from its head to its tail. */
int calls_of_row(const struct calls *tree, const struct calls_row *row, calls_path *functions);

/* Chooses the hottest rows that fit. */
void calls_fit(struct calls *tree, size_t height);
/* Makes the rows. Call it after any change. */
void calls_list(struct calls *tree);
/* Shows more below a row, or else gives each of its calls a row. False if there is no more. */
bool calls_open(struct calls *tree, struct calls_row row);
void calls_close(struct calls *tree, struct calls_row row);

/* Makes the item show. With `insist`, also below what the user closed, and as a row's subject. */
void calls_reveal(struct calls *tree, uint32_t item, bool insist);
/* The row that holds the item, or else its nearest ancestor. */
size_t calls_row_of(const struct calls *tree, uint32_t item);
int calls_path_of(const struct calls *tree, uint32_t item, calls_path *path);
/* The item as far along the path as this tree goes. */
uint32_t calls_follow(struct calls *tree, const calls_path *path);
/* The next item, shown or not, whose function is wanted; it wraps around. NO_ITEM if none is. */
uint32_t calls_find(struct calls *tree, uint32_t from, const bool *wanted, bool forward);
