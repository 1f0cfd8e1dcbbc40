#include "stacks/python/line_table.h"

static unsigned take_byte(struct cursor *table)
{
    uint8_t byte;
    cursor_copy(table, &byte, 1);
    return byte;
}

/* co_lnotab: each pair moves on to where a line starts. */
static int decode_starts(struct cursor table, int64_t line, line_vec *lines)
{
    TRY(lines_add(lines, 0, line));
    for (uint64_t offset = 0; table.left >= 2;) {
        offset += take_byte(&table);
        line += (int8_t)take_byte(&table);
        TRY(lines_add(lines, offset, line));
    }
    return 0;
}

/* 3.10: each pair is the length of a range, and the step to its line. */
static int decode_ranges(struct cursor table, int64_t line, line_vec *lines)
{
    for (uint64_t offset = 0; table.left >= 2;) {
        unsigned size = take_byte(&table);
        int step = (int8_t)take_byte(&table); // NOLINT(bugprone-signed-char-misuse,cert-str34-c)
        line += step == INT8_MIN ? 0 : step;
        TRY(size && step != INT8_MIN ? lines_add(lines, offset, line) : 0);
        offset += size;
    }
    return 0;
}

static int64_t take_signed(struct cursor *table)
{
    uint64_t value = 0;
    unsigned byte = 64;
    for (unsigned shift = 0; byte & 64 && shift < 36; shift += 6) {
        byte = take_byte(table);
        value |= (uint64_t)(byte & 63) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/*
 * From 3.11: only an entry's first byte has its top bit set. An instruction that the compiler has
 * added has no line, and stays with the one before it.
 */
static int decode_locations(struct cursor table, int64_t line, line_vec *lines)
{
    enum {
        ONE_LINE = 10,
        NO_COLUMNS = 13,
        NO_LOCATION = 15
    };
    for (uint64_t offset = 0; table.left;) {
        unsigned head = take_byte(&table);
        unsigned form = head >> 3 & 15;
        if (!(head & 128))
            continue;
        if (form >= ONE_LINE && form != NO_LOCATION)
            line += form < NO_COLUMNS ? form - ONE_LINE : take_signed(&table);
        TRY(lines_add(lines, offset, line));
        offset += 2ULL * ((head & 7) + 1);
    }
    return 0;
}

int python_lines_decode(unsigned minor, struct cursor table, int64_t line, line_vec *lines)
{
    lines->len = 0;
    return (minor < 10    ? decode_starts
            : minor == 10 ? decode_ranges
                          : decode_locations)(table, line, lines);
}
