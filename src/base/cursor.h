/*
 * Bounds-checked reading of untrusted bytes. A read past the end gives zeros and sets `failed`, so
 * a parser checks once, after its last field.
 */
#pragma once

#include "base/util.h"

struct cursor {
    const char *at;
    size_t left;
    bool failed;
};

/* Skips len bytes and returns where they start, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, size_t len)
{
    if (len > cursor->left) {
        cursor->failed = true;
        cursor->left = 0;
        return NULL;
    }
    const void *start = cursor->at;
    cursor->at += len;
    cursor->left -= len;
    return start;
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t len)
{
    const void *from = cursor_take(cursor, len);
    if (from)
        memcpy(to, from, len);
    else
        memset(to, 0, len);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    uint32_t value;
    cursor_copy(cursor, &value, sizeof value);
    return value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    uint64_t value;
    cursor_copy(cursor, &value, sizeof value);
    return value;
}

/* A word of 4 or 8 bytes. */
static inline uint64_t cursor_word(struct cursor *cursor, size_t size)
{
    return size == sizeof(uint32_t) ? cursor_u32(cursor) : cursor_u64(cursor);
}

/* Reads a string and its NUL. Never returns NULL. */
static inline const char *cursor_text(struct cursor *cursor)
{
    const char *text =
        cursor->left ? cursor_take(cursor, strnlen(cursor->at, cursor->left) + 1) : NULL;
    cursor->failed |= !text;
    return text ? text : "";
}
