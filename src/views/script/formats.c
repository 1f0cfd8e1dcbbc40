#include "views/script/formats.h"

static struct cursor take_file(struct cursor *cursor, uint64_t size)
{
    const char *bytes = cursor_take(cursor, size);
    return (struct cursor){bytes ? bytes : "", bytes ? size : 0};
}

static uint64_t id_of(struct cursor text)
{
    static const char label[] = "\nID: ";
    const char *found = memmem(text.at, text.left, label, strlen(label));
    if (!found)
        return UINT64_MAX;
    uint64_t id = 0;
    const char *end = text.at + text.left;
    for (const char *at = found + strlen(label); at < end && *at >= '0' && *at <= '9'; at++)
        id = id * 10 + (uint64_t)(*at - '0');
    return id;
}

static int take_system(struct trace_formats *formats, const char *system, struct cursor *cursor)
{
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
        struct trace_format format = {system, take_file(cursor, cursor_u64(cursor))};
        uint64_t id = id_of(format.text);
        if (id == UINT64_MAX)
            continue;
        TRY(vec_push(&formats->formats, format));
        TRY(map_put(&formats->by_id, id, (uint32_t)formats->formats.len - 1));
    }
    return 0;
}

int formats_read(struct trace_formats *formats, struct cursor section)
{
    static const char magic[] = "\027\010\104tracing";
    const char *start = cursor_take(&section, strlen(magic));
    if (!start || memcmp(start, magic, strlen(magic)) != 0)
        return 0;
    cursor_text(&section); /* the version */
    uint8_t machine[2];
    cursor_copy(&section, machine, sizeof machine);
    formats->big_endian = machine[0];
    formats->long_size = machine[1] == 4 ? 4 : 8;
    cursor_u32(&section);         /* the size of a page */
    for (int i = 0; i < 2; i++) { /* the layouts of ftrace's own buffers */
        cursor_text(&section);
        take_file(&section, cursor_u64(&section));
    }
    TRY(take_system(formats, "ftrace", &section));
    for (uint32_t left = cursor_u32(&section); left && !section.failed; left--)
        TRY(take_system(formats, cursor_text(&section), &section));
    take_file(&section, cursor_u32(&section)); /* kallsyms, which perf no longer stores */
    formats->strings = take_file(&section, cursor_u32(&section));
    return 0;
}

void formats_fini(struct trace_formats *formats)
{
    vec_fini(&formats->formats);
    map_fini(&formats->by_id);
}
