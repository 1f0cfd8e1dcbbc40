/*
 * Memory that is freed all at once. A zeroed struct is an empty arena. One thread at a time.
 *
 * The string functions never return NULL: without memory they return "" and set `failed`, which
 * the owner checks once at the end of a stage.
 */
#pragma once

#include <stdarg.h>

#include "base/util.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
    bool failed;
};

void arena_fini(struct arena *arena);

/* Zeroed and aligned for any type, or NULL. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *source, size_t size);
#define arena_new(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

const char *arena_strndup(struct arena *arena, const char *text, size_t len);
const char *arena_strdup(struct arena *arena, const char *text);
/* Without the white space round it. */
const char *arena_trimmed(struct arena *arena, const char *text, size_t len);
const char *arena_vprintf(struct arena *arena, const char *format, va_list args) PRINTF_LIKE(2, 0);
const char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
