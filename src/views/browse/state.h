/* What the browser shows, and where the user is in it. For the files of this folder. */
#pragma once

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
};

struct scroll_state {
    size_t cursor, top;
    size_t height; /* as last drawn */
};

/* A step into the profile. Going back finds the one before as it was left. */
struct browser_level {
    enum zoom_kind zoom;
    uint32_t location; /* with ZOOM_NONE, the one whose callers and callees show, or NO_NODE */
    enum browser_pane pane;
    struct scroll_state scrolls[PANES];
    /* Where the user has put the cursors, which follow these when the figures change. */
    uint32_t selected; /* a function, or NO_NODE */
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
    struct profile zoomed; /* borrows all but its stacks from the profile */
    struct costs costs;
    uint64_t whole; /* the event's period without any zoom */
    size_t listed;  /* of the costs' rows */
    struct tree_view tree;
    size_t fitted; /* the height that the tree was opened for; 0 if it has no rows yet */

    bool by_total, one_pane, typing, quitting;
    enum browser_page page;
    struct scroll_state page_scroll;
    struct buf query, last_query;
    const char *message; /* until the next key */
};

static inline struct browser_level *browser_level(struct browser *b)
{
    return &b->levels[b->depth];
}

/* state.c. These return 0 or -ENOMEM. */

void browser_fini(struct browser *b);
/* After a change of the profile, the event or the level. */
int browser_build(struct browser *b);
void browser_sort(struct browser *b);
/* Gives the tree its rows for that height, unless it has them. */
void browser_fit(struct browser *b, size_t height);
size_t browser_length(const struct browser *b, enum browser_pane pane);
/* Puts the cursor of the current pane on that row, or on the last. */
int browser_select(struct browser *b, size_t row);
/* The function under the cursor, or NO_NODE. */
uint32_t browser_selected(struct browser *b);
/* Steps into what is under the cursor; with ZOOM_NONE, into its callers and callees. */
int browser_enter(struct browser *b, enum zoom_kind zoom);
int browser_back(struct browser *b);
int browser_search(struct browser *b, bool forward);

/* keys.c */
int browser_press(struct browser *b, int key);

/* draw.c */
void browser_draw(struct browser *b);

/* text.c */

/* Draws what was recorded and how far to trust it in at most that many lines, and counts them. */
int browser_draw_summary(struct browser *b, int most);
/* Draws the help, or all that is known of the recording. */
void browser_draw_page(struct browser *b, int height);
