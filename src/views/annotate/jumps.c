#include "views/annotate/jumps.h"

/* A margin is drawn with its lanes from the right, and then the column of arrowheads. */
enum {
    HEAD_COLUMN = JUMP_LANES
};

struct jump_span {
    uint32_t top, bottom, target;
};

static int compare_spans(const void *left, const void *right)
{
    const struct jump_span *a = left;
    const struct jump_span *b = right;
    return COMPARE(a->bottom - a->top, b->bottom - b->top) ?: COMPARE(a->top, b->top);
}

static bool is_free(const struct jump_margin *margins, const struct jump_span *span, int column)
{
    for (uint32_t i = span->top; i <= span->bottom; i++)
        if (!char_in(margins[i].beside[column], " -"))
            return false;
    return true;
}

static void draw_end(struct jump_margin *margin, int column, char corner, bool is_target)
{
    margin->beside[column] = corner;
    while (++column <= HEAD_COLUMN)
        if (margin->beside[column] == ' ')
            margin->beside[column] = '-';
    if (is_target)
        margin->beside[HEAD_COLUMN] = '>';
}

/* Returns the column that it took, or -1. */
static int draw_span(struct jump_margin *margins, const struct jump_span *span)
{
    int column = HEAD_COLUMN - 1;
    while (column >= 0 && !is_free(margins, span, column))
        column--;
    if (column < 0)
        return column;
    for (uint32_t i = span->top + 1; i <= span->bottom; i++)
        margins[i].beside[column] = margins[i].above[column] = '|';
    draw_end(&margins[span->top], column, ',', span->target == span->top);
    draw_end(&margins[span->bottom], column, '`', span->target == span->bottom);
    return column;
}

struct jump_margin *jumps_draw(const instruction_vec *instructions, const bool *is_shown,
                               struct arena *arena)
{
    struct jump_margin *margins = arena_new(arena, struct jump_margin, instructions->len);
    struct jump_span *spans = arena_new(arena, struct jump_span, instructions->len);
    if (!margins || !spans)
        return NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < instructions->len; i++) {
        uint32_t to = instructions->items[i].jumps_to;
        memset(margins[i].beside, ' ', MARGIN_BYTES - 1);
        memset(margins[i].above, ' ', MARGIN_BYTES - 1);
        if (to != NO_INSTRUCTION && is_shown[i] && is_shown[to])
            spans[count++] = (struct jump_span){i < to ? i : to, i < to ? to : i, to};
    }
    qsort(spans, count, sizeof *spans, compare_spans);
    size_t unused = HEAD_COLUMN;
    for (size_t i = 0; i < count; i++) {
        int column = draw_span(margins, &spans[i]);
        if (column >= 0 && (size_t)column < unused)
            unused = (size_t)column;
    }
    for (size_t i = 0; i < instructions->len; i++) {
        memmove(margins[i].beside, margins[i].beside + unused, MARGIN_BYTES - unused);
        memmove(margins[i].above, margins[i].above + unused, MARGIN_BYTES - unused);
    }
    return margins;
}
