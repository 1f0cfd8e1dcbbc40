/* What libdw would spend on a DWARF line table, found without giving the table to it. */
#pragma once

#include "base/cursor.h"

#define LINE_TABLE_DAMAGED UINT64_MAX

struct line_sections {
    struct cursor tables, strings, line_strings; /* .debug_line, .debug_str and .debug_line_str */
    bool is_big_endian;
};

struct line_table {
    struct cursor body; /* after its length */
    bool is_64_bit;
};

/* False if the table is not all in its section. */
bool line_table_find(const struct line_sections *sections, uint64_t offset,
                     struct line_table *table);
/*
 * libdw joins each file's name to its folder's. This gives an upper bound on the bytes of those
 * paths, something above `most` if they may pass it, or LINE_TABLE_DAMAGED. `unit_folder` may be
 * NULL.
 */
uint64_t line_table_path_bytes(const struct line_sections *sections, struct line_table table,
                               const char *unit_folder, uint64_t most);
