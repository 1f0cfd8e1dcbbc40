#include "image/symtab.h"

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->rank, a->rank);
}

void symtab_sort(struct symtab *table)
{
    struct symbol *symbols = table->symbols.items;
    size_t sorted = 1;
    while (sorted < table->symbols.len && symbols[sorted - 1].start <= symbols[sorted].start)
        sorted++;
    if (sorted < table->symbols.len)
        vec_sort(&table->symbols, compare_symbols);
    size_t kept = 0;
    vec_each(symbol, &table->symbols) {
        struct symbol *last = kept ? &symbols[kept - 1] : NULL;
        if (last && last->start == symbol->start) {
            if (symbol->rank > last->rank)
                *last = *symbol;
            continue;
        }
        /* A range of the unwind table inside a named function is only part of that function. */
        if (last && last->name && !symbol->name && symbol->start - last->start < last->size)
            continue;
        if (last && !last->size)
            last->size = (uint32_t)min_u64(symbol->start - last->start, UINT32_MAX);
        symbols[kept++] = *symbol;
    }
    table->symbols.len = kept;
}

struct symbol *symtab_find(const struct symtab *table, uint64_t at)
{
    size_t low = 0;
    for (size_t high = table->symbols.len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->symbols.items[middle].start <= at)
            low = middle + 1;
        else
            high = middle;
    }
    struct symbol *symbol = low ? &table->symbols.items[low - 1] : NULL;
    return symbol && at - symbol->start < symbol_size(symbol) ? symbol : NULL;
}
