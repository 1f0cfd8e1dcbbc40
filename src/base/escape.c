#include "base/escape.h"

#include "base/unicode.h"

/* C0 and C1 controls, line separators, and the marks that reorder text on a screen. */
static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

/* Adds the character at text in a harmless form and returns its length. */
static size_t add_visible(struct buf *out, const char *text)
{
    uint32_t point;
    size_t len = unicode_decode(text, &point);
    out->failed |= point == UNICODE_NO_MEMORY;
    if (point == '\n')
        buf_puts(out, "\\n");
    else if (point == '\t')
        buf_puts(out, "\\t");
    else if (point >= UNICODE_INVALID || is_control(point))
        for (size_t i = 0; i < len; i++)
            buf_printf(out, "\\x%02x", (unsigned char)text[i]);
    else
        buf_add(out, text, len);
    return len;
}

void escape_terminal(struct buf *out, const char *text)
{
    while (*text) {
        size_t plain = 0;
        while (text[plain] >= ' ' && text[plain] <= '~')
            plain++;
        buf_add(out, text, plain);
        text += plain;
        if (*text)
            text += add_visible(out, text);
    }
}

void escape_markdown(struct buf *out, const char *text)
{
    while (*text) {
        if (char_in(*text, "\\`*_[]<>|&~$@#"))
            buf_putc(out, '\\');
        text += add_visible(out, text);
    }
}

void escape_markdown_code(struct buf *out, const char *text)
{
    size_t longest = 0;
    for (const char *at = strchr(text, '`'); at; at = strchr(at + strspn(at, "`"), '`'))
        longest = max_u64(longest, strspn(at, "`"));
    buf_repeat(out, '`', longest + 1);
    buf_repeat(out, ' ', longest > 0);
    escape_terminal(out, text);
    buf_repeat(out, ' ', longest > 0);
    buf_repeat(out, '`', longest + 1);
}

void escape_json(struct buf *out, const char *text)
{
    buf_putc(out, '"');
    while (*text) {
        uint32_t point;
        size_t len = unicode_decode(text, &point);
        out->failed |= point == UNICODE_NO_MEMORY;
        if (point == '"' || point == '\\')
            buf_printf(out, "\\%c", (char)point);
        else if (point >= UNICODE_INVALID)
            buf_puts(out, "\\ufffd");
        else if (is_control(point))
            buf_printf(out, "\\u%04x", point);
        else
            buf_add(out, text, len);
        text += len;
    }
    buf_putc(out, '"');
}

static void add_field(struct buf *out, const char *prefix, const char *text, const char *separator)
{
    GUARD(buf_fini) struct buf field = {0};
    buf_puts(&field, prefix);
    while (*text) {
        if (*text == '"')
            buf_putc(&field, '"');
        if (*text == '\n')
            buf_putc(&field, *text++);
        else
            text += add_visible(&field, text);
    }
    bool quoted = strpbrk(buf_text(&field), "\"\n") || strstr(buf_text(&field), separator);
    buf_repeat(out, '"', quoted);
    buf_puts(out, buf_text(&field));
    buf_repeat(out, '"', quoted);
    out->failed |= field.failed;
}

void escape_csv(struct buf *out, const char *text, const char *separator)
{
    add_field(out, "", text, separator);
}

void escape_csv_name(struct buf *out, const char *text, const char *separator)
{
    char first = text[strspn(text, " \n")];
    add_field(out, char_in(first, "=+-@") ? "'" : "", text, separator);
}

size_t escape_width(const char *text, size_t len)
{
    size_t width = 0;
    for (size_t at = 0; at < len;) {
        uint32_t point;
        at += unicode_decode(text + at, &point);
        width += unicode_columns(point);
    }
    return width;
}
