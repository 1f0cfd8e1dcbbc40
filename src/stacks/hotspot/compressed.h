/* The JVM's numbers of one to five bytes. */
#pragma once

#include "base/cursor.h"

/* From version 20 on, no byte of one is 0. */
static inline uint32_t compressed_take(struct cursor *bytes, uint64_t version)
{
    uint32_t excluded = version >= 20;
    uint32_t sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        uint8_t byte;
        cursor_copy(bytes, &byte, 1);
        sum += (byte - excluded) << 6 * i;
        if (byte < 192)
            break;
    }
    return sum;
}

static inline int32_t compressed_take_signed(struct cursor *bytes, uint64_t version)
{
    uint32_t value = compressed_take(bytes, version);
    return (int32_t)(value >> 1 ^ -(value & 1));
}
