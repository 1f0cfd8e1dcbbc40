#include "stacks/v8/scripts.h"

#include <ctype.h>

#include "base/leb128.h"

enum {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_FIRST_LINE = 24,
    SCRIPT_ID = 64,
    CHUNK_BYTES = 16384,
    MOST_LINES = 1 << 20,
    MOST_SOURCE_BYTES = 128 << 20,
};

struct line_count {
    struct runtime_reader *reader;
    line_vec *lines;
    uint64_t position;
    int64_t line;
};

void v8_scripts_fini(struct v8_scripts *scripts)
{
    vec_each(script, &scripts->scripts) {
        free(script->path);
        vec_fini(&script->lines);
    }
    vec_fini(&scripts->scripts);
    map_fini(&scripts->by_identity);
    *scripts = (struct v8_scripts){0};
}

static bool count_lines(void *context, struct v8_run run)
{
    struct line_count *count = context;
    for (uint64_t done = 0; done < run.length;) {
        uint8_t bytes[CHUNK_BYTES];
        uint64_t length = min_u64(run.length - done, sizeof bytes / run.width);
        if (count->lines->len > MOST_LINES ||
            !remote_read(&count->reader->memory, run.addr + done * run.width, bytes,
                         length * run.width))
            return false;
        const uint8_t *end = bytes + length * run.width;
        for (const uint8_t *at = bytes; (at = memchr(at, '\n', (size_t)(end - at))); at++) {
            uint64_t offset = (uint64_t)(at - bytes);
            if ((run.width == 1 || (offset % 2 == 0 && !at[1])) &&
                !runtime_keep(count->reader,
                              lines_add(count->lines, count->position + offset / run.width + 1,
                                        ++count->line)))
                return false;
        }
        done += length;
        count->position += length;
    }
    return true;
}

/* A module is named by its URL. */
static void decode_url(char *text)
{
    const char *from = after_prefix(text, "file://");
    for (char *to = text; from && (*to = *from++); to++) {
        if (*to == '%' && isxdigit((unsigned char)from[0]) && isxdigit((unsigned char)from[1])) {
            *to = (char)strtol((char[]){from[0], from[1], '\0'}, NULL, 16);
            from += 2;
        }
    }
}

uint64_t v8_script_id(struct v8_heap *heap, uint64_t script)
{
    return v8_field(heap, script, SCRIPT_ID);
}

uint32_t v8_scripts_find(struct v8_scripts *scripts, struct v8_heap *heap, uint64_t script)
{
    struct runtime_reader *reader = heap->reader;
    if (!v8_has_type(heap, script, V8_SCRIPT_TYPE))
        return MAP_NONE;
    GUARD(buf_fini) struct buf path = {0};
    uint64_t name = v8_field(heap, script, SCRIPT_NAME);
    uint64_t source = v8_field(heap, script, SCRIPT_SOURCE);
    if (v8_type(heap, name) < V8_FIRST_NONSTRING && !v8_string_read(heap, name, &path))
        return MAP_NONE;
    /* Each worker thread numbers its scripts by itself. */
    uint64_t identity = hash_word(hash_text(buf_text(&path)) ^ v8_script_id(heap, script)) ^
                        v8_smi(v8_field(heap, source, V8_LENGTH));
    uint32_t index = map_get(&scripts->by_identity, identity);
    if (index != MAP_NONE)
        return index;
    index = (uint32_t)scripts->scripts.len;
    struct v8_script *added = vec_reach(&scripts->scripts, index);
    if (!added || path.failed || !(added->path = strdup(buf_text(&path))) ||
        map_put(&scripts->by_identity, identity, index) < 0) {
        runtime_keep(reader, -ENOMEM);
        return MAP_NONE;
    }
    decode_url(added->path);
    struct line_count count = {reader, &added->lines, 0,
                               (int32_t)v8_smi(v8_field(heap, script, SCRIPT_FIRST_LINE)) + 1LL};
    /* A large bundle must not use up what the sample's other frames may read. */
    uint64_t allowance = reader->memory.allowance;
    reader->memory.allowance = allowance < CHUNK_BYTES ? 0 : MOST_SOURCE_BYTES;
    if (!runtime_keep(reader, lines_add(&added->lines, 0, count.line)) ||
        !v8_string_each(heap, source, count_lines, &count))
        vec_fini(&added->lines);
    reader->memory.allowance =
        allowance - min_u64(MOST_SOURCE_BYTES - reader->memory.allowance, allowance / 2);
    scripts->bytes += 2 * sizeof *added + path.len + added->lines.cap * sizeof *added->lines.items;
    return index;
}

static int64_t take_signed(struct cursor *table)
{
    uint64_t value = cursor_uleb(table);
    return (int64_t)(value >> 1 ^ -(value & 1));
}

bool v8_position_next(struct cursor *table, struct v8_position *position)
{
    /* The sign tells an expression from a statement. */
    int64_t step = take_signed(table);
    position->code_offset += (int32_t)(step < 0 ? ~step : step);
    position->source += (uint64_t)take_signed(table);
    return !table->failed;
}

uint32_t v8_source_line(const struct v8_scripts *scripts, uint32_t script, uint64_t source)
{
    uint32_t offset = source >> 1 & 0x3fffffff; /* plus one */
    bool is_external = source & 1;
    return script < scripts->scripts.len && offset && !is_external
               ? lines_find(&scripts->scripts.items[script].lines, offset - 1)
               : 0;
}
