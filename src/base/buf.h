/*
 * A growing string. A zeroed struct is empty. Without memory it stops growing and sets `failed`,
 * which the owner checks once, before using the text.
 */
#pragma once

#include "base/util.h"

struct buf {
    char *data;
    size_t len, cap;
    bool failed;
    bool borrowed; /* `data` is the caller's array */
};

/* An empty buffer that uses the array, and allocates only if it outgrows that. */
#define BUF_IN(array) ((array)[0] = '\0', (struct buf){(array), 0, sizeof(array), .borrowed = true})

void buf_fini(struct buf *buf);
void buf_clear(struct buf *buf);
/* The contents, always terminated. */
const char *buf_text(const struct buf *buf);

void buf_add(struct buf *buf, const char *bytes, size_t len);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char c);
void buf_repeat(struct buf *buf, char c, size_t count);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds text, after the separator unless the buffer is empty. */
void buf_join(struct buf *buf, const char *separator, const char *text);
/* A number with a fixed count of decimals and a point, whatever the locale. */
void buf_fixed(struct buf *buf, double value, int decimals);
/* A number of bytes, such as "512 B" or "1.50 MB". */
void buf_size(struct buf *buf, double bytes);

/* Writes everything, through short writes, signals and non-blocking descriptors. */
int buf_write(const struct buf *buf, int fd);
