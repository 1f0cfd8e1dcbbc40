/* Numbers as printf would pad them, without its cost: a script has millions of them. */
#pragma once

#include "base/buf.h"

enum {
    DIGITS_ROOM = 24 /* for any width used here, and any 64-bit number */
};

/* Each writes backwards from `end`, and returns where the text starts. */
static inline char *digits_of(char *end, uint64_t value, unsigned base)
{
    do {
        *--end = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    return end;
}

static inline char *digits_pad(char *start, const char *end, int width, char fill)
{
    while (end - start < width)
        *--start = fill;
    return start;
}

/* Right-aligned, and followed by `after`: a literal of at most two characters. */
static inline void digits_add(struct buf *out, uint64_t value, unsigned base, int width, char fill,
                              const char *after)
{
    char text[DIGITS_ROOM + 3];
    char *end = text + DIGITS_ROOM;
    const char *start = digits_pad(digits_of(end, value, base), end, width, fill);
    memcpy(end, after, strlen(after) + 1);
    buf_add(out, start, (size_t)(end - start) + strlen(after));
}

static inline void add_hex(struct buf *out, uint64_t value, int width)
{
    digits_add(out, value, 16, width, ' ', "");
}

static inline void add_decimal(struct buf *out, uint64_t value, int width, const char *after)
{
    digits_add(out, value, 10, width, ' ', after);
}
