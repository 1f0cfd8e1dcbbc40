/* What each key does. */
#include "base/unicode.h"
#include "views/browse/state.h"

#define CONTROL(letter) ((letter)&0x1f)

enum {
    KEY_ESCAPE = 27,
    KEY_RUBOUT = 127,
};

static bool is_enter(int key)
{
    return key == '\r' || key == '\n' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
    return key == KEY_BACKSPACE || key == KEY_RUBOUT || key == '\b';
}

/* Returns false if the key is not a movement. The caller limits the row to the last one. */
static bool move_row(int key, size_t height, size_t *row)
{
    size_t page = height > 1 ? height - 1 : 1;
    if (key == KEY_UP || key == 'k')
        *row -= *row > 0;
    else if (key == KEY_DOWN || key == 'j')
        *row += 1;
    else if (key == KEY_PPAGE || key == CONTROL('b'))
        *row -= min_u64(*row, page);
    else if (key == KEY_NPAGE || key == CONTROL('f') || key == ' ')
        *row += page;
    else if (key == KEY_HOME || key == 'g')
        *row = 0;
    else if (key == KEY_END || key == 'G')
        *row = UINT32_MAX;
    else
        return false;
    return true;
}

static int type_query(struct browser *b, int key)
{
    struct buf *query = &b->query;
    b->typing = !is_enter(key) && key != KEY_ESCAPE && (query->len || !is_backspace(key));
    if (is_enter(key) && query->len) {
        buf_clear(&b->last_query);
        buf_puts(&b->last_query, buf_text(query));
    }
    if (is_enter(key))
        return browser_search(b, true);
    if (key == CONTROL('u'))
        buf_clear(query);
    if (is_backspace(key) && query->len) {
        query->len = unicode_prefix(query->data, query->len - 1);
        query->data[query->len] = '\0';
    } else if (!is_backspace(key) && key >= ' ' && key <= UINT8_MAX &&
               query->len < MAX_QUERY_BYTES) {
        buf_putc(query, (char)key);
    }
    return 0;
}

static int open_or_close(struct browser *b, bool may_open, bool may_close)
{
    struct browser_level *level = browser_level(b);
    struct tree_view *tree = &b->tree;
    if (level->pane == PANE_FUNCTIONS)
        return may_open ? browser_enter(b, ZOOM_NONE) : browser_back(b);
    if (!tree->rows.len)
        return 0;
    size_t cursor = level->scrolls[PANE_TREE].cursor;
    struct tree_row row = tree->rows.items[cursor];
    bool has_hidden = row.shown < tree->items.items[row.tail].count;
    if (may_close && row.shown && !(may_open && has_hidden))
        tree_view_close(tree, row);
    else if (!may_open)
        return row.depth ? browser_select(b, row.parent) : 0;
    else if (!tree_view_open(tree, row))
        return browser_select(b, cursor + (row.shown > 0));
    tree_view_make_rows(tree);
    return browser_select(b, cursor);
}

static void open_everywhere(struct browser *b, enum expand_mode mode)
{
    struct browser_level *level = browser_level(b);
    map_fini(&level->expansion.by_path);
    level->expansion = (struct tree_expansion){mode};
    level->pane = PANE_TREE;
    if (mode != OPEN_ALL)
        level->path.len = 0;
    vec_each(item, &b->tree.items)
        item->ends_row = false;
    size_t height = b->fitted;
    b->fitted = 0;
    browser_fit(b, height);
    if (mode == OPEN_ALL && tree_view_is_too_large(&b->tree))
        b->message = "this tree is too large to open at once; the rest opens row by row";
}

static int switch_event(struct browser *b)
{
    uint32_t next = profile_next_event(b->profile, b->options.event + 1);
    if (next >= b->profile->events.len)
        next = profile_next_event(b->profile, 0);
    if (next >= b->profile->events.len || next == b->options.event) {
        b->message = "no other event has samples";
        return 0;
    }
    b->options.event = next;
    return browser_build(b);
}

static void control_feed(struct browser *b, bool reset)
{
    struct feed *feed = b->feed;
    if (!feed->serve) {
        b->message = "that key is for tally top";
        return;
    }
    feed->reset |= reset;
    feed->paused = !reset && !feed->paused;
    feed->due = 0;
}

/* Handles the keys that only change the display, and so cannot fail. */
static void press_display_key(struct browser *b, int key)
{
    struct browser_level *level = browser_level(b);
    switch (key) {
    case '\t':
    case KEY_BTAB:
        level->pane = level->pane == PANE_TREE ? PANE_FUNCTIONS : PANE_TREE;
        break;
    case 'f':
        b->one_pane = !b->one_pane;
        break;
    case 'E':
    case 'C':
    case 'H':
        open_everywhere(b, key == 'E' ? OPEN_ALL : key == 'C' ? OPEN_NONE : OPEN_HOT);
        break;
    case 's':
        b->by_total = !b->by_total;
        level->selected = NO_LOCATION;
        browser_sort(b);
        break;
    case '/':
        b->typing = true;
        buf_clear(&b->query);
        break;
    case '?':
    case KEY_F(1):
    case 'i':
        b->page = key == 'i' ? PAGE_ABOUT : PAGE_HELP;
        b->page_scroll.top = 0;
        break;
    case 'p':
    case 'r':
        control_feed(b, key == 'r');
        break;
    case 'q':
        b->quitting = true;
        break;
    default:
        b->message = "? lists the keys";
    }
}

static int press_in_profile(struct browser *b, int key)
{
    const struct scroll_state *scroll = &browser_level(b)->scrolls[browser_level(b)->pane];
    size_t row = scroll->cursor;
    if (move_row(key, scroll->height, &row))
        return browser_select(b, row);
    if (is_enter(key))
        return open_or_close(b, true, true);
    if (is_backspace(key) || key == KEY_ESCAPE || key == 'u')
        return browser_back(b);
    switch (key) {
    case KEY_RIGHT:
    case 'l':
    case '+':
        return open_or_close(b, true, false);
    case KEY_LEFT:
    case 'h':
    case '-':
        return open_or_close(b, false, true);
    case 'a':
        return code_page_open(b);
    case 'c':
        return browser_enter(b, ZOOM_NONE);
    case 'z':
        return browser_enter(b, ZOOM_FUNCTION);
    case 't':
        return browser_enter(b, ZOOM_THREAD);
    case 'd':
        return browser_enter(b, ZOOM_BINARY);
    case 'e':
        return switch_event(b);
    case 'n':
    case 'N':
        return browser_search(b, key == 'n');
    default:
        press_display_key(b, key);
        return 0;
    }
}

int browser_press(struct browser *b, int key)
{
    if (key == CONTROL('l'))
        clearok(curscr, true);
    if (key == KEY_RESIZE || key == CONTROL('l'))
        return 0;
    b->message = NULL;
    if (b->typing)
        return type_query(b, key);
    if (b->page == PAGE_PROFILE)
        return press_in_profile(b, key);
    if (move_row(key, b->page_scroll.height, &b->page_scroll.top))
        return 0;
    if (b->page != PAGE_CODE)
        b->page = PAGE_PROFILE;
    else if (key == 'p' || key == 'r')
        control_feed(b, key == 'r');
    else
        return code_page_press(b, key);
    return 0;
}
