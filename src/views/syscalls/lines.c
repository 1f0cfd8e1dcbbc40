#include <fcntl.h>
#include <inttypes.h>

#include "base/escape.h"
#include "views/syscalls/syscalls.h"

enum {
    NAME_ROOM = 2 * CALL_NAME_BYTES
};

#define LOWEST_ADDRESS (1LL << 32) /* a larger result is taken for an address */

static const struct syscall_type *type_of(const struct syscall_line *line)
{
    return syscall_type_of(line->table, line->call->head.number);
}

/* The name that was read for that argument, or NULL. */
static const struct name_view *name_of(const struct syscall_line *line, unsigned index)
{
    const struct syscall_shape *shape = &type_of(line)->shape;
    const struct name_view *names = line->call->names;
    const struct name_view *name = index == shape->file         ? &names[FILE_NAME]
                                   : index == shape->strings[0] ? &names[FIRST_STRING]
                                   : index == shape->strings[1] ? &names[FIRST_STRING + 1]
                                                                : NULL;
    return name && name->head.kind ? name : NULL;
}

static void put_name(const struct name_view *name, const char *marks, struct buf *out)
{
    char room[NAME_ROOM];
    GUARD(buf_fini) struct buf text = BUF_IN(room);
    name_view_put(*name, &text);
    buf_putc(out, marks[0]);
    escape_terminal(out, buf_text(&text));
    buf_putc(out, marks[1]);
    out->failed |= text.failed;
}

static void put_value(enum argument_kind kind, uint64_t value, struct buf *out)
{
    if (kind == ARGUMENT_FD && (int)value == AT_FDCWD)
        buf_puts(out, "CWD");
    else if (kind == ARGUMENT_FD || kind == ARGUMENT_INT)
        buf_printf(out, "%d", (int)value);
    else if (kind == ARGUMENT_UNSIGNED)
        buf_printf(out, "%u", (unsigned)value);
    else if (kind == ARGUMENT_LONG)
        buf_printf(out, "%" PRId64, (int64_t)value);
    else if (kind == ARGUMENT_MODE)
        buf_printf(out, "%#o", (uint16_t)value);
    else
        buf_printf(out, "%#" PRIx64, kind == ARGUMENT_FLAGS ? (uint32_t)value : value);
}

static void put_arguments(const struct syscall_line *line, struct buf *out)
{
    const struct syscall_type *type = type_of(line);
    const struct call_head *head = &line->call->head;
    if (head->flags & CALL_WITHOUT_ARGUMENTS || head->number >= SYSCALL_COMPAT) {
        buf_puts(out, "...");
        return;
    }
    for (unsigned i = 0; !type->is_described && i < SYSCALL_ARGUMENTS; i++)
        buf_printf(out, "%s%#" PRIx64, i ? ", " : "", (uint64_t)head->arguments[i]);
    for (unsigned i = 0; i < type->argument_count; i++) {
        const struct name_view *name = name_of(line, i);
        bool is_string = name && type->arguments[i].kind == ARGUMENT_STRING;
        buf_puts(out, i ? ", " : "");
        buf_puts(out, type->arguments[i].name);
        buf_puts(out, ": ");
        if (!is_string)
            put_value(type->arguments[i].kind, head->arguments[i], out);
        if (name)
            put_name(name, is_string ? "\"\"" : "<>", out);
    }
}

static void put_ms(uint64_t ns, int width, struct buf *out)
{
    buf_printf(out, "%*" PRIu64 ".%03" PRIu64, width, ns / 1000000, ns / 1000 % 1000);
}

static uint64_t start_of(const struct syscall_line *line)
{
    return max_u64(line->call->head.start, line->origin) - line->origin;
}

void syscall_line_text(const struct syscall_line *line, struct buf *out)
{
    const struct call_head *head = &line->call->head;
    put_ms(start_of(line), 6, out);
    buf_puts(out, " (");
    if (!(head->flags & CALL_UNTIMED))
        put_ms(head->duration, 2, out);
    buf_puts(out, head->flags & CALL_UNTIMED ? "         ): " : " ms): ");
    escape_terminal(out, line->comm);
    buf_printf(out, "/%u ", line->tid);
    syscall_put_name(line->table, head->number, out);
    buf_putc(out, '(');
    put_arguments(line, out);
    buf_puts(out, ") = ");
    unsigned error = traced_call_error(line->table, head);
    if (type_of(line)->shape.traits & CALL_NEVER_RETURNS) {
        buf_putc(out, '?');
    } else if (error) {
        buf_puts(out, "-1 ");
        syscall_put_error(error, out);
        if (error <= EHWPOISON)
            buf_printf(out, " (%s)", strerror((int)error));
    } else {
        put_value(head->result >= LOWEST_ADDRESS ? ARGUMENT_ADDRESS : ARGUMENT_LONG,
                  (uint64_t)head->result, out);
    }
    buf_putc(out, '\n');
}

static void put_json_arguments(const struct syscall_line *line, struct buf *text, struct json *json)
{
    const struct syscall_type *type = type_of(line);
    const struct call_head *head = &line->call->head;
    json_open_object(json, "arguments", JSON_FLAT);
    for (unsigned i = 0; i < type->argument_count && !(head->flags & CALL_WITHOUT_ARGUMENTS); i++) {
        const struct name_view *name = name_of(line, i);
        const char *key = type->arguments[i].name;
        enum argument_kind kind = type->arguments[i].kind;
        uint64_t value = head->arguments[i];
        buf_clear(text);
        if (name)
            name_view_put(*name, text);
        if (kind == ARGUMENT_STRING)
            json_put_string(json, key, name ? buf_text(text) : NULL);
        else if (kind == ARGUMENT_ADDRESS)
            json_put_hex(json, key, value);
        else if (kind == ARGUMENT_FD || kind == ARGUMENT_INT)
            json_put_int(json, key, (int)value);
        else
            json_put_int(json, key, kind == ARGUMENT_LONG ? (int64_t)value : (uint32_t)value);
    }
    json_close_object(json);
}

void syscall_line_json(const struct syscall_line *line, struct json *json)
{
    const struct call_head *head = &line->call->head;
    const struct name_view *names = line->call->names;
    uint8_t traits = type_of(line)->shape.traits;
    char room[NAME_ROOM];
    GUARD(buf_fini) struct buf text = BUF_IN(room);
    json_open_object(json, NULL, JSON_FLAT);
    syscall_put_name(line->table, head->number, &text);
    json_put_string(json, "name", buf_text(&text));
    json_put_string(json, "comm", line->comm);
    json_put_u64(json, "pid", line->pid);
    json_put_u64(json, "tid", line->tid);
    json_put_u64(json, "start_ns", start_of(line));
    if (!(head->flags & CALL_UNTIMED))
        json_put_u64(json, "ns", head->duration);
    put_json_arguments(line, &text, json);
    buf_clear(&text);
    struct name_view path = traits & CALL_HAS_PATH ? names[FIRST_STRING] : (struct name_view){0};
    if (path.head.kind || !(traits & CALL_HAS_PATH))
        name_view_put_joined(names[FILE_NAME], path, &text);
    if (text.len)
        json_put_string(json, "file", buf_text(&text));
    if (!(traits & CALL_NEVER_RETURNS))
        json_put_int(json, "result", head->result);
    unsigned error = traced_call_error(line->table, head);
    if (error) {
        buf_clear(&text);
        syscall_put_error(error, &text);
        json_put_string(json, "error", buf_text(&text));
    }
    json_close_object(json);
    json->out->failed |= text.failed;
}
