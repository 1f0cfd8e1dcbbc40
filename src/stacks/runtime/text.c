#include "stacks/runtime/text.h"

#include <utf8proc.h>

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATES = 0x400,
    REPLACEMENT = 0xfffd,
};

static uint32_t take_character(struct cursor *characters, size_t width)
{
    uint32_t first = 0;
    uint32_t second = 0;
    cursor_copy(characters, &first, width);
    struct cursor rest = *characters;
    cursor_copy(&rest, &second, width);
    if (first - HIGH_SURROGATE >= SURROGATES || second - LOW_SURROGATE >= SURROGATES)
        return first;
    *characters = rest;
    return 0x10000 + (first - HIGH_SURROGATE) * SURROGATES + second - LOW_SURROGATE;
}

void runtime_text_add(struct buf *to, struct cursor characters, size_t width)
{
    while (width && width <= sizeof(uint32_t) && characters.left >= width) {
        int32_t character = (int32_t)take_character(&characters, width);
        uint8_t bytes[4];
        /* This is how Python keeps a byte of a path that is not UTF-8. */
        if (character >= LOW_SURROGATE + 0x80 && character <= LOW_SURROGATE + 0xff) {
            buf_putc(to, (char)character);
            continue;
        }
        bool is_valid = character > 0 && utf8proc_codepoint_valid(character);
        buf_add(to, (const char *)bytes,
                (size_t)utf8proc_encode_char(is_valid ? character : REPLACEMENT, bytes));
    }
}
