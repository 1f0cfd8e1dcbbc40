/* libtally's implementation of unicode.h. It neither reads nor changes the host's locale. */
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <wchar.h>

#include "base/unicode.h"

/* mbrtowc() would need a UTF-8 locale to be installed; this conversion is built into libc. */
size_t unicode_decode_multibyte(const char *text, uint32_t *point)
{
    iconv_t converter = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)converter == -1) {
        *point = UNICODE_NO_MEMORY;
        return 1;
    }
    wchar_t decoded = 0;
    char *in = (char *)text;
    char *out = (char *)&decoded;
    size_t in_left = strnlen(text, 4);
    size_t out_left = sizeof decoded;
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    bool valid = !out_left && (uint32_t)decoded < UNICODE_INVALID;
    *point = valid ? (uint32_t)decoded : UNICODE_INVALID;
    return valid ? (size_t)(in - text) : 1;
}

/* Written once, under `once`. */
static locale_t utf8_locale;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void load_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* libc's widths are in its locales. Without C.UTF-8, every character counts as one column. */
size_t unicode_multibyte_columns(uint32_t point)
{
    pthread_once(&once, load_locale);
    if (!utf8_locale)
        return 1;
    locale_t host = uselocale(utf8_locale);
    int columns = wcwidth((wchar_t)point);
    uselocale(host);
    return columns < 0 ? 1 : (size_t)columns;
}
