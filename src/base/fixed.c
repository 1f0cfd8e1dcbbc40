/* buf_fixed(): what printf's %.*f gives in the C locale. */
#include <math.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/text.h"

enum {
    FRACTION_BITS = 52,
    EXPONENT_OF_UNITS = 1023 + FRACTION_BITS,
    MOST_QUICK_DECIMALS = 9,
};

/* The value times `scale`, rounded half to even with no error before that. Both are small. */
static uint64_t to_units(double value, uint64_t scale)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t one = 1ULL << FRACTION_BITS;
    int shift = EXPONENT_OF_UNITS - (int)(bits << 1 >> (FRACTION_BITS + 1));
    if (shift > 127)
        return 0;
    unsigned __int128 scaled = (unsigned __int128)((bits & (one - 1)) | one) * scale;
    unsigned __int128 half = (unsigned __int128)1 << (shift - 1);
    return (uint64_t)((scaled + half - 1 + (scaled >> shift & 1)) >> shift);
}

/* Most figures go this way, since printf's own costs a start of `stat` five page faults. */
static bool add_quickly(struct buf *buf, double value, int decimals)
{
    if (decimals < 0 || decimals > MOST_QUICK_DECIMALS || !(fabs(value) < 1e10))
        return false;
    uint64_t scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    char text[32];
    char *at = text + sizeof text;
    uint64_t units = to_units(value, scale);
    for (int place = -decimals; units || place <= 0; place++, units /= 10) {
        if (!place && decimals)
            *--at = '.';
        *--at = (char)('0' + units % 10);
    }
    if (signbit(value))
        *--at = '-';
    buf_add(buf, at, (size_t)(text + sizeof text - at));
    return true;
}

void buf_fixed(struct buf *buf, double value, int decimals)
{
    if (add_quickly(buf, value, decimals))
        return;
    char text[400]; /* DBL_MAX has 309 digits */
    int len = snprintf(text, sizeof text, "%.*f", decimals, value);
    /* The library runs under its host's locale, whose decimal mark may be any string. */
    size_t sign = text[0] == '-';
    size_t whole = sign + text_count_digits(text + sign);
    if (!decimals || len <= decimals || whole == sign) {
        buf_puts(buf, text);
        return;
    }
    buf_add(buf, text, whole);
    buf_putc(buf, '.');
    buf_puts(buf, text + len - decimals);
}
