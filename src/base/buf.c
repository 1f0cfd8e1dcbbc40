#include "base/buf.h"

#include <locale.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

void buf_fini(struct buf *buf)
{
    if (!buf->borrowed)
        free(buf->data);
    *buf = (struct buf){0};
}

void buf_clear(struct buf *buf)
{
    buf->len = 0;
    if (buf->data)
        buf->data[0] = '\0';
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

static bool grow(struct buf *buf, size_t len)
{
    size_t cap = max_u64(buf->cap * 2, buf->len + len + 256);
    char *data = realloc(buf->borrowed ? NULL : buf->data, cap);
    buf->failed = !data;
    if (!data)
        return false;
    if (buf->borrowed && buf->data)
        memcpy(data, buf->data, buf->len);
    buf->borrowed = false;
    buf->data = data;
    buf->cap = cap;
    return true;
}

/* Adds len bytes and a terminator after them; returns where the bytes go, or NULL. */
static inline char *extend(struct buf *buf, size_t len)
{
    if (buf->failed || (UNLIKELY(!buf->data || buf->len + len >= buf->cap) && !grow(buf, len)))
        return NULL;
    char *start = buf->data + buf->len;
    buf->len += len;
    start[len] = '\0';
    return start;
}

void buf_add(struct buf *buf, const char *bytes, size_t len)
{
    char *start = extend(buf, len);
    if (start)
        memcpy(start, bytes, len);
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

void buf_repeat(struct buf *buf, char c, size_t count)
{
    char *start = extend(buf, count);
    if (start)
        memset(start, c, count);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    char small[256];
    va_list args;
    va_start(args, format);
    int len = vsnprintf(small, sizeof small, format, args);
    va_end(args);
    if (len < 0) {
        buf->failed = true;
        return;
    }
    if ((size_t)len < sizeof small) {
        buf_add(buf, small, (size_t)len);
        return;
    }
    char *start = extend(buf, (size_t)len);
    if (!start)
        return;
    va_start(args, format);
    vsnprintf(start, (size_t)len + 1, format, args);
    va_end(args);
}

void buf_fixed(struct buf *buf, double value, int decimals)
{
    /* libtally runs under its host program's locale, whose decimal mark may be a comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        buf->failed = true;
        return;
    }
    locale_t host = uselocale(plain);
    buf_printf(buf, "%.*f", decimals, value);
    uselocale(host);
    freelocale(plain);
}

void buf_join(struct buf *buf, const char *separator, const char *text)
{
    if (buf->len)
        buf_puts(buf, separator);
    buf_puts(buf, text);
}

void buf_size(struct buf *buf, double bytes)
{
    static const char *const units[] = {" B", " kB", " MB", " GB", " TB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < ARRAY_LEN(units); unit++)
        bytes /= 1000;
    buf_fixed(buf, bytes, !unit || bytes >= 99.95 ? 0 : bytes >= 9.995 ? 1 : 2);
    buf_puts(buf, units[unit]);
}

int buf_write(const struct buf *buf, int fd)
{
    if (buf->failed)
        return -ENOMEM;
    for (size_t done = 0; done < buf->len;) {
        ssize_t wrote = write(fd, buf->data + done, buf->len - done);
        if (wrote > 0)
            done += (size_t)wrote;
        else if (wrote == 0)
            return -EIO;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}
