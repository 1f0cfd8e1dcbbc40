#include "views/export/string_table.h"

#include "base/escape.h"

uint32_t string_table_intern(struct string_table *strings, const char *text)
{
    buf_clear(&strings->scratch);
    escape_terminal(&strings->scratch, text);
    text = buf_text(&strings->scratch);
    uint64_t hash = hash_text(text);
    uint32_t index = interner_find(&strings->index, hash, i, streq(strings->texts.items[i], text));
    strings->failed |= strings->scratch.failed;
    if (index != INTERNER_NONE)
        return index;
    index = (uint32_t)strings->texts.len;
    strings->failed |= vec_push(&strings->texts, arena_strdup(&strings->arena, text)) < 0 ||
                       interner_add(&strings->index, hash, index) < 0 || strings->arena.failed;
    return index;
}

void string_table_fini(struct string_table *strings)
{
    arena_fini(&strings->arena);
    vec_fini(&strings->texts);
    interner_fini(&strings->index);
    buf_fini(&strings->scratch);
}
