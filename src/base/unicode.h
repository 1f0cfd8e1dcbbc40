/*
 * Decoding UTF-8 and measuring it in terminal columns, whatever the locale. Any thread may call
 * these. The command links unicode_utf8proc.c; libtally, which needs only libc, unicode_libc.c.
 */
#pragma once

#include "base/util.h"

/* Values that unicode_decode() gives in place of a code point. Each stands for one byte. */
enum {
    UNICODE_INVALID = 0x110000,
    UNICODE_NO_MEMORY, /* only in libtally */
};

/* What each implementation provides. They are called only for characters beyond ASCII. */
size_t unicode_decode_multibyte(const char *text, uint32_t *point);
size_t unicode_multibyte_columns(uint32_t point);

/* Decodes the first character of a terminated text, and returns its length: 1 to 4 bytes. */
static inline size_t unicode_decode(const char *text, uint32_t *point)
{
    *point = (unsigned char)*text;
    return *point < 0x80 ? 1 : unicode_decode_multibyte(text, point);
}

/* The length of the first character. */
static inline size_t unicode_length(const char *text)
{
    uint32_t point;
    return unicode_decode(text, &point);
}

/* The columns that a character takes: 0, 1 or 2. An invalid byte or an ASCII control takes 1. */
static inline size_t unicode_columns(uint32_t point)
{
    return point < 0x80 || point >= UNICODE_INVALID ? 1 : unicode_multibyte_columns(point);
}

/* The length of the longest prefix that has at most `most` bytes and splits no character. */
static inline size_t unicode_prefix(const char *text, size_t most)
{
    size_t len = 0;
    for (size_t next; text[len] && (next = len + unicode_length(text + len)) <= most;)
        len = next;
    return len;
}
