/* The screen's layout, and its two panes: the functions above, and the tree of calls below. */
#include <stdio.h>

#include "base/escape.h"
#include "views/browse/state.h"

enum {
    SHARE_COLUMNS = 7,
    MIN_LINES_FOR_TWO_PANES = 8,
    MIN_COLUMNS_FOR_BINARIES = 60,
    MIN_COLUMNS_FOR_TWO_SHARES = 36,
    MIN_COLUMNS_FOR_BARS = 100,
    MIN_NAME_COLUMNS = 10,
    BAR_COLUMNS = 10,
};

static const char *glyph(const struct browser *b, const char *utf8, const char *ascii)
{
    return b->terminal.utf8 ? utf8 : ascii;
}

static int width_of(const struct buf *text)
{
    return (int)escape_width(buf_text(text), text->len);
}

static void put_share(const struct browser *b, struct line_writer *writer, uint64_t part)
{
    double share = percent_of(part, b->costs.period);
    char text[32] = "      -";
    if (part && share < 0.05)
        snprintf(text, sizeof text, "  <0.1%%");
    else if (part)
        snprintf(text, sizeof text, "%6.1f%%", share);
    line_put(writer,
             !part          ? SCREEN_FAINT
             : share >= 5   ? SCREEN_HOT
             : share >= 0.5 ? SCREEN_WARM
                            : SCREEN_PLAIN,
             text);
}

static void put_bar(const struct browser *b, struct line_writer *writer, uint64_t part)
{
    line_put(writer, SCREEN_PLAIN, "  ");
    if (COLS < MIN_COLUMNS_FOR_BARS)
        return;
    int end = writer->x + BAR_COLUMNS + 1;
    for (int n = (int)lround(percent_of(part, b->costs.period) * BAR_COLUMNS / 100); n > 0; n--)
        line_put(writer, SCREEN_FAINT, glyph(b, "■", "#"));
    line_pad(writer, SCREEN_PLAIN, end);
}

static void put_fitted(struct line_writer *writer, enum screen_style style, const char *name,
                       int end)
{
    GUARD(buf_fini) struct buf text = {0};
    terminal_fit(writer->terminal, name, end - writer->x, &text);
    line_put_buf(writer, style, &text);
}

/* The column at which names end and binaries begin. */
static int names_end(void)
{
    return COLS < MIN_COLUMNS_FOR_BINARIES ? COLS : COLS - (COLS < 120 ? 18 : 26);
}

static void put_name(struct line_writer *writer, struct location_info location)
{
    static const char inlined[] = " (inlined)";
    int end = names_end() - (location.inlined ? (int)strlen(inlined) : 0);
    put_fitted(writer, location.kind == LOCATION_CODE ? SCREEN_PLAIN : SCREEN_THREAD, location.name,
               end);
    if (location.inlined)
        line_put(writer, SCREEN_FAINT, inlined);
}

static void put_binary(struct line_writer *writer, struct location_info location)
{
    line_pad(writer, SCREEN_PLAIN, names_end() + 1);
    const char *file = location.kind == LOCATION_ROOT ? "(thread)" : location.file;
    /* A library's name that is too long loses its version first. */
    const char *version = (int)strlen(file) > COLS - writer->x ? strstr(file, ".so.") : NULL;
    GUARD(buf_fini) struct buf name = {0};
    buf_add(&name, file, version ? (size_t)(version - file) + strlen(".so") : strlen(file));
    put_fitted(writer, SCREEN_FAINT, buf_text(&name), COLS);
    writer->terminal->failed |= name.failed;
    line_pad(writer, SCREEN_PLAIN, COLS);
}

