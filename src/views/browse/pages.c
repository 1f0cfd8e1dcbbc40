/* The browser's text: the summary above the panes, the help page and the About page. */
#include "base/unicode.h"
#include "model/profile/summary.h"
#include "views/browse/state.h"

struct styled_line {
    enum screen_style style;
    const char *text;
};

/* Lines that are escaped, and wrapped to the screen's width. */
struct wrapped_text {
    struct terminal *terminal;
    struct arena arena;
    VEC(struct styled_line) lines;
};

static const char help[] =
    "Moving\n"
    "  Up Down j k   a row; PgUp, PgDn, Home and End go further\n"
    "  Tab  f        the other pane; only this pane, or both again\n"
    "  /  n  N       search this pane, closed rows too; next; previous\n"
    "The call tree\n"
    "  Right Left    expand, collapse; Enter does either. + marks a row with more\n"
    "                Right once more gives each call in 'a > b > c' its own row\n"
    "  E  C  H       expand all; collapse all; back to the hot paths\n"
    "Looking closer\n"
    "  c             callers and callees; also Enter in the list of functions\n"
    "  a             source and assembly; there, s is source only and f unfolds\n"
    "  z  t  d       zoom to the function; to its thread's name; to its binary\n"
    "  Esc u         back\n"
    "The figures\n"
    "  s             sort by self or by total\n"
    "  e             the next event\n"
    "  i             all about the recording, with every note\n"
    "  p  r          in tally top: pause or go on; drop the samples so far\n"
    "  q             quit\n"
    "\n"
    "  Self is the share in the function itself; total adds all that it calls.\n"
    "  A row of several calls has the figures of the one that is not faint.\n";

static void wrapped_text_fini(struct wrapped_text *text)
{
    arena_fini(&text->arena);
    vec_fini(&text->lines);
}

/* The length of the first wrapped line. It ends at a space if it can, and is never empty. */
static size_t first_line(const char *words, size_t columns)
{
    size_t len = 0;
    size_t space = 0;
    for (size_t width = 0; words[len];) {
        uint32_t point;
        size_t next = len + unicode_decode(words + len, &point);
        space = words[len] == ' ' ? len : space;
        width += unicode_columns(point);
        if (width > columns && len)
            return space > len / 2 ? space : len;
        len = next;
    }
    return len;
}

static void add(struct wrapped_text *text, enum screen_style style, const char *label,
                const char *words)
{
    GUARD(buf_fini) struct buf escaped = {0};
    buf_puts(&escaped, label);
    terminal_escape(text->terminal, words, &escaped);
    const char *rest = buf_text(&escaped);
    size_t indent = 0;
    do {
        size_t len = first_line(rest, (size_t)COLS - indent);
        const char *line = arena_printf(&text->arena, "%*s%.*s", (int)indent, "", (int)len, rest);
        text->terminal->failed |= vec_push(&text->lines, (struct styled_line){style, line}) < 0;
        rest += len + strspn(rest + len, " ");
        indent = COLS > 20 ? 2 : 0;
    } while (*rest);
    text->terminal->failed |= escaped.failed || text->arena.failed;
}

static void add_event(struct wrapped_text *text, struct browser *b, uint32_t event,
                      bool with_status)
{
    GUARD(buf_fini) struct buf words = {0};
    if (event >= b->profile->events.len)
        return;
    summary_event(b->profile, event, &words);
    if (with_status && profile_next_event(b->profile, profile_next_event(b->profile, 0) + 1) <
                           b->profile->events.len)
        buf_puts(&words, " (e: next event)");
    add(text, SCREEN_PLAIN, "", buf_text(&words));
    buf_clear(&words);
    summary_trust(b->profile, event, &words);
    if (words.len)
        add(text, b->profile->lost ? SCREEN_WARNING : SCREEN_PLAIN, "", buf_text(&words));
    text->terminal->failed |= words.failed;
}

