#include "trace/perfdata/tracepoints.h"

#include <ctype.h>

static const char *take_text(struct tracepoints *tracepoints, struct cursor *cursor, uint64_t size)
{
    const char *bytes = cursor_take(cursor, size);
    return arena_strndup(&tracepoints->arena, bytes ?: "", bytes ? size : 0);
}

/* The number after the label. One that is missing or negative is too large for any payload. */
static uint32_t number_after(const char *line, size_t len, const char *label)
{
    const char *found = memmem(line, len, label, strlen(label));
    return found ? (uint32_t)min_u64(strtoull(found + strlen(label), NULL, 10), UINT32_MAX)
                 : UINT32_MAX;
}

/* "char comm[16]; offset:8; size:16; signed:0;" */
static struct tracepoint_field parse_field(const char *line, size_t len, struct arena *arena)
{
    size_t end = strcspn(line, ";\n");
    const char *bracket = end && line[end - 1] == ']' ? memrchr(line, '[', end) : NULL;
    end = bracket ? (size_t)(bracket - line) : end;
    size_t start = end;
    while (start && (isalnum((unsigned char)line[start - 1]) || line[start - 1] == '_'))
        start--;
    return (struct tracepoint_field){
        .name = arena_strndup(arena, line + start, end - start),
        .type = arena_trimmed(arena, line, start),
        .offset = number_after(line, len, "offset:"),
        .size = number_after(line, len, "size:"),
        .is_signed = number_after(line, len, "signed:") == 1,
        .storage = after_prefix(line, "__data_loc ")  ? TRACEPOINT_DATA_LOC
                   : after_prefix(line, "__rel_loc ") ? TRACEPOINT_REL_LOC
                                                      : TRACEPOINT_INLINE,
    };
}

int tracepoints_add(struct tracepoints *tracepoints, const char *system, const char *text)
{
    TRY(vec_push(&tracepoints->formats, (struct tracepoint_format){system, "", text}));
    struct tracepoint_format *format = vec_last(&tracepoints->formats);
    for (const char *line = text; *(line += strspn(line, " \t\n")); line += strcspn(line, "\n")) {
        const char *rest;
        if ((rest = after_prefix(line, "name: ")))
            format->name = arena_strndup(&tracepoints->arena, rest, strcspn(rest, "\n"));
        else if ((rest = after_prefix(line, "ID: ")))
            TRY(map_put(&tracepoints->by_id, strtoull(rest, NULL, 10),
                        (uint32_t)tracepoints->formats.len - 1));
        else if ((rest = after_prefix(line, "field:")))
            TRY(vec_push(&format->fields,
                         parse_field(rest, strcspn(rest, "\n"), &tracepoints->arena)));
        else if (after_prefix(line, "print fmt:"))
            break;
    }
    return 0;
}

static int take_system(struct tracepoints *tracepoints, const char *system, struct cursor *cursor)
{
    system = arena_strdup(&tracepoints->arena, system);
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
        uint64_t size = cursor_u64(cursor);
        if (size)
            TRY(tracepoints_add(tracepoints, system, take_text(tracepoints, cursor, size)));
    }
    return 0;
}

int tracepoints_read(struct tracepoints *tracepoints, struct cursor section)
{
    static const char magic[] = "\027\010\104tracing";
    const char *start = cursor_take(&section, strlen(magic));
    if (!start || memcmp(start, magic, strlen(magic)) != 0)
        return 0;
    cursor_text(&section); /* the version */
    uint8_t machine[2];
    cursor_copy(&section, machine, sizeof machine);
    tracepoints->big_endian = machine[0];
    tracepoints->long_size = machine[1] == 4 ? 4 : 8;
    cursor_u32(&section);         /* the page size */
    for (int i = 0; i < 2; i++) { /* the layouts of ftrace's own buffers */
        cursor_text(&section);
        cursor_take(&section, cursor_u64(&section));
    }
    TRY(take_system(tracepoints, "ftrace", &section));
    for (uint32_t left = cursor_u32(&section); left && !section.failed; left--)
        TRY(take_system(tracepoints, cursor_text(&section), &section));
    cursor_take(&section, cursor_u32(&section)); /* kallsyms, which only old perf stores */
    tracepoints->printk_formats = take_text(tracepoints, &section, cursor_u32(&section));
    return tracepoints->arena.failed ? -ENOMEM : 0;
}

void tracepoints_fini(struct tracepoints *tracepoints)
{
    vec_each(format, &tracepoints->formats)
        vec_fini(&format->fields);
    vec_fini(&tracepoints->formats);
    map_fini(&tracepoints->by_id);
    arena_fini(&tracepoints->arena);
}

const struct tracepoint_format *tracepoints_find(const struct tracepoints *tracepoints, uint64_t id)
{
    uint32_t index = map_get(&tracepoints->by_id, id);
    return index == MAP_NONE ? NULL : &tracepoints->formats.items[index];
}

const struct tracepoint_field *tracepoint_field(const struct tracepoint_format *format,
                                                const char *name)
{
    vec_each(field, &format->fields)
        if (streq(field->name, name))
            return field;
    return NULL;
}

static struct cursor slice(struct cursor payload, uint64_t offset, uint64_t size)
{
    cursor_take(&payload, offset);
    const char *start = cursor_take(&payload, size);
    return (struct cursor){start, payload.failed ? 0 : size, payload.failed};
}

bool tracepoint_bytes(const struct tracepoint_field *field, struct cursor payload,
                      struct cursor *bytes)
{
    if (!field)
        return false;
    *bytes = slice(payload, field->offset, field->size);
    if (field->storage == TRACEPOINT_INLINE || bytes->failed)
        return !bytes->failed;
    uint32_t location = cursor_u32(bytes);
    uint64_t base =
        field->storage == TRACEPOINT_REL_LOC ? (uint64_t)field->offset + field->size : 0;
    if (!bytes->failed)
        *bytes = slice(payload, base + (location & UINT16_MAX), location >> 16);
    return !bytes->failed;
}

bool tracepoint_number(const struct tracepoint_field *field, struct cursor payload, int64_t *value)
{
    struct cursor bytes;
    if (!tracepoint_bytes(field, payload, &bytes) || field->storage != TRACEPOINT_INLINE ||
        field->size > sizeof *value || __builtin_popcount(field->size) != 1)
        return false;
    uint64_t bits = 0;
    cursor_copy(&bytes, &bits, field->size);
    uint64_t sign = (uint64_t)field->is_signed << (8 * field->size - 1);
    *value = (int64_t)((bits ^ sign) - sign);
    return true;
}

bool tracepoint_fits(const struct tracepoint_format *format, struct cursor payload)
{
    struct cursor bytes;
    vec_each(field, &format->fields)
        if (!tracepoint_bytes(field, payload, &bytes))
            return false;
    return true;
}