static void draw_heading(struct browser *b, enum browser_pane pane, int y, const char *shares,
                         const char *title)
{
    const struct browser_level *level = browser_level(b);
    struct line_writer writer = {&b->terminal, y, 0, COLS};
    char position[48] = "";
    size_t length = browser_length(b, pane);
    if (length > level->scrolls[pane].height)
        snprintf(position, sizeof position, " %zu/%zu", level->scrolls[pane].cursor + 1, length);
    line_put(&writer, SCREEN_HEADING, shares);
    line_pad(&writer, SCREEN_HEADING,
             writer.x + 2 + (COLS < MIN_COLUMNS_FOR_BARS ? 0 : BAR_COLUMNS + 1));
    put_fitted(&writer, SCREEN_HEADING, title, COLS - (int)strlen(position));
    line_pad(&writer, SCREEN_HEADING, COLS - (int)strlen(position));
    line_put(&writer, SCREEN_HEADING, position);
}

/* Scrolls until the cursor is visible, and returns the row after the last visible one. */
static size_t scroll_to_cursor(struct scroll_state *scroll, size_t length, int height)
{
    scroll->height = (size_t)height;
    scroll->top =
        min_u64(scroll->top, min_u64(scroll->cursor, length - min_u64(length, scroll->height)));
    if (scroll->cursor >= scroll->top + scroll->height)
        scroll->top = scroll->cursor + 1 - scroll->height;
    return min_u64(length, scroll->top + scroll->height);
}

static struct line_writer writer_for_row(struct browser *b, enum browser_pane pane, int y,
                                         size_t row)
{
    const struct browser_level *level = browser_level(b);
    const struct scroll_state *scroll = &level->scrolls[pane];
    return (struct line_writer){&b->terminal, y + 1 + (int)(row - scroll->top), 0, COLS,
                                level->pane == pane && row == scroll->cursor};
}

static void draw_functions(struct browser *b, int y, int height)
{
    struct scroll_state *scroll = &browser_level(b)->scrolls[PANE_FUNCTIONS];
    size_t end = scroll_to_cursor(scroll, b->listed, height);
    bool both = COLS >= MIN_COLUMNS_FOR_TWO_SHARES && (b->by_total || !b->options.no_children);
    draw_heading(b, PANE_FUNCTIONS, y,
                 both          ? "   Self  Total"
                 : b->by_total ? "  Total"
                               : "   Self",
                 b->by_total ? "Functions, by total" : "Functions, by self");
    if (!b->listed)
        line_put(&(struct line_writer){&b->terminal, y + 1, 2, COLS}, SCREEN_FAINT,
                 b->costs.rows.len ? "none is above the limit" : "no samples");
    for (size_t i = scroll->top; i < end; i++) {
        const struct cost_row *row = &b->costs.rows.items[i];
        struct line_writer writer = writer_for_row(b, PANE_FUNCTIONS, y, i);
        if (both || !b->by_total)
            put_share(b, &writer, row->self);
        if (both || b->by_total)
            put_share(b, &writer, row->total);
        put_bar(b, &writer, b->by_total ? row->total : row->self);
        put_name(&writer, profile_location(b->profile, row->location));
        put_binary(&writer, profile_location(b->profile, row->location));
    }
}

/* Draws the tree lines that lead to a row, without the first `hidden` levels. */
static void put_guides(const struct browser *b, struct line_writer *writer,
                       const struct tree_row *row, uint32_t hidden)
{
    int start = writer->x;
    int end = start + 2 * (int)(row->depth - min_u64(row->depth, hidden));
    line_pad(writer, SCREEN_PLAIN, end);
    const struct tree_row *at = row;
    for (int x = end - 2; x >= start; x -= 2, at = &b->tree.rows.items[at->parent]) {
        writer->x = x;
        if (at == row)
            line_put(writer, SCREEN_FAINT,
                     at->is_last ? glyph(b, "└─", "`-") : glyph(b, "├─", "|-"));
        else if (!at->is_last)
            line_put(writer, SCREEN_FAINT, glyph(b, "│", "|"));
    }
    writer->x = end;
}

