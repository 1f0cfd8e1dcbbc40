#include "base/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/escape.h"

static void new_line(struct json *json)
{
    buf_putc(json->out, '\n');
    buf_repeat(json->out, ' ', 2 * (size_t)json->depth);
}

static void begin_member(struct json *json, const char *key)
{
    if (json->has_member)
        buf_puts(json->out, json->flat_from ? ", " : ",");
    if (json->depth && !json->flat_from)
        new_line(json);
    json->has_member = true;
    if (key) {
        escape_json(json->out, key);
        buf_puts(json->out, ": ");
    }
}

static void open_bracket(struct json *json, const char *key, char bracket, enum json_layout layout)
{
    begin_member(json, key);
    buf_putc(json->out, bracket);
    json->depth++;
    json->has_member = false;
    if (layout == JSON_FLAT && !json->flat_from)
        json->flat_from = json->depth;
}

static void close_bracket(struct json *json, char bracket)
{
    json->depth--;
    if (json->has_member && !json->flat_from)
        new_line(json);
    if (json->flat_from > json->depth)
        json->flat_from = 0;
    buf_putc(json->out, bracket);
    json->has_member = json->depth > 0;
    if (!json->depth)
        buf_putc(json->out, '\n');
}

void json_open_object(struct json *json, const char *key, enum json_layout layout)
{
    open_bracket(json, key, '{', layout);
}

void json_close_object(struct json *json)
{
    close_bracket(json, '}');
}

void json_open_array(struct json *json, const char *key, enum json_layout layout)
{
    open_bracket(json, key, '[', layout);
}

void json_close_array(struct json *json)
{
    close_bracket(json, ']');
}

void json_put_string(struct json *json, const char *key, const char *text)
{
    begin_member(json, key);
    if (text)
        escape_json(json->out, text);
    else
        buf_puts(json->out, "null");
}

void json_put_strings(struct json *json, const char *key, const string_vec *texts)
{
    json_open_array(json, key, JSON_LINES);
    vec_each(text, texts)
        json_put_string(json, NULL, *text);
    json_close_array(json);
}

void json_put_u64(struct json *json, const char *key, uint64_t value)
{
    begin_member(json, key);
    buf_printf(json->out, "%" PRIu64, value);
}

void json_put_int(struct json *json, const char *key, int64_t value)
{
    begin_member(json, key);
    buf_printf(json->out, "%" PRId64, value);
}

void json_put_double(struct json *json, const char *key, double value)
{
    if (!isfinite(value)) {
        json_put_string(json, key, NULL);
        return;
    }
    begin_member(json, key);
    /* Six decimals, and more where that would leave fewer than six digits. */
    int decimals = 6;
    double size = value < 0 ? -value : value;
    while (size > 0 && size < 0.1 && decimals < 30) {
        size *= 10;
        decimals++;
    }
    struct buf *out = json->out;
    buf_fixed(out, value, decimals);
    if (out->failed)
        return;
    while (out->data[out->len - 1] == '0')
        out->len--;
    out->len -= out->data[out->len - 1] == '.';
    out->data[out->len] = '\0';
}

void json_put_bool(struct json *json, const char *key, bool value)
{
    begin_member(json, key);
    buf_puts(json->out, value ? "true" : "false");
}

void json_put_hex(struct json *json, const char *key, uint64_t value)
{
    begin_member(json, key);
    buf_printf(json->out, "\"0x%" PRIx64 "\"", value);
}
