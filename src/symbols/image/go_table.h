/*
 * The table of functions that Go 1.18 and later keeps in each program, stripped or not: names,
 * lines, inlined calls and frame sizes. It is untrusted, and every read of it is bounded.
 */
#pragma once

#include "base/cursor.h"
#include "symbols/image/source.h"

struct binary;

struct go_table {
    bool has_start_lines; /* since Go 1.20, which changed two layouts */
    unsigned quantum;     /* the size of the shortest instruction */
    uint64_t text;        /* the elf_vaddr from which entries count */
    size_t count;
    struct cursor names, units, files, values, functions; /* each reaches to the table's end */
    struct cursor data; /* what a function's funcdata counts from; empty if it was not found */
};

struct go_function {
    const char *name;
    uint64_t start, end; /* elf_vaddr */
    bool is_outermost;   /* the runtime's own tracebacks end here */
    bool switches_stack; /* it sets the stack pointer, so its frame sizes need not hold */
    uint32_t frame_sizes, files, lines, inlines, unit;
    uint32_t inline_tree; /* UINT32_MAX if it has none */
};

/* False unless the bytes are a table of a known version. `text` is 0 if it does not say. */
bool go_table_parse(struct go_table *table, struct cursor bytes);
bool go_table_function(const struct go_table *table, size_t index, struct go_function *function);
bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *function);
/* How far the function has moved the stack pointer by then. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         uint64_t elf_vaddr, uint32_t *size);
/* As source_at(), but without authors. Without `data`, code that was inlined gives no frames. */
size_t go_table_source(const struct go_table *table, uint64_t elf_vaddr,
                       struct source_frame *frames);
/* Whether the inlined calls that `data` leads to are plausible. */
bool go_table_data_fits(const struct go_table *table);

/*
 * go_binary.c: the binary's table, which lasts as long as the binary; NULL if it has none. Only
 * `wants_inlines` looks for its `data`.
 */
const struct go_table *go_table_of(struct binary *binary, bool wants_inlines);
