/* Names for ranges of offsets or addresses. A zeroed struct is empty; it does not own the names. */
#pragma once

#include "base/vec.h"

struct symbol {
    uint64_t start;
    const char *name;     /* NULL for code that is known only as a range of the unwind table */
    uint32_t size;        /* 0: up to the next one */
    uint32_t rank;        /* of symbols that start together, the first of the highest is kept */
    uint32_t stored_in;   /* the latest part of a recording that has it, from 1 */
    bool size_is_guessed; /* it had none, so it reaches to the next one */
};

/* In a sorted table only the last symbol can lack a size. */
static inline uint32_t symbol_size(const struct symbol *symbol)
{
    enum {
        LAST_SYMBOL_BYTES = 4096
    };
    return symbol->size ? symbol->size : LAST_SYMBOL_BYTES;
}

struct symtab {
    VEC(struct symbol) symbols;
};

/* Call it after adding, and before finding. */
void symtab_sort(struct symtab *table);
/* Sorts without filling in the sizes, for a table that will still grow. */
void symtab_order(struct symtab *table);
struct symbol *symtab_find(const struct symtab *table, uint64_t at);
