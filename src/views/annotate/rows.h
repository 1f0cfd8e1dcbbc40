/* Lines of text with their styles, for a file or for the browser. */
#pragma once

#include "base/arena.h"
#include "io/table.h"

struct styled_row {
    enum style style;
    const char *text; /* not escaped */
    uint64_t cost;    /* of an instruction or a line: its total */
};

/* A zeroed struct is empty. Without memory it sets `arena.failed`, which the owner checks once. */
struct styled_rows {
    struct arena arena;
    VEC(struct styled_row) rows;
    struct buf line; /* the row that is being written */
};

void styled_rows_fini(struct styled_rows *rows);
/* Makes a row of what has been written to `line`. */
void rows_end(struct styled_rows *rows, enum style style, uint64_t cost);
void rows_add_note(struct styled_rows *rows, const char *note);
/* A column of `line`: a percentage, or blank for no cost. */
void rows_put_share(struct styled_rows *rows, uint64_t part, uint64_t whole);
/* Adds source text to `line`, with spaces for its tabs. */
void rows_put_source(struct styled_rows *rows, const char *text);
void rows_print(const struct styled_rows *rows, const struct look *look, struct buf *out);
