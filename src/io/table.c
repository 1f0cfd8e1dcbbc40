#include "io/table.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/text.h"

/* The buffers that rendering one value needs. */
struct cell_buffers {
    struct buf *out; /* fails if any of the others has */
    struct buf scratch, plain, shown;
};

static void cell_buffers_fini(struct cell_buffers *w)
{
    w->out->failed |= w->scratch.failed || w->plain.failed || w->shown.failed;
    buf_fini(&w->scratch);
    buf_fini(&w->plain);
    buf_fini(&w->shown);
}

void table_add(struct table *table, struct column column)
{
    if (table->column_count < TABLE_COLUMNS)
        table->columns[table->column_count++] = column;
}

static struct table_value fetch(const struct table *table, size_t row, const struct column *column,
                                struct cell_buffers *w)
{
    buf_clear(&w->scratch);
    buf_clear(&w->plain);
    buf_clear(&w->shown);
    return table->get(table->context, row, column->field, &w->scratch);
}

static bool is_number(struct table_value value)
{
    return value.kind == VALUE_WHOLE || value.kind == VALUE_REAL;
}

static void add_plain(struct table_value value, const struct column *column, struct buf *out)
{
    if (value.kind == VALUE_WHOLE) {
        buf_printf(out, "%" PRIu64 "%s", value.whole, column->decimals ? "." : "");
        buf_repeat(out, '0', (size_t)column->decimals);
    } else if (value.kind == VALUE_REAL) {
        buf_fixed(out, value.real, column->decimals ? column->decimals : value.decimals);
    } else if (value.kind == VALUE_FLAG) {
        buf_puts(out, value.whole ? "yes" : "no");
    } else if (value.kind != VALUE_NONE) {
        buf_puts(out, value.text);
    }
}

static void add_local_number(const char *plain, const struct look *look, bool grouped,
                             struct buf *out)
{
    if (*plain == '-')
        buf_putc(out, *plain++);
    size_t digits = grouped && look->thousands ? strspn(plain, TEXT_DIGITS) : 0;
    while (digits > 3) {
        size_t len = (digits - 1) % 3 + 1;
        buf_add(out, plain, len);
        buf_puts(out, look->thousands);
        plain += len;
        digits -= len;
    }
    const char *point = look->point ? strchr(plain, '.') : NULL;
    if (point) {
        buf_add(out, plain, (size_t)(point - plain));
        buf_puts(out, look->point);
        plain = point + 1;
    }
    buf_puts(out, plain);
}

static void add_styled(const struct look *look, enum style style, const char *text, struct buf *out)
{
    static const char *const codes[] = {"", "1", "2", "32", "33", "31", "36"};
    if (look->colour && style != STYLE_PLAIN && *text)
        buf_printf(out, "\033[%sm%s\033[0m", codes[style], text);
    else
        buf_puts(out, text);
}

void look_text(const struct look *look, enum style style, const char *text, struct buf *out)
{
    char storage[128];
    GUARD(buf_fini) struct buf escaped = BUF_IN(storage);
    escape_terminal(&escaped, text);
    out->failed |= escaped.failed;
    add_styled(look, style, buf_text(&escaped), out);
}

bool look_wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return !(refusal && *refusal) && !(terminal && streq(terminal, "dumb")) && isatty(fd);
}

/* Leaves the cell's text in w->shown. The row after the last is the titles. */
static struct table_value show_text(const struct table *table, size_t row,
                                    const struct column *column, const struct look *look,
                                    struct cell_buffers *w)
{
    if (row == table->rows) {
        buf_clear(&w->shown);
        escape_terminal(&w->shown, column->title ? column->title : "");
        return value_styled(value_none(), STYLE_FAINT);
    }
    struct table_value value = fetch(table, row, column, w);
    if (value.kind == VALUE_NONE)
        return value;
    add_plain(value, column, &w->plain);
    if (column->prefix)
        buf_puts(&w->shown, column->prefix);
    if (is_number(value))
        add_local_number(buf_text(&w->plain), look, column->grouped, &w->shown);
    else
        escape_terminal(&w->shown, buf_text(&w->plain));
    if (column->suffix)
        buf_puts(&w->shown, column->suffix);
    return value;
}

static void add_text_row(const struct table *table, size_t row, const size_t *widths,
                         const struct look *look, struct cell_buffers *w, struct buf *out)
{
    size_t pending_spaces = 0; /* padding is delayed, so that no line ends in spaces */
    bool first = true;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!widths[i])
            continue;
        struct table_value value = show_text(table, row, column, look, w);
        size_t width = escape_width(buf_text(&w->shown), w->shown.len);
        size_t padding = widths[i] > width ? widths[i] - width : 0;
        pending_spaces += (size_t)(!first && !column->tight) + (column->right ? padding : 0);
        first = false;
        if (width) {
            buf_repeat(out, ' ', pending_spaces);
            add_styled(look, value.style, buf_text(&w->shown), out);
            pending_spaces = 0;
        }
        pending_spaces += column->right ? 0 : padding;
    }
    buf_putc(out, '\n');
}

