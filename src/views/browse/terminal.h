/* The screen, drawn with ncurses. There is only one, and one thread uses it. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define NCURSES_NOMACROS
#include <curses.h>

enum screen_style {
    SCREEN_PLAIN,
    SCREEN_FAINT,
    SCREEN_STRONG,
    SCREEN_HOT,
    SCREEN_WARM,
    SCREEN_WARNING,
    SCREEN_THREAD,
    SCREEN_HEADING,
    SCREEN_CURSOR,
};

struct terminal {
    SCREEN *screen;
    WINDOW *keys; /* a pad, since reading from a window would also send it to the terminal */
    bool utf8, colour;
    bool failed; /* memory ran out while drawing, so the screen may be wrong */
};

/* Writes along one line, and drops what passes `end`. */
struct line_writer {
    struct terminal *terminal;
    int y, x, end;
    bool is_cursor; /* the cursor's style then replaces every other */
};

/* Whether terminfo knows $TERM, and can move its cursor. */
bool terminal_is_capable(void);
int terminal_open(struct terminal *terminal, struct tally_error *err);
void terminal_close(struct terminal *terminal);

/* Adds text from outside as this terminal can show it. */
void terminal_escape(const struct terminal *terminal, const char *text, struct buf *out);
/* The same for a function's name, in at most that many columns. */
void terminal_fit(const struct terminal *terminal, const char *name, int columns, struct buf *out);

/* The text must have been escaped. */
void line_put(struct line_writer *writer, enum screen_style style, const char *text);
/* The same for a buffer, whose failure becomes the terminal's. */
void line_put_buf(struct line_writer *writer, enum screen_style style, const struct buf *text);
/* Writes spaces up to that column. */
void line_pad(struct line_writer *writer, enum screen_style style, int x);
