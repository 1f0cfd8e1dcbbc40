#include "views/export/string_table.h"

#include "base/escape.h"

uint32_t string_table_intern(struct string_table *strings, const char *text)
{
    buf_clear(&strings->scratch);
    escape_terminal(&strings->scratch, text);
    text = buf_text(&strings->scratch);
    uint64_t key = hash_bytes(HASH_START, text, strings->scratch.len);
    uint32_t index;
    for (; (index = map_get(&strings->index, key)) != MAP_NONE; key++)
        if (streq(strings->texts.items[index], text))
            return index;
    index = (uint32_t)strings->texts.len;
    strings->failed |= vec_push(&strings->texts, arena_strdup(&strings->arena, text)) < 0 ||
                       map_put(&strings->index, key, index) < 0 || strings->arena.failed ||
                       strings->scratch.failed;
    return index;
}

void string_table_fini(struct string_table *strings)
{
    arena_fini(&strings->arena);
    vec_fini(&strings->texts);
    map_fini(&strings->index);
    buf_fini(&strings->scratch);
}