void table_to_text(const struct table *table, const struct look *look, struct buf *out)
{
    enum {
        WIDEST_PADDED = 64
    }; /* so that one long name does not widen every row */
    GUARD(cell_buffers_fini) struct cell_buffers w = {out};
    size_t widths[TABLE_COLUMNS] = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        widths[i] = table->columns[i].width;
        for (size_t row = 0; row < table->rows + look->titles; row++) {
            show_text(table, row, &table->columns[i], look, &w);
            size_t width = escape_width(buf_text(&w.shown), w.shown.len);
            widths[i] = max_u64(widths[i], min_u64(width, WIDEST_PADDED));
        }
    }
    if (look->titles)
        add_text_row(table, table->rows, widths, look, &w, out);
    for (size_t row = 0; row < table->rows; row++)
        add_text_row(table, row, widths, look, &w, out);
}

static void add_markdown_row(const struct table *table, size_t row, const struct look *look,
                             struct cell_buffers *w, struct buf *out)
{
    for (size_t i = 0; i < table->column_count; i++) {
        show_text(table, row, &table->columns[i], look, w);
        buf_puts(out, "| ");
        escape_markdown(out, buf_text(&w->shown) + strspn(buf_text(&w->shown), " "));
        buf_putc(out, ' ');
    }
    buf_puts(out, "|\n");
}

void table_to_markdown(const struct table *table, const struct look *look, struct buf *out)
{
    GUARD(cell_buffers_fini) struct cell_buffers w = {out};
    add_markdown_row(table, table->rows, look, &w, out);
    for (size_t i = 0; i < table->column_count; i++)
        buf_puts(out, table->columns[i].right ? "|--:" : "|---");
    buf_puts(out, "|\n");
    for (size_t row = 0; row < table->rows; row++)
        add_markdown_row(table, row, look, &w, out);
}

void table_to_csv(const struct table *table, const char *separator, struct buf *out)
{
    GUARD(cell_buffers_fini) struct cell_buffers w = {out};
    for (size_t row = 0; row < table->rows; row++) {
        for (size_t i = 0; i < table->column_count; i++) {
            const struct column *column = &table->columns[i];
            struct table_value value = fetch(table, row, column, &w);
            if (value.kind != VALUE_NONE) {
                buf_puts(&w.plain, column->prefix ? column->prefix : "");
                add_plain(value, column, &w.plain);
                buf_puts(&w.plain, column->suffix ? column->suffix : "");
            }
            if (column->width > w.plain.len && !strchr(separator, ' '))
                buf_repeat(&w.shown, ' ', column->width - w.plain.len);
            buf_puts(&w.shown, buf_text(&w.plain));
            buf_puts(out, i ? separator : "");
            (is_number(value) ? escape_csv : escape_csv_name)(out, buf_text(&w.shown), separator);
        }
        buf_putc(out, '\n');
    }
}

void table_to_json_lines(const struct table *table, struct buf *out)
{
    GUARD(cell_buffers_fini) struct cell_buffers w = {out};
    for (size_t row = 0; row < table->rows; row++) {
        const char *before = "{";
        for (size_t i = 0; i < table->column_count; i++) {
            const struct column *column = &table->columns[i];
            struct table_value value = fetch(table, row, column, &w);
            if (value.kind == VALUE_NONE && !column->zero_if_none)
                continue;
            if (value.kind == VALUE_NONE)
                value = column->decimals ? value_whole(0) : value_text("");
            buf_puts(out, before);
            escape_json(out, column->key);
            buf_puts(out, " : ");
            before = ", ";
            add_plain(value, column, &w.plain);
            if (value.kind == VALUE_FLAG)
                buf_puts(out, value.whole ? "true" : "false");
            else if (value.kind == VALUE_MISSING && !column->as_string)
                buf_puts(out, "null");
            else if (is_number(value) && !column->as_string)
                buf_puts(out, buf_text(&w.plain));
            else
                escape_json(out, buf_text(&w.plain));
        }
        buf_puts(out, "}\n");
    }
}

static void add_json_members(const struct table *table, size_t row, struct cell_buffers *w,
                             struct json *json)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        struct table_value value = fetch(table, row, column, w);
        if (value.kind == VALUE_WHOLE)
            json_put_u64(json, column->key, value.whole);
        else if (value.kind == VALUE_REAL)
            json_put_double(json, column->key, value.real);
        else if (value.kind == VALUE_FLAG)
            json_put_bool(json, column->key, value.whole);
        else if (value.kind != VALUE_NONE)
            json_put_string(json, column->key, value.kind == VALUE_TEXT ? value.text : NULL);
    }
}

void table_row_to_json(const struct table *table, size_t row, struct json *json)
{
    GUARD(cell_buffers_fini) struct cell_buffers w = {json->out};
    add_json_members(table, row, &w, json);
}

void table_to_json(const struct table *table, const char *key, struct json *json)
{
    GUARD(cell_buffers_fini) struct cell_buffers w = {json->out};
    json_open_array(json, key, JSON_LINES);
    for (size_t row = 0; row < table->rows; row++) {
        json_open_object(json, NULL, JSON_FLAT);
        add_json_members(table, row, &w, json);
        json_close_object(json);
    }
    json_close_array(json);
}
