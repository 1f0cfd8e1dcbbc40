/* The browser's state. Only the files of this folder include it. */
#pragma once

#include "views/browse/code_page.h"
#include "views/browse/feed.h"
#include "views/browse/terminal.h"
#include "views/browse/tree_view.h"
#include "views/browse/zoom.h"

enum {
    MAX_LEVELS = 64,
    MAX_QUERY_BYTES = 256,
};

enum browser_pane {
    PANE_FUNCTIONS,
    PANE_TREE,
    PANES,
};

enum browser_page {
    PAGE_PROFILE,
    PAGE_HELP,
    PAGE_ABOUT,
    PAGE_CODE,
};

struct scroll_state {
    size_t cursor, top;
    size_t height; /* as last drawn */
};

/* One level of navigation. Going back restores the previous level as it was left. */
struct browser_level {
    enum zoom_kind zoom;
    uint32_t location; /* what is zoomed to; with ZOOM_NONE, whose callers are shown, if any */
    enum browser_pane pane;
    struct scroll_state scrolls[PANES];
    /* What the user has selected. The cursors follow these when the costs change. */
    uint32_t selected; /* a location, or NO_LOCATION */
    tree_path path;
    struct tree_expansion expansion;
};

struct browser {
    const struct profile *profile;
    struct browse_options options;
    struct feed *feed;
    struct terminal terminal;

    struct browser_level levels[MAX_LEVELS];
    size_t depth;
    struct profile zoomed; /* it borrows everything but its stacks from the profile */
    struct costs costs;
    uint64_t whole; /* the event's period without any zoom */
    size_t listed;  /* how many of the costs' rows are listed */
    struct tree_view tree;
    size_t fitted; /* the height that the tree was expanded for; 0 if it has no rows yet */

    bool by_total, one_pane, typing, quitting;
    enum browser_page page;
    struct scroll_state page_scroll;
    struct code_page code;
    struct buf query, last_query;
    const char *message; /* shown until the next key */
};

static inline struct browser_level *browser_level(struct browser *b)
{
    return &b->levels[b->depth];
}

/* state.c. These return 0 or -ENOMEM. */

void browser_fini(struct browser *b);
/* Rebuilds the costs and the tree, after a change of the profile, the event or the level. */
int browser_build(struct browser *b);
void browser_sort(struct browser *b);
/* Expands the tree for that height, unless that has been done. */
void browser_fit(struct browser *b, size_t height);
size_t browser_length(const struct browser *b, enum browser_pane pane);
/* Puts the cursor of the current pane on that row, or on the last. */
int browser_select(struct browser *b, size_t row);
/* The location under the cursor, or NO_LOCATION. */
uint32_t browser_selected(struct browser *b);
/* Zooms to the row under the cursor. With ZOOM_NONE it shows the row's callers and callees. */
int browser_enter(struct browser *b, enum zoom_kind zoom);
int browser_back(struct browser *b);
int browser_search(struct browser *b, bool forward);

/* keys.c */
int browser_press(struct browser *b, int key);

/* draw.c */
void browser_draw(struct browser *b);

/* pages.c */

/* Draws the recording's summary in at most that many lines, and returns how many it took. */
int browser_draw_summary(struct browser *b, int most);
/* Draws the help page or the About page. */
void browser_draw_page(struct browser *b, int height);
/* Draws text from outside on as many lines as it takes before `end`, and returns the next. */
int browser_draw_wrapped(struct browser *b, enum screen_style style, const char *words, int y,
                         int end);
