/* The source line of each position in a function. */
#pragma once

#include "base/vec.h"

struct line_start {
    uint32_t position, line; /* a line of 0 is not known */
};

/* Sorted by position. */
typedef VEC(struct line_start) line_vec;

static inline int lines_add(line_vec *lines, uint64_t position, int64_t line)
{
    struct line_start start = {(uint32_t)position,
                               line > 0 && line <= INT32_MAX ? (uint32_t)line : 0};
    return lines->len && vec_last(lines)->line == start.line ? 0 : vec_push(lines, start);
}

static inline uint32_t lines_find(const line_vec *lines, uint32_t position)
{
    size_t count = vec_count_up_to(lines, position, position);
    return count ? lines->items[count - 1].line : 0;
}
