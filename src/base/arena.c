#include "base/arena.h"

#include <stdio.h>

#include "base/text.h"

enum {
    FIRST_BLOCK_BYTES = 1024, /* most arenas need no more */
    BLOCK_BYTES = 8192,       /* each later block doubles, up to this size */
    ALIGNMENT = 16,
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    _Alignas(ALIGNMENT) char bytes[];
};

void arena_fini(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *older = arena->blocks->older;
        free(arena->blocks);
        arena->blocks = older;
    }
    *arena = (struct arena){0};
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        arena->failed = true;
        return NULL;
    }
    bytes = bytes ? (bytes + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1) : ALIGNMENT;
    if (bytes > arena->left) {
        size_t usual = arena->blocks ? 2 * arena->blocks->size : FIRST_BLOCK_BYTES;
        size_t room = max_u64(bytes, min_u64(usual, BLOCK_BYTES));
        struct arena_block *block = malloc(sizeof *block + room);
        if (!block) {
            arena->failed = true;
            return NULL;
        }
        *block = (struct arena_block){arena->blocks, room};
        arena->blocks = block;
        arena->next = block->bytes;
        arena->left = room;
    }
    void *memory = arena->next;
    arena->next += bytes;
    arena->left -= bytes;
    return memset(memory, 0, bytes);
}

void *arena_copy(struct arena *arena, const void *source, size_t size)
{
    void *copy = arena_alloc(arena, 1, size);
    return copy && size ? memcpy(copy, source, size) : copy;
}

const char *arena_strndup(struct arena *arena, const char *text, size_t len)
{
    char *copy = arena_alloc(arena, 1, len + 1);
    return copy ? memcpy(copy, text, len) : "";
}

const char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

const char *arena_trimmed(struct arena *arena, const char *text, size_t len)
{
    for (; len && text_is_space(*text); text++)
        len--;
    while (len && text_is_space(text[len - 1]))
        len--;
    return arena_strndup(arena, text, len);
}

const char *arena_vprintf(struct arena *arena, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(NULL, 0, format, again);
    va_end(again);
    arena->failed |= len < 0;
    char *text = len < 0 ? NULL : arena_alloc(arena, 1, (size_t)len + 1);
    if (!text)
        return "";
    vsnprintf(text, (size_t)len + 1, format, args);
    return text;
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(arena, format, args);
    va_end(args);
    return text;
}