static void add_notes(struct wrapped_text *text, const struct profile *profile)
{
    if (profile->damage)
        add(text, SCREEN_HOT, "warning: ", profile->damage);
    vec_each(note, &profile->notes.lines)
        add(text, SCREEN_WARNING, "note: ", *note);
}

static void draw_lines(const struct wrapped_text *text, size_t first, int y, int end)
{
    for (size_t i = first; i < text->lines.len && y < end; i++, y++) {
        struct line_writer writer = {text->terminal, y, 0, COLS};
        line_put(&writer, text->lines.items[i].style, text->lines.items[i].text);
    }
}

static void draw_title(struct browser *b)
{
    GUARD(buf_fini) struct buf words = {0};
    GUARD(buf_fini) struct buf title = {0};
    if (b->feed->status)
        buf_printf(&words, "%s%s", b->feed->paused ? "PAUSED  " : "", b->feed->status);
    else
        summary_origin(b->profile, &words);
    terminal_fit(&b->terminal, buf_text(&words), COLS, &title);
    title.failed |= words.failed;
    line_put_buf(&(struct line_writer){&b->terminal, 0, 0, COLS}, SCREEN_STRONG, &title);
}

int browser_draw_summary(struct browser *b, int most)
{
    if (most < 1)
        return 0;
    draw_title(b);
    GUARD(wrapped_text_fini) struct wrapped_text text = {&b->terminal};
    add_event(&text, b, b->options.event, true);
    add_notes(&text, b->profile);
    int end = (int)min_u64(text.lines.len + 1, (size_t)most);
    draw_lines(&text, 0, 1, end);
    if (text.lines.len >= (size_t)end) {
        static const char more[] = " ... i shows more";
        int x = COLS - (int)strlen(more);
        line_put(&(struct line_writer){&b->terminal, end - 1, x > 0 ? x : COLS, COLS},
                 SCREEN_STRONG, more);
    }
    return end;
}

static void add_help(struct wrapped_text *text)
{
    for (const char *line = help; *line; line = strchr(line, '\n') + 1)
        add(text, *line == ' ' ? SCREEN_PLAIN : SCREEN_STRONG, "",
            arena_strndup(&text->arena, line, strcspn(line, "\n")));
}

static void add_about(struct wrapped_text *text, struct browser *b)
{
    const struct profile *profile = b->profile;
    GUARD(buf_fini) struct buf origin = {0};
    summary_origin(profile, &origin);
    add(text, SCREEN_STRONG, "", buf_text(&origin));
    text->terminal->failed |= origin.failed;
    for (uint32_t event = profile_next_event(profile, 0); event < profile->events.len;
         event = profile_next_event(profile, event + 1))
        add_event(text, b, event, false);
    add_notes(text, profile);
    uint32_t selected = browser_selected(b);
    if (selected != NO_LOCATION) {
        add(text, SCREEN_PLAIN, "", "");
        struct location_info location = profile_location(profile, selected);
        add(text, SCREEN_STRONG, "selected: ", location.name);
        if (*location.path)
            add(text, SCREEN_PLAIN, "in ", location.path);
    }
    add(text, SCREEN_PLAIN, "", "");
    vec_each(line, &profile->header)
        add(text, SCREEN_PLAIN, "", *line);
}

void browser_draw_page(struct browser *b, int height)
{
    GUARD(wrapped_text_fini) struct wrapped_text text = {&b->terminal};
    if (b->page == PAGE_HELP)
        add_help(&text);
    else
        add_about(&text, b);
    struct scroll_state *scroll = &b->page_scroll;
    scroll->height = (size_t)height;
    scroll->top = min_u64(scroll->top, text.lines.len - min_u64(text.lines.len, scroll->height));
    draw_lines(&text, scroll->top, 0, height);
}

int browser_draw_wrapped(struct browser *b, enum screen_style style, const char *words, int y,
                         int end)
{
    GUARD(wrapped_text_fini) struct wrapped_text text = {&b->terminal};
    add(&text, style, "", words);
    draw_lines(&text, 0, y, end);
    return y + (int)text.lines.len;
}
