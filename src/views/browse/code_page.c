#include <sys/stat.h>

#include "views/browse/state.h"

enum {
    CONTEXT = 3
};

static void forget_recording(struct code_page *page)
{
    loader_free(page->loader);
    page->loader = NULL;
    profile_fini(&page->offsets);
    page->offsets = (struct profile){0};
}

void code_page_fini(struct code_page *page)
{
    styled_rows_fini(&page->rows);
    forget_recording(page);
}

/* The browser opens faster without offsets, so they are read when they are first needed. */
static int read_again(struct browser *b, struct tally_error *err)
{
    struct code_page *page = &b->code;
    const struct profile *shown = b->profile;
    struct stat info;
    if (!b->options.replay || stat(b->options.replay->input, &info) < 0 || !S_ISREG(info.st_mode))
        return error_set(err, EINVAL, "source and assembly need one recording, in a regular file");
    page->replay = *b->options.replay;
    page->replay.progress = page->replay.hints_at_inline = false;
    unsigned keep = (shown->keep & (KEEP_PARAMETERS | KEEP_MANGLED)) | KEEP_OFFSETS;
    TRY(loader_open(&page->loader, &page->offsets, &page->replay, keep, err));
    TRY(loader_run(page->loader, err));
    if (page->offsets.events.len != shown->events.len ||
        page->offsets.first_time != shown->first_time ||
        page->offsets.last_time != shown->last_time)
        return error_set(err, ESTALE, "%.200s has changed since it was opened", shown->input);
    return 0;
}

static int find_input(struct browser *b, struct annotation_input *input, struct tally_error *err)
{
    struct code_page *page = &b->code;
    int rc = b->feed->loader || page->loader ? 0 : read_again(b, err);
    if (rc < 0) {
        forget_recording(page);
        return rc;
    }
    struct location_info function = profile_location(b->profile, page->location);
    *input = (struct annotation_input){b->feed->offsets ?: &page->offsets,
                                       b->feed->loader ?: page->loader, b->options.event,
                                       function.name, function.file};
    return 0;
}

static void add_problem(struct styled_rows *rows, const struct tally_error *problem)
{
    buf_printf(&rows->line, "%s%s%s", problem->message, *problem->hint ? "; " : "", problem->hint);
    rows_end(rows, STYLE_WARNING, 0);
}

static bool is_zoomed(const struct browser *b)
{
    for (size_t i = 0; i <= b->depth; i++)
        if (b->levels[i].zoom != ZOOM_NONE)
            return true;
    return false;
}

static int make_rows(struct browser *b, struct tally_error *err)
{
    struct code_page *page = &b->code;
    struct annotation_input input;
    TRY(find_input(b, &input, err));
    GUARD(annotation_fini) struct annotation annotation = {0};
    int rc = annotation_init(&annotation, &input, err);
    if (rc == -ENOENT)
        return error_set(err, ENOENT, "%.200s has no samples here", input.name);
    TRY(rc);
    if (is_zoomed(b))
        rows_add_note(&page->rows, "these are all of the function's samples, whatever the zoom");
    struct listing_options options = {.context = page->unfolded ? UINT32_MAX : CONTEXT};
    if (!page->source_only && annotation_check(&annotation, err) == 0)
        return annotation_to_rows(&annotation, &options, &page->rows, err);
    if (!page->source_only && !annotation.listing.functions.items->whole.function->of_runtime)
        add_problem(&page->rows, err);
    TRY(listing_check(&annotation.listing, err));
    return listing_to_rows(&annotation.listing, &options, &page->rows, err);
}

int code_page_build(struct browser *b)
{
    struct styled_rows *rows = &b->code.rows;
    struct tally_error err;
    styled_rows_fini(rows);
    *rows = (struct styled_rows){0};
    int rc = make_rows(b, &err);
    if (rc < 0)
        add_problem(rows, &err);
    return rows->arena.failed || rc == -ENOMEM ? -ENOMEM : 0;
}

/* Scrolls the costliest row into the middle, unless it is on the first screen. */
static void show_hottest(struct browser *b)
{
    size_t hottest = 0;
    const struct styled_rows *rows = &b->code.rows;
    for (size_t i = 0; i < rows->rows.len; i++)
        if (rows->rows.items[i].cost > rows->rows.items[hottest].cost)
            hottest = i;
    b->page_scroll.top = hottest + 1 < (size_t)LINES ? 0 : hottest - (size_t)LINES / 2;
}

static int rebuild(struct browser *b)
{
    TRY(code_page_build(b));
    show_hottest(b);
    return 0;
}

int code_page_open(struct browser *b)
{
    uint32_t selected = browser_selected(b);
    if (selected == NO_LOCATION || !profile_location(b->profile, selected).function) {
        b->message = "only a function has source and assembly";
        return 0;
    }
    if (b->profile->keep & KEEP_KERNEL_FOLDED && profile_location(b->profile, selected).in_kernel) {
        b->message = "--fold-kernel has merged the kernel's functions";
        return 0;
    }
    b->code.location = selected;
    b->page = PAGE_CODE;
    return rebuild(b);
}

int code_page_press(struct browser *b, int key)
{
    if (key == 's')
        b->code.source_only = !b->code.source_only;
    else if (key == 'f')
        b->code.unfolded = !b->code.unfolded;
    else if (key == 'H')
        show_hottest(b);
    else
        b->page = PAGE_PROFILE;
    return key == 's' || key == 'f' ? rebuild(b) : 0;
}

void code_page_draw(struct browser *b, int height)
{
    static const enum screen_style styles[] = {
        [STYLE_PLAIN] = SCREEN_PLAIN,     [STYLE_STRONG] = SCREEN_STRONG,
        [STYLE_FAINT] = SCREEN_FAINT,     [STYLE_GOOD] = SCREEN_STRONG,
        [STYLE_WARNING] = SCREEN_WARNING, [STYLE_BAD] = SCREEN_HOT,
        [STYLE_ACCENT] = SCREEN_THREAD,
    };
    const struct styled_rows *rows = &b->code.rows;
    struct scroll_state *scroll = &b->page_scroll;
    scroll->height = (size_t)height;
    scroll->top = min_u64(scroll->top, rows->rows.len - min_u64(rows->rows.len, scroll->height));
    int y = 0;
    for (size_t i = scroll->top; i < rows->rows.len && y < height; i++) {
        const struct styled_row *row = &rows->rows.items[i];
        if (row->style == STYLE_WARNING || row->style == STYLE_GOOD) {
            y = browser_draw_wrapped(b, styles[row->style], row->text, y, height);
            continue;
        }
        GUARD(buf_fini) struct buf text = {0};
        terminal_escape(&b->terminal, row->text, &text);
        line_put_buf(&(struct line_writer){&b->terminal, y++, 0, COLS}, styles[row->style], &text);
    }
}