/* Adds the function of `*at` and steps towards `end`, past its repeats. */
static void add_call(struct browser *b, const uint32_t **at, const uint32_t *end, int columns,
                     struct buf *out)
{
    uint32_t location = **at;
    size_t times = 0;
    for (int step = end > *at ? 1 : -1; *at != end && **at == location; *at += step)
        times++;
    terminal_fit(&b->terminal, profile_location(b->profile, location).name, columns, out);
    if (times > 1)
        buf_printf(out, " (%zu deep)", times);
}

/*
 * Writes "a > ... > d > ", the calls before a row's last. The first is kept, since it tells the row
 * from its siblings.
 */
static void describe_callers_before(struct browser *b, const uint32_t *from, const uint32_t *end,
                                    int room, struct buf *out)
{
    static const char gap[] = "... > ";
    GUARD(buf_fini) struct buf rest = {0};
    int spare = room - (int)strlen(" > ") - (from + 1 == end ? 0 : (int)strlen(gap));
    add_call(b, &from, end, spare < MIN_NAME_COLUMNS ? MIN_NAME_COLUMNS : spare, out);
    buf_puts(out, " > ");
    if (width_of(out) + (from == end ? 0 : (int)strlen(gap)) > room) {
        buf_clear(out);
        buf_puts(out, gap);
        return;
    }
    for (const uint32_t *at = end - 1; at >= from;) {
        GUARD(buf_fini) struct buf longer = {0};
        add_call(b, &at, from - 1, COLS / 3, &longer);
        buf_printf(&longer, " > %s", buf_text(&rest));
        out->failed |= longer.failed;
        if (width_of(out) + width_of(&longer) + (at < from ? 0 : (int)strlen(gap)) > room) {
            buf_puts(out, gap);
            break;
        }
        buf_clear(&rest);
        buf_puts(&rest, buf_text(&longer));
    }
    buf_puts(out, buf_text(&rest));
    out->failed |= rest.failed;
}

/* Writes " < b < c < ...", the callers after a row's first. */
static void describe_callers_after(struct browser *b, const uint32_t *from, const uint32_t *end,
                                   int room, struct buf *out)
{
    static const char gap[] = " < ...";
    while (from != end) {
        GUARD(buf_fini) struct buf call = {0};
        buf_puts(&call, " < ");
        add_call(b, &from, end, COLS / 3, &call);
        out->failed |= call.failed;
        if (width_of(out) + width_of(&call) + (from == end ? 0 : (int)strlen(gap)) > room) {
            buf_puts(out, gap);
            return;
        }
        buf_puts(out, buf_text(&call));
    }
}

/* Draws the row's main function, and the other calls that share the row. */
static void put_chain(struct browser *b, struct line_writer *writer, const struct tree_row *row)
{
    const struct call_branch *primary = tree_row_branch(&b->tree, row);
    struct location_info location = profile_location(b->profile, primary->location);
    GUARD(buf_fini) struct buf name = {0};
    GUARD(buf_fini) struct buf others = {0};
    terminal_fit(writer->terminal, location.name, names_end() - writer->x, &name);
    int room = names_end() - writer->x - width_of(&name);
    tree_path chain = {0};
    bool failed = tree_row_locations(&b->tree, row, &chain) < 0;
    bool has_others = !failed && chain.len > 1;
    if (has_others && primary->direction == TO_CALLEES) {
        describe_callers_before(b, chain.items, vec_last(&chain), room, &others);
        line_put_buf(writer, SCREEN_FAINT, &others);
    }
    put_name(writer, location);
    if (has_others && primary->direction != TO_CALLEES) {
        describe_callers_after(b, chain.items + 1, chain.items + chain.len, names_end() - writer->x,
                               &others);
        put_fitted(writer, SCREEN_FAINT, buf_text(&others), names_end());
    }
    b->terminal.failed |= failed || name.failed || others.failed;
    vec_fini(&chain);
    put_binary(writer, location);
}

