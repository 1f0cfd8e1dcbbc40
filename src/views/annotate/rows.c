#include "views/annotate/rows.h"

#include "model/profile/profile.h"

enum {
    TAB_COLUMNS = 8
};

void styled_rows_fini(struct styled_rows *rows)
{
    arena_fini(&rows->arena);
    vec_fini(&rows->rows);
    buf_fini(&rows->line);
}

void rows_end(struct styled_rows *rows, enum style style, uint64_t cost)
{
    struct styled_row row = {style, arena_strdup(&rows->arena, buf_text(&rows->line)), cost};
    rows->arena.failed |= rows->line.failed || vec_push(&rows->rows, row) < 0;
    buf_clear(&rows->line);
}

void rows_add_note(struct styled_rows *rows, const char *note)
{
    buf_printf(&rows->line, "# note: %s", note);
    rows_end(rows, STYLE_WARNING, 0);
}

void rows_put_share(struct styled_rows *rows, uint64_t part, uint64_t whole)
{
    if (part)
        buf_printf(&rows->line, "%7.2f%%", percent_of(part, whole));
    else
        buf_repeat(&rows->line, ' ', 8);
}

void rows_put_source(struct styled_rows *rows, const char *text)
{
    for (size_t column = 0; *text;) {
        size_t len = strcspn(text, "\t");
        buf_add(&rows->line, text, len);
        column += len;
        text += len;
        if (*text) {
            size_t spaces = TAB_COLUMNS - column % TAB_COLUMNS;
            buf_repeat(&rows->line, ' ', spaces);
            column += spaces;
            text++;
        }
    }
}

void rows_print(const struct styled_rows *rows, const struct look *look, struct buf *out)
{
    vec_each(row, &rows->rows) {
        if (*row->text)
            look_text(look, row->style, row->text, out);
        buf_putc(out, '\n');
    }
    out->failed |= rows->arena.failed;
}
