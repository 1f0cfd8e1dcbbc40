/* The command's implementation of unicode.h. */
#include <utf8proc.h>

#include "base/unicode.h"

size_t unicode_decode_multibyte(const char *text, uint32_t *point)
{
    utf8proc_int32_t decoded;
    utf8proc_ssize_t len = utf8proc_iterate((const utf8proc_uint8_t *)text,
                                            (utf8proc_ssize_t)strnlen(text, 4), &decoded);
    *point = len > 0 ? (uint32_t)decoded : UNICODE_INVALID;
    return len > 0 ? (size_t)len : 1;
}

size_t unicode_multibyte_columns(uint32_t point)
{
    return (size_t)utf8proc_charwidth((utf8proc_int32_t)point);
}