static void draw_call(struct browser *b, struct line_writer *writer, const struct tree_row *row,
                      uint32_t hidden)
{
    const struct tree_item *tail = &b->tree.items.items[row->tail];
    const struct call_branch *primary = tree_row_branch(&b->tree, row);
    bool to_callees = primary->direction == TO_CALLEES;
    if (COLS >= MIN_COLUMNS_FOR_TWO_SHARES && to_callees)
        put_share(b, writer, primary->self);
    else if (COLS >= MIN_COLUMNS_FOR_TWO_SHARES)
        line_pad(writer, SCREEN_PLAIN, SHARE_COLUMNS);
    put_share(b, writer, primary->total);
    put_bar(b, writer, primary->total);
    put_guides(b, writer, row, hidden);
    if (tail->has_loaded ? row->shown < tail->count : tail->branch.has_more)
        line_put(writer, SCREEN_STRONG, "+ ");
    else
        line_put(writer, SCREEN_FAINT, row->shown ? glyph(b, "┬ ", ". ") : glyph(b, "─ ", "- "));
    if (!row->depth && profile_location(b->profile, primary->location).kind != LOCATION_ROOT)
        line_put(writer, SCREEN_STRONG, to_callees ? "callees of " : "callers of ");
    put_chain(b, writer, row);
}

static void draw_tree(struct browser *b, int y, int height)
{
    struct browser_level *level = browser_level(b);
    struct scroll_state *scroll = &level->scrolls[PANE_TREE];
    browser_fit(b, (size_t)height);
    const struct tree_row *rows = b->tree.rows.items;
    size_t end = scroll_to_cursor(scroll, b->tree.rows.len, height);
    /* Deep rows slide to the left, to leave room for their names. */
    uint32_t room = (uint32_t)names_end() / 5;
    uint32_t deepest = 0;
    for (size_t i = scroll->top; i < end; i++)
        deepest = (uint32_t)max_u64(deepest, rows[i].depth);
    uint32_t hidden = deepest - (uint32_t)min_u64(deepest, room);

    GUARD(buf_fini) struct buf title = {0};
    bool of_one = level->zoom == ZOOM_NONE && level->location != NO_LOCATION;
    buf_puts(&title, of_one ? "Callers and callees" : "Call tree");
    if (hidden)
        buf_printf(&title, ", indented from depth %u", hidden);
    draw_heading(b, PANE_TREE, y, COLS >= MIN_COLUMNS_FOR_TWO_SHARES ? "   Self  Total" : "  Total",
                 buf_text(&title));
    b->terminal.failed |= title.failed;
    for (size_t i = scroll->top; i < end; i++) {
        struct line_writer writer = writer_for_row(b, PANE_TREE, y, i);
        draw_call(b, &writer, &rows[i], hidden);
    }
}

/* Returns the number of lines that it drew. */
static int draw_zooms(struct browser *b, int y)
{
    GUARD(buf_fini) struct buf zooms = {0};
    for (size_t i = 1; i <= b->depth; i++) {
        enum zoom_kind zoom = b->levels[i].zoom;
        struct location_info location = profile_location(b->profile, b->levels[i].location);
        if (zoom == ZOOM_NONE)
            continue;
        buf_join(&zooms, ", ",
                 zoom == ZOOM_THREAD   ? "thread "
                 : zoom == ZOOM_BINARY ? "binary "
                                       : "");
        buf_puts(&zooms, zoom == ZOOM_BINARY ? location.file : location.name);
    }
    b->terminal.failed |= zooms.failed;
    if (!zooms.len)
        return 0;
    char part[64];
    snprintf(part, sizeof part, ": %.1f%% of all, shown as 100%%",
             percent_of(b->costs.period, b->whole));
    struct line_writer writer = {&b->terminal, y, 0, COLS};
    line_put(&writer, SCREEN_THREAD, "Zoomed to ");
    put_fitted(&writer, SCREEN_THREAD, buf_text(&zooms),
               COLS < MIN_COLUMNS_FOR_BINARIES ? COLS : COLS - (int)strlen(part));
    line_put(&writer, SCREEN_THREAD, part);
    return 1;
}

static void draw_panes(struct browser *b, int y, int lines)
{
    if (lines < MIN_LINES_FOR_TWO_PANES || b->one_pane) {
        /* Where only one line is left, the row takes the place of its heading. */
        int height = lines > 1 ? lines - 1 : 1;
        if (browser_level(b)->pane == PANE_TREE)
            draw_tree(b, y + lines - 1 - height, height);
        else
            draw_functions(b, y + lines - 1 - height, height);
        return;
    }
    int gap = lines >= 2 * MIN_LINES_FOR_TWO_PANES;
    int rows = lines - 2 - 2 * gap;
    int upper = rows * 2 / 5;
    draw_functions(b, y + gap, upper);
    draw_tree(b, y + 2 * gap + 1 + upper, rows - upper);
}

static void draw_keys(struct browser *b, struct line_writer *writer)
{
    const char *const keys[][2] = {
        {"q", "quit"},
        {"?", "help"},
        {b->depth ? "Esc" : NULL, "back"},
        {b->feed->serve ? "p" : NULL, b->feed->paused ? "go on" : "pause"},
        {b->feed->serve ? "r" : NULL, "reset"},
        {"Tab", "pane"},
        {"Enter", b->levels[b->depth].pane == PANE_TREE ? "expand" : "callers"},
        {"a", "code"},
        {"/", "search"},
        {"z", "zoom"},
        {"s", "sort"},
        {"t", "thread"},
        {"d", "binary"},
        {"i", "about"},
    };
    array_each(key, keys) {
        if (!(*key)[0] || writer->x + (int)(strlen((*key)[0]) + 1 + strlen((*key)[1])) > COLS)
            continue;
        line_put(writer, SCREEN_STRONG, (*key)[0]);
        writer->x++;
        line_put(writer, SCREEN_FAINT, (*key)[1]);
        writer->x += 2;
    }
}

static void draw_footer(struct browser *b)
{
    struct line_writer writer = {&b->terminal, LINES - 1, 0, COLS};
    if (b->typing) {
        line_put(&writer, SCREEN_STRONG, "/");
        put_fitted(&writer, SCREEN_PLAIN, buf_text(&b->query), COLS - 1);
        line_put(&writer, SCREEN_CURSOR, " ");
    } else if (b->message) {
        line_put(&writer, SCREEN_WARNING, b->message);
    } else if (b->page == PAGE_CODE) {
        line_put(&writer, SCREEN_STRONG, b->feed->paused ? "PAUSED  " : "");
        line_put(&writer, SCREEN_FAINT,
                 b->code.source_only ? "Esc back  s assembly" : "Esc back  s source only");
        line_put(&writer, SCREEN_FAINT, b->code.unfolded ? "  f fold" : "  f unfold");
        line_put(&writer, SCREEN_FAINT, "  H hottest");
    } else if (b->page != PAGE_PROFILE) {
        line_put(&writer, SCREEN_FAINT, "Up and Down scroll; any other key goes back");
    } else {
        draw_keys(b, &writer);
    }
}

void browser_draw(struct browser *b)
{
    werase(stdscr);
    int lines = LINES > 2 ? LINES - 1 : LINES;
    if (b->page == PAGE_PROFILE) {
        int y = browser_draw_summary(b, LINES / 3);
        y += lines - y > 2 ? draw_zooms(b, y) : 0;
        draw_panes(b, y, lines - y);
    } else if (b->page == PAGE_CODE) {
        code_page_draw(b, lines);
    } else {
        browser_draw_page(b, lines);
    }
    if (lines < LINES)
        draw_footer(b);
}
